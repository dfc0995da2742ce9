//! The relay's recurring chores. Each one's event sets the time of the next.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::agenda::{Plan, Planned, Task, Work};
use crate::ids::{OrgId, TypedId};
use crate::time::{HOUR, MINUTE};
use crate::{Aggregate, Time, typed_id};

pub const HEARTBEAT_EVERY: Duration = MINUTE;
const SWEEP_EVERY: Duration = HOUR.saturating_mul(3);

typed_id!(UpkeepId, "upkeep");

impl UpkeepId {
    pub fn of(org: OrgId) -> Self {
        Self::derive(&[org.uuid().as_bytes()])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Upkeep {
    pub heartbeat_at: Option<Time>,
    pub sweep_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UpkeepEvent {
    HeartbeatsStarted,
    HeartbeatSent,
    HeartbeatsStopped,
    /// Tells the projection to drop the audit events that have expired by now.
    Swept,
}

impl Aggregate for Upkeep {
    const KIND: &'static str = "relay_upkeep";
    type Id = UpkeepId;
    type Event = UpkeepEvent;

    fn evolve(&mut self, event: &UpkeepEvent, at: Time) {
        match event {
            UpkeepEvent::HeartbeatsStarted => self.heartbeat_at = Some(at),
            UpkeepEvent::HeartbeatSent => self.heartbeat_at = Some(at + HEARTBEAT_EVERY),
            UpkeepEvent::HeartbeatsStopped => self.heartbeat_at = None,
            UpkeepEvent::Swept => self.sweep_at = Some(at + SWEEP_EVERY),
        }
    }
}

impl Upkeep {
    /// What a worker appends when it starts, so that the chores run as its settings say.
    pub fn start(&self, has_heartbeat: bool) -> Vec<UpkeepEvent> {
        let heartbeat = match (has_heartbeat, self.heartbeat_at) {
            (true, None) => Some(UpkeepEvent::HeartbeatsStarted),
            (false, Some(_)) => Some(UpkeepEvent::HeartbeatsStopped),
            _ => None,
        };
        heartbeat.into_iter().chain(self.sweep_at.is_none().then_some(UpkeepEvent::Swept)).collect()
    }
}

impl Planned for Upkeep {
    fn plan(&self, _: UpkeepId, plan: &mut Plan) {
        for (work, at) in [(Work::SendHeartbeat, self.heartbeat_at), (Work::SweepRelayAudit, self.sweep_at)] {
            if let Some(at) = at {
                plan.add(Task::new(work, at));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_worker_with_the_same_settings_appends_nothing() {
        for has_heartbeat in [false, true] {
            let mut upkeep = Upkeep::default();
            upkeep.start(has_heartbeat).iter().for_each(|event| upkeep.evolve(event, Time::default()));
            assert_eq!((upkeep.heartbeat_at.is_some(), upkeep.sweep_at.is_some()), (has_heartbeat, true));
            assert_eq!(upkeep.start(has_heartbeat), []);
        }
    }
}
