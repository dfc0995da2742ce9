//! Calling an endpoint, and recording how it went.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use crier_domain::agenda::{Delivery, WebhookJob};
use crier_domain::directory::Row;
use crier_domain::ids::{EndpointId, OrgId};
use crier_domain::record::{CONTENT_TYPE_OF_EVENT, Origin};
use crier_domain::webhooks::{
    Deliveries, DeliveriesEvent, Endpoint, EndpointEvent, Floors, Outcome, SigningSecret, delivery_id,
};
use crier_domain::{Time, TypedId};
use crier_log::{Loaded, Tx};
use crier_net::{Url, header};
use parking_lot::Mutex;

use super::deliveries::response_key;
use crate::{App, Result, observing};

const KEPT_RESPONSE_BYTES: usize = 1024;
const MAX_OUTCOMES_PER_MESSAGE: usize = 256;

/// For each endpoint whose outcomes are being appended, those that wait for the next append.
#[derive(Default)]
pub(crate) struct Outcomes(Mutex<HashMap<EndpointId, (Vec<Outcome>, Floors)>>);

impl Outcomes {
    /// Whether nobody is appending for this endpoint, so that the caller must.
    fn add(&self, endpoint: EndpointId, outcome: Outcome, floors: Floors) -> bool {
        let mut endpoints = self.0.lock();
        let entry = endpoints.entry(endpoint);
        let is_first = matches!(entry, Entry::Vacant(_));
        let (waiting, highest) = entry.or_default();
        waiting.push(outcome);
        *highest = highest.max(floors);
        is_first
    }

    fn take(&self, endpoint: EndpointId) -> Option<DeliveriesEvent> {
        let mut endpoints = self.0.lock();
        let (waiting, floors) = endpoints.get_mut(&endpoint)?;
        if waiting.is_empty() {
            endpoints.remove(&endpoint);
            return None;
        }
        let outcomes = waiting.drain(..waiting.len().min(MAX_OUTCOMES_PER_MESSAGE)).collect();
        Some(DeliveriesEvent::Attempted { outcomes, floors: *floors })
    }
}

impl App {
    /// A job that fails on Crier's side leaves no result in the log, so the scheduler issues it again.
    pub async fn run_webhook_job(&self, job: WebhookJob) {
        let result = match job {
            WebhookJob::Deliver(delivery) => self.deliver(delivery).await,
            WebhookJob::Disable { org, endpoint, version, reason } => {
                let disable = move |endpoint: &Loaded<Endpoint>, _| {
                    let stands = endpoint.version == version && endpoint.state.is_active();
                    Ok((
                        Vec::from_iter(stands.then(|| EndpointEvent::Disabled { reason: reason.clone() })),
                        (),
                    ))
                };
                self.log.execute(org, endpoint, disable).await.map(drop)
            }
        };
        observing::job_ended("webhook", &result);
        if let Err(error) = result {
            tracing::warn!(%error, "a webhook job failed, and will be issued again");
        }
    }

    async fn deliver(&self, delivery: Delivery) -> Result<()> {
        self.directory.reach(delivery.as_of).await?;
        if self.directory.read().is_stopped(delivery.org) {
            return Ok(());
        }
        let endpoint = self.directory.read().endpoints.get(delivery.org, delivery.endpoint).cloned();
        let Some(endpoint) = endpoint.filter(|endpoint| endpoint.is_active()) else { return Ok(()) };
        let span = self.span_after(delivery.event.position, "deliver").await;
        let outcome = span.over(self.call(&endpoint, delivery, span.traceparent())).await?;
        observing::delivery_ended(span, endpoint.id, &outcome);
        if self.outcomes.add(endpoint.id, outcome, delivery.floors) {
            Box::pin(self.append_outcomes(endpoint.org, endpoint.id)).await;
        }
        Ok(())
    }

    async fn call(
        &self,
        endpoint: &Row<Endpoint>,
        delivery: Delivery,
        traceparent: Option<String>,
    ) -> Result<Outcome> {
        let (policy, org, owner) = (&self.settings.scheduling.deliveries, endpoint.org, endpoint.id.uuid());
        let event = self.expand(delivery.event, endpoint.mode).await?;
        let (event_id, event_type) = (event.id, event.ty.into());
        let body = self.bodies.share((event_id, endpoint.mode), || event.into_cloud_event(org))?;
        let url: Url = self.secret(org, owner, endpoint.url).await?;

        let started_at = Time::now();
        let (id, timestamp) = (event_id.to_string(), started_at.seconds().to_string());
        let mut signatures = Vec::new();
        for secret in endpoint.signing_secrets(started_at) {
            signatures
                .push(self.secret::<SigningSecret>(org, owner, secret).await?.sign(&id, &timestamp, &body));
        }
        let request = self.net.post(url).timeout(policy.timeout).keep_first(KEPT_RESPONSE_BYTES).body(body);
        let answer = traceparent
            .into_iter()
            .fold(request, |request, context| request.header("traceparent", context))
            .header(header::CONTENT_TYPE, CONTENT_TYPE_OF_EVENT)
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signatures.join(" "))
            .send()
            .await;

        let now = Time::now();
        let error = match &answer {
            Ok(reply) if reply.status.is_success() => None,
            Ok(reply) if reply.status.is_redirection() => {
                Some(format!("It answered {}. Redirects are not followed.", reply.status))
            }
            Ok(reply) => Some(format!("It answered {}.", reply.status)),
            Err(error) => Some(error.to_string()),
        };
        let reply = answer.ok();
        let asked = reply
            .as_ref()
            .and_then(|reply| reply.header("retry-after")?.trim().parse().ok())
            .map(Duration::from_secs);
        let response_status = reply.as_ref().map(|reply| reply.status.as_u16());
        if let Some(reply) = reply.filter(|reply| !reply.body.is_empty()) {
            self.log
                .keep_note(response_key(delivery_id(endpoint.id, event_id), started_at), reply.body)
                .await;
        }
        Ok(Outcome {
            event: delivery.event,
            event_id,
            event_type,
            round: delivery.round,
            started_at,
            duration_ms: now.since(started_at).as_millis().try_into().unwrap_or(u32::MAX),
            response_status,
            next_attempt_at: error
                .as_ref()
                .and_then(|_| policy.next_attempt(delivery.round, asked, now, rand::random())),
            error,
        })
    }

    /// Appends outcomes in groups, until none is waiting.
    async fn append_outcomes(&self, org: OrgId, endpoint: EndpointId) {
        while let Some(attempted) = self.outcomes.take(endpoint) {
            let append = |tx: Tx| {
                tx.stage_unguarded::<Deliveries>(org, endpoint, vec![attempted.clone()], None);
                std::future::ready(Ok(()))
            };
            if let Err(error) = self.log.transact(&Origin::default(), append).await {
                tracing::warn!(%error, %endpoint, "webhook results were not recorded, so the calls will be repeated");
            }
        }
    }
}
