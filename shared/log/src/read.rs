//! Reads of single records, and of one org's part of the log.

use std::sync::Arc;

use crier_domain::ids::OrgId;
use crier_domain::record::{SUBJECT_PREFIX, subject};
use crier_domain::{Aggregate, Record, Time};
use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use crate::store::{Query, Stored};
use crate::{Loaded, Log, Position, Result};

const MAX_PAGE_BYTES: usize = 4 << 20;
/// Appends wait behind a run's requests, so runs are short.
pub(crate) const MAX_RUN: usize = 128;
/// Each reply can be a megabyte.
const ASKED_AT_ONCE: usize = 16;
/// A server stores nothing while it searches by subject, which takes about a second for a million messages.
/// So it is asked to only this near the end. Further back, every message is fetched and sifted here.
const MAX_SEARCHED: Position = 20_000;

/// Some of an org's records, in order.
#[derive(Debug)]
pub struct Page {
    pub records: Vec<Arc<Record>>,
    /// Where to go on from. The page has every record of the org before this.
    pub next: Position,
}

impl Log {
    /// The record at a position; `None` if there is none yet, or no longer.
    pub async fn at(&self, position: Position) -> Result<Option<Arc<Record>>> {
        if position == 0 {
            return Ok(None);
        }
        if let Some(record) = self.0.cache.at(position) {
            return Ok(Some(record));
        }
        self.fetch(Query::At { seq: position }).await
    }

    pub async fn first<A: Aggregate>(&self, org: OrgId, id: A::Id) -> Result<Option<Arc<Record>>> {
        self.fetch(Query::Next { seq: 1, next_by_subj: &subject::<A>(org, id) }).await
    }

    pub async fn last<A: Aggregate>(&self, org: OrgId, id: A::Id) -> Result<Option<Arc<Record>>> {
        let subject = subject::<A>(org, id);
        let last = self.fetch(Query::Last { last_by_subj: &subject }).await?;
        match &last {
            Some(record) => self.0.cache.keep_last(record),
            None => self.0.cache.forget_last(&subject),
        }
        Ok(last)
    }

    /// The aggregate as it is now.
    pub async fn load<A: Aggregate>(&self, org: OrgId, id: A::Id) -> Result<Loaded<A>> {
        self.last::<A>(org, id).await?.map_or_else(|| Ok(Loaded::new(org, id)), |record| Loaded::of(&record))
    }

    /// Whether this process has lately seen a message of the aggregate. It takes no read.
    pub fn has_seen<A: Aggregate>(&self, org: OrgId, id: A::Id) -> bool {
        self.0.cache.last(&subject::<A>(org, id)).is_some()
    }

    /// The aggregate as this process last saw it, which may be stale.
    pub async fn recent<A: Aggregate>(&self, org: OrgId, id: A::Id) -> Result<Loaded<A>> {
        match self.0.cache.last(&subject::<A>(org, id)) {
            Some(record) => Loaded::of(&record),
            None => self.load(org, id).await,
        }
    }

    /// The first position stored at or after `time` by the server's clock; else the one after the end.
    pub async fn position_at(&self, time: Time) -> Result<Position> {
        let end = self.end().await?;
        // The server counts nanoseconds since 1970 in 64 bits.
        let start_time = time.clamp(Time::default(), Time::from_millis(i64::MAX / 1_000_000));
        let found = self.0.store.get(Query::Since { start_time, next_by_subj: ">" }).await?;
        Ok(found.map_or(end + 1, |stored| stored.sequence))
    }

    /// The org's records from `from` on, until there are `limit`, or they fill 4 MiB, or the log ends.
    /// Far from the end a page covers only so much of the log, and may be empty.
    pub async fn read(&self, org: OrgId, from: Position, limit: usize) -> Result<Page> {
        let end = self.end().await?;
        let prefix = format!("{SUBJECT_PREFIX}{org}.");
        let filter = format!("{prefix}>");
        let mut page = Page { records: Vec::new(), next: from.max(1) };
        let mut bytes = 0;
        let mut run = Vec::<Stored>::new().into_iter();
        let last = end.min(page.next.saturating_add(MAX_SEARCHED));
        while page.next <= last && page.records.len() < limit && bytes < MAX_PAGE_BYTES {
            let record = if let Some(stored) = run.next() {
                page.next = stored.sequence + 1;
                stored.subject.starts_with(&prefix).then(|| self.decode(stored).ok()).flatten()
            } else if let Some(record) = self.0.cache.at(page.next) {
                page.next += 1;
                Some(record).filter(|record| record.org == org)
            } else {
                run = match last < end {
                    true => self.stretch(page.next).await?.into_iter(),
                    false => self.run(&filter, page.next, limit - page.records.len()).await?.into_iter(),
                };
                if run.len() == 0 {
                    page.next = self.cached_tail(page.next + 1, end).unwrap_or(end + 1);
                }
                None
            };
            bytes += record.as_ref().map_or(0, |record| record.payload.len());
            page.records.extend(record);
        }
        Ok(page)
    }

    /// Where the records that this process has lately followed begin, within `from..=end`. A leader that was
    /// just deposed still answers, and lacks the latest messages; so its "none" is not believed of those.
    fn cached_tail(&self, from: Position, end: Position) -> Option<Position> {
        let followed = end.min((*self.0.followed.borrow())?);
        (from..=followed).rev().take_while(|position| self.0.cache.at(*position).is_some()).last()
    }

    /// One step of a long walk through every org's messages; empty at the log's end.
    pub(crate) async fn stretch(&self, from: Position) -> Result<Vec<Stored>> {
        let began = Instant::now();
        let run = self.run(">", from, MAX_RUN).await?;
        // Appends waited for that read, so they get as long to themselves.
        sleep(began.elapsed()).await;
        Ok(run)
    }

    /// The next message that matches, and as many of those straight after it as the replicas hand over.
    /// Each is asked for singly. For a batch, the server would first count what is left of the log, and
    /// once an org has been deleted it walks every subject to do so.
    async fn run(&self, filter: &str, from: Position, count: usize) -> Result<Vec<Stored>> {
        let Some(first) = self.0.store.next(filter, from).await? else { return Ok(Vec::new()) };
        let (mut last, mut bytes, mut run) = (first.sequence, first.payload.len(), vec![first]);
        let mut replies = stream::iter(last + 1..=last + count.min(MAX_RUN) as Position)
            .map(|seq| self.0.store.glance(Query::Next { seq, next_by_subj: ">" }))
            .buffered(ASKED_AT_ONCE);
        while bytes < MAX_PAGE_BYTES
            && let Some(Ok(Some(stored))) = replies.next().await
        {
            bytes += stored.payload.len();
            // Each position in a gap gives the message that ends it.
            if stored.sequence > last {
                last = stored.sequence;
                run.push(stored);
            }
        }
        Ok(run)
    }

    async fn fetch(&self, query: Query<'_>) -> Result<Option<Arc<Record>>> {
        self.0.store.get(query).await?.map(|stored| self.decode(stored)).transpose()
    }

    fn decode(&self, stored: Stored) -> Result<Arc<Record>> {
        if let Some(record) = self.0.cache.at(stored.sequence) {
            return Ok(record);
        }
        let record = Arc::new(Record::decode(stored.sequence, &stored.subject, stored.payload)?);
        self.0.cache.keep(&record);
        Ok(record)
    }
}
