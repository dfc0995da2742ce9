//! The client and its guard.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::Method;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use crate::error::root_of;
use crate::{Allowed, Cause, NetError, Refused, Request};

const MAX_URL_BYTES: usize = 2048;
const VET_TIMEOUT: Duration = Duration::from_secs(3);
/// Covers DNS, TCP and TLS. It is below callers' timeouts, so that a host that is down is reported
/// as never reached rather than as silent.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// A request written just as the server closes an idle connection looks like one that was read and
/// never answered. Common servers wait 2 s or more before they close, so Crier lets go first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Client(Arc<Pools>);

/// A resolver is not told the scheme, so each scheme has a pool with a resolver of its own. They
/// are made on first use, since reading the system's certificates takes a while and can fail.
struct Pools {
    allowed: Allowed,
    plain: OnceLock<Result<reqwest::Client, Cause>>,
    secure: OnceLock<Result<reqwest::Client, Cause>>,
}

impl Client {
    pub fn new(allowed: Allowed) -> Self {
        Self(Arc::new(Pools { allowed, plain: OnceLock::new(), secure: OnceLock::new() }))
    }

    /// Checks a URL when it is submitted. A name that does not resolve now passes, since the check
    /// runs again on every connection.
    pub async fn vet(&self, url: &str) -> Result<Url, Refused> {
        let url = url.trim();
        if url.len() > MAX_URL_BYTES {
            return Err(Refused::InvalidUrl("is longer than 2,048 bytes"));
        }
        if url.contains(char::is_control) {
            return Err(Refused::InvalidUrl("holds a control character"));
        }
        let url = Url::parse(url)
            .map_err(|_| Refused::InvalidUrl("cannot be read; write it as https://example.com/path"))?;
        let secure = self.check(&url)?;
        if let Some(name) = url.domain() {
            match tokio::time::timeout(VET_TIMEOUT, tokio::net::lookup_host((name, 0))).await {
                Ok(Ok(found)) => drop(permitted(&self.0.allowed, found, secure)?),
                _ if !secure && self.0.allowed.is_none() => return Err(Refused::HttpsRequired),
                _ => {}
            }
        }
        Ok(url)
    }

    pub fn get(&self, url: Url) -> Request<'_> {
        self.request(Method::GET, url)
    }

    pub fn post(&self, url: Url) -> Request<'_> {
        self.request(Method::POST, url)
    }

    pub fn request(&self, method: Method, url: Url) -> Request<'_> {
        Request::new(self, method, url)
    }

    /// Checks what needs no look-up, and tells whether the URL uses TLS.
    fn check(&self, url: &Url) -> Result<bool, Refused> {
        let secure = match url.scheme() {
            "https" => true,
            "http" => false,
            _ => return Err(Refused::InvalidUrl("must begin with https://")),
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Refused::InvalidUrl("must not hold a user name or password"));
        }
        match url.host() {
            Some(Host::Ipv4(address)) => self.0.allowed.check(IpAddr::V4(address), secure)?,
            Some(Host::Ipv6(address)) => self.0.allowed.check(IpAddr::V6(address), secure)?,
            Some(Host::Domain(_)) => {}
            None => return Err(Refused::InvalidUrl("has no host")),
        }
        Ok(secure)
    }

    pub(crate) fn pool_for(&self, url: &Url) -> Result<&reqwest::Client, NetError> {
        let secure = self.check(url)?;
        let pool = if secure { &self.0.secure } else { &self.0.plain };
        let pool = pool.get_or_init(|| build(Guard { allowed: self.0.allowed.clone(), secure }));
        pool.as_ref().map_err(|cause| cause.clone().into())
    }
}

fn build(guard: Guard) -> Result<reqwest::Client, Cause> {
    // This fails only when a provider is installed already, which serves as well.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds without CMake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder()
        .user_agent(concat!("Crier/", env!("CARGO_PKG_VERSION")))
        .no_proxy()
        .http1_only()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT);
    let builder = if guard.secure { builder } else { builder.tls_certs_only([]) };
    builder.dns_resolver(guard).build().map_err(|error| Cause::Unsendable(root_of(&error).to_string()))
}

struct Guard {
    allowed: Allowed,
    secure: bool,
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let (allowed, secure) = (self.allowed.clone(), self.secure);
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            Ok(Box::new(permitted(&allowed, found, secure)?.into_iter()) as Addrs)
        })
    }
}

/// Those of a name's addresses that may be reached, or the reason why none may.
fn permitted(
    allowed: &Allowed,
    found: impl Iterator<Item = SocketAddr>,
    secure: bool,
) -> Result<Vec<SocketAddr>, Refused> {
    let mut refusal = None;
    let mut passes =
        |address: IpAddr| allowed.check(address, secure).map_err(|why| refusal = Some(why)).is_ok();
    let kept: Vec<_> = found.filter(|address| passes(address.ip())).collect();
    match refusal {
        Some(refusal) if kept.is_empty() => Err(refusal),
        _ => Ok(kept),
    }
}
