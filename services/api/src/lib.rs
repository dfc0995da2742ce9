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
use crier_app::App;
pub use health::health;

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
