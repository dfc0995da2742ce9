//! API keys.

use std::time::Duration;

use crier_domain::brands::checked_name;
use crier_domain::ids::{BrandId, KeyId};
use crier_domain::keys::{ApiKey, Grant, KeyEvent, Scope, Token};
use crier_domain::paging::{Page, Paging};
use crier_domain::time::HOUR;
use crier_domain::{Actor, Problems, Record, Refusal, Time, TypedId};
use crier_log::{Loaded, Tx};
use serde::{Deserialize, Serialize};

use crate::writing::Object;
use crate::{App, Caller, Result, Written};

const MAX_KEYS: usize = 100_000;

impl Object for ApiKey {
    const NOUN: &'static str = "API key";

    /// A key for all brands is out of sight of a key for one.
    fn brand(&self, _: KeyId) -> Option<BrandId> {
        Some(self.grant.brand.unwrap_or_default())
    }
}

#[derive(Debug, Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = ApiKeyRequest)]
pub struct KeyRequest {
    #[serde(default)]
    #[schema(required)]
    pub name: String,
    /// By default, the caller's scopes except `posts:approve`, `keys:write`, `audit:read` and `ads:write`.
    pub scopes: Option<Vec<Scope>>,
    /// Limits the key to one brand, by id or slug.
    pub brand: Option<String>,
    #[schema(value_type = Option<Time>)]
    pub expires_at: Option<String>,
}

/// How a secret is replaced.
#[derive(Debug, Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RollRequest {
    /// How long the old one goes on working. The default is 24.
    #[schema(maximum = 168)]
    pub overlap_hours: Option<u32>,
}

impl RollRequest {
    pub(crate) fn overlap(&self) -> Result<Duration> {
        match self.overlap_hours.unwrap_or(24) {
            hours @ 0..=168 => Ok(HOUR * hours),
            _ => Err(Refusal::invalid("out_of_range", "overlap_hours", "`overlap_hours` is from 0 to 168.")),
        }
    }
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = ApiKey)]
pub struct KeyView {
    pub id: KeyId,
    pub object: &'static str,
    pub livemode: bool,
    pub name: String,
    /// Its prefix and last four characters.
    pub hint: String,
    /// Shown only when the key is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    pub scopes: Vec<Scope>,
    pub brand: Option<BrandId>,
    pub expires_at: Option<Time>,
    pub revoked_at: Option<Time>,
    pub created_at: Time,
}

impl KeyView {
    pub(crate) fn new(id: KeyId, key: &ApiKey) -> Self {
        let ApiKey { name, hint, grant, revoked_at, created_at, .. } = key.clone();
        let Grant { mode, scopes, brand, expires_at } = grant;
        let livemode = mode.is_live();
        Self {
            id,
            object: "api_key",
            livemode,
            name,
            hint,
            secret: None,
            scopes,
            brand,
            expires_at,
            revoked_at,
            created_at,
        }
    }

    fn of(record: &Record) -> Result<Self> {
        Ok(Self::new(record.id.into(), &record.state()?))
    }

    fn with_secret(self, token: Token) -> Written<Self> {
        Written { object: Self { secret: Some(token.expose()), ..self }, replayed: false }
    }
}

fn created(name: &str, grant: &Grant, token: &Token, lineage: KeyId) -> Vec<KeyEvent> {
    vec![KeyEvent::Created {
        name: name.into(),
        grant: grant.clone(),
        digest: token.digest(),
        hint: token.hint(),
        lineage,
    }]
}

impl Caller {
    fn key(&self) -> Result<KeyId> {
        match self.origin.actor {
            Actor::Key(id) => Ok(id),
            _ => Err(Refusal::not_found("API key", "self")),
        }
    }

    fn check_may_hand_out(&self, grant: &Grant) -> Result<()> {
        if let Some(scope) = grant.scopes.iter().find(|scope| !scope.is_for_keys()) {
            return Err(
                Refusal::forbidden("key_too_wide", format!("No key can have `{scope}`.")).at("scopes")
            );
        }
        if self.person().is_some() {
            grant.scopes.iter().try_for_each(|scope| self.require(*scope))?;
            return self.require_recent_authentication();
        }
        match self.grant.exceeded_by(grant).filter(|_| self.key().is_ok()) {
            Some((param, cause)) => Err(Refusal::forbidden("key_too_wide", cause).at(param)),
            None => Ok(()),
        }
    }
}

impl App {
    pub async fn keys(&self, caller: &Caller, paging: Paging) -> Result<Page<KeyView>> {
        self.admit(caller, Scope::KeysWrite).await?;
        Ok(paging
            .over(caller.all(&self.directory.read().keys), |key| key.id)?
            .map(|key| KeyView::new(key.id, key)))
    }

    pub async fn create_key(&self, caller: &Caller, request: KeyRequest) -> Result<Written<KeyView>> {
        self.admit(caller, Scope::KeysWrite).await?;
        let id = caller.new_id();
        if let Some(earlier) = self.created_earlier::<ApiKey>(caller, id).await? {
            earlier.once(id)?;
        }

        let mut problems = Problems::default();
        let name = checked_name("name", &request.name, &mut problems);
        let expires_at =
            request.expires_at.map(|text| text.parse::<Time>().map_err(|error| error.at("expires_at")));
        let expires_at = problems.keep(expires_at.transpose())?.flatten();
        if expires_at.is_some_and(|end| end <= Time::now()) {
            problems.add("time_in_past", "expires_at", "`expires_at` has passed.");
        }
        problems.finish()?;
        let mut scopes = request.scopes.unwrap_or_default();
        if scopes.is_empty() {
            scopes.extend(caller.grant.scopes.iter().filter(|scope| !scope.is_sensitive()));
        }
        scopes.sort();
        scopes.dedup();
        let brand = self.brand_filter(caller, request.brand.as_deref())?;
        let grant =
            Grant { mode: caller.mode(), scopes, brand, expires_at: expires_at.or(caller.grant.expires_at) };
        caller.check_may_hand_out(&grant)?;

        let token = Token::generate(grant.mode, &mut rand::rng());
        let create = |tx: Tx, key: Loaded<ApiKey>| {
            std::future::ready(Ok(tx.stage(&key, created(&name, &grant, &token, id))))
        };
        let record =
            self.create_within(caller, |directory| &directory.keys, MAX_KEYS, id, create).await?.once(id)?;
        Ok(KeyView::of(&record)?.with_secret(token))
    }

    /// Replaces a key with one that has the same rights and expiry. `None` is the caller's own, which
    /// needs no scope.
    pub async fn roll_key(
        &self,
        caller: &Caller,
        id: Option<KeyId>,
        request: RollRequest,
    ) -> Result<Written<KeyView>> {
        let id = id.map_or_else(|| caller.key(), Ok)?;
        let is_own = caller.key().is_ok_and(|own| own == id);
        if !is_own {
            self.admit(caller, Scope::KeysWrite).await?;
        }
        let _room = self.take_room(caller, |directory| &directory.keys, MAX_KEYS).await?;
        let (overlap, to) = (request.overlap()?, KeyId::generate());
        let token = Token::generate(caller.mode(), &mut rand::rng());
        let roll = |tx: Tx, old: Loaded<ApiKey>| {
            let ApiKey { name, grant, lineage, rolled_to, revoked_at, .. } = &old.state;
            if !is_own {
                caller.check_may_hand_out(grant)?;
            }
            if revoked_at.is_some() || rolled_to.is_some() || old.state.has_expired(tx.now()) {
                return Err(Refusal::conflict(
                    "api_key_ended",
                    "The key has been rolled or revoked, or has expired.",
                ));
            }
            tx.stage(&Loaded::<ApiKey>::new(caller.org, to), created(name, grant, &token, *lineage));
            let expires_at = grant.expires_at.into_iter().fold(tx.now() + overlap, Time::min);
            Ok(tx.stage(&old, vec![KeyEvent::Rolled { to, expires_at }]))
        };
        self.change(caller, id, |tx, old| std::future::ready(roll(tx, old))).await?.once(id)?;
        let record = self.read::<ApiKey>(caller, to).await?;
        Ok(KeyView::of(&record)?.with_secret(token))
    }

    pub async fn revoke_key(&self, caller: &Caller, id: KeyId) -> Result<Written<KeyView>> {
        self.admit(caller, Scope::KeysWrite).await?;
        let revoke =
            |key: &ApiKey, _| Ok(Vec::from_iter(key.revoked_at.is_none().then_some(KeyEvent::Revoked)));
        self.decide(&caller.even_if_read_only(), id, revoke).await?.try_map(|record| KeyView::of(&record))
    }
}
