//! Keeps the last tenth of the log's storage for outcomes and deletions.
//!
//! A log that is quite full cannot record that a post went out. So each process watches its storage, and a
//! request only reads what was last seen.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crier_domain::Refusal;
use crier_log::Room;

use crate::{App, Result};

/// The share of the storage at which submissions stop.
pub const FULL: f64 = 0.9;
/// The next look comes before writes at this rate could use up what is left.
const FAST_BYTES_PER_SECOND: f64 = 100e6;
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Watch {
    is_full: AtomicBool,
}

fn pause_with(room: Room) -> Duration {
    let seconds = room.limit.saturating_sub(room.used) as f64 / FAST_BYTES_PER_SECOND;
    Duration::from_secs_f64(seconds).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

impl App {
    /// The first step of taking in anything new.
    pub fn check_storage(&self) -> Result<()> {
        if !self.storage.is_full.load(Ordering::Relaxed) {
            return Ok(());
        }
        let cause = "Crier's storage is nearly full, so it takes nothing new until its operator makes room.";
        Err(Refusal::unavailable("storage_full", cause))
    }

    /// While NATS does not answer, the last reading stands.
    pub async fn keep_watching_storage(&self) {
        loop {
            let mut pause = Duration::from_secs(1);
            if let Ok(usage) = self.log.usage().await {
                let is_full = usage.room.is_some_and(|room| room.share_used() >= FULL);
                match (self.storage.is_full.swap(is_full, Ordering::Relaxed), is_full) {
                    (false, true) => {
                        tracing::error!(alert = true, "the log's storage is 90% full; refusing submissions")
                    }
                    (true, false) => tracing::info!("the log's storage has room again"),
                    _ => {}
                }
                pause = usage.room.map_or(LONGEST_PAUSE, pause_with);
            }
            tokio::time::sleep(pause).await;
        }
    }
}
