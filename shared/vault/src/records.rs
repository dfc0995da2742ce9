//! Secrets that change in place, found by name. They are never cached, and each write overwrites
//! the revisions before it, so what is taken out of one is gone at once.

use crier_domain::Refusal;
use crier_domain::ids::OrgId;
use crier_log::{Result, Stored};
use secrecy::zeroize::Zeroizing;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Vault, to_json};

pub struct Revised<T> {
    pub name: String,
    /// Rises with each write to the vault.
    pub revision: u64,
    pub value: T,
}

/// A name is subject tokens joined by dots. In a pattern, `*` stands for any one token.
fn subject(org: OrgId, name: &str) -> String {
    format!("crier.vault.{org}.record.{name}")
}

impl Vault {
    pub async fn read<T: DeserializeOwned>(&self, org: OrgId, name: &str) -> Result<Option<Revised<T>>> {
        let stored = self.0.store.last(&subject(org, name)).await?;
        self.open_record(org, stored).await
    }

    /// The first revision after `after` of any record that matches `pattern`.
    pub async fn next<T: DeserializeOwned>(
        &self,
        org: OrgId,
        pattern: &str,
        after: u64,
    ) -> Result<Option<Revised<T>>> {
        let stored = self.0.store.next(&subject(org, pattern), after + 1).await?;
        self.open_record(org, stored).await
    }

    /// Writes a record if its revision is still `expected` (0 for none), and says whether it was.
    pub async fn write(&self, org: OrgId, name: &str, value: &impl Serialize, expected: u64) -> Result<bool> {
        let (subject, store) = (subject(org, name), &self.0.store);
        let sealed = self.seal(org, &to_json(value)?, subject.as_bytes()).await?;
        let revision = match store.put(&subject, sealed.clone().into(), Some(expected), None).await? {
            Some(revision) => revision,
            None => match store.last(&subject).await? {
                Some(last) if last.payload == sealed => last.sequence,
                _ => return Ok(false),
            },
        };
        if expected != 0 {
            store.erase_before(&subject, revision).await?;
        }
        Ok(true)
    }

    /// Finishes a write that was cut off before it had erased what it replaced.
    pub async fn erase_before(&self, org: OrgId, name: &str, revision: u64) -> Result<()> {
        self.0.store.erase_before(&subject(org, name), revision).await
    }

    pub async fn erase_record(&self, org: OrgId, name: &str) -> Result<()> {
        self.erase_before(org, name, u64::MAX).await
    }

    /// Seals what is kept outside the vault. It opens only with the same `context`.
    pub async fn seal(&self, org: OrgId, plain: &[u8], context: &[u8]) -> Result<Vec<u8>> {
        Ok(self.ensure_data_key(org).await?.seal(plain, context))
    }

    pub async fn unseal(
        &self,
        org: OrgId,
        sealed: &[u8],
        context: &[u8],
    ) -> Result<Option<Zeroizing<Vec<u8>>>> {
        Ok(self.data_key(org).await?.and_then(|key| key.open(sealed, context)))
    }

    async fn open_record<T: DeserializeOwned>(
        &self,
        org: OrgId,
        stored: Option<Stored>,
    ) -> Result<Option<Revised<T>>> {
        let Some(Stored { sequence, subject: own, payload }) = stored else { return Ok(None) };
        let json = self.unseal(org, &payload, own.as_bytes()).await?;
        let json =
            json.ok_or_else(|| Refusal::internal("a record does not open under its org's data key"))?;
        // Serde's own message may quote the secret.
        let value = serde_json::from_slice(&json)
            .map_err(|_| Refusal::internal("a record in the vault does not have the expected shape"))?;
        let name = own.strip_prefix(&subject(org, "")).unwrap_or_default().into();
        Ok(Some(Revised { name, revision: sequence, value }))
    }
}
