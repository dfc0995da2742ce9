//! The webhook worker and its receivers. It follows `shared/app/src/webhooks/sending.rs`.

use crier_domain::agenda::{Delivery, WebhookJob};
use crier_domain::webhooks::{Deliveries, DeliveriesEvent, Endpoint, EndpointEvent, Outcome};

use crate::check::Promise;
use crate::world::Process;

/// `None` if the job ended without a result.
pub async fn run_job(worker: &Process, job: WebhookJob) -> Option<()> {
    match job {
        WebhookJob::Deliver(delivery) => deliver(worker, delivery).await,
        WebhookJob::Disable { org, endpoint, version, reason } => {
            let disable = worker.transact(async |tx| {
                let endpoint = tx.load::<Endpoint>(org, endpoint).await;
                if endpoint.version == version && endpoint.state.is_active() {
                    tx.stage(&endpoint, vec![EndpointEvent::Disabled { reason: reason.clone() }]);
                }
            });
            disable.await
        }
    }
}

async fn deliver(
    worker: &Process,
    Delivery { org, endpoint: id, event, round, floors, .. }: Delivery,
) -> Option<()> {
    let endpoint = worker.directory.borrow().endpoints.get(org, id).cloned();
    let endpoint =
        endpoint.filter(|endpoint| endpoint.is_active() && !worker.directory.borrow().is_stopped(org))?;
    let (policy, source) = (&worker.schedulers.policy.deliveries, worker.log.at(event.position));
    if source.record.org != endpoint.org || source.record.mode.is_some_and(|mode| mode != endpoint.mode) {
        worker.breach(Promise::NothingCrosses, format!("{id} was sent {event:?}, of another org or mode"));
    }

    let started_at = worker.now();
    worker.step().await;
    let status = if worker.is_stuck(org) {
        worker.timeline.sleep(policy.timeout).await;
        None
    } else if worker.strikes(worker.weather.outside, "an endpoint fails") {
        Some(if worker.dice.chance(0.05) { 410 } else { 500 })
    } else {
        Some(200)
    };
    worker.step().await;

    let (failed, jitter) = (status != Some(200), worker.dice.fraction());
    let sent = source.record.public_events().find(|sent| sent.at == event)?;
    let outcome = Outcome {
        event,
        event_id: sent.entry.id,
        event_type: sent.ty.into(),
        round,
        started_at,
        response_status: status,
        error: failed.then(String::new),
        next_attempt_at: policy.next_attempt(round, None, worker.now(), jitter).filter(|_| failed),
        ..Outcome::default()
    };
    let attempted = DeliveriesEvent::Attempted { outcomes: vec![outcome], floors };
    worker.transact(async |tx| tx.stage_unguarded::<Deliveries>(org, id, vec![attempted.clone()])).await
}
