//! The relay's audit events.

use std::sync::Arc;

use crier_domain::ids::{OrgId, Uuid};
use crier_domain::paging::{Page, Paging};
use crier_domain::record::Unreadable;
use crier_domain::relay::trail::{Deed, Outcome, Trail, TrailEvent};
use crier_domain::relay::upkeep::{Upkeep, UpkeepEvent};
use crier_domain::{Aggregate, Record, Time, TypedId};
use serde::Serialize;
use serde_json::Value;
use sqlx::PgConnection;

use crate::columns::{self, column};
use crate::paging::{Window, fetch_window};
use crate::period::{self, Period};
use crate::{Projection, Projections, Result, WriteError};

#[derive(Clone, Debug, Default)]
pub struct RelayAuditFilter {
    pub action: Option<String>,
    pub actor: Option<String>,
    pub target: Option<String>,
    pub period: Period,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RelayAuditRow {
    pub id: Uuid,
    pub occurred_at: Time,
    pub actor: Option<String>,
    pub action: String,
    pub target: Option<String>,
    pub outcome: String,
    pub details: Value,
}

#[derive(Default)]
pub struct Rows {
    rows: Vec<Row>,
    swept_at: Option<Time>,
}

struct Row {
    org: Uuid,
    id: Uuid,
    place: i64,
    expires_at: Time,
    deed: Deed,
    outcome: Outcome,
}

impl Projection for Rows {
    fn folds(kind: &str) -> bool {
        [Trail::KIND, Upkeep::KIND].contains(&kind)
    }

    fn apply(&mut self, record: &Arc<Record>) -> Result<(), Unreadable> {
        if record.is::<Upkeep>() && record.events::<Upkeep>()?.contains(&UpkeepEvent::Swept) {
            self.swept_at = Some(record.time);
        }
        for entry in record.entries.iter().filter(|_| record.is::<Trail>()) {
            let TrailEvent::Recorded { deed, outcome, expires_at } = record.event::<Trail>(entry)?;
            let place = period::place(record.time, record.position);
            self.rows.push(Row {
                org: record.org.uuid(),
                id: entry.id.uuid(),
                place,
                expires_at,
                deed,
                outcome,
            });
        }
        Ok(())
    }

    async fn write(self, db: &mut PgConnection) -> Result<(), WriteError> {
        let Self { rows, swept_at } = self;
        if !rows.is_empty() {
            sqlx::query!(
                "INSERT INTO relay_audit_events (org, id, place, expires_at, actor, action, target, outcome, details)
                 SELECT * FROM UNNEST($1::uuid[], $2::uuid[], $3::int8[], $4::int8[], $5::text[], $6::text[],
                                      $7::text[], $8::text[], $9::bytea[])
                 ON CONFLICT DO NOTHING",
                &column(&rows, |row| row.org),
                &column(&rows, |row| row.id),
                &column(&rows, |row| row.place),
                &column(&rows, |row| row.expires_at.millis()),
                &column(&rows, |row| row.deed.actor.as_deref().map(columns::text)) as _,
                &column(&rows, |row| columns::text(&row.deed.action)),
                &column(&rows, |row| row.deed.target.as_deref().map(columns::text)) as _,
                &column(&rows, |row| <&str>::from(row.outcome)) as _,
                &column(&rows, |row| columns::json(&row.deed.details)),
            )
            .execute(&mut *db)
            .await?;
        }
        if let Some(time) = swept_at {
            sqlx::query!("DELETE FROM relay_audit_events WHERE expires_at <= $1", time.millis())
                .execute(db)
                .await?;
        }
        Ok(())
    }
}

struct Stored {
    id: Uuid,
    place: i64,
    actor: Option<String>,
    action: String,
    target: Option<String>,
    outcome: String,
    details: Vec<u8>,
}

impl Projections {
    /// Only events of these `areas` that have not expired by `now`, whether or not they were swept.
    pub async fn relay_audit(
        &self,
        org: OrgId,
        areas: &[&str],
        filter: &RelayAuditFilter,
        now: Time,
        paging: Paging,
    ) -> Result<Page<RelayAuditRow>> {
        let org = org.uuid();
        let window = Window::of(paging, |id| {
            sqlx::query_scalar!("SELECT place FROM relay_audit_events WHERE org = $1 AND id = $2", org, id)
                .fetch_optional(&self.pool)
        });
        let wanted = |value: &Option<String>| value.as_deref().map(columns::text);
        let rows = fetch_window!(
            Stored,
            filter.period.narrow(window.await?),
            &self.pool,
            [
                "SELECT id, place, actor, action, target, outcome, details FROM relay_audit_events
                 WHERE org = $4 AND place > $1 AND place < $2 AND expires_at > $5
                   AND split_part(action, '.', 1) = ANY($6) AND ($7::text IS NULL OR action = $7)
                   AND ($8::text IS NULL OR actor = $8) AND ($9::text IS NULL OR target = $9)
                 ORDER BY place",
                "LIMIT $3"
            ],
            org,
            now.millis(),
            &column(areas, ToString::to_string),
            wanted(&filter.action),
            wanted(&filter.actor),
            wanted(&filter.target),
        )?;
        let row = |Stored { id, place, actor, action, target, outcome, details }| {
            let (occurred_at, details) = (period::time_at(place), columns::from_json(&details)?);
            Ok(RelayAuditRow { id, occurred_at, actor, action, target, outcome, details })
        };
        Ok(paging.page(rows.into_iter().map(row).collect::<Result<Vec<_>>>()?))
    }
}
