//! Keeps Postgres level with the log.
//!
//! Any number may run: one holds an advisory lock and works, and the others wait for it. Nothing else
//! waits for Postgres, so this tries for ever, and rebuilds whatever it finds missing.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use crier_domain::Refusal;
use crier_domain::record::Unreadable;
use crier_log::{Batch, Following, Log, Position};
use crier_projections::{Changes, Projections, WriteError, Writer};
use tokio::time::error::Elapsed;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// Leaves the lock free for a newer release, which may be able to read on.
const UNREADABLE_PAUSE: Duration = Duration::from_secs(30);
/// How often an idle projector checks that its tables are still there.
const CHECK_EVERY: Duration = Duration::from_secs(1);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const WRITE_TIMEOUT: Duration = Duration::from_secs(120);

/// A commit is made once it has this many records or bytes.
const FULL_RECORDS: u32 = 4096;
const FULL_BYTES: usize = 8 << 20;
/// Large commits cost Postgres far less for each row, and merge a post's quick changes into one. So
/// the busier the last commit was, the longer the next one gathers; a quiet log is not held up.
const GATHER_PER_RECORD: Duration = Duration::from_millis(2);
const MAX_GATHER: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
enum Stop {
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Log(#[from] Refusal),
    #[error("Postgres did not answer in time")]
    Silent(#[from] Elapsed),
}

pub async fn run(log: Log, projections: Projections, cancel: CancellationToken) {
    let mut projector = Projector { log, projections, must_rebuild: false, last_complaint: String::new() };
    cancel.run_until_cancelled(projector.keep_trying()).await;
}

struct Projector {
    log: Log,
    projections: Projections,
    must_rebuild: bool,
    last_complaint: String,
}

impl Projector {
    async fn keep_trying(&mut self) {
        loop {
            let Err(stop) = self.project().await;
            if let Stop::Write(WriteError::Unreadable(error)) = &stop {
                tracing::error!(%error, alert = true, "the projector has stopped; upgrade this process");
                sleep(UNREADABLE_PAUSE).await;
                continue;
            }
            self.must_rebuild |= matches!(&stop, Stop::Write(error) if error.needs_rebuild());
            let complaint = stop.to_string();
            if complaint != self.last_complaint {
                tracing::warn!(error = %stop, "cannot write to Postgres; lists wait until that is mended");
                self.last_complaint = complaint;
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn project(&mut self) -> Result<Infallible, Stop> {
        let (mut writer, position) = self.take_over().await?;
        let mut following = self.log.follow(position);
        let mut gather_until = Instant::now();
        loop {
            let first = wait_for_news(&mut following, &mut writer).await?;
            let gathered =
                Gathered::until(first, &mut following, gather_until).await.map_err(WriteError::from)?;
            let gather = MAX_GATHER.min(GATHER_PER_RECORD * gathered.records);
            timeout(WRITE_TIMEOUT, writer.commit(gathered.changes, gathered.through)).await??;
            gather_until = Instant::now() + gather;
            self.last_complaint.clear();
        }
    }

    /// Waits for the lock, and returns the position to go on from.
    async fn take_over(&mut self) -> Result<(Writer, Position), Stop> {
        let mut writer = timeout(CONNECT_TIMEOUT, self.projections.writer(self.log.identity())).await??;
        while !timeout(CONNECT_TIMEOUT, writer.try_lock()).await?? {
            // The holder will meet the same damage, and mend it.
            self.must_rebuild = false;
            sleep(RETRY_PAUSE).await;
        }
        let end = self.log.end().await?;
        let position = timeout(CONNECT_TIMEOUT, writer.resume()).await??;
        if let Some(position) = position.filter(|position| *position <= end && !self.must_rebuild) {
            tracing::info!(position, end, "projecting the log into Postgres");
            return Ok((writer, position));
        }
        tracing::info!(end, "building Postgres's tables from the start of the log");
        timeout(WRITE_TIMEOUT, writer.rebuild()).await??;
        self.must_rebuild = false;
        Ok((writer, 0))
    }
}

async fn wait_for_news(following: &mut Following, writer: &mut Writer) -> Result<Batch, Stop> {
    let mut news = pin!(following.next_batch());
    loop {
        match timeout(CHECK_EVERY, &mut news).await {
            Ok(batch) => return Ok(batch),
            Err(_) => timeout(CONNECT_TIMEOUT, writer.check()).await??,
        }
    }
}

/// The makings of one commit.
#[derive(Default)]
struct Gathered {
    changes: Changes,
    through: Position,
    records: u32,
    bytes: usize,
}

impl Gathered {
    async fn until(first: Batch, following: &mut Following, deadline: Instant) -> Result<Self, Unreadable> {
        let mut gathered = Self::default();
        gathered.add(first)?;
        while gathered.records < FULL_RECORDS
            && gathered.bytes < FULL_BYTES
            && Instant::now() < deadline
            && let Ok(batch) = timeout_at(deadline, following.next_batch()).await
        {
            gathered.add(batch)?;
        }
        Ok(gathered)
    }

    fn add(&mut self, batch: Batch) -> Result<(), Unreadable> {
        self.through = batch.through;
        batch.records.into_iter().try_for_each(|record| {
            self.records += 1;
            self.bytes += record.as_ref().map_or(0, |record| record.payload.len());
            self.changes.add(record)
        })
    }
}
