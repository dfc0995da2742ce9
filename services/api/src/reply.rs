//! The shapes of successful replies.

use axum::Json;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use crier_app::Written;
use crier_domain::paging::Page;
use serde::Serialize;

#[derive(Serialize, utoipa::ToSchema)]
pub struct Listing<T> {
    object: &'static str,
    data: Vec<T>,
    has_more: bool,
    /// The list's path.
    url: String,
}

pub fn page<T>(url: impl Into<String>, page: Page<T>) -> Json<Listing<T>> {
    Json(Listing { object: "list", data: page.items, has_more: page.has_more, url: url.into() })
}

/// A list that is short enough to need no paging.
pub fn whole<T>(url: impl Into<String>, items: Vec<T>) -> Json<Listing<T>> {
    page(url, Page { items, has_more: false })
}

pub fn created(written: Written<impl Serialize>) -> Response {
    reply(StatusCode::CREATED, written)
}

/// For a creation that is never replayed.
pub fn made(object: impl Serialize) -> Response {
    created(Written { object, replayed: false })
}

pub fn changed(written: Written<impl Serialize>) -> Response {
    reply(StatusCode::OK, written)
}

/// For a change whose work is still to come.
pub fn accepted(written: Written<impl Serialize>) -> Response {
    reply(StatusCode::ACCEPTED, written)
}

fn reply(status: StatusCode, written: Written<impl Serialize>) -> Response {
    let mut response = (status, Json(written.object)).into_response();
    if written.replayed {
        response.headers_mut().insert("idempotent-replayed", HeaderValue::from_static("true"));
    }
    response
}
