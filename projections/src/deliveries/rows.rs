//! What an outcome does to a delivery depends on what came before it. So the rows that a batch
//! touches are read, changed here in the log's order, and written back.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crier_domain::ids::{DeliveryId, EndpointId, OrgId, Uuid};
use crier_domain::record::Unreadable;
use crier_domain::webhooks::{
    Deliveries, DeliveriesEvent, DeliveryStatus, Endpoint, EndpointEvent, Outcome, delivery_id,
};
use crier_domain::{Aggregate, Record, Time, TypedId};
use sqlx::PgConnection;

use super::{DeliveryAttempt, Stored, status_name};
use crate::columns::{self, column, from_json};
use crate::retention::horizon;
use crate::{Projection, WriteError};

const MAX_HISTORY: usize = 100;

#[derive(Default)]
pub struct Rows {
    /// Each opening or closing of an endpoint, with the steps before it.
    sections: Vec<(Vec<Step>, Switch)>,
    steps: Vec<Step>,
}

struct Switch {
    org: OrgId,
    endpoint: EndpointId,
    is_open: bool,
}

struct Step {
    org: OrgId,
    endpoint: EndpointId,
    delivery: DeliveryId,
    logged_at: Time,
    action: Action,
}

enum Action {
    Call(Outcome),
    Resend,
}

impl Projection for Rows {
    fn folds(kind: &str) -> bool {
        kind == Deliveries::KIND || kind == Endpoint::KIND
    }

    fn apply(&mut self, record: &Arc<Record>) -> Result<(), Unreadable> {
        let (org, endpoint) = (record.org, record.id.into());
        if record.is::<Deliveries>() {
            for DeliveriesEvent::Attempted { outcomes, .. } in record.events::<Deliveries>()? {
                self.steps.extend(outcomes.into_iter().map(|outcome| {
                    let delivery = delivery_id(endpoint, outcome.event_id);
                    Step { org, endpoint, delivery, logged_at: record.time, action: Action::Call(outcome) }
                }));
            }
        } else if record.is::<Endpoint>() {
            for event in record.events::<Endpoint>()? {
                match event {
                    EndpointEvent::ResendRequested { delivery, .. } => {
                        self.steps.push(Step {
                            org,
                            endpoint,
                            delivery,
                            logged_at: record.time,
                            action: Action::Resend,
                        });
                    }
                    EndpointEvent::Enabled | EndpointEvent::Disabled { .. } | EndpointEvent::Deleted => {
                        let switch = Switch { org, endpoint, is_open: event == EndpointEvent::Enabled };
                        self.sections.push((std::mem::take(&mut self.steps), switch));
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    async fn write(self, db: &mut PgConnection) -> Result<(), WriteError> {
        for (steps, switch) in self.sections {
            take_steps(db, steps).await?;
            switch.write(db).await?;
        }
        take_steps(db, self.steps).await
    }
}

impl Switch {
    async fn write(self, db: &mut PgConnection) -> sqlx::Result<()> {
        let (org, endpoint) = (self.org.uuid(), self.endpoint.uuid());
        let change = if self.is_open {
            sqlx::query!("DELETE FROM closed_endpoints WHERE org = $1 AND id = $2", org, endpoint)
        } else {
            sqlx::query!(
                "WITH closed AS (INSERT INTO closed_endpoints VALUES ($1, $2) ON CONFLICT DO NOTHING)
                 UPDATE deliveries SET status = 'failed', next_attempt_at = NULL
                 WHERE endpoint = $2 AND status = 'pending'",
                org,
                endpoint,
            )
        };
        change.execute(db).await.map(drop)
    }
}

async fn take_steps(db: &mut PgConnection, steps: Vec<Step>) -> Result<(), WriteError> {
    if steps.is_empty() {
        return Ok(());
    }
    let known = sqlx::query_as!(
        Stored,
        "SELECT found.* FROM UNNEST($1::uuid[], $2::uuid[]) AS wanted (org, id),
         LATERAL (SELECT * FROM deliveries WHERE org = wanted.org AND id = wanted.id LIMIT 1) found",
        &column(&steps, |step| step.org.uuid()),
        &column(&steps, |step| step.delivery.uuid()),
    );
    let known = known.fetch_all(&mut *db).await?.into_iter();
    let mut rows: BTreeMap<_, _> = known.map(|row| ((row.org, row.id), row)).collect();
    let closed = closed_endpoints(db, &steps).await?;

    for step in steps {
        let key = (step.org.uuid(), step.delivery.uuid());
        let is_open = !closed.contains(&step.endpoint.uuid());
        // Whether an expired row is still there depends on when this runs, so it never counts.
        if rows.get(&key).is_some_and(|row| row.updated_at < horizon(step.logged_at)) {
            if matches!(step.action, Action::Resend) {
                continue;
            }
            rows.remove(&key);
        }
        match step.action {
            Action::Call(outcome) => {
                let row = rows.entry(key).or_insert_with(|| Stored::new(key, step.endpoint, &outcome));
                row.updated_at = step.logged_at.millis();
                row.record_call(outcome, is_open)?;
            }
            Action::Resend => {
                if let Some(row) = rows.get_mut(&key).filter(|_| is_open) {
                    row.updated_at = step.logged_at.millis();
                    row.set(DeliveryStatus::Pending, Some(step.logged_at));
                }
            }
        }
    }
    Ok(store(db, rows.into_values().collect()).await?)
}

/// It matters only to a step that would leave a delivery pending.
async fn closed_endpoints(db: &mut PgConnection, steps: &[Step]) -> sqlx::Result<Vec<Uuid>> {
    let pending = steps
        .iter()
        .filter(|step| !matches!(step.action, Action::Call(Outcome { next_attempt_at: None, .. })));
    let endpoints: HashSet<_> = pending.map(|step| (step.org.uuid(), step.endpoint.uuid())).collect();
    if endpoints.is_empty() {
        return Ok(Vec::new());
    }
    let (orgs, ids): (Vec<_>, Vec<_>) = endpoints.into_iter().unzip();
    sqlx::query_scalar!(
        "SELECT found.id FROM UNNEST($1::uuid[], $2::uuid[]) AS wanted (org, id),
         LATERAL (SELECT id FROM closed_endpoints WHERE org = wanted.org AND id = wanted.id LIMIT 1) found",
        &orgs,
        &ids,
    )
    .fetch_all(db)
    .await
}

async fn store(db: &mut PgConnection, rows: Vec<Stored>) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO deliveries (org, id, endpoint, event, place, created_at, attempts, next_attempt_at, status,
                                 event_type, history, updated_at)
         SELECT * FROM UNNEST($1::uuid[], $2::uuid[], $3::uuid[], $4::uuid[], $5::int8[], $6::int8[], $7::int8[],
                              $8::int8[], $9::text[], $10::text[], $11::bytea[], $12::int8[])
         ON CONFLICT (org, id) DO UPDATE
         SET attempts = excluded.attempts, next_attempt_at = excluded.next_attempt_at,
             status = excluded.status, history = excluded.history,
             created_at = excluded.created_at, updated_at = excluded.updated_at",
        &column(&rows, |row| row.org),
        &column(&rows, |row| row.id),
        &column(&rows, |row| row.endpoint),
        &column(&rows, |row| row.event),
        &column(&rows, |row| row.place),
        &column(&rows, |row| row.created_at),
        &column(&rows, |row| row.attempts),
        &column(&rows, |row| row.next_attempt_at) as _,
        &column(&rows, |row| row.status.as_str()) as _,
        &column(&rows, |row| row.event_type.as_str()) as _,
        &column(&rows, |row| row.history.as_slice()) as _,
        &column(&rows, |row| row.updated_at),
    )
    .execute(db)
    .await
    .map(drop)
}

impl Stored {
    fn new((org, id): (Uuid, Uuid), endpoint: EndpointId, first: &Outcome) -> Self {
        Self {
            org,
            id,
            endpoint: endpoint.uuid(),
            event: first.event_id.uuid(),
            place: columns::place(first.event),
            created_at: first.started_at.millis(),
            updated_at: 0,
            attempts: 0,
            next_attempt_at: None,
            status: String::new(),
            event_type: columns::text(&first.event_type),
            history: b"[]".into(),
        }
    }

    fn record_call(&mut self, outcome: Outcome, endpoint_is_open: bool) -> Result<(), WriteError> {
        let Outcome { started_at, duration_ms, response_status, error, next_attempt_at, .. } = outcome;
        let attempt = DeliveryAttempt { started_at, duration_ms, response_status, error };
        let mut history: Vec<DeliveryAttempt> =
            from_json(&self.history).map_err(|_| WriteError::Disturbed)?;
        if history.contains(&attempt) {
            return Ok(());
        }
        // A slow call may be logged after a later one, whose result then stands.
        let place = history.partition_point(|earlier| earlier.started_at <= started_at);
        if place == history.len() {
            match (&attempt.error, next_attempt_at.filter(|_| endpoint_is_open)) {
                (None, _) => self.set(DeliveryStatus::Succeeded, None),
                (Some(_), None) => self.set(DeliveryStatus::Failed, None),
                (Some(_), due) => self.set(DeliveryStatus::Pending, due),
            }
        }
        history.insert(place, attempt);
        self.history = columns::json(&&history[history.len().saturating_sub(MAX_HISTORY)..]);
        self.attempts += 1;
        Ok(())
    }

    fn set(&mut self, status: DeliveryStatus, next_attempt_at: Option<Time>) {
        (self.status, self.next_attempt_at) = (status_name(status), next_attempt_at.map(Time::millis));
    }
}
