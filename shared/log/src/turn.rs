//! Queues a process's callers on one aggregate, where racing for its guard would waste appends.

use std::collections::HashMap;
use std::sync::Arc;

use crier_domain::Aggregate;
use crier_domain::ids::OrgId;
use crier_domain::record::subject;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use crate::Log;

#[derive(Default)]
pub struct Turns(Mutex<HashMap<String, Line>>);

#[derive(Default)]
struct Line {
    lock: Arc<tokio::sync::Mutex<()>>,
    members: usize,
}

/// The next caller goes when this is dropped.
#[must_use]
pub struct Turn {
    log: Log,
    subject: String,
    held: Option<OwnedMutexGuard<()>>,
}

impl Log {
    /// Waits for earlier callers in this process. Other processes are not kept out: guards do that.
    pub async fn turn<A: Aggregate>(&self, org: OrgId, id: A::Id) -> Turn {
        let mut turn = Turn { log: self.clone(), subject: subject::<A>(org, id), held: None };
        let lock = {
            let mut lines = self.0.turns.0.lock();
            let line = lines.entry(turn.subject.clone()).or_default();
            line.members += 1;
            line.lock.clone()
        };
        turn.held = Some(lock.lock_owned().await);
        turn
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut lines = self.log.0.turns.0.lock();
        if let Some(line) = lines.get_mut(&self.subject) {
            line.members -= 1;
            if line.members == 0 {
                lines.remove(&self.subject);
            }
        }
    }
}
