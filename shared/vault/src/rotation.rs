//! Moving the data keys to the primary master key. A data key itself never changes, so no secret is
//! sealed again and signed links go on working.

use std::collections::{BTreeMap, HashMap};

use crier_log::{Result, Stored};

use crate::Vault;
use crate::wrapping::{KeyError, wrapper_of};

#[derive(Debug, PartialEq)]
pub struct MasterKeyUse {
    pub id: String,
    /// Whether it wraps new data keys.
    pub primary: bool,
    /// Whether this process has been given a key of this name.
    pub configured: bool,
    pub data_keys: usize,
}

#[derive(Debug, Default, PartialEq)]
pub struct Rewrapping {
    pub primary: String,
    pub rewrapped: usize,
    /// Left for the next batch.
    pub remaining: usize,
    /// Wrapped by a master key that is missing, or that does not open them.
    pub unconfigured: usize,
}

struct Wrapped {
    stored: Stored,
    /// A rewrapping was cut off before it had erased the copy that it replaced.
    has_older_copy: bool,
}

impl Vault {
    /// Each master key that is configured or still needed. It fails if the primary one cannot be used.
    pub async fn master_keys(&self) -> Result<Vec<MasterKeyUse>> {
        let keys = &self.0.master_keys;
        let primary = match keys.primary().await {
            Err(KeyError::NoKey) => None,
            primary => Some(primary.map_err(KeyError::for_operator)?),
        };
        let known = keys.local.iter().map(|(id, _)| id).chain(&primary);
        let mut counts: BTreeMap<String, usize> = known.map(|id| (id.clone(), 0)).collect();
        for wrapped in self.wrapped_keys().await? {
            *counts.entry(wrapper_of(&wrapped.stored.payload)).or_default() += 1;
        }
        let usage = |(id, data_keys): (String, usize)| MasterKeyUse {
            primary: primary.as_ref() == Some(&id),
            configured: keys.is_configured(&id),
            id,
            data_keys,
        };
        Ok(counts.into_iter().map(usage).collect())
    }

    /// Rewraps up to `limit` data keys, and overwrites their old copies. It keeps no state, so it may be
    /// cut off at any point, or run twice at once.
    pub async fn rewrap(&self, limit: usize) -> Result<Rewrapping> {
        let (keys, store) = (&self.0.master_keys, &self.0.store);
        let primary = keys.primary().await.map_err(KeyError::for_operator)?;
        let mut report = Rewrapping { primary, ..Rewrapping::default() };
        for Wrapped { stored, has_older_copy } in self.wrapped_keys().await? {
            let Stored { sequence, subject, payload } = stored;
            if has_older_copy {
                store.erase_before(&subject, sequence).await?;
            }
            match wrapper_of(&payload) {
                wrapper if wrapper == report.primary => {}
                wrapper if !keys.is_configured(&wrapper) => report.unconfigured += 1,
                _ if report.rewrapped >= limit => report.remaining += 1,
                _ => match keys.unwrap(&payload, subject.as_bytes()).await {
                    Err(KeyError::Unusable(_)) => report.unconfigured += 1,
                    opened => {
                        self.replace(&subject, sequence, &opened.map_err(KeyError::for_operator)?).await?;
                        report.rewrapped += 1;
                    }
                },
            }
        }
        Ok(report)
    }

    /// Tries every data key, since a name proves nothing: a Transit key that was made anew has the old one's.
    pub async fn count_unopened(&self) -> Result<usize> {
        let mut count = 0;
        for Wrapped { stored, .. } in self.wrapped_keys().await? {
            match self.0.master_keys.unwrap(&stored.payload, stored.subject.as_bytes()).await {
                Err(KeyError::Unusable(_)) => count += 1,
                opened => drop(opened.map_err(KeyError::for_operator)?),
            }
        }
        Ok(count)
    }

    async fn replace(&self, subject: &str, sequence: u64, data_key: &[u8]) -> Result<()> {
        let (keys, store) = (&self.0.master_keys, &self.0.store);
        let wrapped = keys.wrap(data_key, subject.as_bytes()).await.map_err(KeyError::for_operator)?;
        // The guard keeps this from bringing back the key of an org that was purged meanwhile.
        store.put(subject, wrapped.into(), Some(sequence), None).await?;
        match store.last(subject).await? {
            Some(last) => store.erase_before(subject, last.sequence).await,
            None => Ok(()),
        }
    }

    async fn wrapped_keys(&self) -> Result<Vec<Wrapped>> {
        let (mut found, mut from) = (HashMap::new(), 1);
        while let Some(stored) = self.0.store.next("crier.vault.*.key", from).await? {
            from = stored.sequence + 1;
            let has_older_copy = found.contains_key(&stored.subject);
            found.insert(stored.subject.clone(), Wrapped { stored, has_older_copy });
        }
        Ok(found.into_values().collect())
    }
}
