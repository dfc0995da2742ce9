//! Public events. Each is expanded from the log when it is wanted, with its object as it was then.

use crier_domain::channels::Channel;
use crier_domain::events::{self, EventRef};
use crier_domain::ids::{EventId, OrgId, RequestId, TargetId};
use crier_domain::keys::Scope;
use crier_domain::newsletters::{MailConnection, Newsletter};
use crier_domain::paging::{Page, Paging};
use crier_domain::posts::Post;
use crier_domain::relay::publication::{Publication, PublicationView};
use crier_domain::sources::{AdAccount, Ads, AnalyticsSource, Web};
use crier_domain::templates::Template;
use crier_domain::webhooks::Endpoint;
use crier_domain::{Aggregate, Mode, Record, Refusal, Time};
use crier_projections::Search;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::channels::ChannelView;
use crate::newsletters::MailConnectionView;
use crate::sources::SourceView;
use crate::webhooks::EndpointView;
use crate::{App, Caller, Result, large_pages};

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = Event)]
pub struct EventView {
    pub id: EventId,
    pub object: &'static str,
    /// Such as `post.published`.
    #[serde(rename = "type")]
    pub ty: &'static str,
    pub livemode: bool,
    /// The request that caused it, if one did.
    pub request_id: Option<RequestId>,
    pub created_at: Time,
    pub data: EventData,
    /// The id of its object.
    #[serde(skip)]
    pub subject: String,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct EventData {
    /// The object as the API showed it just after the event.
    #[schema(value_type = Object)]
    pub object: Box<RawValue>,
}

#[derive(Debug, Default, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventFilter {
    /// Types or families such as `post.*`, separated by commas.
    #[serde(rename = "type")]
    pub ty: Option<String>,
    /// An event's id, its object's id, or part of its type. A post's id finds its targets' events too.
    #[param(max_length = 200)]
    pub q: Option<String>,
}

impl EventView {
    /// The body of its webhook: a CloudEvent in structured mode.
    pub fn into_cloud_event(self, org: OrgId) -> Result<Vec<u8>> {
        #[derive(Serialize)]
        struct CloudEvent {
            specversion: &'static str,
            id: EventId,
            #[serde(rename = "type")]
            ty: &'static str,
            source: String,
            subject: String,
            time: Time,
            livemode: bool,
            data: EventData,
        }
        let Self { id, ty, livemode, created_at: time, data, subject, .. } = self;
        let mut body = Vec::with_capacity(data.object.get().len() + 256);
        let source = format!("/orgs/{org}");
        let event = CloudEvent { specversion: "1.0", id, ty, source, subject, time, livemode, data };
        serde_json::to_writer(&mut body, &event).map(|()| body).map_err(Refusal::internal)
    }
}

/// The types that a list such as `post.*,channel.deleted` takes in. No list gives none.
pub fn types_matching(param: &str, list: Option<&str>) -> Result<Vec<&'static str>> {
    let mut types = Vec::new();
    for pattern in list.iter().flat_map(|list| list.split(',')).map(|pattern| pattern.trim().to_lowercase()) {
        let before = types.len();
        types.extend(events::types().filter(|ty| events::matches(&pattern, ty)));
        if types.len() == before {
            let cause = format!("`{pattern}` is not an event type.");
            return Err(Refusal::invalid("unknown_event_type", param, cause));
        }
    }
    types.sort_unstable();
    types.dedup();
    Ok(types)
}

impl App {
    pub async fn events(
        &self,
        caller: &Caller,
        filter: EventFilter,
        paging: Paging,
    ) -> Result<Page<EventView>> {
        self.admit(caller, Scope::EventsRead).await?;
        let types = types_matching("type", filter.ty.as_deref())?;
        let search = Search::new(filter.q.as_deref())?;
        let page = self.projected(caller).await?.events(caller.tenant(), &types, &search, paging).await?;
        let expand = |at| self.expand(at, caller.mode());
        large_pages::fill(paging, page, expand, |view| view.data.object.get().len()).await
    }

    pub async fn event(&self, caller: &Caller, id: EventId) -> Result<EventView> {
        self.admit(caller, Scope::EventsRead).await?;
        let at = self.projected(caller).await?.event(caller.tenant(), id).await?;
        self.expand(at.ok_or_else(|| Refusal::not_found("event", id))?, caller.mode()).await
    }

    /// It takes two reads of the log at most.
    pub async fn expand(&self, at: EventRef, mode: Mode) -> Result<EventView> {
        let record = self.record_at(at.position).await?;
        let event = record.public_events().find(|event| event.at == at);
        let event = event.ok_or_else(|| record.unreadable("it has no such public event"))?;
        let target = record.target_of(event)?;
        Ok(EventView {
            subject: target.map_or_else(|| record.object_id().into(), |target| target.to_string()),
            id: event.entry.id,
            object: "event",
            ty: event.ty,
            livemode: mode.is_live(),
            request_id: record.origin.request,
            created_at: record.time,
            data: EventData { object: self.object(&record, target).await? },
        })
    }

    async fn object(&self, record: &Record, target: Option<TargetId>) -> Result<Box<RawValue>> {
        let object = match record.kind.as_str() {
            Post::KIND if let Some(target) = target => {
                to_raw_value(&self.post_at(record).await?.into_target(target)?)
            }
            Post::KIND => to_raw_value(&self.post_at(record).await?),
            Newsletter::KIND => to_raw_value(&self.newsletter_at(record).await?),
            MailConnection::KIND => to_raw_value(&MailConnectionView::of(record)?),
            Template::KIND => to_raw_value(&self.template_at(record).await?),
            Channel::KIND => to_raw_value(&ChannelView::of(record)?),
            // Other endpoints receive this, so it shows the host and never the URL.
            Endpoint::KIND => to_raw_value(&EndpointView::of(record)?),
            AdAccount::KIND => to_raw_value(&SourceView::of::<Ads>(record)?),
            AnalyticsSource::KIND => to_raw_value(&SourceView::of::<Web>(record)?),
            Publication::KIND => to_raw_value(&PublicationView::of(record)?),
            _ => return Err(record.unreadable("its events have no public form").into()),
        };
        object.map_err(Refusal::internal)
    }
}
