use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use crier_domain::relay::gateways::{GatewayChanges, GatewayId, Listing};
use crier_relay::Relay;
use crier_relay::gateways::{GatewayFilter, GatewayView, NewGateway, Suggestion};
use serde::Deserialize;

use crate::Door;
use crate::auth::Caller;
use crate::browser::Base;
use crate::error::Result;
use crate::extract::{Body, Id, IfMatch, Query, Tagged};

pub fn public_routes() -> Router<Door> {
    Router::new().route("/v1/gateway-clients", get(list_public))
}

pub fn routes() -> Router<Door> {
    Router::new()
        .route("/v1/gateway-clients/registry", get(list).post(register))
        .route("/v1/gateway-clients/registry/suggest", get(suggest))
        .route("/v1/gateway-clients/registry/{id}", get(show).patch(update).delete(delete))
}

async fn list_public(
    State(relay): State<Relay>,
    Query(filter): Query<GatewayFilter>,
) -> Result<Json<Vec<Listing>>> {
    Ok(Json(relay.public_gateways(&filter).await?))
}

async fn list(State(relay): State<Relay>, Caller(admin): Caller) -> Result<Json<Vec<GatewayView>>> {
    Ok(Json(relay.gateways(&admin).await?))
}

async fn show(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Id(id): Id<GatewayId>,
) -> Result<Tagged<GatewayView>> {
    Ok(Tagged(relay.gateway(&admin, id).await?))
}

#[derive(Deserialize)]
struct Number {
    msisdn: String,
}

async fn suggest(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Query(number): Query<Number>,
) -> Result<Json<Suggestion>> {
    Ok(Json(relay.suggest_gateway(&admin, &number.msisdn)?))
}

async fn register(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    base: Base,
    Body(new): Body<NewGateway>,
) -> Result<impl IntoResponse> {
    let registered = relay.register_gateway(&admin, new).await?;
    let location = base.location(format!("/v1/gateway-clients/registry/{}", registered.value.id));
    Ok((StatusCode::CREATED, location, Tagged(registered)))
}

async fn update(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Id(id): Id<GatewayId>,
    IfMatch(expected): IfMatch,
    Body(changes): Body<GatewayChanges>,
) -> Result<Tagged<GatewayView>> {
    Ok(Tagged(relay.update_gateway(&admin, id, &expected, &changes).await?))
}

async fn delete(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Id(id): Id<GatewayId>,
    IfMatch(expected): IfMatch,
) -> Result<StatusCode> {
    relay.delete_gateway(&admin, id, &expected).await?;
    Ok(StatusCode::NO_CONTENT)
}
