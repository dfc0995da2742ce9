//! One install or update of an adapter. Its worker renews a lease while it builds, so a job whose
//! worker has died fails soon after, however long builds may take.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::adapters::AdapterId;
use crate::agenda::{Plan, Planned, Task, Work};
use crate::{Aggregate, Time, typed_id};

pub const RENEW_EVERY: Duration = Duration::from_secs(5);
const LEASE: Duration = Duration::from_secs(20);

typed_id!(AdapterJobId, "adjob");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobAction {
    #[default]
    Install,
    Update,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    #[default]
    Queued,
    Running,
    Succeeded,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobRequest {
    pub adapter: AdapterId,
    pub action: JobAction,
    pub tag: Option<String>,
    pub from_commit: Option<String>,
    pub by: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AdapterJob {
    pub request: JobRequest,
    pub state: JobState,
    pub to_commit: Option<String>,
    /// The end of what git and pip said.
    pub log: String,
    pub created_at: Time,
    pub finished_at: Option<Time>,
    leased_until: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AdapterJobEvent {
    Queued(JobRequest),
    Started,
    Renewed,
    Succeeded { tag: Option<String>, commit: String, log: String },
    Failed { log: String },
}

impl Aggregate for AdapterJob {
    const KIND: &'static str = "adapter_job";
    type Id = AdapterJobId;
    type Event = AdapterJobEvent;

    fn evolve(&mut self, event: &AdapterJobEvent, at: Time) {
        match event {
            AdapterJobEvent::Queued(request) => (self.request, self.created_at) = (request.clone(), at),
            AdapterJobEvent::Started | AdapterJobEvent::Renewed => {
                (self.state, self.leased_until) = (JobState::Running, at + LEASE);
            }
            AdapterJobEvent::Succeeded { tag, commit, log } => {
                (self.request.tag, self.to_commit) = (tag.clone(), Some(commit.clone()));
                (self.state, self.log, self.finished_at) = (JobState::Succeeded, log.clone(), Some(at));
            }
            AdapterJobEvent::Failed { log } => {
                (self.state, self.log, self.finished_at) = (JobState::Failed, log.clone(), Some(at));
            }
        }
    }
}

impl AdapterJob {
    pub fn is_abandoned(&self, now: Time) -> bool {
        self.state == JobState::Running && now >= self.leased_until
    }
}

impl Planned for AdapterJob {
    fn plan(&self, _: AdapterJobId, plan: &mut Plan) {
        match self.state {
            JobState::Queued => plan.add(Task::new(Work::BuildAdapter, self.created_at)),
            JobState::Running => plan.add(Task::new(Work::AbandonAdapterJob, self.leased_until)),
            JobState::Succeeded | JobState::Failed => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_abandoned_only_while_running_with_its_lease_run_out() {
        let (mut job, start) = (AdapterJob::default(), Time::from_millis(1_000_000));
        assert!(!job.is_abandoned(start + LEASE));
        job.evolve(&AdapterJobEvent::Started, start);
        assert!(job.is_abandoned(start + LEASE));
        job.evolve(&AdapterJobEvent::Renewed, start + RENEW_EVERY);
        assert!(!job.is_abandoned(start + LEASE));
        job.evolve(&AdapterJobEvent::Failed { log: String::new() }, start + LEASE);
        assert!(!job.is_abandoned(start + LEASE * 9));
    }
}
