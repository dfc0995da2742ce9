//! Wrapping a data key with whichever master key is the primary one, and unwrapping it again.
//!
//! A wrapped key is a master key's id, a colon, and that key's ciphertext. A Transit key's id is
//! `transit/` and its name, which no local id can be.

use std::sync::Arc;

use crier_domain::Refusal;
use secrecy::zeroize::Zeroizing;

use crate::keys::{KEY_BYTES, MasterKeys};
use crate::transit::{Transit, TransitError};

const TRANSIT: &str = "transit/";

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("there is no master key")]
    NoKey,
    #[error("the master key `{0}` is missing or has changed")]
    Unusable(String),
    #[error(transparent)]
    Transit(#[from] TransitError),
}

impl KeyError {
    /// A server's answer may name the operator's hosts and policies, so a tenant is not shown it.
    pub(crate) fn for_tenant(self) -> Refusal {
        let Self::Transit(cause) = self else { return self.for_operator() };
        tracing::warn!(%cause, "a master key cannot be used");
        Refusal::unavailable("keys_unavailable", "Secrets cannot be used: the key service is unavailable.")
    }

    pub(crate) fn for_operator(self) -> Refusal {
        Refusal::unavailable("keys_unavailable", format!("Secrets cannot be used: {self}."))
    }
}

fn split(wrapped: &[u8]) -> (&str, &[u8]) {
    let mut parts = wrapped.splitn(2, |byte| *byte == b':');
    (str::from_utf8(parts.next().unwrap_or_default()).unwrap_or_default(), parts.next().unwrap_or_default())
}

/// Names what wrapped a data key: a local id, or `transit/NAME/v2`.
pub(crate) fn wrapper_of(wrapped: &[u8]) -> String {
    match split(wrapped) {
        (id, sealed) if id.starts_with(TRANSIT) => format!("{id}/{}", split(split(sealed).1).0),
        (id, _) => id.into(),
    }
}

impl MasterKeys {
    pub fn with_transit(self, transit: Transit) -> Self {
        Self { transit: Some(Arc::new(transit)), ..self }
    }

    fn transit_named(&self, id: &str) -> Option<&Transit> {
        self.transit.as_deref().filter(|transit| id.strip_prefix(TRANSIT) == Some(&transit.settings.key))
    }

    pub(crate) fn is_configured(&self, wrapper: &str) -> bool {
        match wrapper.rsplit_once('/') {
            Some((id, _version)) => self.transit_named(id).is_some(),
            None => self.local.iter().any(|(id, _)| id == wrapper),
        }
    }

    pub(crate) async fn wrap(&self, data_key: &[u8], context: &[u8]) -> Result<Vec<u8>, KeyError> {
        if let Some(transit) = self.transit.as_ref().filter(|transit| !transit.settings.unwrap_only) {
            // The context goes inside, since not every type of Transit key takes associated data.
            let sealed = transit.encrypt(&Zeroizing::new([data_key, context].concat())).await?;
            return Ok(format!("{TRANSIT}{}:{sealed}", transit.settings.key).into());
        }
        let (id, key) = self.local.first().ok_or(KeyError::NoKey)?;
        Ok([id.as_bytes(), b":", &key.seal(data_key, context)].concat())
    }

    pub(crate) async fn unwrap(
        &self,
        wrapped: &[u8],
        context: &[u8],
    ) -> Result<Zeroizing<Vec<u8>>, KeyError> {
        let (id, sealed) = split(wrapped);
        let opened = match self.transit_named(id) {
            Some(transit) => match transit.decrypt(&String::from_utf8_lossy(sealed)).await {
                Ok(plain) => plain.strip_suffix(context).map(|key| Zeroizing::new(key.to_vec())),
                Err(error) if error.is_about_input() => None,
                Err(error) => return Err(error.into()),
            },
            None => self
                .local
                .iter()
                .find(|(known, _)| known == id)
                .and_then(|(_, key)| key.open(sealed, context)),
        };
        opened.filter(|key| key.len() == KEY_BYTES).ok_or_else(|| KeyError::Unusable(wrapper_of(wrapped)))
    }

    /// What would wrap a data key now. It is tried both ways, so that a key which Crier may encrypt with
    /// but not decrypt with is never moved to.
    pub(crate) async fn primary(&self) -> Result<String, KeyError> {
        let wrapped = self.wrap(&[0; KEY_BYTES], b"probe").await?;
        self.unwrap(&wrapped, b"probe").await?;
        Ok(wrapper_of(&wrapped))
    }
}
