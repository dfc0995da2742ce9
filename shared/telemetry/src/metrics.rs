//! Every Prometheus metric. `docs/observability.md` has a row for each.

use std::sync::OnceLock;
use std::time::{SystemTime, UNIX_EPOCH};

use prometheus::core::Collector;
use prometheus::{GaugeVec, HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry, TextEncoder};

pub const CONTENT_TYPE: &str = prometheus::TEXT_FORMAT;

const REQUEST_BUCKETS: &[f64] =
    &[0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];
const LATENESS_BUCKETS: &[f64] =
    &[0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0];
const NO_LABELS: &[&str] = &[];

static METRICS: OnceLock<Metrics> = OnceLock::new();

/// `None` while nobody could read them.
pub fn get() -> Option<&'static Metrics> {
    METRICS.get()
}

pub fn enable() -> &'static Metrics {
    METRICS.get_or_init(|| {
        let metrics = Metrics::new().expect("the metrics' names are valid and distinct");
        // A series that first appears at 3 has not risen, so an alert would miss the first failures.
        for outcome in ["published", "failed", "rejected", "unknown"] {
            metrics.relay_publications.with_label_values(&[outcome]);
        }
        metrics
    })
}

pub struct Metrics {
    registry: Registry,
    pub(crate) requests: IntCounterVec,
    pub(crate) request_seconds: HistogramVec,
    /// By provider and outcome.
    pub publish_attempts: IntCounterVec,
    /// By provider.
    pub publish_lateness: HistogramVec,
    /// By outcome.
    pub webhook_attempts: IntCounterVec,
    /// By outcome.
    pub relay_publications: IntCounterVec,
    task_failures: IntCounterVec,
    task_failure_streak: GaugeVec,
    task_last_success: GaugeVec,
    pub ready: Gauge,
    pub follower_lag: Gauge,
    pub install: Install,
}

/// What holds for the whole install. Only the scheduler with the lease reports these.
pub struct Install {
    pub open_targets: Gauge,
    pub due_targets: Gauge,
    pub oldest_due_age: Gauge,
    pub needs_attention: Gauge,
    /// By queue.
    pub consumer_lag: GaugeVec,
    pub database_up: Gauge,
    pub projection_lag: Gauge,
    pub log_position: Gauge,
    pub log_bytes: Gauge,
    pub log_replicas_behind: Gauge,
    pub storage_used: Gauge,
    pub storage_limit: Gauge,
    pub time_left: Gauge,
}

/// A gauge that is left out while its value is not known, rather than shown as 0.
pub struct Gauge(GaugeVec);

impl Gauge {
    pub fn set(&self, value: impl Into<Option<f64>>) {
        match value.into() {
            Some(value) => self.0.with_label_values(NO_LABELS).set(value),
            None => self.0.reset(),
        }
    }
}

impl Metrics {
    #[rustfmt::skip]
    fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("crier".into()), None)?;
        let counter = |name, help, labels: &[&str]| add(&registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let gauges = |name, help, labels: &[&str]| add(&registry, GaugeVec::new(Opts::new(name, help), labels)?);
        let gauge = |name, help| gauges(name, help, &[]).map(Gauge);
        let histogram = |name, help, labels: &[&str], buckets: &[f64]| {
            add(&registry, HistogramVec::new(HistogramOpts::new(name, help).buckets(buckets.into()), labels)?)
        };
        gauges("build_info", "The release that is running.", &["version"])?
            .with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1.0);
        Ok(Self {
            requests: counter("http_requests_total", "Requests answered.", &["door", "method", "route", "status"])?,
            request_seconds: histogram("http_request_duration_seconds", "Time to answer a request.", &["door"], REQUEST_BUCKETS)?,
            publish_attempts: counter("publish_attempts_total", "Attempts to publish a target.", &["provider", "outcome"])?,
            publish_lateness: histogram("publish_lateness_seconds", "Time from when a target was meant to go out until it had.", &["provider"], LATENESS_BUCKETS)?,
            webhook_attempts: counter("webhook_attempts_total", "Calls to webhook endpoints.", &["outcome"])?,
            relay_publications: counter("relay_publications_total", "Outcomes of relayed messages.", &["outcome"])?,
            task_failures: counter("task_failures_total", "Jobs that failed on Crier's own side.", &["task"])?,
            task_failure_streak: gauges("task_failure_streak", "Jobs that have failed in a row.", &["task"])?,
            task_last_success: gauges("task_last_success_timestamp_seconds", "When a job last succeeded.", &["task"])?,
            ready: gauge("ready", "Whether this process has NATS and all its consumers.")?,
            follower_lag: gauge("follower_lag_messages", "Messages of the log that this process has yet to read.")?,
            install: Install {
                open_targets: gauge("open_targets", "Targets that are queued or being published.")?,
                due_targets: gauge("due_targets", "Targets that could have started, and have not.")?,
                oldest_due_age: gauge("oldest_due_age_seconds", "How long the oldest due target has waited.")?,
                needs_attention: gauge("needs_attention_targets", "Targets that may be live, for a person to settle.")?,
                consumer_lag: gauges("consumer_lag_messages", "Messages of jobs that no worker has taken.", &["queue"])?,
                database_up: gauge("database_up", "Whether Postgres answers.")?,
                projection_lag: gauge("projection_lag_messages", "Messages of the log that Postgres lacks.")?,
                log_position: gauge("log_position", "The position of the log's last message.")?,
                log_bytes: gauge("log_bytes", "The size of one copy of the log.")?,
                log_replicas_behind: gauge("log_replicas_behind", "Copies of the log that are offline or catching up.")?,
                storage_used: gauge("storage_used_bytes", "What is used of the tightest limit on the log's growth.")?,
                storage_limit: gauge("storage_limit_bytes", "The tightest limit on the log's growth.")?,
                time_left: gauge("log_time_left_seconds", "Time until that limit, at the last day's growth.")?,
            },
            registry,
        })
    }

    /// Notes how a job went.
    pub fn task(&self, name: &str, succeeded: bool) {
        let streak = self.task_failure_streak.with_label_values(&[name]);
        self.task_failures.with_label_values(&[name]).inc_by((!succeeded).into());
        if succeeded {
            streak.set(0.0);
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
            self.task_last_success.with_label_values(&[name]).set(now.as_secs_f64());
        } else {
            streak.inc();
        }
    }

    /// In Prometheus's text format.
    pub fn render(&self) -> String {
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}

fn add<C: Collector + Clone + 'static>(registry: &Registry, metric: C) -> prometheus::Result<C> {
    registry.register(Box::new(metric.clone())).map(|()| metric)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_success_ends_a_streak_of_failures() {
        let metrics = Metrics::new().unwrap();
        (0..3).for_each(|_| metrics.task("expire", false));
        assert!(metrics.render().contains("crier_task_failure_streak{task=\"expire\"} 3\n"));
        metrics.task("expire", true);
        assert!(metrics.render().contains("crier_task_failure_streak{task=\"expire\"} 0\n"));
        assert!(metrics.render().contains("crier_task_failures_total{task=\"expire\"} 3\n"));
    }

    #[test]
    fn a_value_that_is_not_known_is_left_out() {
        let metrics = Metrics::new().unwrap();
        metrics.install.time_left.set(12.0);
        assert!(metrics.render().contains("crier_log_time_left_seconds 12\n"));
        metrics.install.time_left.set(None);
        assert!(!metrics.render().contains("crier_log_time_left_seconds"));
    }
}
