//! The relay's gateways, worker and adapter. It follows `shared/relay/src/publishing`, less segments and
//! encryption. An account's turn is left out too, so that only the key's claim stands between rivals.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use crier_domain::agenda::Job;
use crier_domain::ids::Uuid;
use crier_domain::posts::PublishPolicy;
use crier_domain::relay::hashing::Hasher;
use crier_domain::relay::key_use::{Barred, Claim, KeyUse, KeyUseId};
use crier_domain::relay::org;
use crier_domain::relay::publication::{Facts, Outcome, Publication, PublicationId, Reason, Status};
use crier_domain::relay::submission::{Attempt, Received, Stage, Submission, SubmissionEvent, SubmissionId};

use crate::log::{Loaded, Tx};
use crate::secrets::{self, NUMBER, ONE_TIME_KEY, TEXT};
use crate::world::{Process, Sabotage, World};

const CALL_LIMIT: Duration = Duration::from_secs(30);
const SLACK: Duration = Duration::from_secs(3);
const SHORT_WAIT: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Relay {
    /// What each submission opens to.
    pub messages: RefCell<BTreeMap<SubmissionId, Message>>,
    pub erased_keys: RefCell<BTreeSet<KeyUseId>>,
    /// What the adapter truly sent.
    pub sent: RefCell<Vec<Sent>>,
}

#[derive(Clone, Copy)]
pub struct Message {
    pub key: KeyUseId,
    pub payload: Uuid,
}

pub struct Sent {
    pub submission: SubmissionId,
    pub attempt: PublicationId,
    pub message: Message,
}

enum Verdict {
    Done(Outcome, Option<PublicationId>),
    /// Nothing was sent, and the wait is Crier's own doing.
    Soon,
    Throttled,
}

/// Gateways forward one or two payloads under one key, each several times and under several headers.
pub fn begin(world: &Rc<World>) {
    let dice = &world.dice;
    let hasher = Hasher::new(dice.id::<Uuid>().as_bytes());
    let key = hasher.key_use(ONE_TIME_KEY);
    for frame in 0..dice.within(1..4) {
        let text = format!("{TEXT} at {}", if dice.chance(0.3) { "noon" } else { "dawn" });
        let id = hasher.submission(format!("{text}, under header {frame}").as_bytes(), None);
        let payload = hasher.payload(ONE_TIME_KEY, text.as_bytes());
        world.relay.messages.borrow_mut().insert(id, Message { key, payload });
        for copy in 0..dice.within(1..3) {
            let number = format!("{NUMBER}{frame}{copy}");
            let lane = match world.options.sabotage {
                Some(Sabotage::NoHiding) => secrets::as_id(number.as_bytes()),
                _ => hasher
                    .sender_lane(hasher.sender_today(hasher.sender(&number), world.timeline.now()), Some(1)),
            };
            let received = Received { frames: vec![frame * 10 + copy], lane, ..Received::default() };
            let after = if dice.chance(0.6) { dice.millis(0..10) } else { dice.seconds(0..120) };
            world.process(false).spawn(after, async move |gateway| {
                gateway
                    .report(org(), id, |submission: &Submission, _| submission.receive(received.clone()))
                    .await;
            });
        }
    }
}

/// `None` if the job ended without a result.
pub async fn run_job(worker: &Process, job: Job) -> Option<()> {
    let (found, now) = (worker.log.load::<Submission>(org(), job.id.into()), job.time(worker.now()));
    worker.step().await;
    match &found.state.stage {
        Stage::Queued { due } if *due <= now => publish(worker, job, &found).await,
        Stage::Publishing(attempt) if attempt.lost_at <= now => settle_lost(worker, found.id, attempt).await,
        _ => spend(worker, found.id, &found.state).await,
    }
}

async fn publish(worker: &Process, job: Job, found: &Loaded<Submission>) -> Option<()> {
    let Message { key, payload } = worker.relay.messages.borrow()[&found.id];
    let opens = !worker.relay.erased_keys.borrow().contains(&key);
    let (id, lost_at) = (worker.dice.id(), worker.now() + CALL_LIMIT + 2 * SLACK);
    let attempt = Attempt { id, key, platform: "notes".into(), linked: true, lost_at };

    let taken_up = worker.transact(async |tx| {
        let submission = tx.load::<Submission>(org(), found.id).await;
        let is_waiting = submission.state.is_due_with(&found.state.received.frames, job.time(tx.now));
        if is_waiting && opens {
            tx.stage(&submission, vec![SubmissionEvent::AttemptStarted(attempt.clone())]);
        } else if is_waiting {
            tx.stage(&submission, vec![SubmissionEvent::Finished(Reason::KeyUnavailable.into())]);
            record(tx, id, Reason::KeyUnavailable.into()).await;
        }
        is_waiting
    });
    if !(taken_up.await? && opens) {
        return Some(());
    }

    let barred = worker.transact(async |tx| {
        let found = tx.load::<KeyUse>(org(), key).await;
        found
            .state
            .claim(Claim { attempt: id, payload, lost_at }, tx.now)
            .map(|events| tx.stage(&found, events))
            .err()
    });
    let verdict = match barred.await? {
        Some(Barred::AlreadyPublished) => Verdict::Done(Outcome::PUBLISHED, None),
        Some(Barred::MayBeLive(earlier)) => Verdict::Done(Reason::AttemptLost.into(), Some(earlier)),
        Some(Barred::Spent) => Verdict::Done(Reason::KeyUnavailable.into(), Some(id)),
        Some(Barred::Busy) => Verdict::Soon,
        None if worker.now() + CALL_LIMIT + SLACK > lost_at => Verdict::Soon,
        None => {
            call_adapter(
                worker,
                Sent { submission: found.id, attempt: id, message: Message { key, payload } },
            )
            .await
        }
    };
    conclude(worker, found.id, &attempt, verdict).await
}

async fn call_adapter(worker: &Process, sent: Sent) -> Verdict {
    let done = |status, reason| Verdict::Done(Outcome::new(status, reason), Some(sent.attempt));
    worker.step().await;
    let (is_sent, verdict) = match worker.strikes(worker.weather.outside, "an adapter fails") {
        false => (true, Verdict::Done(Outcome::PUBLISHED, Some(sent.attempt))),
        true => match worker.dice.within(0..4) {
            0 => (false, Verdict::Throttled),
            1 => (false, done(Status::Failed, "adapter_auth_failed")),
            which => (which == 2, done(Status::Unknown, "adapter_upstream")),
        },
    };
    if is_sent {
        worker.narrate(format_args!(
            "    the adapter sends {}, in attempt {}",
            sent.message.payload, sent.attempt
        ));
        worker.relay.sent.borrow_mut().push(sent);
    }
    worker.step().await;
    verdict
}

async fn settle_lost(worker: &Process, id: SubmissionId, attempt: &Attempt) -> Option<()> {
    let requeue = worker.transact(async |tx| {
        let submission = tx.load::<Submission>(org(), id).await;
        let key = tx.load::<KeyUse>(org(), attempt.key).await;
        let Some(forfeited) = key.state.forfeit(attempt.id, attempt.lost_at) else { return false };
        if submission.state.is_in(attempt.id) {
            tx.stage(&key, forfeited);
            tx.stage(&submission, submission.state.retry(attempt.id, tx.now));
        }
        true
    });
    if requeue.await? {
        return Some(());
    }
    conclude(worker, id, attempt, Verdict::Done(Reason::AttemptLost.into(), Some(attempt.id))).await
}

async fn conclude(worker: &Process, id: SubmissionId, attempt: &Attempt, verdict: Verdict) -> Option<()> {
    let jitter = worker.dice.fraction();
    let concluded = worker.transact(async |tx| {
        let submission = tx.load::<Submission>(org(), id).await;
        let key = tx.load::<KeyUse>(org(), attempt.key).await;
        let retry = |until| {
            tx.stage(&key, key.state.settle(attempt.id, Status::Failed));
            tx.stage(&submission, submission.state.retry(attempt.id, until))
        };
        let (outcome, publication) = match &verdict {
            Verdict::Done(outcome, publication) => (outcome.clone(), *publication),
            Verdict::Soon => return retry(tx.now + soon(&submission.state)),
            Verdict::Throttled => {
                match submission.state.retry_at(None, PublishPolicy::default().first_retry, jitter, tx.now) {
                    Some(until) => return retry(until),
                    None => (Outcome::new(Status::Failed, "adapter_rate_limited"), Some(attempt.id)),
                }
            }
        };
        let settled = key.state.settle(attempt.id, outcome.status);
        let concluded = submission.state.conclude(attempt, outcome.clone());
        if let Some(publication) = publication.filter(|_| !settled.is_empty() || !concluded.is_empty()) {
            record(tx, publication, outcome).await;
        }
        tx.stage(&key, settled);
        tx.stage(&submission, concluded)
    });
    spend(worker, id, &concluded.await?).await
}

/// The real worker waits two seconds at most. This goes on doubling, since the many tries would only slow a seed.
fn soon(submission: &Submission) -> Duration {
    SHORT_WAIT * (1 << (2 * submission.deferrals).min(8))
}

async fn record(tx: &Tx, id: PublicationId, Outcome { status, reason }: Outcome) {
    let publication = tx.load::<Publication>(org(), id).await;
    let facts = Facts { platform: None, transport: Default::default(), country: None, reason };
    tx.stage(&publication, publication.state.record(status, facts));
}

async fn spend(worker: &Process, id: SubmissionId, submission: &Submission) -> Option<()> {
    let Stage::Spending { key, .. } = submission.stage else { return Some(()) };
    worker.relay.erased_keys.borrow_mut().insert(key);
    worker.step().await;
    worker.report(org(), id, |submission: &Submission, _| submission.confirm_key_erased()).await.map(drop)
}
