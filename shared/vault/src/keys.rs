//! AES-256-GCM keys, and the master keys that wrap each org's data key.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use aes_gcm::aead::{Aead, KeyInit, Payload};
use aes_gcm::{Aes256Gcm, Nonce};
use base64::prelude::*;
use hmac::{Hmac, Mac};
use secrecy::zeroize::Zeroizing;
use sha2::Sha256;

use crate::transit::Transit;

pub const KEY_BYTES: usize = 32;
const NONCE_BYTES: usize = 12;
const MAX_ID_LENGTH: usize = 32;

#[derive(Clone)]
pub struct Key {
    cipher: Aes256Gcm,
    signer: Hmac<Sha256>,
}

impl Key {
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let derived =
            Hmac::<Sha256>::new_from_slice(bytes).ok()?.chain_update("signing").finalize().into_bytes();
        Some(Self {
            cipher: Aes256Gcm::new_from_slice(bytes).ok()?,
            signer: Hmac::new_from_slice(&derived).ok()?,
        })
    }

    /// HMAC-SHA256 under a key that is derived from this one.
    pub fn signer(&self) -> Hmac<Sha256> {
        self.signer.clone()
    }

    /// A random nonce, then the ciphertext. It opens only with the same `context`.
    pub fn seal(&self, plain: &[u8], context: &[u8]) -> Vec<u8> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let sealed = self.cipher.encrypt(&Nonce::from(nonce), Payload { msg: plain, aad: context });
        [&nonce[..], &sealed.expect("AES-GCM takes up to 64 GiB")].concat()
    }

    pub fn open(&self, sealed: &[u8], context: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        self.cipher.decrypt(&Nonce::from(*nonce), Payload { msg, aad: context }).ok().map(Zeroizing::new)
    }
}

/// Written `id:base64,id:base64`. The first wraps new data keys; the others only unwrap old ones.
/// A Transit key comes before them all. The default has none, and can neither seal nor open.
#[derive(Clone, Default)]
pub struct MasterKeys {
    pub(crate) local: Vec<(String, Key)>,
    pub(crate) transit: Option<Arc<Transit>>,
}

/// Entries are named by their place, since a mistyped one may have the key where its id should be.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadMasterKeys {
    #[error("there is no master key; write `id:key`, with a key from `openssl rand -base64 32`")]
    Empty,
    #[error(
        "master key {0} must be written `id:key`, with an id of 1 to 32 letters, digits, `-`, `_` or `.`"
    )]
    NoId(usize),
    #[error("master key {0} is not base64; make one with `openssl rand -base64 32`")]
    NotBase64(usize),
    #[error("master key {0} has {1} bytes, and needs 32; make one with `openssl rand -base64 32`")]
    WrongLength(usize, usize),
    #[error("master key {0} has the id of an earlier one")]
    RepeatedId(usize),
}

impl MasterKeys {
    /// A new key, written as `from_str` reads it.
    pub fn generate() -> String {
        format!(
            "k{:08x}:{}",
            rand::random::<u32>(),
            BASE64_STANDARD.encode(rand::random::<[u8; KEY_BYTES]>())
        )
    }
}

impl FromStr for MasterKeys {
    type Err = BadMasterKeys;

    fn from_str(text: &str) -> Result<Self, BadMasterKeys> {
        let entries = text.trim_start_matches('\u{feff}').split([',', '\n']).map(str::trim);
        let mut keys: Vec<(String, Key)> = Vec::new();
        for (entry, place) in entries.filter(|entry| !entry.is_empty()).zip(1..) {
            let (id, encoded) = entry.split_once(':').ok_or(BadMasterKeys::NoId(place))?;
            let id = id.trim();
            let is_name = id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            if !is_name || !(1..=MAX_ID_LENGTH).contains(&id.len()) {
                return Err(BadMasterKeys::NoId(place));
            }
            if keys.iter().any(|(earlier, _)| earlier == id) {
                return Err(BadMasterKeys::RepeatedId(place));
            }
            let decoded = BASE64_STANDARD_NO_PAD.decode(encoded.trim().trim_end_matches('='));
            let bytes = Zeroizing::new(decoded.map_err(|_| BadMasterKeys::NotBase64(place))?);
            keys.push((id.into(), Key::new(&bytes).ok_or(BadMasterKeys::WrongLength(place, bytes.len()))?));
        }
        if keys.is_empty() { Err(BadMasterKeys::Empty) } else { Ok(Self { local: keys, transit: None }) }
    }
}

impl fmt::Debug for MasterKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.local.iter().map(|(id, _)| id)).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_list_as_people_save_it_is_read() {
        let (new, old) = (MasterKeys::generate(), MasterKeys::generate());
        let wrapped = old.parse::<MasterKeys>().unwrap().wrap(&[7; KEY_BYTES], b"org").await.unwrap();

        for saved in
            [format!("{new},{old}"), format!("\u{feff} {new} ,\r\n{}\r\n", old.trim_end_matches('='))]
        {
            assert!(saved.parse::<MasterKeys>().unwrap().unwrap(&wrapped, b"org").await.is_ok());
        }
    }

    #[test]
    fn a_bad_list_is_refused_with_its_cause() {
        let key = BASE64_STANDARD.encode([1; KEY_BYTES]);
        for (text, error) in [
            (" ".into(), BadMasterKeys::Empty),
            (key.clone(), BadMasterKeys::NoId(1)),
            (format!("{key}:a"), BadMasterKeys::NoId(1)),
            (format!("a:{key},b:???"), BadMasterKeys::NotBase64(2)),
            ("a:AAAA".into(), BadMasterKeys::WrongLength(1, 3)),
            (format!("a:{key},a:{key}"), BadMasterKeys::RepeatedId(2)),
        ] {
            assert_eq!(text.parse::<MasterKeys>().unwrap_err(), error);
        }
    }

    #[test]
    fn a_seal_opens_only_unchanged_and_in_its_context() {
        let key = Key::new(&[1; KEY_BYTES]).unwrap();
        let sealed = key.seal(b"token", b"here");

        assert_eq!(*key.open(&sealed, b"here").unwrap(), b"token");
        assert!(key.open(&sealed, b"there").is_none());
        for index in 0..sealed.len() {
            let mut changed = sealed.clone();
            changed[index] ^= 1;
            assert!(key.open(&changed, b"here").is_none());
            assert!(key.open(&sealed[..index], b"here").is_none());
        }
    }
}
