//! What the scheduler with the lease reports about the whole install. Nobody else does, so that each
//! figure has one source however many processes run.

use std::time::Duration;

use crier_app::App;
use crier_domain::Time;
use crier_domain::agenda::{Agenda, Figures};
use crier_domain::time::DAY;
use crier_log::{Folded, Queue, Usage};
use crier_telemetry::metrics::{self, Install};
use tokio::time::{sleep, timeout};

const REPORT_EVERY: Duration = Duration::from_secs(5);
/// Lets the Agenda place what it has folded, which it does when it first issues.
const FIRST_REPORT_AFTER: Duration = Duration::from_millis(500);
const ANSWER_LIMIT: Duration = Duration::from_secs(4);

/// Everything that is known at one moment.
#[derive(Default)]
struct Report {
    figures: Option<Figures>,
    usage: Option<Usage>,
    queues: Vec<Queue>,
    /// How far Postgres has come, if it answers.
    projected: Option<u64>,
}

/// Takes the figures out of this process's metrics when the lease goes.
struct Shown(&'static Install);

impl Drop for Shown {
    fn drop(&mut self) {
        Report::default().show(self.0);
    }
}

pub async fn keep_reporting(app: &App, agenda: &Folded<Agenda>) {
    let shown = metrics::get().map(|metrics| Shown(&metrics.install));
    sleep(FIRST_REPORT_AFTER).await;
    loop {
        // An Agenda that is still catching up holds work that was done long ago.
        let figures = agenda.fresh().await.ok().map(|()| agenda.read().figures(Time::now()));
        if let Some(figures) = &figures {
            app.share_figures(figures).await;
        }
        if let Some(Shown(install)) = &shown {
            let (usage, queues) = (answer(app.log.usage()), answer(app.log.queues()));
            let projected = answer(app.projections.position(app.log.identity()));
            let (usage, queues, projected) = tokio::join!(usage, queues, projected);
            Report { figures, usage, queues: queues.unwrap_or_default(), projected }.show(install);
        }
        sleep(REPORT_EVERY).await;
    }
}

async fn answer<T>(question: impl Future<Output = crier_app::Result<T>>) -> Option<T> {
    timeout(ANSWER_LIMIT, question).await.ok()?.ok()
}

impl Report {
    fn show(&self, install: &Install) {
        let Self { figures, usage, queues, projected } = self;
        let waited = |figures: Figures| figures.at.since(figures.oldest_due.unwrap_or(figures.at));
        install.open_targets.set(figures.map(|figures| figures.open as f64));
        install.due_targets.set(figures.map(|figures| figures.due as f64));
        install.oldest_due_age.set(figures.map(|figures| waited(figures).as_secs_f64()));
        install.needs_attention.set(figures.map(|figures| figures.needs_attention as f64));

        let room = usage.and_then(|usage| usage.room);
        install.log_position.set(usage.map(|usage| usage.position as f64));
        install.log_bytes.set(usage.map(|usage| usage.log_bytes as f64));
        install.log_replicas_behind.set(usage.map(|usage| usage.replicas_behind as f64));
        install.storage_used.set(room.map(|room| room.used as f64));
        install.storage_limit.set(room.map(|room| room.limit as f64));
        install.time_left.set(usage.and_then(|usage| usage.days_left).map(|days| days * DAY.as_secs_f64()));

        install.database_up.set(figures.map(|_| f64::from(projected.is_some())));
        let lag = usage.zip(*projected).map(|(usage, projected)| usage.position.saturating_sub(projected));
        install.projection_lag.set(lag.map(|lag| lag as f64));
        if queues.is_empty() {
            install.consumer_lag.reset();
        }
        for queue in queues {
            install.consumer_lag.with_label_values(&[&queue.name]).set(queue.lag as f64);
        }
    }
}
