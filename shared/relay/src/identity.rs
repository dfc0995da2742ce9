//! The server's 256 identity keys, whose public halves are built into the apps.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::*;
use crier_app::App;
use crier_domain::ids::{OrgId, SecretId};
use crier_domain::record::Origin;
use crier_domain::relay::hashing::Hasher;
use crier_domain::relay::installation::{Installation, InstallationEvent};
use crier_domain::{Problems, Refusal, TypedId};
use crier_log::Tx;
use crier_relay_wire::{KEY_COUNT, KeyPair};
use data_encoding::HEXLOWER_PERMISSIVE;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{Relay, Result};

pub struct IdentityKeys(Vec<KeyPair>);

pub(crate) type Cached = Mutex<Option<(SecretId, Arc<IdentityKeys>)>>;

/// A public key as `GET /v1/server-keys` shows it, and as newer iOS apps bundle it.
#[derive(Serialize)]
pub struct ServerKey {
    pub key_id: u8,
    /// URL-safe base64.
    pub public_key: String,
}

/// A public key as Android and older iOS apps bundle it.
#[derive(Serialize)]
pub struct BundledKey {
    pub kid: u8,
    /// Standard base64. Despite its name, it is the public half only.
    pub keypair: String,
    pub status: &'static str,
    pub version: &'static str,
}

/// An identity key of another server.
#[derive(Deserialize)]
pub struct ImportedKey {
    #[serde(alias = "kid")]
    pub key_id: u8,
    pub private_key: String,
    /// If given, it is checked against the private key.
    pub public_key: Option<String>,
}

/// Reads 32 bytes in hex or in either kind of base64.
pub(crate) fn decode_key(text: &str) -> Option<[u8; 32]> {
    let text = text.trim();
    let bytes = match text.len() {
        64 => HEXLOWER_PERMISSIVE.decode(text.as_bytes()).ok()?,
        _ => BASE64_STANDARD_NO_PAD
            .decode(text.trim_end_matches('=').replace('-', "+").replace('_', "/"))
            .ok()?,
    };
    Zeroizing::new(bytes).as_slice().try_into().ok()
}

impl IdentityKeys {
    pub(crate) fn generate() -> Self {
        Self((0..KEY_COUNT).map(|_| KeyPair::generate(&mut rand::rng())).collect())
    }

    pub fn import(keys: &[ImportedKey]) -> Result<Self> {
        let mut problems = Problems::default();
        let mut pairs = vec![None; KEY_COUNT];
        for ImportedKey { key_id, private_key, public_key } in keys {
            let mut refuse = |cause| problems.add("invalid_key", "keys", format!("Key {key_id} {cause}."));
            let Some(pair) = decode_key(private_key).map(KeyPair::from_secret) else {
                refuse("has a `private_key` that is not 32 bytes in base64 or hex");
                continue;
            };
            if public_key.as_ref().is_some_and(|public| decode_key(public) != Some(pair.public().0)) {
                refuse("has a `public_key` that does not belong to its `private_key`");
            }
            if pairs[usize::from(*key_id)].replace(pair).is_some() {
                refuse("is listed twice");
            }
        }
        problems.finish()?;
        if let Some(missing) = pairs.iter().position(Option::is_none) {
            let cause = format!("Key {missing} is missing. The apps need all {KEY_COUNT}.");
            return Err(Refusal::invalid("invalid_key", "keys", cause));
        }
        Ok(Self(pairs.into_iter().flatten().collect()))
    }

    pub(crate) fn get(&self, id: u8) -> &KeyPair {
        &self.0[usize::from(id)]
    }

    pub fn server_key(&self, key_id: u8) -> ServerKey {
        ServerKey { key_id, public_key: BASE64_URL_SAFE.encode(self.get(key_id).public().0) }
    }

    pub fn server_keys(&self) -> Vec<ServerKey> {
        (0..=u8::MAX).map(|id| self.server_key(id)).collect()
    }

    pub fn bundled_keys(&self) -> Vec<BundledKey> {
        let keypair = |id| BASE64_STANDARD.encode(self.get(id).public().0);
        (0..=u8::MAX)
            .map(|kid| BundledKey { kid, keypair: keypair(kid), status: "active", version: "v1" })
            .collect()
    }

    fn secrets(&self) -> Vec<[u8; 32]> {
        self.0.iter().map(|pair| *pair.secret()).collect()
    }
}

fn missing() -> Refusal {
    let cause =
        "The relay's keys are not in the stream VAULT. Restore a backup, or run without the relay's roles.";
    Refusal::unavailable("keys_unavailable", cause)
}

/// Makes the relay's secrets unless another process has, and gives the hasher that all of them use.
pub(crate) async fn install(app: &App, org: OrgId, sweep_every: Duration) -> Result<Hasher> {
    let mut installation = app.log.load::<Installation>(org, org).await?;
    if !installation.exists() {
        let hash_key = app.vault.put(org, org.uuid(), &rand::random::<[u8; 32]>()).await?;
        let identity_keys = app.vault.put(org, org.uuid(), &IdentityKeys::generate().secrets()).await?;
        let install = |tx: Tx| async move {
            let found = tx.load::<Installation>(org, org).await?;
            let installed = InstallationEvent::Installed { hash_key, identity_keys, sweep_every };
            Ok(if found.exists() { found } else { tx.stage(&found, vec![installed]) })
        };
        installation = app.log.transact(&Origin::default(), install).await?.value;
        if installation.state.hash_key != hash_key {
            app.vault.erase(org, hash_key).await?;
            app.vault.erase(org, identity_keys).await?;
        }
    }
    app.directory.fresh().await?;
    let key = app.vault.get::<[u8; 32]>(org, org.uuid(), installation.state.hash_key).await?;
    Ok(Hasher::new(&key.ok_or_else(missing)?))
}

impl Relay {
    /// The keys as of now, so that an import counts at once on every replica.
    pub async fn identity_keys(&self) -> Result<Arc<IdentityKeys>> {
        self.app.directory.fresh().await?;
        self.known_identity_keys().await
    }

    pub(crate) async fn known_identity_keys(&self) -> Result<Arc<IdentityKeys>> {
        let id = self.installation()?.identity_keys;
        if let Some((_, keys)) = self.identity.lock().as_ref().filter(|(cached, _)| *cached == id) {
            return Ok(keys.clone());
        }
        let secrets: Vec<[u8; 32]> =
            self.app.vault.get(self.org, self.org.uuid(), id).await?.ok_or_else(missing)?;
        let derive = move || IdentityKeys(secrets.into_iter().map(KeyPair::from_secret).collect());
        let keys = Arc::new(self.key_making.run(derive).await?);
        *self.identity.lock() = Some((id, keys.clone()));
        Ok(keys)
    }

    /// Takes over another server's keys, and says whether they were new. Every linked account depends
    /// on the present ones, so with accounts about it takes `force`.
    pub async fn import_identity_keys(&self, keys: IdentityKeys, force: bool) -> Result<bool> {
        let (org, vault) = (self.org, &self.app.vault);
        if self.identity_keys().await?.secrets() == keys.secrets() {
            return Ok(false);
        }
        if !force && self.has_any_account().await? {
            let cause = "Accounts are linked, and they stop working if they were linked under the present \
                         identity keys. Add --force to replace the keys all the same.";
            return Err(Refusal::conflict("accounts_linked", cause));
        }
        let identity_keys = vault.put(org, org.uuid(), &keys.secrets()).await?;
        let replace = |tx: Tx| async move {
            let before = tx.load::<Installation>(org, org).await?;
            tx.stage(&before, vec![InstallationEvent::IdentityKeysImported { identity_keys }]);
            Ok(before.state.identity_keys)
        };
        let replaced = self.app.log.transact(&self.operator(), replace).await?.value;
        vault.erase(org, replaced).await?;
        Ok(true)
    }

    pub(crate) fn installation(&self) -> Result<Installation> {
        let directory = self.app.directory.read();
        directory.relays.get(self.org, self.org).map(|row| row.state.clone()).ok_or_else(missing)
    }

    /// Appends what `decide` gives, and says whether that was anything.
    pub(crate) async fn change_installation(
        &self,
        origin: &Origin,
        decide: impl Fn(&Installation) -> Vec<InstallationEvent>,
    ) -> Result<bool> {
        let decide = &decide;
        let change = |tx: Tx| async move {
            let installation = tx.load::<Installation>(self.org, self.org).await?;
            tx.stage(&installation, decide(&installation.state));
            Ok(())
        };
        Ok(!self.app.log.transact(origin, change).await?.records.is_empty())
    }
}
