use crier_app::engagement::{ReadingView, Summary, SummaryQuery};
use crier_domain::ids::TargetId;

use super::prelude::*;

pub fn routes() -> Routes {
    Routes::default().routes(routes!(list_readings)).routes(routes!(get_engagement_summary))
}

/// List a target's engagement readings
#[utoipa::path(get, path = "/v1/post_targets/{id}/engagement", tag = "engagement", params(("id" = TargetId, Path)),
    responses((status = OK, body = inline(Listing<ReadingView>))))]
async fn list_readings(
    State(app): State<App>,
    Id(id): Id<TargetId>,
    Call(caller, _): Call,
) -> Result<Json<Listing<ReadingView>>> {
    Ok(reply::whole(format!("/v1/post_targets/{id}/engagement"), app.readings(&caller, id).await?))
}

/// Sum engagement by post, channel or template
#[utoipa::path(get, path = "/v1/engagement/summary", tag = "engagement", params(SummaryQuery),
    responses((status = OK, body = Summary)))]
async fn get_engagement_summary(
    State(app): State<App>,
    Call(caller, query): Call<SummaryQuery>,
) -> Result<Json<Summary>> {
    Ok(Json(app.engagement_summary(&caller, query).await?))
}
