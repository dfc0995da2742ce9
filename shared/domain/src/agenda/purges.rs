//! When each deleted org is to be purged.
//!
//! Work that began before the tombstone may still append, even after a purge. Such a message is passed
//! over, but for this: the org is purged once more.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::board::Board;
use super::task::{LaneUse, Plan, Task, Work};
use crate::ids::{OrgId, Uuid};
use crate::orgs::Purge;
use crate::record::Position;
use crate::{Record, Time, TypedId};

/// Time for requests that were admitted before the tombstone to end.
pub(super) const QUIET_FOR: Duration = Duration::from_secs(5);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Purges(HashMap<OrgId, Deleted>);

#[derive(Default, Serialize, Deserialize)]
struct Deleted {
    /// Its newest message, or its tombstone.
    last_heard: (Position, Time),
    /// The aggregates with a call under way, and when that runs out.
    attempts: BTreeMap<Uuid, Time>,
    last_purge: Option<Purge>,
}

impl Purges {
    pub fn is_deleted(&self, org: OrgId) -> bool {
        self.0.contains_key(&org)
    }

    /// Takes in a message of the org's tombstone.
    pub fn bury(&mut self, org: OrgId, record: &Record, last_purge: Option<Purge>, board: &mut Board) {
        let deleted = self.0.entry(org).or_insert_with(|| {
            let mut attempts = BTreeMap::new();
            for (id, tasks) in board.tasks_of(org) {
                attempts.extend(runs_out_at(&tasks).map(|at| (id, at)));
                board.replan(org, id, record.position, Plan::default());
            }
            Deleted { last_heard: (record.position, record.time), attempts, last_purge }
        });
        deleted.last_purge = last_purge;
        deleted.plan(org, board);
    }

    /// Takes in a message that a deleted org's own subjects got after its tombstone.
    pub fn overhear(&mut self, record: &Record, plan: Option<Plan>, board: &mut Board) {
        let Some(deleted) = self.0.get_mut(&record.org) else { return };
        deleted.last_heard = (record.position, record.time);
        deleted.attempts.remove(&record.id);
        deleted.attempts.extend(plan.and_then(|plan| runs_out_at(&plan.tasks)).map(|at| (record.id, at)));
        deleted.plan(record.org, board);
    }
}

fn runs_out_at(tasks: &[Task]) -> Option<Time> {
    tasks.iter().filter(|task| matches!(task.lane, LaneUse::Holds(_))).map(|task| task.at).max()
}

impl Deleted {
    fn plan(&mut self, org: OrgId, board: &mut Board) {
        let ((position, time), mut plan) = (self.last_heard, Plan::default());
        if self.last_purge.is_some_and(|purge| purge.through >= position) {
            self.attempts.clear();
        } else {
            // A job that is due no later than the last purge began is taken for a repeat of it.
            let after_last = self.last_purge.map(|purge| purge.started_at + Duration::from_millis(1));
            let at = self.attempts.values().copied().chain(after_last).fold(time + QUIET_FOR, Time::max);
            plan.add(Task::new(Work::PurgeOrg, at));
        }
        board.replan(OrgId::NIL, org.uuid(), position, plan);
    }
}
