//! Keeps Postgres level with the log.
//!
//! Any number may run: for each version of the tables, one holds an advisory lock and works, and the
//! others wait for it. Nothing else waits for Postgres, so this tries for ever, and rebuilds whatever it
//! finds missing.

mod gather;
pub mod replay;
mod upkeep;

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use crier_domain::Refusal;
use crier_log::{Batch, Following, Log, Position};
use crier_projections::{Projections, Scratch, WriteError, Writer};
use tokio::time::error::Elapsed;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::gather::Gathered;
use self::replay::{Replay, Replayed};
use self::upkeep::Upkeep;

const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// Leaves the lock free for a newer release, which may be able to read on.
const UNREADABLE_PAUSE: Duration = Duration::from_secs(30);
/// How often a projector checks that its tables are still there.
const CHECK_EVERY: Duration = Duration::from_secs(1);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const WRITE_TIMEOUT: Duration = Duration::from_secs(120);

/// Large commits cost Postgres far less for each row, and merge a post's quick changes into one. So
/// the busier the last commit was, the longer the next one gathers; a quiet log is not held up.
const GATHER_PER_RECORD: Duration = Duration::from_millis(2);
const MAX_GATHER: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
pub enum Stop {
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Log(#[from] Refusal),
    #[error("Postgres did not answer in time")]
    Silent(#[from] Elapsed),
    #[error("the database has no tables that this release made from this log; run `crier replay`")]
    NoTables,
}

impl Stop {
    fn needs_rebuild(&self) -> bool {
        matches!(self, Self::Write(error) if error.needs_rebuild())
    }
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
            self.must_rebuild |= stop.needs_rebuild();
            let complaint = stop.to_string();
            if complaint != self.last_complaint {
                tracing::warn!(error = %stop, "cannot write to Postgres; lists wait until that is mended");
                self.last_complaint = complaint;
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn project(&mut self) -> Result<Infallible, Stop> {
        let mut writer = replay::connect(&self.log, &self.projections).await?;
        while !timeout(CONNECT_TIMEOUT, writer.try_lock()).await?? {
            // The holder will meet the same damage, and mend it.
            self.must_rebuild = false;
            sleep(RETRY_PAUSE).await;
        }
        loop {
            self.find_tables(&mut writer).await?;
            match self.keep_level(&mut writer).await {
                Err(Stop::Write(WriteError::Overtaken)) => {}
                stopped => return stopped,
            }
        }
    }

    /// Turns the writer to usable tables, which it builds unless a replay is doing so.
    async fn find_tables(&mut self, writer: &mut Writer) -> Result<(), Stop> {
        loop {
            let position = timeout(CONNECT_TIMEOUT, writer.resume()).await??;
            let end = self.log.end().await?;
            if let Some(position) = position.filter(|position| *position <= end && !self.must_rebuild) {
                tracing::info!(position, end, schema = writer.schema(), "projecting the log into Postgres");
                return Ok(());
            }
            if timeout(WRITE_TIMEOUT, writer.try_open(Scratch::Next, end)).await?? {
                tracing::info!(position = writer.position(), end, "building Postgres's tables from the log");
                let Replayed { events, .. } = Replay::new(&self.log, writer, &|_| {}).install().await?;
                tracing::info!(events, "built Postgres's tables");
            } else {
                sleep(RETRY_PAUSE).await;
            }
            self.must_rebuild = false;
        }
    }

    async fn keep_level(&mut self, writer: &mut Writer) -> Result<Infallible, Stop> {
        let mut following = self.log.follow(writer.position());
        let (mut gather_until, mut upkeep) = (Instant::now(), Upkeep::new());
        loop {
            let first = self.wait_for_news(&mut following, writer, &mut upkeep).await?;
            let gathered = Gathered::until(first, &mut following, gather_until, Position::MAX).await;
            let Gathered { changes, through, time, records, .. } = gathered.map_err(WriteError::from)?;
            timeout(WRITE_TIMEOUT, writer.commit(changes, through)).await??;
            gather_until = Instant::now() + MAX_GATHER.min(GATHER_PER_RECORD * records);
            upkeep.last_record_at = time.or(upkeep.last_record_at);
            self.last_complaint.clear();
        }
    }

    async fn wait_for_news(
        &self,
        following: &mut Following,
        writer: &mut Writer,
        upkeep: &mut Upkeep,
    ) -> Result<Batch, Stop> {
        let mut news = pin!(following.next_batch());
        loop {
            upkeep.run(&self.log, writer).await?;
            if let Ok(batch) = timeout(CHECK_EVERY, &mut news).await {
                return Ok(batch);
            }
        }
    }
}
