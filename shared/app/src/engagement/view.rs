//! Engagement as targets show it.

use std::collections::HashMap;
use std::time::Duration;

use crier_domain::Time;
use crier_domain::engagement::{Counts, State};
use crier_domain::ids::{OrgId, TargetId};
use crier_domain::posts::{Cause, TargetStatus};
use crier_projections::ReadingRow;
use serde::Serialize;

use crate::posts::{PostView, TargetView};
use crate::{App, Caller, Result};

/// How long reading one post waits for Postgres, before it goes without the figures.
const PATIENCE: Duration = Duration::from_millis(750);

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Engagement {
    #[serde(flatten)]
    pub counts: Counts,
    /// Everything but views.
    pub total: u64,
    pub state: State,
    /// Null until the first reading.
    pub read_at: Option<Time>,
    pub next_read_at: Option<Time>,
    /// Why the channel's readings are put off, if they are.
    pub error: Option<Cause>,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = EngagementReading)]
pub struct ReadingView {
    pub object: &'static str,
    #[serde(flatten)]
    pub counts: Counts,
    pub total: u64,
    pub read_at: Time,
}

impl Engagement {
    fn new(state: State, latest: Option<ReadingRow>, next_read_at: Option<Time>) -> Self {
        let counts = latest.map(|reading| reading.counts).unwrap_or_default();
        let next_read_at = next_read_at.filter(|_| state == State::Collecting);
        Self {
            counts,
            total: counts.total(),
            state,
            read_at: latest.map(|reading| reading.read_at),
            next_read_at,
            error: None,
        }
    }
}

impl App {
    /// Fills in what the log alone can tell at time `at`: that a target has had no reading yet, or
    /// never will. It leaves the others null.
    pub(crate) fn add_unread_engagement(&self, post: &mut PostView, at: Time) {
        let schedule = &self.settings.scheduling.readings;
        for target in &mut post.targets {
            let due_at = target.published_at.map(|published_at| published_at + schedule.first());
            let state = match target.status {
                _ if !target.can_be_read => State::Unsupported,
                TargetStatus::Deleted => State::Deleted,
                _ => State::Collecting,
            };
            let is_unread = |due_at: &Time| state == State::Unsupported || at + schedule.reach() < *due_at;
            target.engagement =
                due_at.filter(is_unread).map(|due_at| Engagement::new(state, None, Some(due_at)));
        }
    }

    /// Fills in every published target's engagement as it is now.
    pub(crate) async fn add_engagement(&self, org: OrgId, posts: &mut [PostView]) -> Result<()> {
        let now = Time::now();
        posts.iter_mut().for_each(|post| self.add_unread_engagement(post, now));
        let targets = posts.iter_mut().flat_map(|post| &mut post.targets);
        let mut wanting: HashMap<TargetId, &mut TargetView> = targets
            .filter(|target| target.published_at.is_some() && target.engagement.is_none())
            .map(|target| (target.id, target))
            .collect();
        if wanting.is_empty() {
            return Ok(());
        }
        let ids: Vec<_> = wanting.keys().copied().collect();
        for row in self.projections.engagement(org, &ids).await? {
            let Some(target) = wanting.get_mut(&row.target) else { continue };
            let (until, error) = row.delay.filter(|_| row.state == State::Collecting).unzip();
            let due_at =
                target.published_at.map(|at| at + self.settings.scheduling.readings.age_at(row.step));
            target.engagement =
                Some(Engagement { error, ..Engagement::new(row.state, row.latest, due_at.max(until)) });
        }
        Ok(())
    }

    /// One post is read from the log, and that must work without Postgres.
    pub(crate) async fn add_engagement_if_at_hand(&self, org: OrgId, post: &mut PostView) {
        _ = tokio::time::timeout(PATIENCE, self.add_engagement(org, std::slice::from_mut(post))).await;
    }

    /// Newest first.
    pub async fn readings(&self, caller: &Caller, id: TargetId) -> Result<Vec<ReadingView>> {
        self.target(caller, id).await?;
        let rows = self.projected(caller).await?.readings(caller.org, id).await?;
        let view = |ReadingRow { read_at, counts }| ReadingView {
            object: "engagement_reading",
            counts,
            total: counts.total(),
            read_at,
        };
        Ok(rows.into_iter().rev().map(view).collect())
    }
}
