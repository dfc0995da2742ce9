//! Checks of an installation that has a log: its storage, its keys, and whether each role is at work.

use std::time::Duration;

use crier_app::App;
use crier_app::storage::FULL;
use crier_domain::Time;
use crier_domain::agenda::{Figures, WebhookJob, Work};
use crier_domain::time::MINUTE;
use crier_log::{Queue, Usage};
use indicatif::HumanBytes;
use tokio::time::{Instant, sleep};

use super::Findings;
use crate::settings::Stores;

/// The same thresholds as in the alert rules.
const FILLING: f64 = 0.8;
const FEW_DAYS: f64 = 14.0;
const LATE: Duration = MINUTE.saturating_mul(15);
/// Well inside the margin that an attempt's deadline allows for clocks.
const MOST_SKEW: Duration = Duration::from_secs(5);
/// The scheduler shares its figures every five seconds.
const STALE_AFTER: Duration = Duration::from_secs(15);
/// A role that has just started, or is between two requests for work, gets this long to show itself.
const LOOK_FOR: Duration = Duration::from_secs(5);

pub async fn check(app: &App, stores: &Stores, has_database: bool, findings: &mut Findings) {
    let asked = Time::now();
    let usage = match app.log.usage().await {
        Ok(usage) => usage,
        Err(refusal) => {
            return findings.fail("log", refusal, "check that most of NATS's servers are running");
        }
    };
    check_storage(usage, findings);
    let skew = asked.since(usage.clock).max(usage.clock.since(Time::now()));
    if skew > MOST_SKEW {
        let detail = format!("this machine's clock and NATS's differ by {} s", skew.as_secs());
        findings.fail("clock", detail, "run NTP on every machine");
    }
    check_keys(app, stores, findings).await;

    let is_fresh = |figures: &Figures| Time::now().since(figures.at) < STALE_AFTER;
    let (figures, publisher, webhooks, projected) = tokio::join!(
        look_for(async || app.figures().await.ok()?.filter(is_fresh)),
        has_worker(app, Work::PUBLISHER),
        has_worker(app, WebhookJob::QUEUE),
        async { has_database && app.projections.reach(app.log.identity(), usage.position).await.is_ok() },
    );
    for (role, at_work, otherwise) in [
        ("scheduler", figures.is_some(), "none is reporting, so nothing is being started"),
        ("publisher", publisher, "none is asking for work"),
        ("webhooks", webhooks, "no worker is asking for deliveries"),
    ] {
        match at_work {
            true => findings.pass(role, "at work"),
            false => {
                findings.fail(role, otherwise, format!("start a process with `crier serve --roles {role}`"))
            }
        }
    }
    if projected {
        findings.pass("projector", "Postgres is level with the log");
    } else if has_database {
        let position = app.projections.position(app.log.identity()).await.unwrap_or(0);
        findings.fail(
            "projector",
            format!("Postgres lacks {} messages of the log", usage.position.saturating_sub(position)),
            "start a process with `crier serve --roles projector`, or wait if that number is falling",
        );
    }
    if let Some(figures) = figures {
        check_work(figures, findings);
    }
}

pub async fn has_worker(app: &App, name: &str) -> bool {
    let is_served = |queue: &Queue| queue.name == name && queue.idle_workers > 0;
    look_for(async || app.log.queues().await.ok()?.into_iter().find(is_served)).await.is_some()
}

async fn look_for<T>(look: impl AsyncFn() -> Option<T>) -> Option<T> {
    let until = Instant::now() + LOOK_FOR;
    loop {
        match look().await {
            None if Instant::now() < until => sleep(LOOK_FOR / 20).await,
            found => return found,
        }
    }
}

fn check_storage(usage: Usage, findings: &mut Findings) {
    let size = format!("{} messages, {}", usage.position, HumanBytes(usage.log_bytes));
    match usage.replicas_behind {
        0 => findings.pass("log", size),
        behind => findings.warn(
            "log",
            format!("{behind} of its {} copies are offline or catching up", usage.replicas),
            "start the NATS server that is down, before stopping another",
        ),
    }
    let Some(room) = usage.room else { return };
    let days =
        usage.days_left.filter(|days| *days < 1000.0).map(|days| format!(", full in about {days:.0} days"));
    let detail = format!(
        "{:.0}% of {} used{}",
        room.share_used() * 100.0,
        HumanBytes(room.limit),
        days.unwrap_or_default()
    );
    let fix = "give NATS a larger disk, and raise `max_file_store` or the account's or stream's own limit";
    match room.share_used() {
        FULL.. => findings.fail("storage", detail, fix),
        FILLING.. => findings.warn("storage", detail, fix),
        _ if usage.days_left.is_some_and(|days| days < FEW_DAYS) => findings.warn("storage", detail, fix),
        _ => findings.pass("storage", detail),
    }
}

async fn check_keys(app: &App, stores: &Stores, findings: &mut Findings) {
    if let Err(refusal) = app.vault.master_keys().await {
        return findings.fail(
            "master keys",
            refusal,
            "check the Transit server, its policy and the CRIER_TRANSIT settings",
        );
    }
    let tenants = app.orgs().await.unwrap_or_default().into_iter().map(|(org, _)| org);
    for org in tenants.chain([crier_domain::users::home()]) {
        if let Err(refusal) = app.vault.check_key(org).await {
            return findings.fail(
                "master keys",
                refusal,
                "put that key back as it was: in CRIER_MASTER_KEYS, or in Transit from its backup",
            );
        }
    }
    if stores.has_master_key() {
        findings.pass("master keys", "they open every org's secrets");
    } else {
        findings.fail(
            "master keys",
            "there is none, so live channels and webhooks answer 503",
            "set CRIER_MASTER_KEYS to a key from `crier admin keys generate`",
        );
    }
}

fn check_work(figures: Figures, findings: &mut Findings) {
    let detail = format!("{} targets open, {} of them due", figures.open, figures.due);
    match figures.oldest_due.map(|due| figures.at.since(due)) {
        Some(waited) if waited > LATE => findings.warn(
            "publishing",
            format!("{detail}, the oldest for {} minutes", waited.as_secs() / 60),
            "see CrierPublishingLate in the runbook",
        ),
        _ => findings.pass("publishing", detail),
    }
    if figures.needs_attention > 0 {
        findings.warn(
            "attention",
            format!("{} targets may or may not be live", figures.needs_attention),
            "look on the platform, then mark each as published or retry it",
        );
    }
}
