use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::header;
use axum::response::IntoResponse;
use crier_app::posts::{AttemptView, MarkPublishedRequest, TargetView};
use crier_domain::Refusal;
use crier_domain::ids::{OrgId, TargetId};

use super::prelude::*;

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(get_post_target))
        .routes(routes!(list_attempts))
        .routes(routes!(retry_post_target))
        .routes(routes!(mark_post_target_published))
}

pub fn public_routes() -> Routes {
    Routes::default().routes(routes!(get_sandbox_post))
}

/// Read a target
#[utoipa::path(get, path = "/v1/post_targets/{id}", tag = "post_targets", params(("id" = TargetId, Path)),
    responses((status = OK, body = TargetView)))]
async fn get_post_target(
    State(app): State<App>,
    Id(id): Id<TargetId>,
    Call(caller, _): Call,
) -> Result<Json<TargetView>> {
    Ok(Json(app.target(&caller, id).await?))
}

/// List a target's attempts
#[utoipa::path(get, path = "/v1/post_targets/{id}/attempts", tag = "post_targets", params(("id" = TargetId, Path)),
    responses((status = OK, body = inline(Listing<AttemptView>))))]
async fn list_attempts(
    State(app): State<App>,
    Id(id): Id<TargetId>,
    Call(caller, _): Call,
) -> Result<Json<Listing<AttemptView>>> {
    Ok(reply::whole(format!("/v1/post_targets/{id}/attempts"), app.attempts(&caller, id).await?))
}

/// Retry a target that failed or needs attention
///
/// Look at the platform first if it needs attention: a retry says that the post is not there.
#[utoipa::path(post, path = "/v1/post_targets/{id}/retry", tag = "post_targets", params(("id" = TargetId, Path)),
    responses((status = OK, body = TargetView)))]
async fn retry_post_target(
    State(app): State<App>,
    Id(id): Id<TargetId>,
    Write(caller, _): Write,
) -> Result<Response> {
    Ok(reply::changed(app.retry_target(&caller, id).await?))
}

/// Say that a target that needs attention is on the platform
#[utoipa::path(post, path = "/v1/post_targets/{id}/mark_published", tag = "post_targets", params(("id" = TargetId, Path)),
    request_body = Option<MarkPublishedRequest>, responses((status = OK, body = TargetView)))]
async fn mark_post_target_published(
    State(app): State<App>,
    Id(id): Id<TargetId>,
    Write(caller, request): Write<MarkPublishedRequest>,
) -> Result<Response> {
    Ok(reply::changed(app.mark_published(&caller, id, request).await?))
}

/// See a post that a sandbox has published
#[utoipa::path(get, path = "/orgs/{org}/sandbox/{id}", tag = "post_targets", security(()),
    params(("org" = OrgId, Path), ("id" = TargetId, Path)), responses((status = OK, body = String)))]
async fn get_sandbox_post(
    State(app): State<App>,
    path: std::result::Result<Path<(OrgId, TargetId)>, PathRejection>,
) -> Result<Response> {
    let Path((org, id)) = path.map_err(|_| Refusal::not_found("sandbox post", "at this address"))?;
    let target = app.sandbox_post(org, id).await?;
    let page = format!(
        "{}, emulating {}\n\n{}\n",
        target.channel_name,
        target.platform,
        target.parts.join("\n\n---\n\n")
    );
    Ok(([(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], page).into_response())
}
