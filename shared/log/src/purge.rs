//! Takes a deleted org's messages out of the log.
//!
//! The server's own purge would store nothing until it had read the log from the org's first message to its
//! last, which is seconds for every million messages. So they are found and deleted one by one.

use std::ops::Range;

use crier_domain::ids::OrgId;
use crier_domain::record::SUBJECT_PREFIX;

use crate::read::MAX_RUN;
use crate::{Log, Position, Result};

const WINDOW: Position = MAX_RUN as Position;

impl Log {
    /// The newest goes first, so that whoever reads the log meanwhile finds an earlier state of the org,
    /// and no event without those before it.
    pub async fn purge_org(&self, org: OrgId) -> Result<()> {
        let prefix = format!("{SUBJECT_PREFIX}{org}.");
        while let Some(first) = self.0.store.next(&format!("{prefix}>"), 1).await? {
            let end = self.end().await? + 1;
            let windows = (0..end.saturating_sub(first.sequence).div_ceil(WINDOW)).rev();
            for from in windows.map(|window| first.sequence + window * WINDOW) {
                let positions = self.positions_under(&prefix, from..from + WINDOW).await?;
                for position in positions.into_iter().rev() {
                    self.0.store.delete(position).await?;
                }
            }
        }
        Ok(())
    }

    async fn positions_under(&self, prefix: &str, mut rest: Range<Position>) -> Result<Vec<Position>> {
        let mut found = Vec::new();
        while !rest.is_empty() {
            let run = self.stretch(rest.start).await?;
            rest.start = run.last().map_or(rest.end, |last| last.sequence + 1);
            let own =
                run.iter().filter(|stored| stored.sequence < rest.end && stored.subject.starts_with(prefix));
            found.extend(own.map(|stored| stored.sequence));
        }
        Ok(found)
    }
}
