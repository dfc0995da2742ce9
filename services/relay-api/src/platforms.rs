//! What apps, and the platforms that they sign in to, may read without credentials.

use std::fmt::Write;

use axum::extract::{RawQuery, State};
use axum::http::header;
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use axum::{Json, Router};
use crier_domain::relay::manifest::Settings;
use crier_relay::Relay;
use crier_relay::adapters::{PlatformFilter, PlatformView};

use crate::Door;
use crate::error::Result;
use crate::extract::{Name, Query, query_pairs};

pub fn routes() -> Router<Door> {
    Router::new()
        .route("/v1/platforms", get(list))
        .route("/v1/platforms/{name}/oauth/client-metadata.json", get(client_metadata))
        .route("/v1/platforms/{name}/oauth/callback", get(callback))
}

async fn list(
    State(relay): State<Relay>,
    Query(filter): Query<PlatformFilter>,
) -> Result<Json<Vec<PlatformView>>> {
    Ok(Json(relay.platforms(&filter).await?))
}

async fn client_metadata(State(relay): State<Relay>, Name(name): Name) -> Result<Json<Settings>> {
    Ok(Json(relay.client_metadata(&name).await?))
}

/// The app normally catches this address first. A browser that reaches it is shown the parameters.
async fn callback(
    State(relay): State<Relay>,
    Name(name): Name,
    RawQuery(query): RawQuery,
) -> Result<impl IntoResponse> {
    relay.client_metadata(&name).await?;
    let mut page = String::from(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n<title>Authorization</title>\n\
         <h1>Authorization</h1>\n<p>Go back to the app to finish. The platform answered:</p>\n<dl>\n",
    );
    for (name, value) in query_pairs(query.as_deref()) {
        let _ = writeln!(page, "<dt>{}</dt><dd><code>{}</code></dd>", escaped(&name), escaped(&value));
    }
    page.push_str("</dl>\n</html>\n");
    // The address holds an authorization code.
    let headers = [
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    Ok((headers, Html(page)))
}

/// For the content of an element.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
