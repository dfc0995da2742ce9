//! Developer apps, and renewing the tokens that were granted to them.
//!
//! The install's apps are those of its own org, so the same use cases serve an operator.

use std::sync::Arc;

use crier_domain::apps::{DeveloperApp, DeveloperAppEvent};
use crier_domain::attempt::{Class, Failure};
use crier_domain::brands::checked_name;
use crier_domain::directory::{Listed, Row};
use crier_domain::ids::{AppId, OrgId};
use crier_domain::keys::Scope;
use crier_domain::paging::{Page, Paging};
use crier_domain::sources::Ads;
use crier_domain::{Platform, Problems, Record, Refusal, Time, TypedId};
use crier_log::{Loaded, Tx};
use crier_platforms::oauth::{Grant, Provider, Registration};
use crier_platforms::sources::Readable;
use serde::{Deserialize, Serialize};

use crate::writing::Object;
use crate::{App, Caller, Deleted, Result, Written};

const MAX_APPS: usize = 1000;
const MAX_VALUE_LENGTH: usize = 2048;

impl Object for DeveloperApp {
    const NOUN: &'static str = "developer app";

    fn is_deleted(&self) -> bool {
        self.is_gone()
    }
}

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct AppRequest {
    /// Such as `x` or `linkedin`.
    #[schema(required)]
    pub provider: String,
    #[schema(required)]
    pub name: String,
    #[schema(required)]
    pub client_id: String,
    #[schema(required)]
    pub client_secret: String,
    /// A server that stands in for every host of the provider, such as a proxy.
    pub api_url: Option<String>,
}

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AppUpdate {
    pub name: Option<String>,
    /// Its channels use the new one from their next renewal.
    pub client_secret: Option<String>,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = DeveloperApp)]
pub struct AppView {
    pub id: AppId,
    pub object: &'static str,
    pub provider: String,
    pub name: String,
    pub client_id: String,
    pub api_url: Option<String>,
    /// The callback address to give the provider.
    pub redirect_uri: String,
    /// What Crier asks each account for.
    pub scopes: Vec<&'static str>,
    /// Whether the operator offers it to every org.
    pub shared: bool,
    pub created_at: Time,
}

/// Each provider that a person can connect by OAuth, by name.
pub fn providers() -> impl Iterator<Item = (&'static str, &'static Provider)> {
    let platforms = Platform::built_in()
        .filter_map(|platform| Some((platform.into(), crier_platforms::connector(platform)?.oauth()?)));
    let networks = crate::sources::providers::<Ads>().into_iter();
    platforms
        .chain(networks.filter_map(|network| Some((network.id.into(), Ads::reader(network.id)?.oauth()?))))
}

pub fn provider(name: &str) -> Option<&'static Provider> {
    providers().find(|(known, _)| *known == name).map(|(_, provider)| provider)
}

/// The providers at which someone must make an app by hand.
pub fn needing_apps() -> Vec<&'static str> {
    providers().filter(|(_, provider)| provider.registers_at.is_none()).map(|(name, _)| name).collect()
}

fn checked_key(param: &str, typed: &str, problems: &mut Problems) -> String {
    let key = crier_platforms::trim(typed);
    if key.is_empty() {
        problems.add("required", param, format!("`{param}` is needed."));
    } else if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        problems.add(
            "invalid_value",
            param,
            format!("`{param}` holds a space or a character that no key has."),
        );
    }
    problems.limit_length(param, key, MAX_VALUE_LENGTH);
    key.into()
}

/// Both modes see an app, but only live channels use one.
fn require_live(caller: &Caller) -> Result<()> {
    if caller.mode().is_live() {
        return Ok(());
    }
    Err(Refusal::conflict(
        "live_mode_only",
        "Live channels rely on developer apps. Change them in live mode.",
    ))
}

impl App {
    async fn admit_to_apps(&self, caller: &Caller, scope: Scope) -> Result<()> {
        self.admit(caller, scope).await?;
        caller.require_all_brands("use developer apps")
    }

    pub fn callback_address(&self, provider: &str) -> String {
        self.settings.link(format_args!("/connect/{provider}/callback"))
    }

    fn app_view(&self, org: OrgId, id: AppId, app: DeveloperApp) -> AppView {
        AppView {
            id,
            object: "app",
            redirect_uri: self.callback_address(&app.provider),
            scopes: provider(&app.provider).map(|provider| provider.scopes.into()).unwrap_or_default(),
            provider: app.provider,
            name: app.name,
            client_id: app.client_id,
            api_url: app.api_url,
            shared: org == OrgId::NIL,
            created_at: app.created_at,
        }
    }

    fn app_of_row(&self, row: &Row<DeveloperApp>) -> AppView {
        self.app_view(row.org, row.id, row.state.clone())
    }

    fn app_of_record(&self, record: Arc<Record>) -> Result<AppView> {
        Ok(self.app_view(record.org, record.id.into(), record.state()?))
    }

    pub async fn developer_app(&self, caller: &Caller, id: AppId) -> Result<AppView> {
        self.admit_to_apps(caller, Scope::ChannelsRead).await?;
        let row = caller.find(&self.directory.read().apps, id)?;
        Ok(self.app_of_row(&row))
    }

    pub async fn developer_apps(&self, caller: &Caller, paging: Paging) -> Result<Page<AppView>> {
        self.admit_to_apps(caller, Scope::ChannelsRead).await?;
        Ok(paging
            .over(caller.all(&self.directory.read().apps), |app| app.id)?
            .map(|app| self.app_of_row(app)))
    }

    /// The apps that the caller can connect with: the org's own, and then the install's.
    pub async fn offered_apps(&self, caller: &Caller) -> Result<Vec<AppView>> {
        self.admit_to_apps(caller, Scope::ChannelsRead).await?;
        let directory = self.directory.read();
        let offered = directory.apps.of_org(caller.org).chain(directory.apps.of_org(OrgId::NIL));
        Ok(offered.map(|app| self.app_of_row(app)).collect())
    }

    pub async fn create_developer_app(
        &self,
        caller: &Caller,
        request: AppRequest,
    ) -> Result<Written<AppView>> {
        self.admit_to_apps(caller, Scope::ChannelsWrite).await?;
        let id: AppId = caller.new_id();
        if let Some(earlier) = self.created_earlier::<DeveloperApp>(caller, id).await? {
            return earlier.try_map(|record| self.app_of_record(record));
        }
        require_live(caller)?;
        let mut problems = Problems::default();
        let (provider, known) = (request.provider.trim().to_lowercase(), needing_apps());
        if !known.contains(&provider.as_str()) {
            let cause = format!("Developer apps are for {}. The others need none.", known.join(", "));
            problems.add("unknown_provider", "provider", cause);
        }
        let name = checked_name("name", &request.name, &mut problems);
        let client_id = checked_key("client_id", &request.client_id, &mut problems);
        let client_secret = checked_key("client_secret", &request.client_secret, &mut problems);
        let mut api_url: Option<String> = None;
        if let Some(typed) = request.api_url.as_deref().map(str::trim).filter(|typed| !typed.is_empty()) {
            match self.net.vet(typed).await {
                Ok(url) => api_url = Some(url[..url::Position::AfterPath].into()),
                Err(why) => problems.add(why.code(), "api_url", why.to_string()),
            }
        }
        problems.finish()?;

        let secret = self.vault.put(caller.org, id.uuid(), &client_secret).await?;
        let created = DeveloperAppEvent::Created { provider, name, client_id, api_url, secret };
        let create =
            |tx: Tx, app: Loaded<DeveloperApp>| std::future::ready(Ok(tx.stage(&app, vec![created.clone()])));
        let stored = self.create_within(caller, |directory| &directory.apps, MAX_APPS, id, create).await;
        self.discard_unused(caller.org, [secret], &stored).await;
        stored?.try_map(|record| self.app_of_record(record))
    }

    pub async fn update_developer_app(
        &self,
        caller: &Caller,
        id: AppId,
        update: AppUpdate,
    ) -> Result<Written<AppView>> {
        self.developer_app_to_change(caller, id).await?;
        let mut problems = Problems::default();
        let name = update.name.map(|name| checked_name("name", &name, &mut problems));
        let typed = update.client_secret.map(|typed| checked_key("client_secret", &typed, &mut problems));
        problems.finish()?;

        let secret = match typed {
            Some(typed) => Some(self.vault.put(caller.org, id.uuid(), &typed).await?),
            None => None,
        };
        let decide = |app: &DeveloperApp, _| {
            let renamed =
                name.clone().filter(|name| *name != app.name).map(|name| DeveloperAppEvent::Renamed { name });
            Ok(secret
                .map(|secret| DeveloperAppEvent::SecretReplaced { secret })
                .into_iter()
                .chain(renamed)
                .collect())
        };
        let stored = self.decide(caller, id, decide).await;
        self.discard_unused(caller.org, secret, &stored).await;
        stored?.try_map(|record| self.app_of_record(record))
    }

    /// Its channels go on until their tokens must be renewed, and then need a reconnect.
    pub async fn delete_developer_app(&self, caller: &Caller, id: AppId) -> Result<Deleted> {
        self.developer_app_to_change(caller, id).await?;
        self.decide(caller, id, |_: &DeveloperApp, _| Ok(vec![DeveloperAppEvent::Deleted])).await?;
        Ok(Deleted::of::<DeveloperApp>(id))
    }

    async fn developer_app_to_change(&self, caller: &Caller, id: AppId) -> Result<()> {
        self.admit_to_apps(caller, Scope::ChannelsWrite).await?;
        caller.find(&self.directory.read().apps, id)?;
        require_live(caller)
    }

    /// The org's or the install's app of this id, unless it has been deleted.
    pub(crate) fn usable_app(&self, org: OrgId, id: AppId) -> Option<Arc<Row<DeveloperApp>>> {
        let directory = self.directory.read();
        directory.apps.get(org, id).or_else(|| directory.apps.get(OrgId::NIL, id)).cloned()
    }

    /// The app with its secret, for calls to its provider. The secret is never for the caller.
    pub async fn registration(&self, org: OrgId, id: AppId) -> Result<Option<Registration>> {
        let Some((secret, app)) = self.usable_app(org, id).and_then(|app| Some((app.secret?, app))) else {
            return Ok(None);
        };
        Ok(Some(Registration {
            client_id: app.client_id.clone(),
            client_secret: self.secret(app.org, id.uuid(), secret).await?,
            api_url: app.api_url.as_deref().map(str::parse).transpose().map_err(Refusal::internal)?,
        }))
    }

    /// New tokens, by the present secret of the grant's app. Only one renewal of a grant may run at a time.
    pub async fn renew_grant(
        &self,
        org: OrgId,
        provider: &Provider,
        grant: &Grant,
        deadline: Time,
    ) -> Result<Grant, Failure> {
        let mut app = None;
        if let Some(id) = grant.app.filter(|_| grant.refresh_token.is_some()) {
            let unread = |refusal: Refusal| {
                Failure::new(Class::Transient, refusal.code(), "Crier could not read the developer app.")
            };
            let deleted = "The token cannot be renewed, since its developer app was deleted.";
            let found = self.registration(org, id).await.map_err(unread)?;
            app = Some(found.ok_or_else(|| Failure::new(Class::AuthRevoked, "auth_revoked", deleted))?);
        }
        provider.renew(&self.net, app.as_ref(), grant, deadline).await
    }
}
