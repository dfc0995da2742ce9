//! A post as the API and webhooks show it.

use std::collections::BTreeMap;

use crier_domain::channels::provider;
use crier_domain::ids::{BrandId, ChannelId, KeyId, PostId, TargetId};
use crier_domain::posts::{
    Cause, Content, Metadata, Options, Post, PostStatus, Removal, Review, TargetStatus, Text, Timing,
};
use crier_domain::refusal::Kind;
use crier_domain::templates::{Data, TemplateId};
use crier_domain::{Actor, Platform, Record, Refusal, Time, text};
use serde::Serialize;

use crate::Result;
use crate::engagement::Engagement;
use crate::media::AssetView;

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = Post)]
pub struct PostView {
    pub id: PostId,
    pub object: &'static str,
    pub livemode: bool,
    pub brand: BrandId,
    pub status: PostStatus,
    /// Rises with each edit. A review names it.
    pub revision: u32,
    pub content: Option<Content>,
    /// The id of the template that it was rendered from.
    pub template: Option<TemplateId>,
    pub template_version: Option<u32>,
    #[schema(value_type = Option<Object>)]
    pub data: Option<Data>,
    /// Null for a draft, and while a post waits for approval to take its slot.
    pub publish_at: Option<Time>,
    pub publish_by: Option<Time>,
    /// What `publish_at` will be worked out from, while it is null: `now`, `next_slot` or a time.
    pub requested_publish_at: Option<String>,
    /// Whether it holds one of the brand's slots.
    pub slot: bool,
    pub media: Vec<AssetView>,
    /// By platform or channel, as they were asked for.
    pub options: BTreeMap<String, Options>,
    pub metadata: Metadata,
    pub approval: Approval,
    pub targets: Vec<TargetView>,
    /// Rises with each change, so that events about one post can be put in order.
    pub version: u64,
    pub created_at: Time,
    pub updated_at: Time,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct Approval {
    pub required: bool,
    /// The reviewer, unless it was a key.
    pub reviewed_by: Option<String>,
    /// The reviewing key; the first of its line, if it has been rolled.
    pub reviewed_by_key: Option<KeyId>,
    pub reviewed_at: Option<Time>,
    /// The revision that was reviewed.
    pub revision: Option<u32>,
    pub note: Option<String>,
}

impl Approval {
    pub(crate) fn new(required: bool, review: Option<&Review>) -> Self {
        let reviewed_by_key =
            review.and_then(|review| if let Actor::Key(key) = review.reviewer { Some(key) } else { None });
        Self {
            required,
            reviewed_by: review
                .filter(|_| reviewed_by_key.is_none())
                .map(|review| review.reviewer.to_string()),
            reviewed_by_key,
            reviewed_at: review.map(|review| review.at),
            revision: review.map(|review| review.revision),
            note: review.and_then(|review| review.note.clone()),
        }
    }
}

/// A post on one channel.
#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = PostTarget)]
pub struct TargetView {
    pub id: TargetId,
    pub object: &'static str,
    pub livemode: bool,
    pub post: PostId,
    pub channel: ChannelId,
    pub channel_name: String,
    /// `sandbox`, or the platform.
    pub provider: &'static str,
    /// The platform whose rules apply.
    pub platform: Platform,
    /// What readers see.
    pub parts: Vec<String>,
    /// The options that it is sent with.
    pub options: Options,
    /// How many of the parts the platform is known to hold.
    pub parts_published: usize,
    pub status: TargetStatus,
    pub attempts: u32,
    pub next_attempt_at: Option<Time>,
    pub publish_by: Option<Time>,
    pub permalink: Option<String>,
    pub error: Option<Cause>,
    pub published_at: Option<Time>,
    /// Null until it is published. Also null where the figures are not at hand: in an event that
    /// comes after the first reading, and while Postgres is down.
    pub engagement: Option<Engagement>,
    #[serde(skip)]
    pub(crate) can_be_read: bool,
    /// The post's.
    pub version: u64,
}

impl PostView {
    pub(super) fn new(id: PostId, version: u64, updated_at: Time, post: Post, text: Text) -> Self {
        let schedule = post.timing.schedule();
        Self {
            id,
            object: "post",
            livemode: post.mode.is_live(),
            brand: post.brand,
            status: post.status(),
            revision: post.revision,
            publish_at: schedule.map(|schedule| schedule.at),
            publish_by: schedule.map(|schedule| schedule.deadline()).or(post.timing.wish().by),
            requested_publish_at: if let Timing::Wished(wish) = post.timing {
                Some(wish.when.to_string())
            } else {
                None
            },
            slot: post.slot().is_some(),
            approval: Approval::new(post.needs_approval, post.review.as_ref()),
            targets: (0..post.targets.len())
                .map(|place| TargetView::new(version, &post, &text, place))
                .collect(),
            content: text.content,
            template: text.template.as_ref().map(|template| template.id),
            template_version: text.template.as_ref().map(|template| template.version),
            data: text.template.map(|template| template.data),
            media: text.media.into_iter().map(Into::into).collect(),
            options: text.options,
            metadata: text.metadata,
            version,
            created_at: post.created_at,
            updated_at,
        }
    }

    pub(crate) fn of_row(row: crier_projections::PostRow) -> Self {
        Self::new(row.id, row.version, row.updated_at, row.post, row.text)
    }

    /// The post as it was after this message.
    pub(crate) fn of(record: &Record, text: Text) -> Result<Self> {
        Ok(Self::new(record.id.into(), record.version, record.time, record.state()?, text))
    }

    pub(crate) fn into_target(self, id: TargetId) -> Result<TargetView> {
        self.targets
            .into_iter()
            .find(|target| target.id == id)
            .ok_or_else(|| Refusal::not_found("post target", id))
    }
}

/// A caller who named a target should not be told of its post.
pub(super) fn target_not_found(id: TargetId) -> impl Fn(Refusal) -> Refusal {
    move |refusal| {
        if refusal.kind == Kind::NotFound { Refusal::not_found("post target", id) } else { refusal }
    }
}

impl TargetView {
    fn new(version: u64, post: &Post, text: &Text, place: usize) -> Self {
        let target = &post.targets[place];
        Self {
            id: target.id,
            object: "post_target",
            livemode: post.mode.is_live(),
            post: target.id.post(),
            channel: target.channel,
            channel_name: text.targets[place].channel_name.clone(),
            provider: provider(post.mode, target.platform),
            platform: target.platform,
            parts: text
                .parts(place)
                .iter()
                .map(|part| text::as_shown(target.platform, part).into())
                .collect(),
            options: text.targets[place].options.clone(),
            parts_published: target.landed.len(),
            status: target.shown_status(),
            attempts: target.attempts,
            next_attempt_at: match target.removal {
                Some(Removal::Pending { due_at, .. }) => Some(due_at),
                _ => target.due_at.filter(|_| target.is_waiting()),
            },
            publish_by: post.publish_by(target),
            permalink: target.permalink.clone(),
            error: target.error.clone(),
            published_at: target.published_at,
            engagement: None,
            can_be_read: target.can_be_read(),
            version,
        }
    }
}
