//! Taking over another server's linked accounts, whose owners may be offline and unable to link again.

use crier_adapters::rpc::{Account, Token};
use crier_domain::relay::installation::InstallationEvent;
use crier_domain::relay::manifest::{Category, Protocol, is_adapter_name};
use crier_domain::{Problems, Refusal, Time};
use crier_relay_wire::{KEY_COUNT, PublicKey};
use serde::Deserialize;

use super::keyring::Pool;
use super::{Keyring, Platform};
use crate::identity::decode_key;
use crate::{Relay, Result};

/// Keys and digests are 32 bytes in base64 or hex.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImportedAccount {
    pub token_id: u32,
    /// The SHA-256 of the account's secret.
    token_hash: String,
    platform: String,
    protocol: String,
    cat_id: u8,
    identifier: String,
    token: Option<Token>,
    name: Option<String>,
    /// The unspent ones.
    keys: Vec<ImportedKey>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ImportedKey {
    key_id: u8,
    server_private_key: String,
    client_public_key: String,
}

/// An account that can be stored.
pub struct Checked {
    token_id: u32,
    keyring: Keyring,
    login: Account,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Imported {
    New,
    /// It is left as it is, so that keys spent since an earlier import stay spent.
    AlreadyHere,
}

impl ImportedAccount {
    /// Its idle time starts now.
    pub fn check(self) -> Result<Checked> {
        let mut problems = Problems::default();
        let mut refuse =
            |field: &str, cause: &str| problems.add("invalid", field, format!("`{field}` {cause}."));
        let name = self.platform.trim().to_lowercase();
        if !is_adapter_name(&name) {
            refuse("platform", "is not an adapter's name");
        }
        let protocol = self.protocol.trim().parse().unwrap_or_else(|_| {
            refuse("protocol", "must be `oauth2` or `pnba`");
            Protocol::default()
        });
        let category = Category::from_repr(self.cat_id).unwrap_or_else(|| {
            refuse("cat_id", "must be from 0 to 3");
            Category::default()
        });
        let digest = decode_key(&self.token_hash).unwrap_or_else(|| {
            refuse("token_hash", "is not 32 bytes in base64 or hex");
            [0; 32]
        });
        let (mut keys, mut seen) = (Vec::with_capacity(KEY_COUNT), [false; KEY_COUNT]);
        for (index, key) in self.keys.iter().enumerate() {
            let cause = match decode_key(&key.server_private_key).zip(decode_key(&key.client_public_key)) {
                None => "has a key that is not 32 bytes in base64 or hex",
                Some((_, client)) if PublicKey(client).is_weak() => "has a client key of low order",
                Some(_) if std::mem::replace(&mut seen[usize::from(key.key_id)], true) => {
                    "repeats a `key_id`"
                }
                Some((secret, client)) => {
                    keys.push((key.key_id, secret, client));
                    continue;
                }
            };
            refuse(&format!("keys[{index}]"), cause);
        }
        problems.finish()?;
        Ok(Checked {
            token_id: self.token_id,
            keyring: Keyring::new(Platform { name, protocol, category }, digest, Pool::of(keys), Time::now()),
            login: Account { identifier: self.identifier, token: self.token, name: self.name },
        })
    }
}

impl Checked {
    pub fn adapter(&self) -> (&str, Protocol) {
        (&self.keyring.platform.name, self.keyring.platform.protocol)
    }
}

impl Relay {
    /// What importing would do.
    pub async fn preview_import(&self, checked: &Checked) -> Result<Imported> {
        match self.keyring(self.hasher.account(checked.token_id)).await?.map(|found| found.value) {
            None => Ok(Imported::New),
            Some(found)
                if found.secret_digest == checked.keyring.secret_digest
                    && found.platform == checked.keyring.platform =>
            {
                Ok(Imported::AlreadyHere)
            }
            Some(_) => {
                Err(Refusal::conflict("token_id_taken", "Another account already has this `token_id`."))
            }
        }
    }

    /// Repeating it is safe, and finishes an import that was cut off.
    pub async fn import_account(&self, checked: &Checked) -> Result<Imported> {
        let Checked { token_id, keyring, login } = checked;
        let account = self.hasher.account(*token_id);
        if self.create_account(account, keyring, login).await? {
            return Ok(Imported::New);
        }
        let found = self.preview_import(checked).await?;
        self.app.vault.write(self.org, &super::login_name(account, &keyring.platform), login, 0).await?;
        Ok(found)
    }

    /// Puts an import in the audit log, without naming its accounts.
    pub async fn record_import(&self, count: u64) -> Result<()> {
        self.change_installation(&self.operator(), |_| vec![InstallationEvent::AccountsImported { count }])
            .await?;
        Ok(())
    }
}
