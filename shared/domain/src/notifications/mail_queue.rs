//! The news that is waiting to be mailed to one user. It stays small under any flood: whatever waits
//! together goes out as one email, which lists the first few and counts the rest.

use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{News, Topic};
use crate::agenda::{Plan, Planned, Pool, Task, Work};
use crate::ids::{TypedId, UserId};
use crate::time::{DAY, HOUR, MINUTE};
use crate::{Aggregate, Time, typed_id};

const MAX_AN_HOUR: usize = 30;
/// Of those, this many are kept for news of the account, which a busy org must not hold back.
const KEPT_FOR_ACCOUNT: usize = 5;
const MAX_LISTED: usize = 20;
const RETRY_MINUTES: [u32; 6] = [1, 5, 30, 120, 360, 720];
/// A worker that has not reported by then is taken for dead.
const CLAIM: Duration = MINUTE;

typed_id!(MailQueueId, "mailq");

impl MailQueueId {
    pub fn of(user: UserId) -> Self {
        Self::derive(&[user.uuid().as_bytes()])
    }
}

/// The first 08:00 in `zone` after `now`.
pub fn next_digest_at(now: Time, zone: &TimeZone) -> Time {
    let today = zone.to_datetime(now.timestamp()).date();
    let days = std::iter::successors(Some(today), |day| day.tomorrow().ok()).take(3);
    let mut mornings = days.filter_map(|day| zone.to_timestamp(day.at(8, 0, 0, 0)).ok()).map(Time::from);
    mornings.find(|morning| *morning > now).unwrap_or(now + DAY)
}

/// One email's worth.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub listed: Vec<News>,
    pub unlisted: u64,
    pub due_at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tray {
    Account,
    AtOnce,
    Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sending {
    batch: Batch,
    failures: usize,
    /// When the open try counts as lost, or the next may start.
    until: Time,
    is_open: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MailQueue {
    pub user: UserId,
    /// By tray.
    waiting: [Option<Batch>; 3],
    sending: Option<Sending>,
    /// When each of the last hour's emails went, oldest first.
    sent: Vec<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Sent,
    /// The server may take it later.
    Failed,
    /// The server refused it for good, or it is no longer wanted.
    Dropped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MailEvent {
    Queued { user: UserId, news: News, tray: Tray, due_at: Time },
    Started { tray: Tray },
    Retried,
    Deferred { until: Time },
    Sent,
    Dropped,
}

impl Aggregate for MailQueue {
    const KIND: &'static str = "mail_queue";
    type Id = MailQueueId;
    type Event = MailEvent;

    fn evolve(&mut self, event: &MailEvent, at: Time) {
        match (event, &mut self.sending) {
            (&MailEvent::Queued { user, news, tray, due_at }, sending) => {
                self.user = user;
                // New mail goes after what is being retried, and must not wait out its long pauses.
                if let Some(held) = sending.as_mut().filter(|held| !held.is_open && tray != Tray::Digest) {
                    (held.until, held.failures) = (held.until.min(at + MINUTE), 1);
                }
                let batch =
                    self.waiting[tray as usize].get_or_insert(Batch { listed: vec![], unlisted: 0, due_at });
                if batch.listed.len() < MAX_LISTED { batch.listed.push(news) } else { batch.unlisted += 1 }
            }
            (&MailEvent::Started { tray }, sending) => {
                let batch = self.waiting[tray as usize].take();
                *sending =
                    batch.map(|batch| Sending { batch, failures: 0, until: at + CLAIM, is_open: true });
            }
            (MailEvent::Retried, Some(sending)) => (sending.until, sending.is_open) = (at + CLAIM, true),
            (&MailEvent::Deferred { until }, Some(sending)) => {
                (sending.failures, sending.until, sending.is_open) = (sending.failures + 1, until, false);
            }
            (MailEvent::Sent, sending) => {
                *sending = None;
                self.sent.retain(|sent| at < *sent + HOUR);
                self.sent.push(at);
            }
            (_, sending) => *sending = None,
        }
    }
}

impl MailQueue {
    /// With `digest_at`, it waits for the digest at that time.
    pub fn queue(user: UserId, news: News, digest_at: Option<Time>) -> Vec<MailEvent> {
        let tray = match digest_at {
            _ if !Topic::OF_ORG.contains(&news.topic) => Tray::Account,
            Some(_) => Tray::Digest,
            None => Tray::AtOnce,
        };
        vec![MailEvent::Queued { user, news, tray, due_at: digest_at.unwrap_or(news.at) }]
    }

    /// The tray that goes next, and when the hourly limit lets it.
    fn next(&self) -> Option<(Time, Tray)> {
        let due = [Tray::Account, Tray::AtOnce, Tray::Digest].into_iter().filter_map(|tray| {
            let limit = if tray == Tray::Account { MAX_AN_HOUR } else { MAX_AN_HOUR - KEPT_FOR_ACCOUNT };
            let room_at = self.sent.iter().nth_back(limit - 1).map(|sent| *sent + HOUR);
            Some((self.waiting[tray as usize].as_ref()?.due_at.max(room_at.unwrap_or_default()), tray))
        });
        due.min_by_key(|(at, _)| *at)
    }

    pub fn due_at(&self) -> Option<Time> {
        self.sending.as_ref().map(|sending| sending.until).or(self.next().map(|(at, _)| at))
    }

    /// Only the worker whose claim is stored sends.
    pub fn claim(&self, now: Time) -> Vec<MailEvent> {
        match (&self.sending, self.next()) {
            (Some(sending), _) if sending.until <= now => vec![MailEvent::Retried],
            (None, Some((at, tray))) if at <= now => vec![MailEvent::Started { tray }],
            _ => vec![],
        }
    }

    pub fn claimed(&self) -> Option<&Batch> {
        self.sending.as_ref().map(|sending| &sending.batch)
    }

    pub fn report(&self, batch: &Batch, outcome: Outcome, now: Time) -> Vec<MailEvent> {
        let Some(sending) = self.sending.as_ref().filter(|sending| sending.batch == *batch) else {
            return vec![];
        };
        vec![match (outcome, RETRY_MINUTES.get(sending.failures)) {
            (Outcome::Sent, _) => MailEvent::Sent,
            (Outcome::Failed, Some(minutes)) => MailEvent::Deferred { until: now + MINUTE * *minutes },
            _ => MailEvent::Dropped,
        }]
    }
}

impl Planned for MailQueue {
    fn plan(&self, id: MailQueueId, plan: &mut Plan) {
        if let Some(at) = self.due_at() {
            let task = Task::new(Work::SendMail, at).in_pool(Pool::Background);
            let is_open = self.sending.as_ref().is_some_and(|sending| sending.is_open);
            plan.add(if is_open { task.holding(id.uuid()) } else { task });
        }
    }
}
