//! Stats and audit events.

use std::str::FromStr;

use axum::extract::{RawQuery, State};
use axum::routing::get;
use axum::{Json, Router};
use crier_domain::{Time, TypedId};
use crier_projections::{Period, RelayAuditFilter, RelayAuditRow, StatsFilter, StatsRow};
use crier_relay::Relay;
use crier_relay::admin::{Summary, SummaryRequest};
use serde::Deserialize;
use strum::VariantNames;

use crate::Door;
use crate::auth::Caller;
use crate::error::Result;
use crate::extract::{Query, misshapen, query_pairs};
use crate::paging::{Paged, Pager};

pub fn routes() -> Router<Door> {
    Router::new()
        .route("/v1/stats/publications", get(stats))
        .route("/v1/stats/publications/summary", get(summary))
        .route("/v1/audit-events", get(audit_events))
}

#[derive(Deserialize)]
struct Asked {
    status: Option<String>,
    platform_name: Option<String>,
    protocol: Option<String>,
    country_code: Option<String>,
    action: Option<String>,
    actor: Option<String>,
    target: Option<String>,
    since: Option<String>,
    until: Option<String>,
    interval: Option<String>,
}

impl Asked {
    fn period(&self) -> Result<Period> {
        let read = |name, typed: &Option<String>| {
            let wrong =
                || misshapen(format!("`{name}` is not an ISO 8601 time, such as 2027-03-14T13:00:00Z."));
            typed.as_deref().map(|typed| time(typed).ok_or_else(wrong)).transpose()
        };
        Ok(Period { since: read("since", &self.since)?, until: read("until", &self.until)? })
    }

    fn stats_filter(self) -> Result<StatsFilter> {
        let period = self.period()?;
        let Self { status, platform_name, protocol, country_code, .. } = self;
        Ok(StatsFilter { status, platform_name, protocol, country_code, period })
    }
}

/// With no offset it is UTC. A `+` that was not escaped in the query arrives as a space.
fn time(typed: &str) -> Option<Time> {
    let typed = typed.trim();
    let offset = typed
        .rsplit_once(' ')
        .filter(|(time, _)| time.contains(':'))
        .map(|(time, offset)| format!("{time}+{offset}"));
    let readings = [typed.to_owned(), format!("{typed}Z"), format!("{typed}T00:00Z")];
    readings.into_iter().chain(offset).find_map(|reading| reading.parse().ok())
}

fn choice<T: FromStr + VariantNames>(name: &str, typed: &str) -> Result<T> {
    typed.trim().parse().map_err(|_| misshapen(format!("`{name}` is one of {}.", T::VARIANTS.join(", "))))
}

async fn stats(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    pager: Pager,
    Query(asked): Query<Asked>,
) -> Result<Json<Paged<StatsRow>>> {
    pager.reply(relay.stats(&admin, &asked.stats_filter()?, pager.paging).await, |row| row.id.uuid())
}

async fn summary(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    RawQuery(query): RawQuery,
    Query(asked): Query<Asked>,
) -> Result<Json<Summary>> {
    let mut group_by = Vec::new();
    for (_, columns) in
        query_pairs(query.as_deref()).filter(|(name, value)| name == "group_by" && !value.is_empty())
    {
        for column in columns.split(',') {
            group_by.push(choice("group_by", column)?);
        }
    }
    let interval = asked.interval.as_deref().map(|typed| choice("interval", typed)).transpose()?;
    Ok(Json(
        relay
            .stats_summary(&admin, SummaryRequest { filter: asked.stats_filter()?, group_by, interval })
            .await?,
    ))
}

async fn audit_events(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    pager: Pager,
    Query(asked): Query<Asked>,
) -> Result<Json<Paged<RelayAuditRow>>> {
    let filter = RelayAuditFilter {
        period: asked.period()?,
        action: asked.action,
        actor: asked.actor,
        target: asked.target,
    };
    pager.reply(relay.audit_events(&admin, &filter, pager.paging).await, |row| row.id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_as_it_arrives_in_a_query_is_the_same_instant() {
        for typed in [
            "2027-03-14",
            "2027-03-14T00:00:00",
            "2027-03-14 00:00",
            "2027-03-14T01:00:00 01:00",
            "2027-03-13T23:00-01:00",
        ] {
            assert_eq!(time(typed).expect(typed).to_string(), "2027-03-14T00:00:00Z");
        }
        assert_eq!(time("03/04/2027"), None);
    }
}
