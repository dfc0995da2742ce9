use crier_app::brands::BrandView;
use crier_domain::brands::Changes;

use super::prelude::*;
use crate::extract::Name;

pub fn routes() -> Routes {
    Routes::default().routes(routes!(list_brands, create_brand)).routes(routes!(get_brand, update_brand))
}

/// List brands
#[utoipa::path(get, path = "/v1/brands", tag = "brands", params(PagingParams),
    responses((status = OK, body = inline(Listing<BrandView>))))]
async fn list_brands(
    State(app): State<App>,
    List(caller, paging, _): List,
) -> Result<Json<Listing<BrandView>>> {
    Ok(reply::page("/v1/brands", app.brands(&caller, paging).await?))
}

/// Create a brand
#[utoipa::path(post, path = "/v1/brands", tag = "brands", request_body = Changes,
    responses((status = CREATED, body = BrandView)))]
async fn create_brand(State(app): State<App>, Write(caller, changes): Write<Changes>) -> Result<Response> {
    Ok(reply::created(app.create_brand(&caller, &changes).await?))
}

/// Read a brand
#[utoipa::path(get, path = "/v1/brands/{id}", tag = "brands", params(("id" = String, Path, description = "Its id or slug")),
    responses((status = OK, body = BrandView)))]
async fn get_brand(
    State(app): State<App>,
    Name(name): Name,
    Call(caller, _): Call,
) -> Result<Json<BrandView>> {
    Ok(Json(app.brand(&caller, &name).await?))
}

/// Update a brand
#[utoipa::path(post, path = "/v1/brands/{id}", tag = "brands", params(("id" = String, Path, description = "Its id or slug")),
    request_body = Changes, responses((status = OK, body = BrandView)))]
async fn update_brand(
    State(app): State<App>,
    Name(name): Name,
    Write(caller, changes): Write<Changes>,
) -> Result<Response> {
    Ok(reply::changed(app.update_brand(&caller, &name, &changes).await?))
}
