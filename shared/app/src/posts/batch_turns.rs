//! An org stores only a few posts of its batches at a time. More would only lengthen the queue to the log,
//! in which every other org's appends wait too.
//!
//! While other orgs are posting, it also rests between turns. At full speed Postgres writes so much that a
//! disk which it shares with NATS stalls everyone's appends.

use std::time::Duration;

use crier_domain::TypedId;
use crier_domain::ids::OrgId;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

/// Enough for the log to take them in one write.
const AT_A_TIME: usize = 50;
/// Orgs share these by their ids, which bounds the memory.
const LINES: usize = 256;
/// A rest is this many times as long as the turn before it.
const REST: u32 = 3;
/// A turn that took longer was waiting for something, such as a download.
const LONGEST_REST: Duration = Duration::from_millis(50);

pub struct BatchTurns([Semaphore; LINES]);

impl Default for BatchTurns {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Semaphore::new(AT_A_TIME)))
    }
}

impl BatchTurns {
    pub async fn in_turn<T>(&self, org: OrgId, has_neighbours: bool, store: impl Future<Output = T>) -> T {
        let _turn = self.0[org.uuid().as_u128() as usize % LINES].acquire().await;
        let began = Instant::now();
        let stored = store.await;
        if has_neighbours {
            sleep(LONGEST_REST.min(began.elapsed() * REST)).await;
        }
        stored
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn a_batch_takes_turns_and_rests_only_beside_neighbours() {
        let (turns, org, write) = (BatchTurns::default(), OrgId::generate(), Duration::from_millis(10));
        assert!(turns.in_turn(org, false, async { std::thread::sleep(write) }).now_or_never().is_some());

        let began = Instant::now();
        join_all((0..2 * AT_A_TIME).map(|_| turns.in_turn(org, true, async { sleep(write).await }))).await;
        assert!(began.elapsed() >= 2 * (write + write * REST));
    }
}
