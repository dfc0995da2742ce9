//! The records that this process has seen most lately.
//!
//! The oldest goes first. A record is read a few times just after it is written and seldom again,
//! which is the pattern that frequency-based caches are built to keep out.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crier_domain::Record;
use parking_lot::Mutex;

use crate::Position;

const CAPACITY_BYTES: usize = 24 << 20;

#[derive(Default)]
pub struct Cache(Mutex<Records>);

#[derive(Default)]
struct Records {
    by_position: HashMap<Position, Arc<Record>>,
    last_by_subject: HashMap<String, Position>,
    arrivals: VecDeque<Position>,
    bytes: usize,
}

/// Allows for the decoded fields, the indexes and a payload's spare capacity.
fn weight(record: &Record) -> usize {
    record.payload.len() * 3 / 2 + 768
}

impl Cache {
    pub fn at(&self, position: Position) -> Option<Arc<Record>> {
        self.0.lock().by_position.get(&position).cloned()
    }

    pub fn last(&self, subject: &str) -> Option<Arc<Record>> {
        let records = self.0.lock();
        records.by_position.get(records.last_by_subject.get(subject)?).cloned()
    }

    /// Keeps a record from anywhere in its subject's history.
    pub fn keep(&self, record: &Arc<Record>) {
        self.0.lock().insert(record);
    }

    /// Keeps a record that was its subject's last a moment ago.
    pub fn keep_last(&self, record: &Arc<Record>) {
        let mut records = self.0.lock();
        match records.last_by_subject.get_mut(&record.subject) {
            Some(last) => *last = record.position.max(*last),
            None => drop(records.last_by_subject.insert(record.subject.clone(), record.position)),
        }
        records.insert(record);
    }

    pub fn forget_last(&self, subject: &str) {
        self.0.lock().last_by_subject.remove(subject);
    }
}

impl Records {
    fn insert(&mut self, record: &Arc<Record>) {
        if self.by_position.insert(record.position, record.clone()).is_some() {
            return;
        }
        self.arrivals.push_back(record.position);
        self.bytes += weight(record);
        while self.bytes > CAPACITY_BYTES
            && let Some(oldest) =
                self.arrivals.pop_front().and_then(|position| self.by_position.remove(&position))
        {
            self.bytes -= weight(&oldest);
            if self.last_by_subject.get(&oldest.subject) == Some(&oldest.position) {
                self.last_by_subject.remove(&oldest.subject);
            }
        }
    }
}
