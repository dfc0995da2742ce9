//! Probes. Neither looks at Postgres, since publishing goes on without it.

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use crier_log::Log;

pub fn health(log: Log) -> Router {
    Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(ready)).with_state(log)
}

async fn ready(State(log): State<Log>) -> (StatusCode, &'static str) {
    if log.is_ready() && log.end().await.is_ok() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the event log is out of reach\n")
    }
}
