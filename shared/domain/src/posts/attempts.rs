//! The attempt machinery: the rules that keep a post from going out twice, or silently not at all.
//!
//! Jobs and reports arrive at least once, and late. One that no longer applies changes nothing.

use std::time::Duration;

use super::change::Change;
use super::event::PostEvent;
use super::state::{Cause, Post, Target, TargetStatus};
use crate::Time;
use crate::attempt::{Class, Failure, Landed, Settlement};
use crate::ids::TargetId;
use crate::time::{MINUTE, jittered};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PublishPolicy {
    /// How long the calls for one part may take.
    pub attempt_timeout: Duration,
    /// The first wait after a failure, which doubles up to 30 minutes. Also the least wait after a 429.
    pub first_retry: Duration,
}

impl Default for PublishPolicy {
    fn default() -> Self {
        Self { attempt_timeout: Duration::from_secs(90), first_retry: Duration::from_secs(30) }
    }
}

impl PublishPolicy {
    /// Time for a worker to store its result, and for clocks to differ, before an attempt counts as lost.
    pub(crate) fn margin(self) -> Duration {
        self.attempt_timeout.min(Duration::from_secs(10))
    }

    pub(crate) fn overdue_at(self, now: Time) -> Time {
        now + self.attempt_timeout + self.margin()
    }

    /// The last moment at which the open attempt may send.
    pub fn deadline(self, target: &Target) -> Time {
        target.due_at.unwrap_or_default() - self.margin()
    }

    pub(super) fn back_off(self, setbacks: u32, jitter: f64) -> Duration {
        let doubled = self.first_retry.saturating_mul(1 << setbacks.saturating_sub(1).min(20));
        jittered(doubled.min(MINUTE * 30), jitter)
    }

    /// Gives a rate limit its least wait, and takes the wait off any other failure.
    pub(crate) fn paced(self, failure: &Failure, now: Time) -> Failure {
        let least = now + self.first_retry;
        let wait = failure.retry_at.unwrap_or(least).clamp(least, least + crate::time::DAY);
        failure.clone().retry_at((failure.class == Class::RateLimited).then_some(wait))
    }

    /// When to try again after a paced failure, which `setbacks` counts. `None` is never.
    pub(crate) fn retry_at(
        self,
        failure: &Failure,
        setbacks: u32,
        settlement: Settlement,
        now: Time,
        jitter: f64,
    ) -> Option<Time> {
        match failure.class {
            Class::Rejected => None,
            Class::Uncertain | Class::Unknown if settlement == Settlement::ByPerson => None,
            // "Not yet" leads to a second call, so a server that is still at the first gets time to finish.
            Class::Uncertain | Class::Unknown if settlement == Settlement::ByHandle => {
                Some(now + self.back_off(setbacks.max(3), jitter))
            }
            // Asking the platform is harmless, so the first time it needs only a moment to finish.
            Class::Uncertain | Class::Unknown if setbacks == 1 => Some(now + self.first_retry / 10),
            Class::Uncertain | Class::Unknown | Class::Transient => {
                Some(now + self.back_off(setbacks, jitter))
            }
            Class::RateLimited => failure.retry_at,
            // Its lane holds it back until someone reconnects.
            Class::AuthRevoked => Some(now),
        }
    }
}

/// What a job to publish should do, given its channel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    Attempt,
    ChannelDeleted,
}

impl Post {
    /// Only the worker whose `AttemptStarted` is stored may call the platform.
    pub fn start(&self, id: TargetId, start: Start, now: Time, policy: PublishPolicy) -> Vec<PostEvent> {
        let is_due = |target: &&Target| {
            target.status == TargetStatus::Queued && target.due_at.is_some_and(|at| at <= now)
        };
        let Some(target) = self.target(id).ok().filter(is_due) else { return vec![] };
        let mut change = Change::to(self, now);
        if self.expires_at(target).is_some_and(|at| at <= now) {
            change.expire(id);
        } else if start == Start::ChannelDeleted {
            change.give_up(id, Cause::new("channel_deleted", "The channel was deleted."));
        } else {
            return vec![PostEvent::AttemptStarted {
                target: id,
                attempt: target.attempts + 1,
                overdue_at: policy.overdue_at(now),
            }];
        }
        change.finish()
    }

    /// The platform holds part number `index`. This counts even from an attempt that was given up as lost.
    pub fn land(
        &self,
        id: TargetId,
        attempt: u32,
        index: usize,
        landed: &Landed,
        now: Time,
        policy: PublishPolicy,
    ) -> Vec<PostEvent> {
        let Some(target) = self.target(id).ok().filter(|target| target.landed.len() == index) else {
            return vec![];
        };
        let is_last = index + 1 >= target.parts;
        let overdue_at = (target.is_in_attempt(attempt) && !is_last).then(|| policy.overdue_at(now));
        let mut change = Change::to(self, now);
        change.emit(PostEvent::PartLanded { target: id, landed: landed.clone(), overdue_at });
        if index == 0 && landed.permalink.is_none() && target.platform.links_later() {
            change.emit(PostEvent::PermalinkDeferred { target: id, due_at: now + policy.first_retry });
        }
        if is_last && target.status != TargetStatus::Published {
            change.emit(PostEvent::TargetPublished { target: id });
        } else if target.status == TargetStatus::NeedsAttention {
            change.emit(PostEvent::TargetDeferred { target: id, due_at: now });
        }
        change.finish()
    }

    /// The platform was asked about the part in doubt, and did not show it.
    pub fn not_found(&self, id: TargetId, attempt: u32, now: Time) -> Vec<PostEvent> {
        let is_asking = |target: &&Target| target.is_in_attempt(attempt) && target.doubt.is_some();
        let Some(target) = self.target(id).ok().filter(is_asking) else { return vec![] };
        let mut change = Change::to(self, now);
        if target.platform.settlement() == Settlement::ByName || target.has_handle() {
            change.emit(PostEvent::DoubtCleared { target: id });
            if target.cancel_requested || self.publish_by(target).is_some_and(|by| by <= now) {
                let failure =
                    Failure::new(Class::Transient, "not_posted", "The platform does not have the post.");
                change.emit(PostEvent::AttemptFailed { target: id, attempt, failure });
                if target.cancel_requested {
                    change.emit(PostEvent::TargetCanceled { target: id });
                } else {
                    change.expire(id);
                }
            }
        } else {
            let cause = "The reply was lost, and a search of the account did not find the post.";
            let failure = Failure::new(Class::Uncertain, "not_found_on_platform", cause);
            change.emit(PostEvent::AttemptFailed { target: id, attempt, failure: failure.clone() });
            change.give_up(id, (&failure).into());
        }
        change.finish()
    }

    /// `jitter` is random, from 0 to 1.
    pub fn fail(
        &self,
        id: TargetId,
        attempt: u32,
        failure: &Failure,
        now: Time,
        jitter: f64,
        policy: PublishPolicy,
    ) -> Vec<PostEvent> {
        let Some(open) = self.target(id).ok().filter(|target| target.is_in_attempt(attempt)) else {
            return vec![];
        };
        let mut change = Change::to(self, now);
        if open.doubt.is_some() && failure.class == Class::Rejected {
            let failure = unsettled(failure);
            change.emit(PostEvent::AttemptFailed { target: id, attempt, failure: failure.clone() });
            change.give_up(id, (&failure).into());
            return change.finish();
        }
        let failure = policy.paced(failure, now);
        change.emit(PostEvent::AttemptFailed { target: id, attempt, failure: failure.clone() });
        let target = change.target(id);
        let settlement = match target.platform.settlement() {
            Settlement::ByHandle if !target.has_handle() => Settlement::BySearch,
            settlement => settlement,
        };
        match policy.retry_at(&failure, target.setbacks, settlement, now, jitter) {
            None => change.give_up(id, (&failure).into()),
            Some(_) if target.cancel_requested && target.doubt.is_none() => {
                change.emit(PostEvent::TargetCanceled { target: id })
            }
            Some(at) if change.post.expires_at(target).is_some_and(|end| end <= at) => change.expire(id),
            Some(due_at) => change.emit(PostEvent::TargetDeferred { target: id, due_at }),
        }
        change.finish()
    }

    /// An attempt that is still open past its time may or may not have posted, unless it was only uploading.
    pub fn declare_lost(
        &self,
        id: TargetId,
        now: Time,
        jitter: f64,
        policy: PublishPolicy,
    ) -> Vec<PostEvent> {
        let Some(target) = self.target(id).ok().filter(|target| target.due_at.is_some_and(|at| at <= now))
        else {
            return vec![];
        };
        let failure = Failure::worker_lost(self.may_be_sending(target));
        self.fail(id, target.attempts, &failure, now, jitter, policy)
    }

    pub fn expire(&self, now: Time) -> Vec<PostEvent> {
        let mut change = Change::to(self, now);
        for target in &self.targets {
            if target.is_waiting() && self.expires_at(target).is_some_and(|at| at <= now) {
                change.expire(target.id);
            }
        }
        change.finish()
    }
}

/// The platform refused a question and not the post. Calling that `rejected` would invite a retry without a look.
fn unsettled(refusal: &Failure) -> Failure {
    if refusal.code != "rejected" {
        return Failure { class: Class::Uncertain, retry_at: None, ..refusal.clone() };
    }
    let cause = format!("The post may be on the platform, which refused a look-up. {}", refusal.message);
    Failure::new(Class::Uncertain, "look_up_refused", cause)
}

impl Change {
    fn target(&self, id: TargetId) -> &Target {
        self.post.find(id).expect("the decider has found it already").1
    }

    fn expire(&mut self, id: TargetId) {
        let mut message = String::from(match self.target(id).doubt {
            Some(_) => "The platform did not confirm it in time. It may be there, so look before you retry.",
            None => "It could not be published before `publish_by`.",
        });
        if let Some(last) = &self.target(id).error {
            message = format!("{message} The last attempt said: {}", last.message);
        }
        self.give_up(id, Cause::new("expired", message));
    }

    /// A target that may be live is never called failed, since that invites a retry without a look.
    fn give_up(&mut self, target: TargetId, cause: Cause) {
        self.emit(match self.target(target).doubt {
            Some(_) => PostEvent::TargetNeedsAttention { target, cause },
            None => PostEvent::TargetFailed { target, cause },
        });
    }
}
