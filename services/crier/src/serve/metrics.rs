//! The route that Prometheus scrapes. It has a listener of its own, which stays off the public network.

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use crier_app::App;
use crier_telemetry::metrics;

pub fn router(app: App) -> Router {
    Router::new().route("/metrics", get(scrape)).with_state(app)
}

async fn scrape(State(app): State<App>) -> impl IntoResponse {
    let metrics = metrics::enable();
    let end = app.log.end().await.ok();
    metrics.ready.set(f64::from(end.is_some() && app.log.is_ready()));
    metrics.follower_lag.set(end.map(|end| end.saturating_sub(app.directory.position()) as f64));
    ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics.render())
}
