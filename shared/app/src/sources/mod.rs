//! Ad accounts and analytics sources: connecting and removing them. `round` reads them.

mod round;
mod view;

use std::sync::Arc;

use crier_domain::brands::checked_name;
use crier_domain::claims::{Claim, ClaimEvent};
use crier_domain::directory::{Directory, Row, Table};
use crier_domain::ids::BrandId;
use crier_domain::keys::Scope;
use crier_domain::paging::{Page, Paging};
use crier_domain::sources::{Ads, Kind, Link, Provider, Source, SourceEvent, Web};
use crier_domain::time::zone_name;
use crier_domain::{Mode, Problems, Record, Refusal, TypedId};
use crier_log::{Loaded, Tx};
use crier_platforms::oauth::Grant;
use crier_platforms::sources::{Connecting, Readable, Reader};
use serde::Deserialize;
use serde_json::{Map, Value};
pub(crate) use view::notices;
pub use view::{FieldView, Identity, Notice, ProviderView, SourceView, providers};

use crate::writing::Object;
use crate::{App, Caller, Deleted, Result, Written};

pub const MAX_SOURCES: usize = 1000;
const MAX_GOALS: usize = 20;
const MAX_GOAL_LENGTH: usize = 120;

pub trait SourceKind: Readable {
    const READ: Scope;
    const WRITE: Scope;
    /// The field that names its provider.
    const PARAM: &'static str;

    fn table(directory: &Directory) -> &Table<Source<Self>>;
}

impl SourceKind for Ads {
    const READ: Scope = Scope::AdsRead;
    const WRITE: Scope = Scope::AdsWrite;
    const PARAM: &'static str = "network";

    fn table(directory: &Directory) -> &Table<Source<Self>> {
        &directory.ad_accounts
    }
}

impl SourceKind for Web {
    const READ: Scope = Scope::BrandsRead;
    const WRITE: Scope = Scope::BrandsWrite;
    const PARAM: &'static str = "provider";

    fn table(directory: &Directory) -> &Table<Source<Self>> {
        &directory.analytics_sources
    }
}

impl<K: Kind> Object for Source<K> {
    const NOUN: &'static str = K::NOUN;

    fn brand(&self, _: K::Id) -> Option<BrandId> {
        Some(self.brand)
    }

    fn is_deleted(&self) -> bool {
        self.deleted
    }
}

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields, default)]
#[schema(as = AnalyticsSourceRequest)]
pub struct SourceRequest {
    /// Its id or slug.
    #[schema(required)]
    pub brand: String,
    /// `sandbox` with a test key; `plausible` or `ga4` with a live key.
    #[schema(required)]
    pub provider: String,
    /// In place of the provider's own name for it.
    pub name: Option<String>,
    /// The site's IANA zone, where the provider does not name it. The default is the brand's.
    pub timezone: Option<String>,
    /// The goals or events that count as signups: 20 at most.
    pub goals: Vec<String>,
    /// The provider's credentials.
    #[schema(value_type = Object)]
    pub settings: Map<String, Value>,
    /// From a person's consent, in place of pasted tokens.
    #[serde(skip)]
    pub grant: Option<Grant>,
}

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct AdAccountRequest {
    /// Its id or slug.
    #[schema(required)]
    pub brand: String,
    /// `sandbox` with a test key; `reddit` or `meta` with a live key.
    #[schema(required)]
    pub network: String,
    /// In place of the account's own name.
    pub name: Option<String>,
    /// The account's id and credentials.
    #[schema(value_type = Object)]
    pub settings: Map<String, Value>,
}

impl From<AdAccountRequest> for SourceRequest {
    fn from(AdAccountRequest { brand, network, name, settings }: AdAccountRequest) -> Self {
        Self { brand, provider: network, name, settings, ..Self::default() }
    }
}

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SourceReconnect {
    /// All of the provider's settings, for the same account or site.
    #[schema(value_type = Object)]
    pub settings: Map<String, Value>,
    /// An analytics source's new goals. Its last 30 days are read again with them.
    pub goals: Option<Vec<String>>,
    #[serde(skip)]
    pub grant: Option<Grant>,
}

#[derive(Debug, Default, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SourceFilter {
    /// Its id or slug.
    pub brand: Option<String>,
}

fn reader<K: Readable>(provider: Provider) -> Result<&'static dyn Reader<K>> {
    K::reader(provider).ok_or_else(|| Refusal::internal(format_args!("{provider} has no {}", K::NOUN)))
}

/// Test mode reaches only the sandbox, and live mode never does.
fn checked_provider<K: SourceKind>(typed: &str, mode: Mode) -> Result<Provider> {
    let known = typed.trim().parse().ok().filter(|provider| K::reader(*provider).is_some());
    let (code, cause) = match (known, mode) {
        (Some(Provider::Sandbox), Mode::Live) => ("wrong_mode", "A sandbox needs a test key.".into()),
        (Some(provider), Mode::Live) | (Some(provider @ Provider::Sandbox), _) => return Ok(provider),
        (Some(_), _) => ("wrong_mode", "A test key reaches only `sandbox`. Use a live key.".into()),
        (None, _) => {
            let names: Vec<_> = providers::<K>().iter().map(|provider| provider.id.to_string()).collect();
            ("unknown_provider", format!("`{}` is one of {}.", K::PARAM, names.join(", ")))
        }
    };
    Err(Refusal::invalid(code, K::PARAM, cause))
}

fn checked_goals(typed: &[String], problems: &mut Problems) -> Vec<String> {
    let mut goals: Vec<_> =
        typed.iter().map(|goal| goal.trim().to_owned()).filter(|goal| !goal.is_empty()).collect();
    goals.sort();
    goals.dedup();
    problems.limit_count("goals", goals.len(), MAX_GOALS);
    if goals.iter().any(|goal| goal.chars().count() > MAX_GOAL_LENGTH || goal.contains(char::is_control)) {
        problems.add(
            "too_long",
            "goals",
            format!("A goal is one line of up to {MAX_GOAL_LENGTH} characters."),
        );
    }
    goals
}

fn checked_zone(typed: &str, problems: &mut Problems) -> String {
    let name = zone_name(typed);
    if name.is_none() {
        problems.add("invalid_timezone", "timezone", "Give an IANA time zone, such as `America/New_York`.");
    }
    name.unwrap_or_default()
}

fn shown<K: SourceKind>(stored: Written<Arc<Record>>) -> Result<Written<SourceView>> {
    stored.try_map(|record| SourceView::of::<K>(&record))
}

impl App {
    /// Those that the caller sees, of one brand or of all, oldest first.
    pub(crate) fn sources_of<K: SourceKind>(
        &self,
        caller: &Caller,
        brand: Option<BrandId>,
    ) -> Vec<Arc<Row<Source<K>>>> {
        let directory = self.directory.read();
        let all = caller.all(K::table(&directory));
        all.filter(|row| brand.is_none_or(|brand| brand == row.state.brand)).cloned().collect()
    }

    pub async fn connected_source<K: SourceKind>(&self, caller: &Caller, id: K::Id) -> Result<SourceView> {
        self.admit(caller, K::READ).await?;
        Ok(SourceView::of_row(&*caller.find(K::table(&self.directory.read()), id)?))
    }

    pub async fn sources<K: SourceKind>(
        &self,
        caller: &Caller,
        filter: SourceFilter,
        paging: Paging,
    ) -> Result<Page<SourceView>> {
        self.admit(caller, K::READ).await?;
        let rows = self.sources_of::<K>(caller, self.brand_filter(caller, filter.brand.as_deref())?);
        Ok(paging.over(rows.into_iter(), |row| row.id)?.map(|row| SourceView::of_row(&*row)))
    }

    /// Its last 30 days are read at once.
    pub async fn connect_source<K: SourceKind>(
        &self,
        caller: &Caller,
        request: SourceRequest,
    ) -> Result<Written<SourceView>> {
        self.admit(caller, K::WRITE).await?;
        let (id, mode) = (caller.new_id::<K::Id>(), caller.mode());
        if let Some(earlier) = self.created_earlier::<Source<K>>(caller, id).await? {
            return shown::<K>(earlier);
        }
        let mut problems = Problems::default();
        let brand = problems.keep(self.find_brand(caller, &request.brand))?;
        let provider = problems.keep(checked_provider::<K>(&request.provider, mode))?.unwrap_or_default();
        let name = request.name.map(|name| checked_name("name", &name, &mut problems));
        let goals = &checked_goals(&request.goals, &mut problems);
        let timezone = request.timezone.map(|typed| checked_zone(&typed, &mut problems));
        problems.finish()?;
        let (brand, own_zone) =
            brand.map(|brand| (brand.id, brand.settings.timezone.clone())).unwrap_or_default();

        let (settings, timezone) = (&request.settings.into(), &timezone.unwrap_or(own_zone));
        let connecting =
            Connecting { id: id.uuid(), settings, grant: request.grant.as_ref(), goals, timezone };
        let mut link = self.verify_source::<K>(caller, provider, &connecting).await?;
        link.name = name.unwrap_or(link.name);
        let connected = &SourceEvent::Connected { mode, brand, provider, link: link.clone() };
        let create = |tx: Tx, source: Loaded<Source<K>>| async move {
            let source = tx.stage(&source, vec![connected.clone()]);
            let claim = tx.load::<Claim>(caller.org, source.state.claim(caller.org)).await?;
            if claim.state.holder.is_some() {
                let cause =
                    format!("This {} is connected already. Its figures would be counted twice.", K::NOUN);
                return Err(Refusal::conflict("already_connected", cause).at("settings"));
            }
            tx.stage(&claim, vec![ClaimEvent::Taken { holder: id.uuid() }]);
            Ok(source)
        };
        let stored = self.create_within::<Source<K>, _>(caller, K::table, MAX_SOURCES, id, create).await;
        self.discard_unused(caller.org, link.secret, &stored).await;
        shown::<K>(stored?)
    }

    /// It keeps its figures, and the days that it missed are read.
    pub async fn reconnect_source<K: SourceKind>(
        &self,
        caller: &Caller,
        id: K::Id,
        request: SourceReconnect,
    ) -> Result<Written<SourceView>> {
        self.admit(caller, K::WRITE).await?;
        let before = caller.find(K::table(&self.directory.read()), id)?;
        let mut problems = Problems::default();
        let goals = &checked_goals(request.goals.as_ref().unwrap_or(&before.link.goals), &mut problems);
        problems.finish()?;
        let (settings, timezone) = (&request.settings.into(), &before.link.timezone);
        let connecting =
            Connecting { id: id.uuid(), settings, grant: request.grant.as_ref(), goals, timezone };
        let link = self.verify_source::<K>(caller, before.provider, &connecting).await?;
        let link = Link { name: before.link.name.clone(), ..link };
        let stored = self.decide::<Source<K>>(caller, id, |source, _| source.reconnect(&link)).await;
        self.discard_unused(caller.org, link.secret, &stored).await;
        shown::<K>(stored?)
    }

    /// Verifies the settings with the provider, and seals the credentials.
    async fn verify_source<K: SourceKind>(
        &self,
        caller: &Caller,
        provider: Provider,
        connecting: &Connecting<'_>,
    ) -> Result<Link> {
        caller.check_writable()?;
        let (mut link, credentials) = reader::<K>(provider)?.connect(&self.net, connecting).await?;
        if caller.mode().is_live() {
            link.secret = Some(self.vault.put(caller.org, connecting.id, &credentials).await?);
        }
        Ok(link)
    }

    /// Has it read now, and not only at its daily time.
    pub async fn refresh_source<K: SourceKind>(
        &self,
        caller: &Caller,
        id: K::Id,
    ) -> Result<Written<SourceView>> {
        self.admit(caller, K::WRITE).await?;
        let rest = self.settings.scheduling.readings.rest();
        shown::<K>(self.decide::<Source<K>>(caller, id, |source, now| source.refresh(rest, now)).await?)
    }

    /// Its credentials are erased, and its figures leave every summary and report.
    pub async fn delete_source<K: SourceKind>(&self, caller: &Caller, id: K::Id) -> Result<Deleted> {
        self.admit(caller, K::WRITE).await?;
        let delete = |tx: Tx, source: Loaded<Source<K>>| async move {
            let claim = tx.load::<Claim>(caller.org, source.state.claim(caller.org)).await?;
            tx.stage(&claim, vec![ClaimEvent::Released]);
            Ok(tx.stage(&source, vec![SourceEvent::Deleted]))
        };
        self.change::<Source<K>, _>(caller, id, delete).await?;
        Ok(Deleted::of::<Source<K>>(id))
    }
}
