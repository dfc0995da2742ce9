//! The Agenda's round of every account: it deletes the idle ones and erases keys whose grace is over.

use crier_domain::Time;
use crier_domain::record::Origin;
use crier_vault::Revised;
use tokio_util::sync::CancellationToken;

use super::{AccountId, EVERY_KEYRING, Keyring, account_of_keyring};
use crate::{Relay, Result};

impl Relay {
    /// While people cannot reach the internet they cannot sync, nor link again if they are deleted.
    /// Says whether this changed anything.
    pub async fn keep_idle_accounts(&self, keep: bool) -> Result<bool> {
        self.change_installation(&self.operator(), |relay| relay.keep_idle_accounts(keep)).await
    }

    pub async fn keeps_idle_accounts(&self) -> Result<bool> {
        self.app.directory.fresh().await?;
        Ok(self.installation()?.keeps_idle_accounts)
    }

    pub(crate) async fn schedule_sweeps(&self) -> Result<bool> {
        self.change_installation(&Origin::default(), |relay| relay.sweep_every(self.settings.sweep_every))
            .await
    }

    /// A sweep that is cut short leaves the rest to the next one.
    pub(crate) async fn sweep(&self, now: Time, cancel: &CancellationToken) -> Result<()> {
        if !self.change_installation(&Origin::default(), |relay| relay.start_sweep(now)).await? {
            return Ok(());
        }
        let mut after = 0;
        while !cancel.is_cancelled()
            && let Some(Revised { name, revision, value }) =
                self.app.vault.next(self.org, EVERY_KEYRING, after).await?
        {
            after = revision;
            let Some(account) = account_of_keyring(&name) else { continue };
            if self.may_delete(&value).await? {
                self.delete_if_idle(account).await?;
            } else {
                self.change_keyring(account, |keyring| keyring.drop_lapsed(Time::now())).await?;
            }
        }
        Ok(())
    }

    async fn may_delete(&self, keyring: &Keyring) -> Result<bool> {
        self.app.directory.fresh().await?;
        Ok(self.installation()?.may_delete(keyring.used_at, self.settings.idle_max_age, Time::now()))
    }

    async fn delete_if_idle(&self, account: AccountId) -> Result<()> {
        let Some(turn) = self.take_turn(account).await? else { return Ok(()) };
        let deleted = async {
            match self.keyring(account).await? {
                Some(Revised { value, .. }) if self.may_delete(&value).await? => {
                    self.delete_account(account, &value.platform).await
                }
                _ => Ok(()),
            }
        };
        let deleted = deleted.await;
        self.end_turn(turn).await;
        deleted
    }
}
