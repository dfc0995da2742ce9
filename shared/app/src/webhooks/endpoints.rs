use std::sync::Arc;

use crier_domain::directory::Row;
use crier_domain::ids::{EndpointId, OrgId};
use crier_domain::keys::Scope;
use crier_domain::paging::{Page, Paging};
use crier_domain::webhooks::{
    DISABLED_BY_REQUEST, Endpoint, EndpointEvent, Filter, MAX_SIGNING_SECRETS, SigningSecret,
};
use crier_domain::{Problems, Record, Refusal, Time, TypedId};
use crier_log::{Loaded, Tx};
use crier_net::Url;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use crate::keys::RollRequest;
use crate::writing::{Object, Stored};
use crate::{App, Caller, Deleted, Result, Written};

const MAX_ENDPOINTS: usize = 200;
const MAX_DESCRIPTION_LENGTH: usize = 500;

impl Object for Endpoint {
    const NOUN: &'static str = "webhook endpoint";

    fn is_deleted(&self) -> bool {
        self.deleted
    }
}

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = WebhookEndpointRequest)]
pub struct EndpointRequest {
    /// HTTPS, at a public address, unless the operator allows its range.
    #[serde(default)]
    #[schema(required)]
    pub url: String,
    #[schema(max_length = 500)]
    pub description: Option<String>,
    /// Types, families such as `post.*`, or `*`, which is the default.
    pub enabled_events: Option<Vec<String>>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, utoipa::ToSchema, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(ascii_case_insensitive)]
pub enum EndpointStatus {
    #[strum(serialize = "active", to_string = "enabled")]
    Enabled,
    #[strum(to_string = "disabled")]
    Disabled,
}

crier_domain::deserialize_by_name!(EndpointStatus);

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = WebhookEndpointUpdate)]
pub struct EndpointUpdate {
    pub url: Option<String>,
    pub description: Option<String>,
    pub enabled_events: Option<Vec<String>>,
    /// Disabling drops the deliveries that are waiting. A replay brings them back.
    pub status: Option<EndpointStatus>,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = WebhookEndpoint)]
pub struct EndpointView {
    pub id: EndpointId,
    pub object: &'static str,
    pub livemode: bool,
    /// Left out of events.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    pub host: String,
    pub description: String,
    pub enabled_events: Vec<String>,
    pub status: EndpointStatus,
    pub disabled_reason: Option<String>,
    /// Shown only when it is made or rolled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    pub version: u64,
    pub created_at: Time,
}

impl EndpointView {
    fn new(id: EndpointId, version: u64, endpoint: Endpoint) -> Self {
        Self {
            id,
            object: "webhook_endpoint",
            livemode: endpoint.mode.is_live(),
            url: None,
            status: if endpoint.disabled.is_some() {
                EndpointStatus::Disabled
            } else {
                EndpointStatus::Enabled
            },
            host: endpoint.host,
            description: endpoint.description,
            enabled_events: endpoint.filter.0,
            disabled_reason: endpoint.disabled,
            secret: None,
            version,
            created_at: endpoint.created_at,
        }
    }

    pub(crate) fn of(record: &Record) -> Result<Self> {
        Ok(Self::new(record.id.into(), record.version, record.state()?))
    }
}

fn host(url: &Url) -> String {
    url.host_str().unwrap_or_default().into()
}

impl App {
    async fn show_endpoint(
        &self,
        org: OrgId,
        id: EndpointId,
        version: u64,
        endpoint: Endpoint,
    ) -> Result<EndpointView> {
        let url = self.vault.get(org, id.uuid(), endpoint.url).await?;
        Ok(EndpointView { url, ..EndpointView::new(id, version, endpoint) })
    }

    async fn show_row(&self, row: Arc<Row<Endpoint>>) -> Result<EndpointView> {
        self.show_endpoint(row.org, row.id, row.version, row.state.clone()).await
    }

    async fn show_stored(
        &self,
        stored: Stored,
        secret: Option<&SigningSecret>,
    ) -> Result<Written<EndpointView>> {
        let Written { object: record, replayed } = stored;
        let view = self.show_endpoint(record.org, record.id.into(), record.version, record.state()?).await?;
        let id = view.id;
        let written =
            Written { object: EndpointView { secret: secret.map(SigningSecret::expose), ..view }, replayed };
        if secret.is_some() { Ok(Written { object: written.once(id)?, replayed }) } else { Ok(written) }
    }

    async fn vet(&self, url: &str) -> Result<Url> {
        self.net
            .vet(url.trim())
            .await
            .map_err(|refused| Refusal::invalid(refused.code(), "url", refused.to_string()))
    }

    pub async fn endpoint(&self, caller: &Caller, id: EndpointId) -> Result<EndpointView> {
        self.admit(caller, Scope::WebhooksRead).await?;
        let row = caller.find(&self.directory.read().endpoints, id)?;
        self.show_row(row).await
    }

    pub async fn endpoints(&self, caller: &Caller, paging: Paging) -> Result<Page<EndpointView>> {
        self.admit(caller, Scope::WebhooksRead).await?;
        let page = paging.over(caller.all(&self.directory.read().endpoints).cloned(), |row| row.id)?;
        let items = try_join_all(page.items.into_iter().map(|row| self.show_row(row))).await?;
        Ok(Page { items, has_more: page.has_more })
    }

    pub async fn create_endpoint(
        &self,
        caller: &Caller,
        request: EndpointRequest,
    ) -> Result<Written<EndpointView>> {
        self.admit(caller, Scope::WebhooksWrite).await?;
        let id: EndpointId = caller.new_id();
        if let Some(earlier) = self.created_earlier::<Endpoint>(caller, id).await? {
            earlier.once(id)?;
        }
        let mut problems = Problems::default();
        let address = problems.keep(self.vet(&request.url).await)?;
        let description = request.description.unwrap_or_default();
        problems.limit_length("description", &description, MAX_DESCRIPTION_LENGTH);
        let filter = request
            .enabled_events
            .map_or_else(Filter::everything, |typed| Filter::checked(&typed, &mut problems));
        problems.finish()?;

        let signing = SigningSecret::generate(&mut rand::rng());
        let url = self.vault.put(caller.org, id.uuid(), &address).await?;
        let secret = self.vault.put(caller.org, id.uuid(), &signing).await?;
        let host = address.as_ref().map(host).unwrap_or_default();
        let created = EndpointEvent::Created { mode: caller.mode(), url, host, description, filter, secret };
        let create =
            |tx: Tx, new: Loaded<Endpoint>| std::future::ready(Ok(tx.stage(&new, vec![created.clone()])));
        let stored =
            self.create_within(caller, |directory| &directory.endpoints, MAX_ENDPOINTS, id, create).await;
        self.discard_unused(caller.org, [url, secret], &stored).await;
        self.show_stored(stored?, Some(&signing)).await
    }

    pub async fn update_endpoint(
        &self,
        caller: &Caller,
        id: EndpointId,
        update: EndpointUpdate,
    ) -> Result<Written<EndpointView>> {
        self.admit(caller, Scope::WebhooksWrite).await?;
        caller.find(&self.directory.read().endpoints, id)?;
        let mut problems = Problems::default();
        let address = match &update.url {
            Some(url) => problems.keep(self.vet(url).await)?,
            None => None,
        };
        problems.limit_length(
            "description",
            update.description.as_deref().unwrap_or_default(),
            MAX_DESCRIPTION_LENGTH,
        );
        let filter = update.enabled_events.map(|typed| Filter::checked(&typed, &mut problems));
        problems.finish()?;

        let moved = match &address {
            Some(address) => Some((self.vault.put(caller.org, id.uuid(), address).await?, host(address))),
            None => None,
        };
        let decide = |endpoint: &Endpoint, _| {
            let mut events =
                Vec::from_iter(moved.clone().map(|(url, host)| EndpointEvent::Moved { url, host }));
            let description = update.description.as_ref().unwrap_or(&endpoint.description).clone();
            let filter = filter.as_ref().unwrap_or(&endpoint.filter).clone();
            if (&description, &filter) != (&endpoint.description, &endpoint.filter) {
                events.push(EndpointEvent::Updated { description, filter });
            }
            match (update.status, endpoint.is_active()) {
                (Some(EndpointStatus::Enabled), false) => events.push(EndpointEvent::Enabled),
                (Some(EndpointStatus::Disabled), true) => {
                    events.push(EndpointEvent::Disabled { reason: DISABLED_BY_REQUEST.into() })
                }
                _ => {}
            }
            Ok(events)
        };
        let stored = self.decide(caller, id, decide).await;
        self.discard_unused(caller.org, moved.as_ref().map(|(url, _)| *url), &stored).await;
        self.show_stored(stored?, None).await
    }

    /// During the overlap, each webhook carries a signature from the old secret too.
    pub async fn roll_secret(
        &self,
        caller: &Caller,
        id: EndpointId,
        request: RollRequest,
    ) -> Result<Written<EndpointView>> {
        self.admit(caller, Scope::WebhooksWrite).await?;
        caller.find(&self.directory.read().endpoints, id)?;
        let overlap = request.overlap()?;
        let signing = SigningSecret::generate(&mut rand::rng());
        let secret = self.vault.put(caller.org, id.uuid(), &signing).await?;
        let roll = |endpoint: &Endpoint, now| {
            if !overlap.is_zero() && endpoint.signing_secrets(now).count() >= MAX_SIGNING_SECRETS {
                let cause = format!(
                    "{MAX_SIGNING_SECRETS} secrets are signing already. Roll with `overlap_hours: 0`, or wait."
                );
                return Err(Refusal::conflict("too_many_secrets", cause));
            }
            Ok(vec![EndpointEvent::SecretRolled { secret, old_ones_end_at: now + overlap }])
        };
        let stored = self.decide(caller, id, roll).await;
        self.discard_unused(caller.org, [secret], &stored).await;
        self.show_stored(stored?, Some(&signing)).await
    }

    pub async fn delete_endpoint(&self, caller: &Caller, id: EndpointId) -> Result<Deleted> {
        self.admit(caller, Scope::WebhooksWrite).await?;
        self.decide(caller, id, |_: &Endpoint, _| Ok(vec![EndpointEvent::Deleted])).await?;
        Ok(Deleted::of::<Endpoint>(id))
    }
}
