//! Turns the log's records into the makings of one commit.

use crier_domain::Time;
use crier_domain::record::Unreadable;
use crier_log::{Batch, Following, Position};
use crier_projections::Changes;
use tokio::time::{Instant, timeout_at};

/// A commit is made once it has this many records or bytes.
const FULL_RECORDS: u32 = 4096;
const FULL_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Gathered {
    pub changes: Changes,
    pub through: Position,
    /// The time of the last record.
    pub time: Option<Time>,
    pub records: u32,
    pub events: u64,
    bytes: usize,
}

impl Gathered {
    /// Takes what arrives before `deadline`, and nothing after the position `last`.
    pub async fn until(
        first: Batch,
        following: &mut Following,
        deadline: Instant,
        last: Position,
    ) -> Result<Self, Unreadable> {
        let mut gathered = Self::default();
        gathered.add(first, last)?;
        while gathered.records < FULL_RECORDS
            && gathered.bytes < FULL_BYTES
            && gathered.through < last
            && Instant::now() < deadline
            && let Ok(batch) = timeout_at(deadline, following.next_batch()).await
        {
            gathered.add(batch, last)?;
        }
        Ok(gathered)
    }

    fn add(&mut self, batch: Batch, last: Position) -> Result<(), Unreadable> {
        self.through = batch.through.min(last);
        for record in batch.records {
            match &record {
                Ok(record) if record.position > last => break,
                Err(error) if error.position > last => break,
                Ok(record) => {
                    self.time = Some(record.time);
                    self.events += record.entries.len() as u64;
                    self.bytes += record.payload.len();
                }
                Err(_) => {}
            }
            self.records += 1;
            self.changes.add(record)?;
        }
        Ok(())
    }
}
