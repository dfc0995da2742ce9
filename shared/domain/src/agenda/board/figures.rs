//! How publishing stands, for metrics and dashboards.

use serde::{Deserialize, Serialize};

use super::{Board, REISSUE_AFTER};
use crate::Time;

/// For the whole install.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// When they were taken.
    pub at: Time,
    /// Targets that are queued or being published.
    pub open: usize,
    /// Targets whose time has come, and that no worker has started. Those that wait for their channel to
    /// be reconnected, or for a platform's rate limit, are left out, since no operator can help them.
    pub due: usize,
    pub oldest_due: Option<Time>,
    /// Targets that may be live, and that a person must settle.
    pub needs_attention: usize,
}

impl Board {
    /// Looks at what is due or about to be, and not at what is scheduled for later.
    pub fn figures(&self, now: Time) -> Figures {
        let lanes = self.lanes.values().filter(|lane| !lane.closed && lane.paused_until <= Some(now));
        let waiting = lanes.map(|lane| &lane.waiting).chain(self.queues.values()).flatten();
        // An issued task is on the timer that would issue it again.
        let timed = self.timers.iter().take_while(|(at, _)| *at <= now + REISSUE_AFTER);
        let ranks = waiting.copied().chain(timed.map(|(_, key)| self.card(*key).rank));

        let mut figures = Figures {
            at: now,
            open: self.open_targets,
            needs_attention: self.needs_attention,
            ..Figures::default()
        };
        for (at, ..) in ranks.filter(|(at, _, (_, work))| *at <= now && work.publishes()) {
            figures.due += 1;
            figures.oldest_due = Some(figures.oldest_due.map_or(at, |oldest| oldest.min(at)));
        }
        figures
    }
}
