//! What an adapter says of itself in `adapter.toml`, and the rules for the settings that it declares.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::refusal::{Problems, Refusal};

const MAX_NAME_CHARS: usize = 64;
const MAX_TEXT_CHARS: usize = 500;
const MAX_FIELDS: usize = 40;
const MAX_VALUE_BYTES: usize = 64 * 1024;

/// How an account is linked.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Protocol {
    #[default]
    OAuth2,
    /// By a code sent to a phone number.
    Pnba,
}

impl Protocol {
    /// Its `proto_id` on the wire.
    pub fn id(self) -> u8 {
        self as u8
    }
}

/// What a platform carries, which decides how a payload's content is read.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::FromRepr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[repr(u8)]
pub enum Category {
    Email,
    Message,
    #[default]
    Text,
    Bridge,
}

impl Category {
    /// Its `cat_id` on the wire.
    pub fn id(self) -> u8 {
        self as u8
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// `package.module:Class`.
    pub entry: String,
    pub name: String,
    pub display_name: String,
    pub protocol: Protocol,
    pub category: Category,
    #[serde(default)]
    pub offline_first: bool,
    pub auth_provider: Option<String>,
    #[serde(default)]
    pub icons: Icons,
    #[serde(default)]
    pub config: Fields,
    #[serde(default)]
    pub setup: Fields,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Icons {
    pub svg: Option<String>,
    pub png: Option<String>,
}

pub type Fields = BTreeMap<String, Field>;

/// One setting, or one input of the `setup` method.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Field {
    #[serde(rename = "type")]
    pub kind: FieldKind,
    pub required: bool,
    pub secret: bool,
    pub description: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FieldKind {
    #[default]
    String,
    Integer,
    Boolean,
    List,
    File,
}

impl FieldKind {
    fn admits(self, value: &Value) -> bool {
        match self {
            Self::String | Self::File => value.is_string(),
            Self::Integer => value.is_i64() || value.is_u64(),
            Self::Boolean => value.is_boolean(),
            Self::List => value.as_array().is_some_and(|items| items.iter().all(Value::is_string)),
        }
    }

    fn wanted(self) -> &'static str {
        match self {
            Self::String => "a string",
            Self::Integer => "an integer",
            Self::Boolean => "true or false",
            Self::List => "a list of strings",
            Self::File => "the text of a file",
        }
    }
}

/// An adapter's settings, with keys in lowercase.
pub type Settings = Map<String, Value>;

impl Manifest {
    pub fn check(&self) -> Result<(), Refusal> {
        let mut problems = Problems::default();
        if !is_entry(&self.entry) {
            problems.add("invalid_manifest", "entry", "`entry` must look like `package.module:Class`.");
        }
        if !is_adapter_name(&self.name) {
            let rule =
                "`name` must be at most 64 of a-z, 0-9, `_` and `-`, and begin with a letter or digit.";
            problems.add("invalid_manifest", "name", rule);
        }
        if self.display_name.trim().is_empty() {
            problems.add("invalid_manifest", "display_name", "`display_name` is empty.");
        }
        for (param, text) in [
            ("entry", Some(&self.entry)),
            ("display_name", Some(&self.display_name)),
            ("auth_provider", self.auth_provider.as_ref()),
            ("icons.svg", self.icons.svg.as_ref()),
            ("icons.png", self.icons.png.as_ref()),
        ] {
            problems.limit_length(param, text.map_or("", String::as_str), MAX_TEXT_CHARS);
        }
        for (table, fields) in [("config", &self.config), ("setup", &self.setup)] {
            if fields.len() > MAX_FIELDS {
                problems.add("too_many", table, format!("`{table}` may have at most {MAX_FIELDS} keys."));
            }
            for (key, field) in fields {
                let param = format!("{table}.{key}");
                if !is_word(key, |first| first.is_ascii_lowercase(), "_") {
                    let rule = format!("`{param}` must be of a-z, 0-9 and `_`, and begin with a letter.");
                    problems.add("invalid_manifest", &param, rule);
                }
                if table == "config" && field.kind == FieldKind::File {
                    problems.add("invalid_manifest", &param, format!("`{param}`: only setup takes a file."));
                }
                problems.limit_length(&param, &field.description, MAX_TEXT_CHARS);
            }
        }
        problems.finish()
    }

    /// Applies an operator's changes, in which null removes a setting.
    pub fn configure(&self, mut settings: Settings, changes: Settings) -> Result<Settings, Refusal> {
        let changes = lowercase_keys(changes);
        check_values(&self.config, &changes, "setting").finish()?;
        settings.extend(changes);
        settings.retain(|_, value| !value.is_null());
        Ok(settings)
    }

    /// The inputs as the `setup` method takes them.
    pub fn setup_inputs(&self, inputs: Settings) -> Result<Settings, Refusal> {
        if self.setup.is_empty() {
            return Err(Refusal::invalid("no_setup", "inputs", "This adapter has no setup step."));
        }
        let mut inputs = lowercase_keys(inputs);
        inputs.retain(|_, value| !value.is_null());
        let mut problems = check_values(&self.setup, &inputs, "setup input");
        for (key, _) in self.setup.iter().filter(|(key, field)| field.required && !inputs.contains_key(*key))
        {
            problems.add("missing", key, format!("The setup input `{key}` is required."));
        }
        problems.finish().map(|()| inputs)
    }
}

pub fn lowercase_keys(settings: Settings) -> Settings {
    settings.into_iter().map(|(key, value)| (key.trim().to_lowercase(), value)).collect()
}

/// Messages name the key and never the value, which may be a secret.
fn check_values(fields: &Fields, values: &Settings, noun: &str) -> Problems {
    let mut problems = Problems::default();
    for (key, value) in values {
        match fields.get(key) {
            None => problems.add("unknown_key", key, format!("This adapter has no {noun} `{key}`.")),
            Some(_) if value.is_null() => {}
            Some(field) if !field.kind.admits(value) => {
                problems.add("wrong_type", key, format!("`{key}` must be {}.", field.kind.wanted()));
            }
            Some(_) if value.as_str().map_or_else(|| value.to_string().len(), str::len) > MAX_VALUE_BYTES => {
                problems.add("too_long", key, format!("`{key}` is larger than 64 KiB."));
            }
            Some(_) => {}
        }
    }
    problems
}

pub fn is_adapter_name(name: &str) -> bool {
    is_word(name, |first| first.is_ascii_lowercase() || first.is_ascii_digit(), "_-")
}

fn is_word(word: &str, first: fn(char) -> bool, marks: &str) -> bool {
    word.len() <= MAX_NAME_CHARS
        && word.starts_with(first)
        && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || marks.contains(c))
}

fn is_entry(entry: &str) -> bool {
    let is_identifier = |part: &str| {
        part.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && part.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    entry.split_once(':').is_some_and(|(module, class)| module.split('.').chain([class]).all(is_identifier))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn manifest() -> Manifest {
        serde_json::from_value(json!({
            "entry": "mail.adapter:Mail", "name": "rmail", "display_name": "Mail",
            "protocol": "pnba", "category": "email",
            "config": {"host": {"required": true}, "port": {"type": "integer"}},
            "setup": {"client": {"type": "file", "required": true}},
        }))
        .unwrap()
    }

    fn object(value: Value) -> Settings {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn an_entry_or_name_that_could_be_read_as_an_option_or_a_path_is_refused() {
        assert_eq!(manifest().check(), Ok(()));
        let bad = Manifest { entry: "--help".into(), name: "../mail".into(), ..manifest() };
        let params: Vec<_> = bad.check().unwrap_err().problems().iter().map(|p| p.param.clone()).collect();
        assert_eq!(params, [Some("entry".into()), Some("name".into())]);
    }

    #[test]
    fn settings_merge_in_any_letter_case_and_null_removes() {
        let merged =
            manifest().configure(object(json!({"port": 25})), object(json!({"HOST": "a", "port": null})));
        assert_eq!(merged, Ok(object(json!({"host": "a"}))));
    }

    #[test]
    fn a_wrong_setting_is_named_without_its_value() {
        let refusal = manifest().configure(Settings::new(), object(json!({"port": "hunter2"}))).unwrap_err();
        assert_eq!(refusal.to_string(), "`port` must be an integer.");
        let refusal = manifest().configure(Settings::new(), object(json!({"prot": 1}))).unwrap_err();
        assert_eq!(refusal.code(), "unknown_key");
    }

    #[test]
    fn setup_needs_its_required_inputs_within_the_size_limit() {
        assert_eq!(manifest().setup_inputs(Settings::new()).unwrap_err().code(), "missing");
        let large = object(json!({"client": "x".repeat(MAX_VALUE_BYTES + 1)}));
        assert_eq!(manifest().setup_inputs(large).unwrap_err().code(), "too_long");
    }
}
