//! Reading posts. One post and its history come from the log; lists come from Postgres.

use crier_domain::ids::{EventId, OrgId, PostId, RequestId, TargetId};
use crier_domain::keys::Scope;
use crier_domain::paging::{Page, Paging};
use crier_domain::posts::{Cause, Post, TargetStatus, Text};
use crier_domain::{Actor, Problems, Record, Refusal, Time};
use crier_log::Position;
use serde::Serialize;
use serde_json::Value;

use super::view::target_not_found;
use super::{PostFilter, PostView, TargetView};
use crate::writing::Stored;
use crate::{App, Caller, Result, Written};

const MAX_HISTORY: usize = 10_000;

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = Attempt)]
pub struct AttemptView {
    pub object: &'static str,
    pub attempt: u32,
    pub started_at: Time,
    pub finished_at: Option<Time>,
    /// `running`, `processing`, `published`, `rate_limited`, `transient`, `auth_revoked`, `rejected`,
    /// `uncertain` or `unknown`.
    pub outcome: String,
    pub error: Option<Cause>,
}

/// One thing that happened to a post.
#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct HistoryEntry {
    pub id: EventId,
    pub object: &'static str,
    /// Such as `created`, `approved` or `attempt_started`.
    #[serde(rename = "type")]
    pub ty: String,
    pub time: Time,
    /// A key's id, `operator`, or `system`.
    #[schema(value_type = String)]
    pub actor: Actor,
    pub request_id: Option<RequestId>,
    /// The post's version after it.
    pub version: u64,
    /// The event as the log holds it.
    #[schema(value_type = Option<Object>)]
    pub data: Value,
}

impl App {
    pub(crate) async fn text(&self, anchor: Position) -> Result<Text> {
        Ok(Text::of(&*self.record_at(anchor).await?)?)
    }

    pub(crate) async fn post_at(&self, record: &Record) -> Result<PostView> {
        let mut post = PostView::of(record, self.text(record.anchor).await?)?;
        self.add_unread_engagement(&mut post, record.time);
        Ok(post)
    }

    pub(super) async fn show(&self, stored: Stored) -> Result<Written<PostView>> {
        let view = self.post_at(&stored.object).await?;
        Ok(stored.map(|_| view))
    }

    pub async fn post(&self, caller: &Caller, id: PostId) -> Result<PostView> {
        self.admit(caller, Scope::PostsRead).await?;
        let mut post = self.post_at(&*self.read::<Post>(caller, id).await?).await?;
        self.add_engagement_if_at_hand(caller.org, &mut post).await;
        Ok(post)
    }

    pub async fn target(&self, caller: &Caller, id: TargetId) -> Result<TargetView> {
        self.post(caller, id.post()).await.map_err(target_not_found(id))?.into_target(id)
    }

    pub async fn posts(&self, caller: &Caller, filter: PostFilter, paging: Paging) -> Result<Page<PostView>> {
        self.admit(caller, Scope::PostsRead).await?;
        let mut problems = Problems::default();
        let search = problems.keep(crier_projections::Search::new(filter.q.as_deref()))?;
        problems.limit_count("metadata", filter.metadata.len(), 50);
        problems.finish()?;
        let filter = crier_projections::PostFilter {
            brand: self.brand_filter(caller, filter.brand.as_deref())?,
            status: filter.status,
            metadata: filter.metadata.into_iter().collect(),
            search: search.unwrap_or_default(),
        };
        let rows = self.projected(caller).await?.posts(caller.tenant(), &filter, paging).await?;
        let mut page = rows.map(PostView::of_row);
        self.add_engagement(caller.org, &mut page.items).await?;
        Ok(page)
    }

    /// Newest first.
    pub async fn attempts(&self, caller: &Caller, id: TargetId) -> Result<Vec<AttemptView>> {
        self.target(caller, id).await?;
        let rows = self.projected(caller).await?.attempts(caller.tenant(), id).await?;
        let view = |row: crier_projections::AttemptRow| AttemptView {
            object: "attempt",
            attempt: row.attempt,
            started_at: row.started_at,
            finished_at: row.finished_at,
            outcome: row.outcome,
            error: row.error,
        };
        Ok(rows.into_iter().map(view).collect())
    }

    /// Oldest first. There is more only if the story is too long, and then its start is left out.
    pub async fn history(&self, caller: &Caller, id: PostId) -> Result<Page<HistoryEntry>> {
        self.admit(caller, Scope::PostsRead).await?;
        let mut record = self.read::<Post>(caller, id).await?;
        let mut items = Vec::new();
        loop {
            for entry in record.entries.iter().rev() {
                items.push(HistoryEntry {
                    id: entry.id,
                    object: "history_entry",
                    ty: entry.name.clone(),
                    time: record.time,
                    actor: record.origin.actor,
                    request_id: record.origin.request,
                    version: record.version,
                    data: serde_json::from_slice(entry.data_json()).map_err(Refusal::internal)?,
                });
            }
            if record.previous == 0 || items.len() >= MAX_HISTORY {
                items.reverse();
                return Ok(Page { items, has_more: record.previous != 0 });
            }
            record = self.record_at(record.previous).await?;
        }
    }

    /// What a sandbox link shows. The link is the only credential, so it shows only what a sandbox
    /// has published.
    pub async fn sandbox_post(&self, org: OrgId, id: TargetId) -> Result<TargetView> {
        let missing = || Refusal::not_found("sandbox post", id);
        if self.is_out_of_reach(org).await? {
            return Err(missing());
        }
        let record = self.log.last::<Post>(org, id.post()).await?.ok_or_else(missing)?;
        let target = self.post_at(&record).await?.into_target(id).ok();
        target
            .filter(|target| !target.livemode && target.status == TargetStatus::Published)
            .ok_or_else(missing)
    }
}
