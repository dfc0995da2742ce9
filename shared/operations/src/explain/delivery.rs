use anyhow::{Context, Result};
use crier_app::{App, Caller};
use crier_domain::ids::{DeliveryId, OrgId};
use crier_domain::webhooks::{DeliveryStatus, Endpoint};
use crier_projections::{DeliveryAttempt, DeliveryRow};

use super::{Explanation, by, org_name, when};
use crate::log::format::aggregate_id;
use crate::terminal::excerpt;

const BODY_SHOWN: usize = 300;

/// A delivery has no subject of its own, so only Postgres knows it by its id.
async fn find(app: &App, id: DeliveryId) -> Result<Option<(OrgId, DeliveryRow)>> {
    app.projections.reach(app.log.identity(), app.log.end().await?).await?;
    for (org, _) in app.orgs().await? {
        if let Some(row) = app.projections.delivery(org, id).await? {
            return Ok(Some((org, row)));
        }
    }
    Ok(None)
}

pub async fn explain(app: &App, id: DeliveryId) -> Result<Explanation> {
    let (org, row) = find(app, id).await?.with_context(|| {
        format!(
            "there is no delivery `{id}`. One leaves Postgres 30 days after its last call; \
             `crier log show ENDPOINT_ID` still has its calls"
        )
    })?;
    let endpoint = app.log.load::<Endpoint>(org, row.endpoint).await?.state;
    let mut out = Explanation::default();
    out.fact("Id", id);
    out.fact("Org", org_name(app, org));
    out.fact("Endpoint", format!("{} ({}), {} mode", endpoint.host, row.endpoint, endpoint.mode));
    out.fact("Event", format!("{} ({})", row.event_type, row.event_id));
    out.fact("Status", <&str>::from(row.status));

    if let Some(record) = app.log.at(row.event.position).await? {
        out.step(
            &record,
            format!("{} happened to {}{}", row.event_type, aggregate_id(&record), by(app, &record)),
        );
    }
    let attempts = app.projections.delivery_attempts(org, id).await?;
    let first = (row.attempts as usize + 1).saturating_sub(attempts.len());
    for (number, attempt) in (first..).zip(attempts.into_iter().rev()) {
        let DeliveryAttempt { started_at, duration_ms, response_status, error } = attempt;
        let status = response_status.map_or("no answer".into(), |status| format!("HTTP {status}"));
        let outcome = error.map_or("succeeded".into(), |error| format!("failed: {error}"));
        out.timeline.push((
            started_at,
            None,
            format!("Call {number} got {status} after {duration_ms} ms, and {outcome}"),
        ));
    }
    let shown = app.delivery(&Caller::operator(org, endpoint.mode), id).await.ok();
    if let Some(body) = shown.and_then(|shown| shown.response_body).filter(|body| !body.is_empty()) {
        out.fact("Answer", excerpt(&body, BODY_SHOWN));
    }

    out.next.push(match (row.status, row.next_attempt_at, &endpoint.disabled) {
        (DeliveryStatus::Succeeded, ..) => "Nothing more.".into(),
        (DeliveryStatus::Pending, Some(at), _) => {
            format!("Call {} is due at {}.", row.attempts + 1, when(at))
        }
        _ if endpoint.deleted => "Nothing, since the endpoint was deleted.".into(),
        (.., Some(reason)) => {
            format!("Nothing, since the endpoint is disabled ({reason}). Enable it, then replay.")
        }
        _ => format!("Nothing, unless it is sent again with POST /v1/webhook_deliveries/{id}/resend."),
    });
    Ok(out)
}
