//! How a post names its template.

use super::TemplateId;
use crate::Refusal;

/// A key or an id, alone for the latest version or followed by `@` and a version's number.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// In lower case. An id has the form of a key too, so both are tried.
    pub key: String,
    pub id: Option<TemplateId>,
    pub version: Option<u32>,
}

impl Reference {
    pub fn parse(typed: &str) -> Result<Self, Refusal> {
        let (name, version) =
            typed.split_once('@').map_or((typed, None), |(name, version)| (name, Some(version)));
        let version = version.map(|version| version.trim().parse()).transpose().map_err(|_| {
            let rule = "After the `@` give the number of a version, as in `release@3`.";
            Refusal::invalid("invalid_template_version", "template", rule)
        })?;
        let key = name.trim().to_lowercase();
        Ok(Self { id: key.parse().ok(), key, version })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_is_a_key_or_an_id_and_perhaps_a_version() {
        assert_eq!(
            Reference::parse(" Release @3"),
            Ok(Reference { key: "release".into(), id: None, version: Some(3) })
        );
        let id = TemplateId::default();
        assert_eq!(
            Reference::parse(&id.to_string()).map(|named| (named.id, named.version)),
            Ok((Some(id), None))
        );
        assert_eq!(Reference::parse("release@latest").unwrap_err().code(), "invalid_template_version");
    }
}
