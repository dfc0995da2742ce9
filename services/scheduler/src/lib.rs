//! Puts what is due on the work stream.
//!
//! Every scheduler folds the Agenda, and the one that holds the lease issues from it. It wakes when
//! the log moves or a timer runs out, and never polls.

mod reporting;
mod snapshots;

use std::time::Duration;

use crier_app::App;
use crier_domain::Time;
use crier_domain::agenda::{Agenda, Issued, Read, WebhookJob};
use crier_log::Folded;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

/// Timers run on a steady clock, so a wall clock that jumps is noticed only at a wake-up.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
const AFTER_FAILURE: Duration = Duration::from_millis(250);
const RECORDS_PER_READ: usize = 1024;

pub async fn run(app: App, agenda: Folded<Agenda>, cancel: CancellationToken) {
    let mut lease = app.log.lease("scheduler", cancel.clone());
    // Reads outlive a lost lease, since the Agenda waits for the answer to each.
    let mut reads = JoinSet::new();
    let mut led = false;
    while lease.wait_for(|held| *held).await.is_ok() {
        tracing::info!("this scheduler holds the lease");
        led = true;
        tokio::select! {
            _ = lease.wait_for(|held| !held) => {}
            () = lead(&app, &agenda, &mut reads) => {}
            () = reporting::keep_reporting(&app, &agenda) => {}
            () = snapshots::keep_saving(&app, &agenda) => {}
        }
    }
    if led {
        snapshots::save(&app, &agenda).await;
    }
}

async fn lead(app: &App, agenda: &Folded<Agenda>, reads: &mut JoinSet<()>) {
    let mut changes = agenda.changes();
    let mut is_level = false;
    loop {
        // A view that is behind would issue work that is long done, and without NATS jobs would be lost.
        if !is_level || !app.log.is_ready() {
            is_level = agenda.fresh().await.is_ok();
            if !is_level {
                sleep(AFTER_FAILURE).await;
                continue;
            }
        }
        changes.mark_unchanged();
        let Issued { mut jobs, webhooks, reads: wanted, wake_at } =
            agenda.write().issue(Time::now(), &app.settings.scheduling);
        for read in wanted {
            reads.spawn(fill(app.clone(), agenda.clone(), read));
        }
        jobs.sort_by_key(|job| job.work.queue());
        for queued in jobs.chunk_by(|a, b| a.work.queue() == b.work.queue()) {
            app.log.issue(queued[0].work.queue(), queued).await;
        }
        app.log.issue(WebhookJob::QUEUE, &webhooks).await;

        tokio::select! {
            _ = changes.changed() => {}
            Some(_) = reads.join_next() => {}
            () = sleep(wake_at.map_or(LONGEST_SLEEP, |at| at.since(Time::now()).min(LONGEST_SLEEP))) => {}
        }
    }
}

/// Fetches the next stretch of an endpoint's backlog.
async fn fill(app: App, agenda: Folded<Agenda>, read: Read) {
    loop {
        match app.log.read(read.org, read.from, RECORDS_PER_READ).await {
            Ok(page) => {
                return agenda.write().fill(&read, page.records.iter().map(|record| &**record), page.next);
            }
            Err(error) => tracing::warn!(%error, "an endpoint's backlog could not be read"),
        }
        sleep(AFTER_FAILURE * 4).await;
    }
}
