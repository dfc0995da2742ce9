//! Stats and audit events, from Postgres.

use crier_domain::paging::{Page, Paging};
use crier_domain::relay::admin::{Admin, Scope};
use crier_domain::relay::trail::visible_areas;
use crier_domain::time::DAY;
use crier_domain::{Refusal, Time};
use crier_log::Result;
use crier_projections::{
    Period, Projections, RelayAuditFilter, RelayAuditRow, StatsColumn, StatsFilter, StatsGroup,
    StatsInterval, StatsRow,
};
use serde::Serialize;

use crate::Relay;

const DEFAULT_DAYS: u32 = 30;

pub struct SummaryRequest {
    pub filter: StatsFilter,
    /// Empty means by status.
    pub group_by: Vec<StatsColumn>,
    pub interval: Option<StatsInterval>,
}

#[derive(Serialize)]
pub struct Summary {
    pub since: Time,
    pub until: Time,
    pub interval: Option<StatsInterval>,
    pub total: i64,
    pub groups: Vec<StatsGroup>,
}

fn check(period: Period) -> Result<()> {
    match period {
        Period { since: Some(since), until: Some(until) } if since > until => {
            Err(Refusal::invalid("invalid_period", "since", "`since` is later than `until`."))
        }
        _ => Ok(()),
    }
}

impl Relay {
    /// The tables, with everything that was stored before this call.
    async fn projections(&self) -> Result<&Projections> {
        self.app.projections.reach(self.app.log.identity(), self.app.log.end().await?).await?;
        Ok(&self.app.projections)
    }

    pub async fn stats(&self, admin: &Admin, filter: &StatsFilter, paging: Paging) -> Result<Page<StatsRow>> {
        admin.require(Scope::StatsRead)?;
        check(filter.period)?;
        let page = self.projections().await?.relay_stats(self.org, filter, paging).await?;
        let sees_reasons = admin.holds(Scope::StatsReasons);
        Ok(page.map(|row| StatsRow { failure_reason: row.failure_reason.filter(|_| sees_reasons), ..row }))
    }

    pub async fn stats_summary(&self, admin: &Admin, request: SummaryRequest) -> Result<Summary> {
        let SummaryRequest { mut filter, mut group_by, interval } = request;
        admin.require(Scope::StatsRead)?;
        if group_by.contains(&StatsColumn::FailureReason) {
            admin.require(Scope::StatsReasons)?;
        }
        if group_by.is_empty() {
            group_by.push(StatsColumn::Status);
        }
        check(filter.period)?;
        // An open end is left open, since today is then one roll-up rather than its hours and minutes.
        let until = filter.period.until.unwrap_or_else(Time::now);
        let since = *filter.period.since.get_or_insert(until - DAY * DEFAULT_DAYS);
        let groups = self.projections().await?.relay_summary(self.org, &filter, &group_by, interval).await?;
        Ok(Summary { since, until, interval, total: groups.iter().map(|group| group.count).sum(), groups })
    }

    pub async fn audit_events(
        &self,
        admin: &Admin,
        filter: &RelayAuditFilter,
        paging: Paging,
    ) -> Result<Page<RelayAuditRow>> {
        admin.require(Scope::AuditRead)?;
        check(filter.period)?;
        let projections = self.projections().await?;
        projections.relay_audit(self.org, &visible_areas(admin), filter, Time::now(), paging).await
    }
}
