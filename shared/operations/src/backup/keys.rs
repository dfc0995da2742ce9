//! age keys, as `age-keygen` writes them.

use age::secrecy::ExposeSecret;
use age::{IdentityFile, pq, x25519};
use anyhow::{Result, anyhow, bail, ensure};

/// Public keys. Any one of their identities opens an archive.
pub struct Recipients(Vec<Box<dyn age::Recipient>>);

pub struct Identities(Vec<Box<dyn age::Identity + Send + Sync>>);

/// The content of a new, post-quantum identity file, and its public key.
pub fn generate() -> (String, String) {
    let identity = pq::Identity::generate();
    let recipient = identity.to_public().to_string();
    (format!("# public key: {recipient}\n{}\n", identity.to_string().expose_secret()), recipient)
}

impl Recipients {
    /// The error never repeats a key, since it may be the secret one.
    #[expect(deprecated, reason = "`age-keygen` makes X25519 keys unless it is asked for post-quantum ones")]
    pub fn parse(typed: &[String]) -> Result<Self> {
        let mut recipients: Vec<Box<dyn age::Recipient>> = Vec::new();
        for key in typed.iter().map(|key| key.trim().to_lowercase()).filter(|key| !key.is_empty()) {
            recipients.push(match (key.parse::<x25519::Recipient>(), key.parse::<pq::Recipient>()) {
                (Ok(recipient), _) => Box::new(recipient),
                (_, Ok(recipient)) => Box::new(recipient),
                _ if key.starts_with("age-secret-key") => {
                    bail!("that is a secret key; give its public key, which begins `age1`")
                }
                _ => bail!(
                    "a recipient is an age public key, which begins `age1`; check that it was copied whole"
                ),
            });
        }
        ensure!(!recipients.is_empty(), "there is no recipient; `crier admin backup-key FILE` makes one");
        Ok(Self(recipients))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &dyn age::Recipient> {
        self.0.iter().map(|recipient| &**recipient)
    }
}

impl Identities {
    pub fn parse(file: &str) -> Result<Self> {
        let lines: Vec<_> = file.trim_start_matches('\u{feff}').lines().map(str::trim).collect();
        let parsed = IdentityFile::from_buffer(lines.join("\n").as_bytes()).ok();
        let identities = parsed.and_then(|file| file.into_identities().ok()).filter(|all| !all.is_empty());
        identities.map(Self).ok_or_else(|| {
            anyhow!("it is not an age identity file, which has a line that begins `AGE-SECRET-KEY-`")
        })
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &dyn age::Identity> {
        self.0.iter().map(|identity| &**identity as &dyn age::Identity)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_read_as_people_save_them_and_never_mixed_up() {
        let (file, recipient) = generate();
        assert!(Identities::parse(&format!("\u{feff}{}", file.replace('\n', " \r\n"))).is_ok());
        assert!(Recipients::parse(&[format!(" {recipient}\r")]).is_ok());

        let classic = "age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p";
        assert!(Recipients::parse(&[classic.into()]).is_ok());

        assert!(Identities::parse(&recipient).is_err());
        let secret = file.lines().last().unwrap();
        let complaint = Recipients::parse(&[secret.into()]).err().unwrap().to_string();
        assert!(complaint.contains("secret key") && !complaint.contains(secret));
    }
}
