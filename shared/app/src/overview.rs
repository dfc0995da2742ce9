//! How an org stands: what waits for a person, and what goes out next.

use crier_domain::channels::ChannelStatus;
use crier_domain::ids::EndpointId;
use crier_domain::keys::Scope;
use crier_domain::paging::{Page, Paging};
use crier_domain::posts::PostStatus;
use crier_domain::webhooks::DISABLED_BY_REQUEST;
use crier_projections::{PostFilter, PostRow};

use crate::channels::{ChannelFilter, ChannelView};
use crate::posts::PostView;
use crate::{App, Caller, Result};

/// Counting stops here, so that it costs the same in an org of any size.
pub const MOST_COUNTED: u64 = 1000;
const FEW: Paging = Paging { limit: 5, cursor: None };
const COUNTED: [PostStatus; 4] =
    [PostStatus::Scheduled, PostStatus::Draft, PostStatus::Published, PostStatus::Failed];

/// Each list has its first few items.
pub struct Overview {
    pub unknown_outcomes: Page<PostView>,
    pub awaiting_approval: Page<PostView>,
    pub channels_to_reconnect: Page<ChannelView>,
    pub failing_endpoints: Page<FailingEndpoint>,
    pub next: Vec<PostView>,
    pub latest: Vec<PostView>,
    pub counts: Vec<(PostStatus, u64)>,
    pub has_channel: bool,
}

pub struct FailingEndpoint {
    pub id: EndpointId,
    pub host: String,
    /// Why Crier has stopped calling it, if it has.
    pub disabled_reason: Option<String>,
}

impl App {
    pub async fn overview(&self, caller: &Caller) -> Result<Overview> {
        self.admit(caller, Scope::PostsRead).await?;
        // This spans every brand, as endpoints do.
        caller.require(Scope::WebhooksRead)?;
        let endpoints: Vec<_> = caller.all(&self.directory.read().endpoints).cloned().collect();
        let has_channel = caller.all(&self.directory.read().channels).next().is_some();

        let (projections, tenant) = (self.projected(caller).await?, caller.tenant());
        let with = |status| PostFilter { status: Some(status), ..PostFilter::default() };
        let (pending, published) = (with(PostStatus::PendingApproval), with(PostStatus::Published));
        let endpoint_ids: Vec<_> = endpoints.iter().map(|endpoint| endpoint.id).collect();
        let revoked = ChannelFilter { brand: None, status: Some(ChannelStatus::NeedsReauth) };
        let (unknown, pending, next, latest, counts, failing, channels_to_reconnect) = tokio::try_join!(
            projections.posts_needing_attention(tenant, FEW.limit + 1),
            projections.posts(tenant, &pending, FEW),
            projections.next_posts(tenant, FEW.limit),
            projections.posts(tenant, &published, FEW),
            projections.count_posts(tenant, &COUNTED, MOST_COUNTED),
            projections.failing_endpoints(&endpoint_ids),
            self.channels(caller, revoked, FEW),
        )?;

        let failing = endpoints.iter().filter(|endpoint| match &endpoint.disabled {
            Some(reason) => reason != DISABLED_BY_REQUEST,
            None => failing.contains(&endpoint.id),
        });
        let views = |rows: Vec<PostRow>| rows.into_iter().map(PostView::of_row).collect();
        Ok(Overview {
            unknown_outcomes: FEW.page(unknown).map(PostView::of_row),
            awaiting_approval: pending.map(PostView::of_row),
            channels_to_reconnect,
            failing_endpoints: FEW.page(failing).map(|endpoint| FailingEndpoint {
                id: endpoint.id,
                host: endpoint.host.clone(),
                disabled_reason: endpoint.disabled.clone(),
            }),
            next: views(next),
            latest: views(latest.items),
            counts: COUNTED.into_iter().zip(counts).collect(),
            has_channel,
        })
    }
}
