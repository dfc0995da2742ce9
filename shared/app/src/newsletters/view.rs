//! Issues as the API and webhooks show them.

use crier_domain::ids::BrandId;
use crier_domain::keys::Scope;
use crier_domain::media::MediaId;
use crier_domain::newsletters::{
    Audience, Delivery, DeliveryStatus, MailAccountId, Mailing, Newsletter, NewsletterDeliveryId,
    NewsletterId, NewsletterStatus, Provider, Recall, Results, Sender, Text,
};
use crier_domain::paging::{Page, Paging};
use crier_domain::posts::{Cause, Metadata};
use crier_domain::templates::{Data, TemplateId};
use crier_domain::{Record, Time};
use crier_projections::Search;
use serde::Serialize;

use super::NewsletterFilter;
use crate::posts::Approval;
use crate::{App, Caller, Result, large_pages};

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = Newsletter)]
pub struct NewsletterView {
    pub id: NewsletterId,
    pub object: &'static str,
    pub livemode: bool,
    pub brand: BrandId,
    pub status: NewsletterStatus,
    pub subject: String,
    pub preview_text: String,
    /// Markdown.
    pub body: String,
    pub template: Option<TemplateId>,
    pub template_version: Option<u32>,
    #[schema(value_type = Option<Object>)]
    pub data: Option<Data>,
    pub metadata: Metadata,
    /// The pictures that `body` shows.
    pub media: Vec<MediaId>,
    /// A draft keeps the time that it last had.
    pub send_at: Option<Time>,
    /// When its first delivery was sent.
    pub sent_at: Option<Time>,
    pub approval: Approval,
    pub deliveries: Vec<DeliveryView>,
    /// The sum over the deliveries that have been read.
    pub results: Option<Results>,
    /// Rises with each edit.
    pub revision: u32,
    /// Rises with every change.
    pub version: u64,
    pub created_at: Time,
    pub updated_at: Time,
    #[serde(skip)]
    pub can_be_unscheduled: bool,
    #[serde(skip)]
    pub can_be_canceled: bool,
}

/// An issue on one account.
#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = NewsletterDelivery)]
pub struct DeliveryView {
    pub id: NewsletterDeliveryId,
    pub object: &'static str,
    pub account: MailAccountId,
    pub provider: Provider,
    #[serde(flatten)]
    pub sender: Sender,
    pub audiences: Vec<Audience>,
    pub status: DeliveryStatus,
    /// It was canceled or unscheduled, and the provider has not yet let go of it.
    pub withdrawing: bool,
    /// The provider's id for it.
    pub campaign_id: Option<String>,
    /// When the provider has agreed to send it. After a move, this catches up with the issue's `send_at`.
    pub scheduled_for: Option<Time>,
    pub attempts: u32,
    pub next_attempt_at: Option<Time>,
    pub error: Option<Cause>,
    pub sent_at: Option<Time>,
    /// Null until the first reading.
    pub results: Option<Results>,
    /// When the figures last changed.
    pub results_at: Option<Time>,
    /// Why the latest reading failed, if it did.
    pub results_error: Option<Cause>,
}

impl DeliveryView {
    fn new((delivery, mailing): (Delivery, Mailing)) -> Self {
        let (results, results_at) = delivery.results.unzip();
        Self {
            id: delivery.id,
            object: "newsletter_delivery",
            account: delivery.account,
            provider: delivery.provider,
            sender: mailing.sender,
            audiences: mailing.audiences,
            status: delivery.status,
            withdrawing: delivery.withdrawal.is_some(),
            scheduled_for: delivery
                .campaign
                .as_ref()
                .filter(|_| delivery.status == DeliveryStatus::HandedOff)
                .and_then(|own| own.set_for),
            campaign_id: delivery.campaign.map(|campaign| campaign.id),
            attempts: delivery.attempts,
            next_attempt_at: delivery.due_at.filter(|_| !delivery.in_attempt),
            error: delivery.error,
            sent_at: delivery.sent_at,
            results,
            results_at,
            results_error: delivery.results_error,
        }
    }
}

impl NewsletterView {
    fn new(record: &Record, issue: Newsletter, text: Text) -> Self {
        Self {
            id: record.id.into(),
            object: "newsletter",
            livemode: issue.mode.is_live(),
            brand: issue.brand,
            status: issue.status(),
            subject: text.subject,
            preview_text: text.preview_text,
            body: text.body,
            template: text.template.as_ref().map(|used| used.id),
            template_version: text.template.as_ref().map(|used| used.version),
            data: text.template.map(|used| used.data),
            metadata: text.metadata,
            media: text.media,
            send_at: issue.send_at,
            sent_at: issue.sent_at(),
            approval: Approval::new(issue.needs_approval, issue.review.as_ref()),
            results: issue.results(),
            revision: issue.revision,
            version: record.version,
            created_at: issue.created_at,
            updated_at: record.time,
            can_be_unscheduled: issue.can_be_recalled(Recall::Unschedule),
            can_be_canceled: issue.can_be_recalled(Recall::Cancel),
            deliveries: issue.deliveries.into_iter().zip(text.mailings).map(DeliveryView::new).collect(),
        }
    }
}

impl App {
    /// The issue as it was after this message.
    pub(crate) async fn newsletter_at(&self, record: &Record) -> Result<NewsletterView> {
        Ok(NewsletterView::new(record, record.state()?, Text::of(&*self.record_at(record.anchor).await?)?))
    }

    /// The same for its last message, where a draft shows its senders as they are now.
    pub(super) async fn newsletter_now(&self, record: &Record) -> Result<NewsletterView> {
        let issue = record.state()?;
        let text = self.current_text(record.org, &issue, record.anchor).await?;
        Ok(NewsletterView::new(record, issue, text))
    }

    pub async fn newsletter(&self, caller: &Caller, id: NewsletterId) -> Result<NewsletterView> {
        self.admit(caller, Scope::NewslettersRead).await?;
        self.newsletter_now(&*self.read::<Newsletter>(caller, id).await?).await
    }

    pub async fn newsletters(
        &self,
        caller: &Caller,
        filter: NewsletterFilter,
        paging: Paging,
    ) -> Result<Page<NewsletterView>> {
        self.admit(caller, Scope::NewslettersRead).await?;
        let brand = self.brand_filter(caller, filter.brand.as_deref())?;
        let search = Search::new(filter.q.as_deref())?;
        let page = self
            .projected(caller)
            .await?
            .newsletters(caller.tenant(), brand, filter.status, &search, paging)
            .await?;
        let view = |position| async move { self.newsletter_now(&*self.record_at(position).await?).await };
        large_pages::fill(paging, page, view, |view| serde_json::to_vec(view).map_or(0, |json| json.len()))
            .await
    }
}
