//! Who is signed in, and the cookies that say so.

use std::net::SocketAddr;
use std::time::Duration;

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum::response::Response;
use cookie::{Cookie, SameSite};
use crier_app::{App, Caller, Result};
use crier_domain::ids::{OrgId, RequestId};
use crier_domain::{Mode, Refusal};
use crier_signin::{SESSION_LIFETIME, Session, SignIn, Token, Visitor};

use crate::reply::{Refused, redirect};

pub(crate) const SESSION_COOKIE: &str = "crier_session";

/// Someone who is signed in.
#[derive(Clone)]
pub struct Person {
    pub name: String,
    pub email: String,
    /// What each of this session's forms must carry.
    pub csrf: String,
    /// The orgs that this session reaches, with their names.
    pub orgs: Vec<(OrgId, String)>,
    pub unread_notifications: usize,
    /// Whether they run the install.
    pub is_operator: bool,
    /// What the use cases take.
    pub proof: crier_app::Person,
    pub session: Session,
}

/// The person whose session this request carries.
pub async fn person(app: &App, request: &Parts, id: RequestId) -> Result<Option<Person>> {
    let door = Door::of(request)?;
    let Some(token) = door.token(SESSION_COOKIE) else { return Ok(None) };
    let Some(session) = door.sign_in.session(&token, id).await? else { return Ok(None) };
    let proof = session.person;
    let reached = app.memberships(proof.user).into_iter().filter(|membership| match proof.sso {
        Some(own) => membership.org == own,
        None => !membership.require_sso && (proof.has_second_factor || !membership.require_mfa),
    });
    Ok(Some(Person {
        name: session.user.name.clone(),
        email: session.user.email.to_string(),
        csrf: session.csrf.clone(),
        orgs: reached.map(|membership| (membership.org, membership.name)).collect(),
        unread_notifications: app.unread_notifications(&proof).await,
        is_operator: session.is_operator,
        proof,
        session,
    }))
}

/// An org that the person is not in is not found.
pub async fn caller(app: &App, person: &Person, org: OrgId, mode: Mode) -> Result<Caller> {
    app.member_caller(&person.proof, org, mode).await
}

/// What a page needs in order to sign someone in.
pub(crate) struct Door {
    pub sign_in: SignIn,
    pub visitor: Visitor,
    headers: HeaderMap,
}

impl Door {
    fn of(request: &Parts) -> Result<Self> {
        let (Some(sign_in), Some(ConnectInfo(client))) =
            (request.extensions.get::<SignIn>(), request.extensions.get::<ConnectInfo<SocketAddr>>())
        else {
            return Err(Refusal::internal("the listener does not say who the client is"));
        };
        let agent = request.headers.get(header::USER_AGENT).and_then(|agent| agent.to_str().ok());
        let visitor = Visitor { address: client.ip(), device: device(agent.unwrap_or_default()) };
        Ok(Self { sign_in: sign_in.clone(), visitor, headers: request.headers.clone() })
    }

    fn is_secure(&self) -> bool {
        self.sign_in.app.settings.public_url.scheme() == "https"
    }

    /// The prefix keeps a sibling domain from planting the cookie. Browsers take it only over HTTPS.
    fn cookie_name(&self, name: &str) -> String {
        if self.is_secure() { format!("__Host-{name}") } else { name.into() }
    }

    pub fn token(&self, cookie: &str) -> Option<Token> {
        crate::guard::cookie(&self.headers, &self.cookie_name(cookie)).map(Token::from)
    }

    pub fn keep(&self, mut response: Response, cookie: &str, token: &Token, lifetime: Duration) -> Response {
        let cookie = Cookie::build((self.cookie_name(cookie), token.expose()))
            .path("/")
            .http_only(true)
            .secure(self.is_secure())
            .same_site(SameSite::Lax)
            .max_age(lifetime.try_into().unwrap_or_default());
        if let Ok(line) = cookie.to_string().try_into() {
            response.headers_mut().append(header::SET_COOKIE, line);
        }
        response
    }

    pub fn forget(&self, response: Response, cookie: &str) -> Response {
        self.keep(response, cookie, &"".into(), Duration::ZERO)
    }

    /// Gives the browser its session, and sends it on.
    pub fn enter(&self, token: &Token, next: &str, notice: &str) -> Response {
        self.keep(redirect(own_address(next), notice), SESSION_COOKIE, token, SESSION_LIFETIME)
    }
}

impl FromRequestParts<App> for Door {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Refused> {
        Ok(Self::of(parts)?)
    }
}

/// `next` comes from a link, which must not lead someone who has just signed in to another site.
pub(crate) fn own_address(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}

/// Enough to know one's own sessions by, and too little to track anyone.
fn device(agent: &str) -> String {
    // Each also claims to be those that follow it.
    const BROWSERS: [(&str, &str); 7] = [
        ("Edg", "Edge"),
        ("OPR/", "Opera"),
        ("Firefox/", "Firefox"),
        ("FxiOS/", "Firefox"),
        ("Chrome/", "Chrome"),
        ("CriOS/", "Chrome"),
        ("Safari/", "Safari"),
    ];
    const SYSTEMS: [(&str, &str); 7] = [
        ("iPhone", "iPhone"),
        ("iPad", "iPad"),
        ("Android", "Android"),
        ("CrOS", "ChromeOS"),
        ("Windows", "Windows"),
        ("Mac OS", "macOS"),
        ("Linux", "Linux"),
    ];
    let find =
        |known: &[(&str, &'static str)]| known.iter().find(|(mark, _)| agent.contains(mark)).map(|it| it.1);
    let browser = find(&BROWSERS).unwrap_or("A browser");
    find(&SYSTEMS).map_or_else(|| browser.into(), |system| format!("{browser} on {system}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_of_this_site_is_followed() {
        assert_eq!(own_address("/o/org_1/test/posts?q=a%20b"), "/o/org_1/test/posts?q=a%20b");
        for foreign in ["", "https://a.example", "//a.example", "/\\a.example", "/\t/a.example", "a.example"]
        {
            assert_eq!(own_address(foreign), "/");
        }
    }

    #[test]
    fn a_device_is_named_by_its_browser_and_system() {
        let phone =
            "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/131.0.0.0 Mobile Safari/537.36";
        assert_eq!([phone, "curl/8.5.0"].map(device), ["Chrome on Android", "A browser"]);
    }
}
