//! Counts and traces a router's requests. A request is known by its route, never by its path or client.

use std::time::Instant;

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;

use crate::{Span, SpanKind, Traceparent, metrics};

const METHODS: [&str; 7] = ["GET", "POST", "DELETE", "PUT", "PATCH", "HEAD", "OPTIONS"];

#[derive(Clone, Copy)]
struct Door {
    name: &'static str,
    traced: bool,
}

/// Adds metrics and a span for each request, as far as they are switched on.
pub fn traced(router: Router, door: &'static str) -> Router {
    watched(router, Door { name: door, traced: Span::is_enabled() })
}

/// Adds metrics alone, for a door where the time of a request could point to a person.
pub fn counted(router: Router, door: &'static str) -> Router {
    watched(router, Door { name: door, traced: false })
}

fn watched(router: Router, door: Door) -> Router {
    if door.traced || metrics::get().is_some() {
        router.layer(from_fn_with_state(door, watch))
    } else {
        router
    }
}

async fn watch(State(door): State<Door>, mut request: Request, next: Next) -> Response {
    let began = Instant::now();
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("unmatched", MatchedPath::as_str);
    let method = METHODS.into_iter().find(|known| request.method() == known).unwrap_or("_OTHER");

    let mut span = Span::default();
    if door.traced {
        let related = request.headers().get("traceparent").and_then(|value| value.to_str().ok());
        span = Span::root(SpanKind::Server, || format!("{method} {route}"), related);
    }
    if let Some(traceparent) = span.traceparent() {
        request.extensions_mut().insert(Traceparent(traceparent));
    }
    let response = span.over(next.run(request)).await;

    let status = response.status();
    span.set("http.request.method", method);
    span.set("http.route", route);
    span.set_number("http.response.status_code", status.as_u16());
    if let Some(id) = response.headers().get("request-id").and_then(|id| id.to_str().ok()) {
        span.set("crier.request.id", id);
    }
    if status.is_server_error() {
        span.fail(status.as_u16());
    }
    if let Some(metrics) = metrics::get() {
        metrics.requests.with_label_values(&[door.name, method, route, status.as_str()]).inc();
        metrics.request_seconds.with_label_values(&[door.name]).observe(began.elapsed().as_secs_f64());
    }
    response
}
