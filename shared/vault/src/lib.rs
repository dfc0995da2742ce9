//! Sealed secrets, kept outside the log so that they can be erased.
//!
//! Each is sealed under its org's data key and bound to its org, owner and id. Master keys, which
//! NATS never sees, wrap the data keys. Write the secret first, then the event that refers to it.

mod keys;
mod records;
mod rotation;
mod signing;
mod transit;
mod wrapping;

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::jetstream::stream::{Config, DiscardPolicy};
use crier_domain::ids::{OrgId, SecretId, Uuid};
use crier_domain::refusal::Kind;
use crier_domain::{Refusal, TypedId};
use crier_log::{Log, Result, SetupError, Store};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use secrecy::zeroize::Zeroizing;
use serde::Serialize;
use serde::de::DeserializeOwned;

use keys::KEY_BYTES;
pub use keys::{BadMasterKeys, Key, MasterKeys};
pub use records::Revised;
pub use rotation::{MasterKeyUse, Rewrapping};
pub use transit::{Login, Transit, TransitSettings};
use wrapping::KeyError;

const MAX_SECRET_BYTES: usize = 512 << 10;
const CACHE_BYTES: u64 = 8 << 20;
const CACHED_DATA_KEYS: usize = 1024;
/// How long a process may go on using what another has erased.
const CACHE_LIFETIME: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Vault(Arc<Shared>);

struct Shared {
    store: Store,
    master_keys: MasterKeys,
    data_keys: Cache<OrgId, (Arc<Key>, Instant)>,
    secrets: Cache<(OrgId, SecretId), Arc<Opened>, BySize>,
}

struct Opened {
    owner: Uuid,
    json: Zeroizing<Vec<u8>>,
    at: Instant,
}

#[derive(Clone)]
struct BySize;

impl<K> Weighter<K, Arc<Opened>> for BySize {
    fn weight(&self, _: &K, opened: &Arc<Opened>) -> u64 {
        opened.json.len() as u64 + 160
    }
}

fn secret_subject(org: OrgId, id: SecretId) -> String {
    format!("crier.vault.{org}.secret.{id}")
}

fn binding(org: OrgId, owner: Uuid, id: SecretId) -> Vec<u8> {
    [org.uuid(), owner, id.uuid()].map(Uuid::into_bytes).concat()
}

fn to_json(secret: &impl Serialize) -> Result<Zeroizing<Vec<u8>>> {
    let json = Zeroizing::new(serde_json::to_vec(secret).map_err(Refusal::internal)?);
    if json.len() > MAX_SECRET_BYTES {
        let message = format!("The secret has {} bytes; the limit is {MAX_SECRET_BYTES}.", json.len());
        return Err(Refusal::new(Kind::TooLarge, "too_large", message));
    }
    Ok(json)
}

impl Vault {
    pub async fn open(log: &Log, master_keys: MasterKeys) -> Result<Self, SetupError> {
        let config = Config {
            name: "VAULT".into(),
            subjects: vec!["crier.vault.>".into()],
            discard: DiscardPolicy::New,
            ..Default::default()
        };
        Ok(Self(Arc::new(Shared {
            store: log.ensure_stream(config).await?,
            master_keys,
            data_keys: Cache::new(CACHED_DATA_KEYS),
            secrets: Cache::with_weighter(8192, CACHE_BYTES, BySize),
        })))
    }

    /// Seals a secret under a new id. It never changes: to replace it, put another and erase this one.
    pub async fn put(&self, org: OrgId, owner: Uuid, secret: &impl Serialize) -> Result<SecretId> {
        let json = to_json(secret)?;
        let id = SecretId::generate();
        let sealed = self.ensure_data_key(org).await?.seal(&json, &binding(org, owner, id));
        // The id is new, so a conflict can only be with an earlier copy of this message.
        let subject = secret_subject(org, id);
        if self.0.store.put(&subject, sealed.into(), Some(0), None).await?.is_none()
            && self.0.store.last(&subject).await?.is_none()
        {
            return Err(Refusal::unavailable(crier_log::UNAVAILABLE, "The vault did not confirm a write."));
        }
        self.0.secrets.insert((org, id), Arc::new(Opened { owner, json, at: Instant::now() }));
        Ok(id)
    }

    /// `None` if the secret was erased, or is not this org's and owner's.
    pub async fn get<T: DeserializeOwned>(&self, org: OrgId, owner: Uuid, id: SecretId) -> Result<Option<T>> {
        let opened = match self.0.secrets.get(&(org, id)) {
            Some(cached) if cached.at.elapsed() < CACHE_LIFETIME => Some(cached),
            _ => self.fetch(org, owner, id).await?,
        };
        // Serde's own message may quote the secret.
        let misshapen =
            |_| Refusal::internal(format_args!("the secret {id} does not have the expected shape"));
        let opened = opened.filter(|opened| opened.owner == owner);
        opened.map(|opened| serde_json::from_slice(&opened.json).map_err(misshapen)).transpose()
    }

    /// Overwrites a secret, if it is there. Other processes forget it within a minute.
    pub async fn erase(&self, org: OrgId, id: SecretId) -> Result<()> {
        self.0.store.erase(&secret_subject(org, id)).await?;
        self.0.secrets.remove(&(org, id));
        Ok(())
    }

    /// Fails unless the master keys open the org's data key, if it has one.
    pub async fn check_key(&self, org: OrgId) -> Result<()> {
        self.data_key(org).await.map(drop)
    }

    async fn fetch(&self, org: OrgId, owner: Uuid, id: SecretId) -> Result<Option<Arc<Opened>>> {
        let Some(stored) = self.0.store.last(&secret_subject(org, id)).await? else {
            self.0.secrets.remove(&(org, id));
            return Ok(None);
        };
        let key = self.data_key(org).await?;
        let json = key.and_then(|key| key.open(&stored.payload, &binding(org, owner, id)));
        let opened = json.map(|json| Arc::new(Opened { owner, json, at: Instant::now() }));
        Ok(opened.inspect(|opened| self.0.secrets.insert((org, id), opened.clone())))
    }

    async fn data_key(&self, org: OrgId) -> Result<Option<Arc<Key>>> {
        if let Some((key, at)) = self.0.data_keys.get(&org)
            && at.elapsed() < CACHE_LIFETIME
        {
            return Ok(Some(key));
        }
        Box::pin(self.fetch_data_key(org)).await
    }

    /// A data key never changes, so one that has been unwrapped needs no master key for as long as it
    /// is stored.
    async fn fetch_data_key(&self, org: OrgId) -> Result<Option<Arc<Key>>> {
        let subject = key_subject(org);
        let Some(stored) = self.0.store.last(&subject).await? else {
            self.0.data_keys.remove(&org);
            return Ok(None);
        };
        let unwrap = async {
            let bytes = self.0.master_keys.unwrap(&stored.payload, subject.as_bytes()).await;
            let key = Key::new(&bytes.map_err(KeyError::for_tenant)?);
            let key = key.ok_or_else(|| Refusal::internal("a data key has the wrong length"))?;
            Ok::<_, Refusal>((Arc::new(key), Instant::now()))
        };
        let (key, _) = self.0.data_keys.get_or_insert_async(&org, unwrap).await?;
        self.0.data_keys.insert(org, (key.clone(), Instant::now()));
        Ok(Some(key))
    }

    /// Overwrites the org's data key, which leaves all that it sealed unreadable, and then drops that.
    pub async fn destroy_org(&self, org: OrgId) -> Result<()> {
        self.0.store.erase(&key_subject(org)).await?;
        self.0.data_keys.remove(&org);
        self.0.secrets.retain(|(owner, _), _| *owner != org);
        self.0.store.purge(&format!("crier.vault.{org}.>")).await
    }

    async fn ensure_data_key(&self, org: OrgId) -> Result<Arc<Key>> {
        let subject = key_subject(org);
        // Whoever wins the race to store a key, everyone goes on with the stored one.
        for _ in 0..100 {
            if let Some(key) = self.data_key(org).await? {
                return Ok(key);
            }
            let fresh = Zeroizing::new(rand::random::<[u8; KEY_BYTES]>());
            let wrapped = Box::pin(self.0.master_keys.wrap(&*fresh, subject.as_bytes())).await;
            let wrapped = wrapped.map_err(KeyError::for_tenant)?;
            if self.0.store.put(&subject, wrapped.into(), Some(0), None).await?.is_none() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
        Err(Refusal::unavailable(crier_log::UNAVAILABLE, "The vault did not confirm a write."))
    }
}

fn key_subject(org: OrgId) -> String {
    format!("crier.vault.{org}.key")
}

#[cfg(test)]
mod tests;
