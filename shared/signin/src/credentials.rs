//! What proves who a user is: one record of the vault, which goes when they are erased.

use crier_app::Result;
use crier_app::users::credentials_record;
use crier_domain::ids::UserId;
use crier_domain::notifications::Topic;
use crier_domain::users::home;
use serde::{Deserialize, Serialize};

use crate::SignIn;
use crate::bucket::{MAX_ROUNDS, contended};
use crate::passkeys::NamedPasskey;
use crate::totp::{Authenticator, RecoveryCodes};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Credentials {
    /// A PHC string.
    pub password: Option<String>,
    /// Rises with each new password, which ends every session, reset link and half-done sign-in at once.
    pub generation: u64,
    pub authenticator: Option<Authenticator>,
    pub passkeys: Vec<NamedPasskey>,
    pub recovery_codes: RecoveryCodes,
    /// Whether the account was made by whoever held an invitation's link, who need not own its address.
    pub is_address_unproven: bool,
    pub is_operator: bool,
}

impl Credentials {
    pub fn has_second_factor(&self) -> bool {
        self.authenticator.is_some() || !self.passkeys.is_empty()
    }

    pub fn set_password(&mut self, hash: &str) {
        self.password = Some(hash.into());
        self.generation += 1;
    }
}

/// A user, for as long as their password stays the same.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Proven {
    pub user: UserId,
    pub generation: u64,
}

impl SignIn {
    pub(crate) async fn credentials(&self, user: UserId) -> Result<Credentials> {
        let record = self.app.vault.read(home(), &credentials_record(user)).await?;
        Ok(record.map(|record| record.value).unwrap_or_default())
    }

    /// Tells a user of a change to their account, which stands even if they cannot be told.
    pub(crate) async fn tell(&self, user: UserId, topic: Topic) {
        if let Err(error) = self.app.notify_account(user, topic).await {
            tracing::warn!(%error, %user, "a user was not told of a change to their account");
        }
    }

    /// Stores what `change` does, as if nobody else were at it. If it refuses, nothing is stored.
    pub(crate) async fn change_credentials<T>(
        &self,
        user: UserId,
        change: impl Fn(&mut Credentials) -> Result<T>,
    ) -> Result<T> {
        let (vault, name) = (&self.app.vault, credentials_record(user));
        for _ in 0..MAX_ROUNDS {
            let (mut credentials, revision) = match vault.read(home(), &name).await? {
                Some(record) => (record.value, record.revision),
                None => {
                    // An erased user must not get a new record.
                    self.app.directory.fresh().await?;
                    self.app.user(user).await?;
                    (Credentials::default(), 0)
                }
            };
            let outcome = change(&mut credentials)?;
            if vault.write(home(), &name, &credentials, revision).await? {
                return Ok(outcome);
            }
        }
        Err(contended())
    }
}
