//! When each channel's engagement is to be read. It holds one entry for a channel, however many
//! posts the channel has published.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::board::Board;
use super::task::{Plan, Pool, Task, Work};
use crate::engagement::{self, Readings, ReadingsEvent, ReadingsId, Schedule};
use crate::ids::OrgId;
use crate::record::{Position, Unreadable};
use crate::{Record, Time, TypedId};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct DueReadings {
    channels: BTreeMap<ReadingsId, Due>,
    /// Those whose task is out of date. The schedule is a setting, which the fold does not know.
    #[serde(skip)]
    changed: BTreeSet<ReadingsId>,
    /// A snapshot's tasks may follow another schedule, so at first they are all out of date.
    #[serde(skip)]
    has_planned: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Due {
    org: OrgId,
    /// What the last round said of the targets that it knew of.
    next_at: Option<Time>,
    /// No target that it did not know of was published before this.
    unseen_since: Option<Time>,
    last_published: Position,
    not_before: Time,
}

pub(super) enum News {
    Published(ReadingsId),
    Answered(ReadingsEvent),
}

impl DueReadings {
    pub fn news(record: &Record) -> Result<Vec<News>, Unreadable> {
        if record.is::<Readings>() {
            return Ok(record.events::<Readings>()?.into_iter().map(News::Answered).collect());
        }
        let targets = engagement::newly_published(record)?.into_iter().flat_map(|post| post.targets);
        Ok(targets.map(|target| News::Published(target.channel.readings())).collect())
    }

    pub fn apply(&mut self, record: &Record, news: Vec<News>) {
        for news in news {
            let id = if let News::Published(id) = news { id } else { record.id.into() };
            let due = self.channels.entry(id).or_insert_with(|| Due { org: record.org, ..Due::default() });
            // The next job must be due after this answer, or its worker would take it for done.
            let after_answer = record.time + Duration::from_millis(1);
            match news {
                News::Published(_) => {
                    due.last_published = record.position;
                    if due.unseen_since.is_some() {
                        continue;
                    }
                    due.unseen_since = Some(record.time);
                }
                News::Answered(ReadingsEvent::Taken(round)) => {
                    due.unseen_since = (due.last_published > round.seen).then_some(round.started_at);
                    (due.next_at, due.not_before) = (round.next_at, after_answer);
                }
                News::Answered(ReadingsEvent::Deferred { until, .. }) => {
                    due.not_before = until.max(after_answer)
                }
            }
            self.changed.insert(id);
        }
    }

    pub fn drop_org(&mut self, org: OrgId) {
        self.channels.retain(|_, due| due.org != org);
    }

    /// Brings the board's tasks up to date.
    pub fn plan(&mut self, schedule: &Schedule, board: &mut Board) {
        if !std::mem::replace(&mut self.has_planned, true) {
            self.changed = self.channels.keys().copied().collect();
        }
        while let Some(id) = self.changed.pop_first() {
            let Some(due) = self.channels.get(&id) else { continue };
            let at =
                due.unseen_since.map(|since| since + schedule.first()).into_iter().chain(due.next_at).min();
            let mut plan = Plan::default();
            if let Some(at) = at {
                // It needs no lane, so it never stands in the way of the channel's posts.
                plan.add(Task::new(Work::ReadEngagement, at.max(due.not_before)).in_pool(Pool::Background));
            }
            board.replan(due.org, id.uuid(), due.last_published, plan);
            if at.is_none() {
                self.channels.remove(&id);
            }
        }
    }
}
