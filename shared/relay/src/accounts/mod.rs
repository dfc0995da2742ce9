//! Linked accounts. They live in the vault alone: an event about one would lead to a person.
//!
//! Each has two records. Its keyring is found by the keyed hash of its token id. Its login, which holds
//! the platform's token, is found under its adapter's name. The keyring is written first and erased
//! last, so the sweep finds whatever a crash leaves.

mod import;
mod keyring;
pub(crate) mod linking;
mod proofs;
mod sweep;
pub(crate) mod turns;

use crier_adapters::rpc::{Account, Revoke, Token};
use crier_domain::Refusal;
use crier_domain::ids::Uuid;
pub(crate) use crier_domain::relay::hashing::AccountId;
use crier_domain::relay::manifest::Protocol;
use crier_vault::Revised;
pub use import::{Checked, Imported, ImportedAccount};
pub use keyring::ClientKeys;
pub(crate) use keyring::{Keyring, Platform};
pub use linking::{Linked, PhoneProof};
pub use proofs::Proof;
use serde::de::IgnoredAny;

use crate::{Relay, Result};

/// A guarded write gives up after this many conflicts.
const MAX_TRIES: usize = 32;
const EVERY_KEYRING: &str = "keyring.*";

fn keyring_name(account: AccountId) -> String {
    format!("keyring.{}", account.uuid().simple())
}

fn account_of_keyring(name: &str) -> Option<AccountId> {
    name.strip_prefix("keyring.")?.parse::<Uuid>().ok().map(AccountId::from)
}

fn login_name(account: AccountId, platform: &Platform) -> String {
    format!("login.{}.{}.{}", platform.protocol, platform.name, account.uuid().simple())
}

fn contended() -> Refusal {
    Refusal::unavailable(crier_log::UNAVAILABLE, "Others keep changing the same account. Try again shortly.")
}

impl Relay {
    pub async fn has_accounts(&self, name: &str, protocol: Protocol) -> Result<bool> {
        self.has_record(&format!("login.{protocol}.{name}.*")).await
    }

    pub(crate) async fn has_any_account(&self) -> Result<bool> {
        self.has_record(EVERY_KEYRING).await
    }

    async fn has_record(&self, pattern: &str) -> Result<bool> {
        Ok(self.app.vault.next::<IgnoredAny>(self.org, pattern, 0).await?.is_some())
    }

    pub(crate) async fn keyring(&self, account: AccountId) -> Result<Option<Revised<Keyring>>> {
        self.app.vault.read(self.org, &keyring_name(account)).await
    }

    /// Stores what `change` makes of a keyring, if it returns true. Either way no earlier revision is left.
    pub(crate) async fn change_keyring(
        &self,
        account: AccountId,
        change: impl Fn(&mut Keyring) -> bool,
    ) -> Result<()> {
        for _ in 0..MAX_TRIES {
            let Some(Revised { name, revision, mut value }) = self.keyring(account).await? else {
                return Ok(());
            };
            if !change(&mut value) {
                return self.app.vault.erase_before(self.org, &name, revision).await;
            }
            if self.app.vault.write(self.org, &name, &value, revision).await? {
                return Ok(());
            }
        }
        Err(contended())
    }

    pub(crate) async fn login(&self, account: AccountId, platform: &Platform) -> Result<Option<Account>> {
        Ok(self.app.vault.read(self.org, &login_name(account, platform)).await?.map(|login| login.value))
    }

    /// Does nothing if the account has gone meanwhile.
    pub(crate) async fn store_token(
        &self,
        account: AccountId,
        platform: &Platform,
        token: &Token,
    ) -> Result<()> {
        let (vault, name) = (&self.app.vault, login_name(account, platform));
        for _ in 0..MAX_TRIES {
            let Some(Revised { revision, value, .. }) = vault.read::<Account>(self.org, &name).await? else {
                return Ok(());
            };
            if vault
                .write(self.org, &name, &Account { token: Some(token.clone()), ..value }, revision)
                .await?
            {
                return Ok(());
            }
        }
        Err(contended())
    }

    /// Says whether the token id was free.
    async fn create_account(&self, account: AccountId, keyring: &Keyring, login: &Account) -> Result<bool> {
        let vault = &self.app.vault;
        let is_new = vault.write(self.org, &keyring_name(account), keyring, 0).await?;
        if is_new {
            vault.write(self.org, &login_name(account, &keyring.platform), login, 0).await?;
        }
        Ok(is_new)
    }

    /// Erases an account, then tells its platform. The caller holds the account's turn.
    async fn delete_account(&self, account: AccountId, platform: &Platform) -> Result<()> {
        let login = self.login(account, platform).await?;
        self.app.vault.erase_record(self.org, &login_name(account, platform)).await?;
        self.app.vault.erase_record(self.org, &keyring_name(account)).await?;

        let Some(account) = login else { return Ok(()) };
        let told = match self.adapter_even_if_disabled(&platform.name, platform.protocol).await {
            Ok(Some(adapter)) => {
                adapter.call(&Revoke { account }).await.map(drop).map_err(|error| error.to_string())
            }
            Ok(None) => Err("its adapter is not installed".into()),
            Err(refusal) => Err(refusal.to_string()),
        };
        if let Err(cause) = told {
            tracing::warn!(
                platform = platform.name,
                cause,
                "an account was deleted without its platform being told"
            );
        }
        Ok(())
    }
}
