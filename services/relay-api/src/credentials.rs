use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use crier_domain::relay::credentials::CredentialChanges;
use crier_relay::Relay;
use crier_relay::admin::{CredentialView, NewCredential};

use crate::Door;
use crate::auth::Caller;
use crate::browser::Base;
use crate::error::Result;
use crate::extract::{Body, IfMatch, Name, Tagged};

pub fn routes() -> Router<Door> {
    Router::new()
        .route("/v1/creds", get(list).post(create))
        .route("/v1/creds/{username}", get(show).patch(update).delete(delete))
        .route("/v1/creds/{username}/reset-password", post(reset_password))
        .route("/v1/creds/{username}/revoke-sessions", post(revoke_sessions))
}

async fn list(State(relay): State<Relay>, Caller(admin): Caller) -> Result<Json<Vec<CredentialView>>> {
    Ok(Json(relay.credentials(&admin).await?))
}

async fn show(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Name(username): Name,
) -> Result<Tagged<CredentialView>> {
    Ok(Tagged(relay.credential(&admin, &username).await?))
}

async fn create(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    base: Base,
    Body(new): Body<NewCredential>,
) -> Result<impl IntoResponse> {
    let created = relay.create_credential(&admin, &new).await?;
    Ok((StatusCode::CREATED, base.location(format!("/v1/creds/{}", created.value.username)), Tagged(created)))
}

async fn update(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Name(username): Name,
    IfMatch(expected): IfMatch,
    Body(changes): Body<CredentialChanges>,
) -> Result<Tagged<CredentialView>> {
    Ok(Tagged(relay.update_credential(&admin, &username, &expected, &changes).await?))
}

async fn delete(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Name(username): Name,
    IfMatch(expected): IfMatch,
) -> Result<StatusCode> {
    relay.delete_credential(&admin, &username, &expected).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn reset_password(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Name(username): Name,
    IfMatch(expected): IfMatch,
) -> Result<Tagged<CredentialView>> {
    Ok(Tagged(relay.reset_password(&admin, &username, &expected).await?))
}

async fn revoke_sessions(
    State(relay): State<Relay>,
    Caller(admin): Caller,
    Name(username): Name,
) -> Result<StatusCode> {
    relay.revoke_sessions(&admin, &username).await?;
    Ok(StatusCode::NO_CONTENT)
}
