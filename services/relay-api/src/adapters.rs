use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use crier_domain::relay::adapter_jobs::AdapterJobId;
use crier_domain::relay::adapters::AdapterId;
use crier_domain::relay::manifest::Settings;
use crier_relay::Relay;
use crier_relay::adapters::{AdapterView, ConfigView, JobView};
use serde::Deserialize;

use crate::Door;
use crate::auth::Caller;
use crate::browser::Base;
use crate::error::Result;
use crate::extract::{Body, Id, IfMatch, Tagged};

pub fn routes() -> Router<Door> {
    Router::new()
        .route("/v1/platforms/adapters", get(list).post(install))
        .route("/v1/platforms/adapters/jobs/{id}", get(job))
        .route("/v1/platforms/adapters/{id}", get(show).patch(switch).delete(remove))
        .route("/v1/platforms/adapters/{id}/update", post(update))
        .route("/v1/platforms/adapters/{id}/jobs", get(jobs))
        .route("/v1/platforms/adapters/{id}/config", get(config).patch(configure))
        .route("/v1/platforms/adapters/{id}/setup", post(set_up))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Install {
    source_url: String,
    tag: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Update {
    tag: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Switch {
    enabled: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Configure {
    settings: Settings,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SetUp {
    inputs: Settings,
}

async fn list(State(relay): State<Relay>, Caller(admin): Caller) -> Result<Json<Vec<AdapterView>>> {
    Ok(Json(relay.list_adapters(&admin).await?))
}

async fn show(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Id(id): Id<AdapterId>,
) -> Result<Tagged<AdapterView>> {
    Ok(Tagged(relay.show_adapter(&admin, id).await?))
}

async fn switch(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Id(id): Id<AdapterId>,
    IfMatch(expected): IfMatch,
    Body(body): Body<Switch>,
) -> Result<Tagged<AdapterView>> {
    Ok(Tagged(relay.switch_adapter(&admin, id, &expected, body.enabled).await?))
}

async fn remove(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Id(id): Id<AdapterId>,
    IfMatch(expected): IfMatch,
) -> Result<StatusCode> {
    relay.remove_adapter(&admin, id, &expected).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn accepted(base: Base, job: JobView) -> impl IntoResponse {
    (StatusCode::ACCEPTED, base.location(format!("/v1/platforms/adapters/jobs/{}", job.id)), Json(job))
}

async fn install(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    base: Base,
    Body(body): Body<Install>,
) -> Result<impl IntoResponse> {
    Ok(accepted(base, relay.install_adapter(&admin, &body.source_url, body.tag.as_deref()).await?))
}

async fn update(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Id(id): Id<AdapterId>,
    base: Base,
    Body(body): Body<Update>,
) -> Result<impl IntoResponse> {
    Ok(accepted(base, relay.update_adapter(&admin, id, body.tag.as_deref()).await?))
}

async fn job(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Id(id): Id<AdapterJobId>,
) -> Result<Json<JobView>> {
    Ok(Json(relay.adapter_job(&admin, id).await?))
}

async fn jobs(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Id(id): Id<AdapterId>,
) -> Result<Json<Vec<JobView>>> {
    Ok(Json(relay.adapter_jobs(&admin, id).await?))
}

async fn config(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Id(id): Id<AdapterId>,
) -> Result<Tagged<ConfigView>> {
    Ok(Tagged(relay.adapter_config(&admin, id).await?))
}

async fn configure(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Id(id): Id<AdapterId>,
    IfMatch(expected): IfMatch,
    Body(body): Body<Configure>,
) -> Result<Tagged<ConfigView>> {
    Ok(Tagged(relay.configure_adapter(&admin, id, &expected, body.settings).await?))
}

async fn set_up(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Id(id): Id<AdapterId>,
    IfMatch(expected): IfMatch,
    Body(body): Body<SetUp>,
) -> Result<Tagged<ConfigView>> {
    Ok(Tagged(relay.set_up_adapter(&admin, id, &expected, body.inputs).await?))
}
