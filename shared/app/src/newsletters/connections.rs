//! An org's connections to mail providers.

use std::collections::BTreeMap;
use std::sync::Arc;

use crier_domain::brands::checked_name;
use crier_domain::channels::ChannelStatus;
use crier_domain::directory::Row;
use crier_domain::keys::Scope;
use crier_domain::newsletters::{
    Audience, Link, MailConnection, MailConnectionEvent, MailConnectionId, Provider,
};
use crier_domain::paging::{Page, Paging};
use crier_domain::{Mode, Problems, Record, Refusal, Time, TypedId};
use crier_log::{Loaded, Tx};
use crier_platforms::mail::{Connected, Sandbox, Setting, mailer};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use strum::VariantArray;

use super::line::Line;
use crate::{App, Caller, Deleted, Result, Written};

const MAX_CONNECTIONS: usize = 1000;

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = MailProvider)]
pub struct MailProviderView {
    pub id: Provider,
    pub object: &'static str,
    /// Whether it takes a live key or a test key.
    pub livemode: bool,
    /// The most that one delivery can go to.
    pub max_audiences: usize,
    pub settings: Vec<SettingView>,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = MailProviderSetting)]
pub struct SettingView {
    pub name: &'static str,
    pub label: &'static str,
    pub hint: &'static str,
    pub required: bool,
    /// Whether it is never shown again.
    pub secret: bool,
}

pub fn mail_providers() -> Vec<MailProviderView> {
    let setting = |&Setting { name, label, hint, required, secret }| SettingView {
        name,
        label,
        hint,
        required,
        secret,
    };
    let view = |&id: &Provider| MailProviderView {
        id,
        object: "mail_provider",
        livemode: id.mode().is_live(),
        max_audiences: id.max_audiences(),
        settings: mailer(id, Sandbox::default()).settings().iter().map(setting).collect(),
    };
    Provider::VARIANTS.iter().map(view).collect()
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = MailConnection)]
pub struct MailConnectionView {
    pub id: MailConnectionId,
    pub object: &'static str,
    pub livemode: bool,
    pub provider: Provider,
    pub name: String,
    /// Those that hold no secret.
    pub settings: BTreeMap<String, String>,
    /// `active` or `needs_reauth`.
    pub status: ChannelStatus,
    pub status_note: Option<String>,
    pub version: u64,
    pub created_at: Time,
}

impl MailConnectionView {
    fn new(id: MailConnectionId, version: u64, connection: MailConnection) -> Self {
        let MailConnection { provider, name, link, refusal, created_at, .. } = connection;
        Self {
            id,
            object: "mail_connection",
            livemode: provider.mode().is_live(),
            provider,
            name,
            settings: link.settings,
            status: if refusal.is_some() { ChannelStatus::NeedsReauth } else { ChannelStatus::Active },
            status_note: refusal,
            version,
            created_at,
        }
    }

    fn of_row(row: &Arc<Row<MailConnection>>) -> Self {
        Self::new(row.id, row.version, row.state.clone())
    }

    pub(crate) fn of(record: &Record) -> Result<Self> {
        Ok(Self::new(record.id.into(), record.version, record.state()?))
    }
}

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct MailConnectionRequest {
    /// `sandbox` with a test key; any other with a live key.
    #[schema(required)]
    pub provider: Option<Provider>,
    /// The default is the provider's.
    pub name: Option<String>,
    /// The provider's credentials, as `GET /v1/mail_providers` lists them.
    #[schema(value_type = Object)]
    pub settings: Map<String, Value>,
}

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MailConnectionUpdate {
    pub name: Option<String>,
    /// All of the provider's settings, which reconnects it.
    #[schema(value_type = Option<Object>)]
    pub settings: Option<Map<String, Value>>,
}

impl App {
    /// A connection is the whole org's, and shows every brand's audiences.
    pub(super) async fn admit_to_connections(&self, caller: &Caller, scope: Scope) -> Result<()> {
        self.admit(caller, scope).await?;
        caller.require_all_brands("use mail connections")
    }

    pub async fn mail_connection(&self, caller: &Caller, id: MailConnectionId) -> Result<MailConnectionView> {
        self.admit_to_connections(caller, Scope::NewslettersRead).await?;
        Ok(MailConnectionView::of_row(&caller.find(&self.directory.read().mail_connections, id)?))
    }

    pub async fn mail_connections(
        &self,
        caller: &Caller,
        paging: Paging,
    ) -> Result<Page<MailConnectionView>> {
        self.admit_to_connections(caller, Scope::NewslettersRead).await?;
        let directory = self.directory.read();
        Ok(paging
            .over(caller.all(&directory.mail_connections), |row| row.id)?
            .map(MailConnectionView::of_row))
    }

    pub async fn connection_audiences(&self, caller: &Caller, id: MailConnectionId) -> Result<Vec<Audience>> {
        self.mail_connection(caller, id).await?;
        self.audiences_at(caller, id).await
    }

    pub(super) async fn audiences_at(&self, caller: &Caller, id: MailConnectionId) -> Result<Vec<Audience>> {
        let line = Line::for_request(self, caller.org, id).await?;
        line.answer(line.mailer.audiences(&line.briefly()).await).await
    }

    pub async fn create_mail_connection(
        &self,
        caller: &Caller,
        request: MailConnectionRequest,
    ) -> Result<Written<MailConnectionView>> {
        self.admit_to_connections(caller, Scope::ChannelsWrite).await?;
        let id = caller.new_id();
        if let Some(earlier) = self.created_earlier::<MailConnection>(caller, id).await? {
            return earlier.try_map(|record| MailConnectionView::of(&record));
        }
        caller.check_writable()?;
        let mut problems = Problems::default();
        match (request.provider.map(Provider::mode), caller.mode()) {
            (None, _) => problems.add("required", "provider", "Name a provider of `GET /v1/mail_providers`."),
            (Some(Mode::Live), Mode::Test) => problems.add(
                "wrong_mode",
                "provider",
                "A test key reaches only the `sandbox`. Use a live key.",
            ),
            (Some(Mode::Test), Mode::Live) => {
                problems.add("wrong_mode", "provider", "A sandbox needs a test key.")
            }
            _ => {}
        }
        let provider = request.provider.unwrap_or_default();
        let name =
            &checked_name("name", &request.name.unwrap_or_else(|| format!("{provider:?}")), &mut problems);
        problems.finish()?;

        let link = &self.connect_mailer(caller, id, provider, request.settings).await?;
        let create = |tx: Tx, connection: Loaded<MailConnection>| async move {
            let connected =
                MailConnectionEvent::Connected { provider, name: name.clone(), link: link.clone() };
            Ok(tx.stage(&connection, vec![connected]))
        };
        let stored = self
            .create_within(caller, |directory| &directory.mail_connections, MAX_CONNECTIONS, id, create)
            .await;
        self.discard_unused(caller.org, link.secret, &stored).await;
        stored?.try_map(|record| MailConnectionView::of(&record))
    }

    /// Verifies the settings with the provider, and seals the credentials.
    async fn connect_mailer(
        &self,
        caller: &Caller,
        id: MailConnectionId,
        provider: Provider,
        settings: Map<String, Value>,
    ) -> Result<Link> {
        let Connected { credentials, tenant, settings } =
            mailer(provider, Sandbox::default()).connect(&self.net, &settings.into()).await?;
        let mut link = Link { tenant, settings, secret: None };
        if caller.mode().is_live() {
            link.secret = Some(self.vault.put(caller.org, id.uuid(), &credentials).await?);
        }
        Ok(link)
    }

    /// New settings make it active, so that the hand-offs that waited go on.
    pub async fn update_mail_connection(
        &self,
        caller: &Caller,
        id: MailConnectionId,
        update: MailConnectionUpdate,
    ) -> Result<Written<MailConnectionView>> {
        self.admit_to_connections(caller, Scope::ChannelsWrite).await?;
        let provider = caller.find(&self.directory.read().mail_connections, id)?.provider;
        caller.check_writable()?;
        let mut problems = Problems::default();
        let name = update.name.map(|name| checked_name("name", &name, &mut problems));
        problems.finish()?;
        let link = match update.settings {
            Some(settings) => Some(self.connect_mailer(caller, id, provider, settings).await?),
            None => None,
        };
        let decide = |connection: &MailConnection, _| {
            // The ids of its lists and campaigns would name someone else's.
            if link.as_ref().is_some_and(|link| link.tenant != connection.link.tenant) {
                let cause =
                    "These settings are for another account or server. Make a new connection with them.";
                return Err(Refusal::invalid("different_account", "settings", cause));
            }
            let reconnected = link.clone().map(|link| MailConnectionEvent::Reconnected { link });
            let name = name.clone().filter(|name| *name != connection.name);
            Ok(reconnected
                .into_iter()
                .chain(name.map(|name| MailConnectionEvent::Renamed { name }))
                .collect())
        };
        let stored = self.decide(caller, id, decide).await;
        self.discard_unused(caller.org, link.and_then(|link| link.secret), &stored).await;
        stored?.try_map(|record| MailConnectionView::of(&record))
    }

    pub async fn delete_mail_connection(&self, caller: &Caller, id: MailConnectionId) -> Result<Deleted> {
        self.admit_to_connections(caller, Scope::ChannelsWrite).await?;
        let delete = |_: &MailConnection, _| {
            if let Some(account) = self.directory.read().mail_accounts.in_group(id.uuid()).next() {
                let cause =
                    format!("The account {} sends through it. Delete that first.", account.sender.from_email);
                return Err(Refusal::conflict("mail_connection_in_use", cause));
            }
            Ok(vec![MailConnectionEvent::Deleted])
        };
        self.decide(caller, id, delete).await?;
        Ok(Deleted::of::<MailConnection>(id))
    }
}
