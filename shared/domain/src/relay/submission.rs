//! A complete payload on its way to an outcome.
//!
//! Its events could be matched to a carrier's records, so they expire and nothing is projected from them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::key_use::KeyUseId;
use super::publication::{Outcome, PublicationId, Reason, Status, Transport};
use crate::agenda::{Plan, Planned, Pool, Task, Work};
use crate::ids::Uuid;
use crate::time::{DAY, HOUR};
use crate::{Aggregate, Time, typed_id};

typed_id!(SubmissionId, "sub");

/// How long the events of submissions and segments are kept, and the ciphertexts that they point to.
pub const KEPT_FOR: Duration = DAY.saturating_mul(7);
/// A message that is still throttled this long after it came has failed.
pub const RETRIED_FOR: Duration = DAY;

/// What the door knew of a frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    pub transport: Transport,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub country: Option<String>,
    /// What the policy says if the payload is an offline one. So the request's tag is never stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offline_refusal: Option<Reason>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Received {
    pub arrival: Arrival,
    /// Where its frames are in `INBOX`, in order. None for segments that never opened.
    pub frames: Vec<u64>,
    /// Submissions in one lane go in turn. It is a keyed hash that changes daily.
    pub lane: Uuid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub id: PublicationId,
    pub key: KeyUseId,
    pub platform: String,
    /// Whether success leaves a one-time key to erase.
    pub linked: bool,
    pub lost_at: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Absent,
    Queued {
        due: Time,
    },
    Publishing(Attempt),
    /// Published, with its key still in the vault.
    Spending {
        key: KeyUseId,
        since: Time,
    },
    Finished(Outcome),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Submission {
    pub received: Received,
    pub received_at: Time,
    pub deferrals: u32,
    pub stage: Stage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SubmissionEvent {
    Received(Received),
    AttemptStarted(Attempt),
    Deferred {
        until: Time,
        lane: Uuid,
    },
    Published {
        key: KeyUseId,
    },
    Finished(Outcome),
    /// Its earlier events expired while a view still held it open.
    Lapsed,
}

/// A worker normally erases the key itself, well within this time.
const ERASE_AFTER: Duration = Duration::from_secs(2);

impl Submission {
    /// A copy of a payload that is under way, or may be live, changes nothing.
    pub fn receive(&self, received: Received) -> Vec<SubmissionEvent> {
        if self.is_receptive() { vec![SubmissionEvent::Received(received)] } else { Vec::new() }
    }

    pub fn is_receptive(&self) -> bool {
        match &self.stage {
            Stage::Absent => true,
            Stage::Finished(outcome) => outcome.sent_nothing(),
            _ => false,
        }
    }

    /// Whether a worker that read these frames may still act on them.
    pub fn is_due_with(&self, frames: &[u64], now: Time) -> bool {
        matches!(self.stage, Stage::Queued { due } if due <= now) && self.received.frames == frames
    }

    pub fn is_in(&self, attempt: PublicationId) -> bool {
        matches!(&self.stage, Stage::Publishing(open) if open.id == attempt)
    }

    /// When to try again: as the platform asked, or after `first` doubled for each earlier wait.
    /// `jitter` is from 0 to 1. `None` once the message has waited too long.
    pub fn retry_at(&self, asked: Option<Duration>, first: Duration, jitter: f64, now: Time) -> Option<Time> {
        let doubled = first.saturating_mul(1 << self.deferrals.min(20)).min(HOUR);
        let wait = asked.map_or(doubled.mul_f64(1.0 + jitter / 4.0), |asked| asked.max(doubled / 16));
        Some(now + wait).filter(|at| *at <= self.received_at + RETRIED_FOR)
    }

    /// Records the result of an attempt. A success counts even after the attempt was declared lost.
    pub fn conclude(&self, attempt: &Attempt, outcome: Outcome) -> Vec<SubmissionEvent> {
        let published = outcome.status == Status::Published;
        let given_up = matches!(&self.stage, Stage::Finished(earlier) if earlier.status == Status::Unknown);
        if !(self.is_in(attempt.id) || published && given_up) {
            Vec::new()
        } else if published && attempt.linked {
            vec![SubmissionEvent::Published { key: attempt.key }]
        } else {
            vec![SubmissionEvent::Finished(outcome)]
        }
    }

    /// Queues it again after an attempt that certainly sent nothing.
    pub fn retry(&self, attempt: PublicationId, until: Time) -> Vec<SubmissionEvent> {
        let deferred = SubmissionEvent::Deferred { until, lane: self.received.lane };
        if self.is_in(attempt) { vec![deferred] } else { Vec::new() }
    }

    pub fn lapse(&self) -> Vec<SubmissionEvent> {
        if self.stage == Stage::Absent { vec![SubmissionEvent::Lapsed] } else { Vec::new() }
    }

    pub fn confirm_key_erased(&self) -> Vec<SubmissionEvent> {
        match self.stage {
            Stage::Spending { .. } => vec![SubmissionEvent::Finished(Outcome::PUBLISHED)],
            _ => Vec::new(),
        }
    }

    pub fn is_open(&self) -> bool {
        !matches!(self.stage, Stage::Absent | Stage::Finished(_))
    }
}

impl Aggregate for Submission {
    const KIND: &'static str = "submission";
    type Id = SubmissionId;
    type Event = SubmissionEvent;

    fn evolve(&mut self, event: &SubmissionEvent, at: Time) {
        match event {
            SubmissionEvent::Received(received) => {
                let stage = Stage::Queued { due: at };
                *self = Self { received: received.clone(), received_at: at, deferrals: 0, stage };
            }
            SubmissionEvent::AttemptStarted(attempt) => self.stage = Stage::Publishing(attempt.clone()),
            SubmissionEvent::Deferred { until, lane } => {
                self.deferrals += 1;
                self.received.lane = *lane;
                self.stage = Stage::Queued { due: *until };
            }
            SubmissionEvent::Published { key } => self.stage = Stage::Spending { key: *key, since: at },
            SubmissionEvent::Finished(outcome) => self.stage = Stage::Finished(outcome.clone()),
            SubmissionEvent::Lapsed => self.stage = Stage::Absent,
        }
    }
}

impl Planned for Submission {
    fn plan(&self, _: SubmissionId, plan: &mut Plan) {
        let task = |at| Task::new(Work::AdvanceSubmission, at);
        let lane = self.received.lane;
        match &self.stage {
            Stage::Queued { due } => plan.add(task(*due).in_pool(Pool::Relay).needing(lane)),
            Stage::Publishing(attempt) => plan.add(task(attempt.lost_at).in_pool(Pool::Relay).holding(lane)),
            // The account's turn is not over, so its next message would only be sent away.
            Stage::Spending { since, .. } => plan.add(task(*since + ERASE_AFTER).holding(lane)),
            Stage::Absent | Stage::Finished(_) => {}
        }
    }
}
