//! Counts the loops of this process that cannot do their job at the moment.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[derive(Default)]
pub struct Readiness(Arc<AtomicUsize>);

/// The process is not ready while one of these exists.
pub struct NotReady(Arc<AtomicUsize>);

impl Readiness {
    pub fn all_ready(&self) -> bool {
        self.0.load(Relaxed) == 0
    }

    pub fn withhold(&self) -> NotReady {
        self.0.fetch_add(1, Relaxed);
        NotReady(self.0.clone())
    }
}

impl Drop for NotReady {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
