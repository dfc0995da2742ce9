//! What browsers need: whose pages may act, what may be cached, and whole URLs.

use std::convert::Infallible;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use url::Url;

use crate::error::{Error, Result};
use crate::{Door, Settings};

fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// HTTP/2 has it in the URI.
fn host(parts: &Parts) -> Option<&str> {
    text(&parts.headers, header::HOST).or(parts.uri.authority().map(|authority| authority.as_str()))
}

fn is_web_origin(settings: &Settings, page: &Url) -> bool {
    settings.web_origins.iter().chain(&settings.public_url).any(|allowed| allowed.origin() == page.origin())
}

/// Refuses a request that a page of another site made.
pub fn check_origin(parts: &Parts, settings: &Settings) -> Result<()> {
    let Some(page) = text(&parts.headers, header::ORIGIN).or(text(&parts.headers, header::REFERER)) else {
        return Ok(());
    };
    let is_allowed = Url::parse(page).is_ok_and(|page| {
        // TLS usually ends at a proxy, so the scheme that this request came by says nothing.
        let own = host(parts).and_then(|host| Url::parse(&format!("{}://{host}", page.scheme())).ok());
        own.is_some_and(|own| own.origin() == page.origin()) || is_web_origin(settings, &page)
    });
    if is_allowed {
        Ok(())
    } else {
        Err(Error::new(StatusCode::FORBIDDEN, "Pages of that origin may not do this."))
    }
}

/// Cross-origin resource sharing, for the web origins alone.
pub async fn share_with_web_origins(State(door): State<Door>, request: Request, next: Next) -> Response {
    let is_allowed = |origin: &&HeaderValue| {
        origin
            .to_str()
            .is_ok_and(|origin| Url::parse(origin).is_ok_and(|page| is_web_origin(&door.settings, &page)))
    };
    let origin = request.headers().get(header::ORIGIN).filter(is_allowed).cloned();
    let mut response = match origin {
        Some(_) if request.method() == Method::OPTIONS => {
            let allowed = [
                (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PATCH, DELETE"),
                (header::ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type, if-match"),
            ];
            (StatusCode::NO_CONTENT, allowed).into_response()
        }
        _ => next.run(request).await,
    };
    let headers = response.headers_mut();
    headers.append(header::VARY, HeaderValue::from_static("origin"));
    if let Some(origin) = origin {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(header::ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("etag, location"));
    }
    response
}

pub async fn keep_private(response: Response) -> impl IntoResponse {
    ([(header::CACHE_CONTROL, "private, no-store")], response)
}

/// The start of this listener's URLs, as the caller reaches it.
pub struct Base(String);

impl Base {
    pub fn link(&self, path: impl std::fmt::Display) -> String {
        format!("{}{path}", self.0)
    }

    pub fn location(&self, path: impl std::fmt::Display) -> [(HeaderName, String); 1] {
        [(header::LOCATION, self.link(path))]
    }
}

impl FromRequestParts<Door> for Base {
    type Rejection = Infallible;

    /// Forged headers mislead only their sender, since these replies are never cached.
    async fn from_request_parts(parts: &mut Parts, door: &Door) -> Result<Self, Infallible> {
        let scheme =
            text(&parts.headers, "x-forwarded-proto").filter(|scheme| *scheme == "https").unwrap_or("http");
        Ok(Self(match &door.settings.public_url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None => format!("{scheme}://{}", host(parts).unwrap_or("localhost")),
        }))
    }
}
