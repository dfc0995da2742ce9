use crier_app::posts::{Preview, TemplatePreviewRequest};
use crier_app::templates::{
    TemplateFilter, TemplateRequest, TemplateUpdate, TemplateView, VersionQuery, VersionView,
};
use crier_domain::templates::{Definition, TemplateId};

use super::prelude::*;

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(list_templates, create_template))
        .routes(routes!(preview_template))
        .routes(routes!(get_template, update_template, delete_template))
        .routes(routes!(list_template_versions, create_template_version))
}

/// List templates
#[utoipa::path(get, path = "/v1/templates", tag = "templates", params(PagingParams, TemplateFilter),
    responses((status = OK, body = inline(Listing<TemplateView>))))]
async fn list_templates(
    State(app): State<App>,
    List(caller, paging, filter): List<TemplateFilter>,
) -> Result<Json<Listing<TemplateView>>> {
    Ok(reply::page("/v1/templates", app.templates(&caller, filter, paging).await?))
}

/// Create a template
#[utoipa::path(post, path = "/v1/templates", tag = "templates", request_body = TemplateRequest,
    responses((status = CREATED, body = TemplateView)))]
async fn create_template(
    State(app): State<App>,
    Write(caller, request): Write<TemplateRequest>,
) -> Result<Response> {
    Ok(reply::created(app.create_template(&caller, request).await?))
}

/// Preview a template
///
/// Renders a saved version, or one given in the request, and stores nothing.
#[utoipa::path(post, path = "/v1/templates/preview", tag = "templates", request_body = TemplatePreviewRequest,
    responses((status = OK, body = Preview)))]
async fn preview_template(
    State(app): State<App>,
    Write(caller, request): Write<TemplatePreviewRequest>,
) -> Result<Json<Preview>> {
    Ok(Json(app.preview_template(&caller, request).await?))
}

/// Read a template
#[utoipa::path(get, path = "/v1/templates/{id}", tag = "templates", params(("id" = TemplateId, Path), VersionQuery),
    responses((status = OK, body = TemplateView)))]
async fn get_template(
    State(app): State<App>,
    Id(id): Id<TemplateId>,
    Call(caller, query): Call<VersionQuery>,
) -> Result<Json<TemplateView>> {
    Ok(Json(app.template(&caller, id, query).await?))
}

/// Update a template
///
/// A change to anything but `name` and `approval` makes a new version.
#[utoipa::path(post, path = "/v1/templates/{id}", tag = "templates", params(("id" = TemplateId, Path)),
    request_body = TemplateUpdate, responses((status = OK, body = TemplateView)))]
async fn update_template(
    State(app): State<App>,
    Id(id): Id<TemplateId>,
    Write(caller, update): Write<TemplateUpdate>,
) -> Result<Response> {
    Ok(reply::changed(app.update_template(&caller, id, update).await?))
}

/// Delete a template
///
/// Posts that were made from it keep their text.
#[utoipa::path(delete, path = "/v1/templates/{id}", tag = "templates", params(("id" = TemplateId, Path)),
    responses((status = OK, body = Deleted)))]
async fn delete_template(
    State(app): State<App>,
    Id(id): Id<TemplateId>,
    Call(caller, _): Call,
) -> Result<Json<Deleted>> {
    Ok(Json(app.delete_template(&caller, id).await?))
}

/// List a template's versions
#[utoipa::path(get, path = "/v1/templates/{id}/versions", tag = "templates", params(("id" = TemplateId, Path), PagingParams),
    responses((status = OK, body = inline(Listing<VersionView>))))]
async fn list_template_versions(
    State(app): State<App>,
    Id(id): Id<TemplateId>,
    List(caller, paging, _): List,
) -> Result<Json<Listing<VersionView>>> {
    Ok(reply::page(format!("/v1/templates/{id}/versions"), app.template_versions(&caller, id, paging).await?))
}

/// Add a version to a template
///
/// It takes nothing over from the version before it.
#[utoipa::path(post, path = "/v1/templates/{id}/versions", tag = "templates", params(("id" = TemplateId, Path)),
    request_body = Definition, responses((status = CREATED, body = TemplateView)))]
async fn create_template_version(
    State(app): State<App>,
    Id(id): Id<TemplateId>,
    Write(caller, definition): Write<Definition>,
) -> Result<Response> {
    Ok(reply::created(app.create_template_version(&caller, id, definition).await?))
}
