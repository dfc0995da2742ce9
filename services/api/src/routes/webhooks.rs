use crier_app::keys::RollRequest;
use crier_app::webhooks::{
    DeliveryAttemptView, DeliveryFilter, DeliveryView, EndpointRequest, EndpointUpdate, EndpointView,
    ReplayRequest, ReplayView,
};
use crier_domain::ids::{DeliveryId, EndpointId};

use super::prelude::*;

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(list_webhook_endpoints, create_webhook_endpoint))
        .routes(routes!(get_webhook_endpoint, update_webhook_endpoint, delete_webhook_endpoint))
        .routes(routes!(roll_webhook_secret))
        .routes(routes!(replay_webhooks))
        .routes(routes!(list_webhook_deliveries))
        .routes(routes!(get_webhook_delivery))
        .routes(routes!(list_webhook_attempts))
        .routes(routes!(resend_webhook_delivery))
}

/// List endpoints
#[utoipa::path(get, path = "/v1/webhook_endpoints", tag = "webhooks", params(PagingParams),
    responses((status = OK, body = inline(Listing<EndpointView>))))]
async fn list_webhook_endpoints(
    State(app): State<App>,
    List(caller, paging, _): List,
) -> Result<Json<Listing<EndpointView>>> {
    Ok(reply::page("/v1/webhook_endpoints", app.endpoints(&caller, paging).await?))
}

/// Create an endpoint
#[utoipa::path(post, path = "/v1/webhook_endpoints", tag = "webhooks", request_body = EndpointRequest,
    responses((status = CREATED, body = EndpointView)))]
async fn create_webhook_endpoint(
    State(app): State<App>,
    Write(caller, request): Write<EndpointRequest>,
) -> Result<Response> {
    Ok(reply::created(app.create_endpoint(&caller, request).await?))
}

/// Read an endpoint
#[utoipa::path(get, path = "/v1/webhook_endpoints/{id}", tag = "webhooks", params(("id" = EndpointId, Path)),
    responses((status = OK, body = EndpointView)))]
async fn get_webhook_endpoint(
    State(app): State<App>,
    Id(id): Id<EndpointId>,
    Call(caller, _): Call,
) -> Result<Json<EndpointView>> {
    Ok(Json(app.endpoint(&caller, id).await?))
}

/// Update, disable or enable an endpoint
#[utoipa::path(post, path = "/v1/webhook_endpoints/{id}", tag = "webhooks", params(("id" = EndpointId, Path)),
    request_body = EndpointUpdate, responses((status = OK, body = EndpointView)))]
async fn update_webhook_endpoint(
    State(app): State<App>,
    Id(id): Id<EndpointId>,
    Write(caller, update): Write<EndpointUpdate>,
) -> Result<Response> {
    Ok(reply::changed(app.update_endpoint(&caller, id, update).await?))
}

/// Delete an endpoint
#[utoipa::path(delete, path = "/v1/webhook_endpoints/{id}", tag = "webhooks", params(("id" = EndpointId, Path)),
    responses((status = OK, body = Deleted)))]
async fn delete_webhook_endpoint(
    State(app): State<App>,
    Id(id): Id<EndpointId>,
    Call(caller, _): Call,
) -> Result<Json<Deleted>> {
    Ok(Json(app.delete_endpoint(&caller, id).await?))
}

/// Replace an endpoint's signing secret
#[utoipa::path(post, path = "/v1/webhook_endpoints/{id}/roll_secret", tag = "webhooks", params(("id" = EndpointId, Path)),
    request_body = Option<RollRequest>, responses((status = OK, body = EndpointView)))]
async fn roll_webhook_secret(
    State(app): State<App>,
    Id(id): Id<EndpointId>,
    Write(caller, request): Write<RollRequest>,
) -> Result<Response> {
    Ok(reply::changed(app.roll_secret(&caller, id, request).await?))
}

/// Send an endpoint every event since a time
#[utoipa::path(post, path = "/v1/webhook_endpoints/{id}/replay", tag = "webhooks", params(("id" = EndpointId, Path)),
    request_body = ReplayRequest, responses((status = ACCEPTED, body = ReplayView)))]
async fn replay_webhooks(
    State(app): State<App>,
    Id(id): Id<EndpointId>,
    Write(caller, request): Write<ReplayRequest>,
) -> Result<Response> {
    Ok(reply::accepted(app.replay(&caller, id, request).await?))
}

/// List an endpoint's deliveries
#[utoipa::path(get, path = "/v1/webhook_endpoints/{id}/deliveries", tag = "webhooks",
    params(("id" = EndpointId, Path), PagingParams, DeliveryFilter),
    responses((status = OK, body = inline(Listing<DeliveryView>))))]
async fn list_webhook_deliveries(
    State(app): State<App>,
    Id(id): Id<EndpointId>,
    List(caller, paging, filter): List<DeliveryFilter>,
) -> Result<Json<Listing<DeliveryView>>> {
    Ok(reply::page(
        format!("/v1/webhook_endpoints/{id}/deliveries"),
        app.deliveries(&caller, id, filter, paging).await?,
    ))
}

/// Read a delivery
#[utoipa::path(get, path = "/v1/webhook_deliveries/{id}", tag = "webhooks", params(("id" = DeliveryId, Path)),
    responses((status = OK, body = DeliveryView)))]
async fn get_webhook_delivery(
    State(app): State<App>,
    Id(id): Id<DeliveryId>,
    Call(caller, _): Call,
) -> Result<Json<DeliveryView>> {
    Ok(Json(app.delivery(&caller, id).await?))
}

/// List a delivery's attempts
#[utoipa::path(get, path = "/v1/webhook_deliveries/{id}/attempts", tag = "webhooks", params(("id" = DeliveryId, Path)),
    responses((status = OK, body = inline(Listing<DeliveryAttemptView>))))]
async fn list_webhook_attempts(
    State(app): State<App>,
    Id(id): Id<DeliveryId>,
    Call(caller, _): Call,
) -> Result<Json<Listing<DeliveryAttemptView>>> {
    Ok(reply::whole(
        format!("/v1/webhook_deliveries/{id}/attempts"),
        app.delivery_attempts(&caller, id).await?,
    ))
}

/// Send a delivery again
#[utoipa::path(post, path = "/v1/webhook_deliveries/{id}/resend", tag = "webhooks", params(("id" = DeliveryId, Path)),
    responses((status = ACCEPTED, body = DeliveryView)))]
async fn resend_webhook_delivery(
    State(app): State<App>,
    Id(id): Id<DeliveryId>,
    Write(caller, _): Write,
) -> Result<Response> {
    Ok(reply::accepted(app.resend(&caller, id).await?))
}
