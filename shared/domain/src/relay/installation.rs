//! The relay itself: where its secrets are, and when its accounts are next swept. Its id is its org's.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::agenda::{Plan, Planned, Pool, Task, Work};
use crate::directory::Listed;
use crate::ids::{OrgId, SecretId};
use crate::{Aggregate, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Installation {
    /// The key of every keyed hash. It never changes, since permanent subjects derive from it.
    pub hash_key: SecretId,
    pub identity_keys: SecretId,
    pub keeps_idle_accounts: bool,
    pub swept_at: Time,
    pub sweep_every: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InstallationEvent {
    Installed { hash_key: SecretId, identity_keys: SecretId, sweep_every: Duration },
    IdentityKeysImported { identity_keys: SecretId },
    AccountsImported { count: u64 },
    IdleDeletionSuspended,
    IdleDeletionResumed,
    SweepRescheduled { every: Duration },
    SweepStarted,
}

impl Installation {
    pub fn keep_idle_accounts(&self, keep: bool) -> Vec<InstallationEvent> {
        match (self.keeps_idle_accounts, keep) {
            (false, true) => vec![InstallationEvent::IdleDeletionSuspended],
            (true, false) => vec![InstallationEvent::IdleDeletionResumed],
            _ => Vec::new(),
        }
    }

    pub fn sweep_every(&self, every: Duration) -> Vec<InstallationEvent> {
        if self.sweep_every == every {
            Vec::new()
        } else {
            vec![InstallationEvent::SweepRescheduled { every }]
        }
    }

    pub fn start_sweep(&self, now: Time) -> Vec<InstallationEvent> {
        if self.next_sweep() <= now { vec![InstallationEvent::SweepStarted] } else { Vec::new() }
    }

    fn next_sweep(&self) -> Time {
        self.swept_at + self.sweep_every
    }
}

impl Aggregate for Installation {
    const KIND: &'static str = "relay";
    type Id = OrgId;
    type Event = InstallationEvent;

    fn evolve(&mut self, event: &InstallationEvent, at: Time) {
        match *event {
            InstallationEvent::Installed { hash_key, identity_keys, sweep_every } => {
                *self =
                    Self { hash_key, identity_keys, keeps_idle_accounts: false, swept_at: at, sweep_every };
            }
            InstallationEvent::IdentityKeysImported { identity_keys } => self.identity_keys = identity_keys,
            InstallationEvent::AccountsImported { .. } => {}
            InstallationEvent::IdleDeletionSuspended => self.keeps_idle_accounts = true,
            InstallationEvent::IdleDeletionResumed => self.keeps_idle_accounts = false,
            InstallationEvent::SweepRescheduled { every } => self.sweep_every = every,
            InstallationEvent::SweepStarted => self.swept_at = at,
        }
    }
}

impl Listed for Installation {}

impl Planned for Installation {
    fn plan(&self, _: OrgId, plan: &mut Plan) {
        plan.add(Task::new(Work::SweepRelayAccounts, self.next_sweep()).in_pool(Pool::Background));
    }
}
