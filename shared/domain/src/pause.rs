//! Whether publishing may go on, for the whole install and for each platform.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::directory::{Directory, Listed};
use crate::ids::{OrgId, Uuid};
use crate::record::Position;
use crate::{Actor, Aggregate, Time, typed_id};

typed_id!(InstallId, "install");

/// What belongs to the install is stored under the org of all zeros, which no tenant has.
pub const INSTALL: (OrgId, InstallId) = (OrgId::NIL, InstallId(Uuid::nil()));

/// The Agenda's snapshots hold this too, so a new field needs a new name for them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Publishing {
    /// Holds back every platform, the sandbox and the relay.
    pub install: Option<Pause>,
    /// By the name of a platform or of a relay adapter. Sandboxes call neither, and go on.
    pub platforms: BTreeMap<String, Pause>,
    /// Oldest first.
    pub restores: Vec<Restore>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub since: Time,
    pub by: Actor,
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Restore {
    pub backed_up_at: Time,
    pub restored_at: Time,
    /// The last position that the backup held.
    pub through: Position,
}

/// Without a `platform`, an event is about the whole install.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PublishingEvent {
    Paused { platform: Option<String>, by: Actor, reason: Option<String> },
    Resumed { platform: Option<String> },
    Restored { backed_up_at: Time, through: Position },
}

impl Aggregate for Publishing {
    const KIND: &'static str = "publishing";
    type Id = InstallId;
    type Event = PublishingEvent;

    fn evolve(&mut self, event: &PublishingEvent, at: Time) {
        match event.clone() {
            PublishingEvent::Paused { platform, by, reason } => {
                let pause = Pause { since: at, by, reason };
                match platform {
                    Some(platform) => _ = self.platforms.insert(platform, pause),
                    None => self.install = Some(pause),
                }
            }
            PublishingEvent::Resumed { platform: Some(platform) } => _ = self.platforms.remove(&platform),
            PublishingEvent::Resumed { platform: None } => self.install = None,
            PublishingEvent::Restored { backed_up_at, through } => {
                let reason = Some(format!("Restored from the backup of {backed_up_at}."));
                self.install = Some(Pause { since: at, by: Actor::Operator, reason });
                self.restores.push(Restore { backed_up_at, restored_at: at, through });
            }
        }
    }
}

impl Listed for Publishing {}

impl Publishing {
    /// What holds back a call to this platform. `None` is the sandbox.
    pub fn pause_of(&self, platform: Option<&str>) -> Option<&Pause> {
        self.install.as_ref().or_else(|| self.platforms.get(platform?))
    }

    /// Whether what was open at this time has been through a restore since.
    pub fn was_restored_after(&self, time: Time) -> bool {
        self.restores.last().is_some_and(|restore| restore.restored_at > time)
    }

    pub fn pause(&self, platform: Option<&str>, by: Actor, reason: Option<&str>) -> Vec<PublishingEvent> {
        if self.switch(platform).is_some() {
            return vec![];
        }
        vec![PublishingEvent::Paused {
            platform: platform.map(Into::into),
            by,
            reason: reason.map(Into::into),
        }]
    }

    /// Each switch stands alone: resuming the install leaves a paused platform paused.
    pub fn resume(&self, platform: Option<&str>) -> Vec<PublishingEvent> {
        let resumed = |_| PublishingEvent::Resumed { platform: platform.map(Into::into) };
        self.switch(platform).map(resumed).into_iter().collect()
    }

    fn switch(&self, platform: Option<&str>) -> Option<&Pause> {
        platform.map_or(self.install.as_ref(), |platform| self.platforms.get(platform))
    }
}

impl Directory {
    pub fn publishing(&self) -> &Publishing {
        static NEVER_PAUSED: Publishing =
            Publishing { install: None, platforms: BTreeMap::new(), restores: Vec::new() };
        self.publishing.get(INSTALL.0, INSTALL.1).map_or(&NEVER_PAUSED, |row| &row.state)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(mut state: Publishing, decide: impl Fn(&Publishing) -> Vec<PublishingEvent>) -> Publishing {
        decide(&state).iter().for_each(|event| state.evolve(event, Time::default()));
        assert_eq!(decide(&state), [], "a repeat changes nothing");
        state
    }

    #[test]
    fn each_switch_stands_alone() {
        let paused =
            |state: &Publishing| [None, Some("x"), Some("gab")].map(|to| state.pause_of(to).is_some());

        let state = after(Publishing::default(), |state| state.pause(Some("x"), Actor::Operator, None));
        assert_eq!(paused(&state), [false, true, false]);
        let state = after(state, |state| state.pause(None, Actor::Operator, None));
        assert_eq!(paused(&state), [true; 3]);
        let state = after(state, |state| state.resume(None));
        assert_eq!(paused(&state), [false, true, false]);
        assert_eq!(after(state, |state| state.resume(Some("x"))), Publishing::default());
    }
}
