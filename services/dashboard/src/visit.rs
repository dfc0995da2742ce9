//! What a handler and its template know of the request. Templates call it `v`.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use axum::response::Response;
use crier_app::{App, Caller};
use crier_domain::ids::{BrandId, OrgId, RequestId};
use crier_domain::keys::{Grant, Scope};
use crier_domain::{Mode, Refusal, TypedId};

use crate::form::Form;
use crate::guard::cookie;
use crate::reply::{FLASH_COOKIE, Refused, Result, redirect};
use crate::session::Person;

/// Holds the base of the org and mode last visited.
pub(crate) const PLACE_COOKIE: &str = "crier_place";

/// What every page has, signed in or not.
pub struct Frame {
    pub app: App,
    pub request: RequestId,
    pub path: String,
    pub query: Form,
    pub signed_in: Option<Arc<Person>>,
    pub place: Option<Place>,
    params: Vec<(String, String)>,
    flash: Option<String>,
    flash_shown: AtomicBool,
}

/// The org and mode that the navigation is for.
pub struct Place {
    pub org: OrgId,
    pub name: String,
    pub grant: Grant,
    /// What the address of each of its pages begins with.
    pub base: String,
    /// Why nothing can be changed here.
    pub restriction: Option<Refusal>,
}

pub fn base(org: OrgId, mode: Mode) -> String {
    format!("/o/{org}/{mode}")
}

pub(crate) fn parse_place(path: &str) -> Option<(OrgId, Mode)> {
    let mut segments = path.strip_prefix("/o/")?.split('/');
    let (org, mode) = (segments.next()?.parse().ok()?, segments.next()?);
    matches!(mode, "test" | "live").then(|| (org, Mode::from_livemode(mode == "live")))
}

impl Place {
    pub(crate) fn new(app: &App, caller: &Caller) -> Self {
        let org = caller.org;
        let name = app.directory.read().orgs.get(org, org).map(|org| org.name.clone()).unwrap_or_default();
        let restriction = caller.check_writable().err();
        Self { org, name, grant: caller.grant.clone(), base: base(org, caller.mode()), restriction }
    }
}

impl Frame {
    pub(crate) fn new(app: App, parts: &Parts, params: Option<&RawPathParams>, request: RequestId) -> Self {
        Self {
            app,
            request,
            path: parts.uri.path().into(),
            query: Form::decode(parts.uri.query().unwrap_or_default().as_bytes()),
            signed_in: None,
            place: None,
            params: params.into_iter().flatten().map(|(name, value)| (name.into(), value.into())).collect(),
            flash: cookie(&parts.headers, FLASH_COOKIE).filter(|notice| !notice.is_empty()),
            flash_shown: AtomicBool::new(false),
        }
    }

    /// The path's `{name}`.
    pub fn param(&self, name: &str) -> &str {
        self.params.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    /// The path's `{id}`. One that cannot be read is not found.
    pub fn id<I: TypedId>(&self) -> crier_app::Result<I> {
        self.param("id").parse().map_err(|_| Refusal::not_found("page", self.here()))
    }

    /// What the addresses of the org's pages begin with.
    pub fn base(&self) -> &str {
        self.place.as_ref().map_or("", |place| &place.base)
    }

    /// The path, less the base.
    pub fn here(&self) -> &str {
        self.path.strip_prefix(self.base()).unwrap_or(&self.path)
    }

    pub fn csrf(&self) -> &str {
        self.signed_in.as_ref().map_or("", |person| &person.csrf)
    }

    pub fn is_live(&self) -> bool {
        self.place.as_ref().is_some_and(|place| place.grant.mode.is_live())
    }

    /// Whether to offer what needs this scope, such as `posts:write`. The use case has the last word.
    pub fn may(&self, scope: &str) -> bool {
        let allows = |place: &Place| scope.parse::<Scope>().is_ok_and(|scope| place.grant.allows(scope));
        self.place.as_ref().is_some_and(allows)
    }

    /// The notice that the last redirect left. It is shown once.
    pub fn flash(&self) -> Option<&str> {
        self.flash_shown.store(true, Ordering::Relaxed);
        self.flash.as_deref()
    }

    pub(crate) fn has_shown_flash(&self) -> bool {
        self.flash.is_some() && self.flash_shown.load(Ordering::Relaxed)
    }

    /// If a pause holds back this mode's posts: the platforms that it is for, or nothing if it is for all.
    pub fn paused(&self) -> Option<String> {
        self.place.as_ref()?;
        let directory = self.app.directory.read();
        let publishing = directory.publishing();
        let platforms: Vec<_> = publishing.platforms.keys().map(crate::words::label).collect();
        match publishing.install {
            Some(_) => Some(String::new()),
            None => {
                (self.is_live() && !platforms.is_empty()).then(|| format!(" on {}", platforms.join(", ")))
            }
        }
    }

    pub fn restriction(&self) -> Option<&Refusal> {
        self.place.as_ref()?.restriction.as_ref()
    }

    pub fn asset(&self, name: &str) -> String {
        crate::assets::address(name)
    }

    pub fn brand_name(&self, id: &BrandId) -> String {
        let directory = self.app.directory.read();
        let brand = self.place.as_ref().and_then(|place| directory.brands.get(place.org, *id));
        brand.map(|brand| brand.settings.name.clone()).unwrap_or_default()
    }

    /// The brand that the form's `brand` names, or else the org's first.
    pub fn chosen_brand(&self, form: &Form) -> crier_app::Result<Option<BrandId>> {
        let first = || Some(self.app.directory.read().brands.of_org(self.place.as_ref()?.org).next()?.id);
        Ok(form.parse("brand")?.or_else(first))
    }

    /// The id and name of each brand, for a `select`.
    pub fn brand_choices(&self) -> Vec<(String, String)> {
        let directory = self.app.directory.read();
        let brands = self.place.iter().flat_map(|place| directory.brands.of_org(place.org));
        brands.map(|brand| (brand.id.to_string(), brand.settings.name.clone())).collect()
    }
}

/// A request from anyone.
#[derive(Clone)]
pub struct Guest(pub Arc<Frame>);

/// A request from someone who is signed in, outside any org.
#[derive(Clone)]
pub struct Personal {
    pub frame: Arc<Frame>,
    pub person: Arc<Person>,
}

/// A request from a member, in one org and mode.
#[derive(Clone)]
pub struct Visit {
    pub frame: Arc<Frame>,
    pub person: Arc<Person>,
    pub caller: Caller,
}

impl Visit {
    /// Goes to `path` in this org and mode, and shows `notice` there unless it is empty.
    pub fn redirect(&self, path: impl std::fmt::Display, notice: &str) -> Response {
        redirect(&format!("{}{path}", self.base()), notice)
    }
}

fn guarded<T>(found: Option<T>) -> Result<T> {
    found.ok_or_else(|| Refusal::internal("the handler asks for more than its route's access gives").into())
}

impl FromRequestParts<App> for Guest {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self> {
        guarded(parts.extensions.get().cloned()).map(Self)
    }
}

impl FromRequestParts<App> for Personal {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let Guest(frame) = Guest::from_request_parts(parts, app).await?;
        Ok(Self { person: guarded(frame.signed_in.clone())?, frame })
    }
}

impl FromRequestParts<App> for Visit {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let Personal { frame, person } = Personal::from_request_parts(parts, app).await?;
        Ok(Self { frame, person, caller: guarded(parts.extensions.get().cloned())? })
    }
}

macro_rules! framed {
    ($($visit:ty => $field:tt),*) => {$(
        impl Deref for $visit {
            type Target = Frame;

            fn deref(&self) -> &Frame {
                &self.$field
            }
        }
    )*};
}

framed!(Guest => 0, Personal => frame, Visit => frame);
