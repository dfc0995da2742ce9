//! The REST API. Handlers only translate: every rule is in `crier_app`.

mod auth;
mod extract;
mod health;
mod openapi;
mod problem;
mod reply;
mod routes;

use axum::Router;
use axum::middleware::from_fn_with_state;
use crier_app::{App, Settings};
pub use health::health;

/// The OpenAPI document that the router serves.
pub fn document(settings: &Settings) -> serde_json::Value {
    let document = routes::keyed().merge(routes::public()).into_openapi();
    serde_json::json!(openapi::complete(document, settings))
}

pub fn router(app: App) -> Router {
    let keyed = routes::keyed().route_layer(from_fn_with_state(app.clone(), auth::authenticate));
    let (router, document) = keyed.merge(routes::public()).split_for_parts();
    router
        .merge(openapi::routes(document, &app.settings))
        .fallback(problem::no_route)
        .method_not_allowed_fallback(problem::no_method)
        .layer(from_fn_with_state(app.clone(), problem::identify))
        .with_state(app)
}
