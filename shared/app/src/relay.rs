//! The relay as its org's admins see it. The relay's own use cases are in `crier_relay`.

use crier_domain::keys::Scope;
use crier_domain::relay::adapter_jobs::AdapterJob;
use crier_domain::relay::adapters::Adapter;
use crier_domain::relay::gateways::Gateway;
use crier_domain::time::DAY;
use crier_domain::{Refusal, Time};
use crier_projections::{Period, StatsColumn, StatsFilter, StatsGroup, StatsInterval};
use futures::future::try_join_all;

use crate::{App, Caller, Result};

const JOBS_SHOWN: usize = 3;

/// How many publications have one value of a column. The name is empty where that is not known.
pub struct Tally {
    pub day: Time,
    pub name: String,
    pub count: u64,
}

pub struct RelayOverview {
    /// The start of the first day, in UTC.
    pub since: Time,
    /// By day and outcome.
    pub by_day: Vec<Tally>,
    pub by_platform: Vec<Tally>,
    pub by_country: Vec<Tally>,
    pub by_reason: Vec<Tally>,
    /// Payloads that have no outcome yet.
    pub waiting: usize,
    pub gateways: Vec<Gateway>,
    /// Each with its latest jobs, newest first.
    pub adapters: Vec<(Adapter, Vec<AdapterJob>)>,
}

impl App {
    pub async fn relay_overview(&self, caller: &Caller, days: u32) -> Result<RelayOverview> {
        let org = caller.org;
        if org != crier_domain::relay::org() {
            return Err(Refusal::not_found("relay in the org", org));
        }
        self.admit(caller, Scope::AuditRead).await?;
        let day = DAY.as_millis() as i64;
        let since = Time::from_millis(Time::now().millis() / day * day) - DAY * (days.clamp(1, 366) - 1);
        let filter =
            &StatsFilter { period: Period { since: Some(since), until: None }, ..StatsFilter::default() };
        let projections = self.projected(caller).await?;
        let tallies = |column, interval| async move {
            let tally = |group: StatsGroup| Tally {
                day: group.period.unwrap_or(since),
                name: group.columns.into_values().flatten().collect(),
                count: group.count as u64,
            };
            Ok::<Vec<_>, Refusal>(
                projections
                    .relay_summary(org, filter, &[column], interval)
                    .await?
                    .into_iter()
                    .map(tally)
                    .collect(),
            )
        };
        let (by_day, by_platform, by_country, mut by_reason) = tokio::try_join!(
            tallies(StatsColumn::Status, Some(StatsInterval::Day)),
            tallies(StatsColumn::PlatformName, None),
            tallies(StatsColumn::CountryCode, None),
            tallies(StatsColumn::FailureReason, None),
        )?;
        by_reason.retain(|tally| !tally.name.is_empty());

        let (waiting, gateways, known) = {
            let directory = self.directory.read();
            let gateways = directory.gateway_clients.of_org(org).map(|row| row.state.clone()).collect();
            let adapters: Vec<_> = directory.adapters.of_org(org).map(|row| row.state.clone()).collect();
            (directory.relay_backlog.submissions(), gateways, adapters)
        };
        let mut adapters = Vec::new();
        for adapter in known {
            let latest: Vec<_> = adapter
                .jobs
                .iter()
                .rev()
                .take(JOBS_SHOWN)
                .map(|job| self.log.load::<AdapterJob>(org, *job))
                .collect();
            let jobs = try_join_all(latest)
                .await?
                .into_iter()
                .filter(|job| job.exists())
                .map(|job| job.state)
                .collect();
            adapters.push((adapter, jobs));
        }
        Ok(RelayOverview { since, by_day, by_platform, by_country, by_reason, waiting, gateways, adapters })
    }
}
