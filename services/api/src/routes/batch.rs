use crier_app::posts::{MAX_BATCH, PostRequest, PostView};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::prelude::*;
use crate::extract::{fingerprint, json};
use crate::problem::ProblemDetails;

pub fn routes() -> Routes {
    Routes::default().routes(routes!(create_posts))
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct BatchRequest {
    /// Each is read on its own, so that one that is malformed does not stop the others.
    #[schema(value_type = Vec<PostRequest>, min_items = 1, max_items = 100)]
    posts: Vec<Box<RawValue>>,
}

/// What creating one of the posts alone would have given.
#[derive(Serialize, utoipa::ToSchema)]
struct BatchResult {
    /// Its place in the request, from 0.
    index: usize,
    /// 201, or the status of the refusal.
    status: u16,
    /// Whether an earlier request with the same Idempotency-Key created it.
    replayed: bool,
    post: Option<PostView>,
    error: Option<ProblemDetails>,
}

/// Create up to 100 posts
///
/// Each succeeds or fails on its own. With an Idempotency-Key, sending the batch again, with the
/// posts that failed put right in their places, creates only those.
#[utoipa::path(post, path = "/v1/posts/batch", tag = "posts", request_body = BatchRequest,
    responses((status = OK, body = inline(Listing<BatchResult>))))]
async fn create_posts(
    State(app): State<App>,
    Write(caller, batch): Write<BatchRequest>,
) -> Result<Json<Listing<BatchResult>>> {
    // One past the limit is enough for the batch to be refused.
    let items = batch.posts.iter().take(MAX_BATCH + 1).enumerate().map(|(index, item)| {
        let item = item.get().as_bytes();
        Ok((caller.for_item(index, || fingerprint(&[item])), json(item).map_err(|refused| refused.0)?))
    });
    let items = items.collect();
    let results =
        app.create_posts(&caller, items).await?.into_iter().enumerate().map(|(index, result)| match result {
            Ok(written) => BatchResult {
                index,
                status: 201,
                replayed: written.replayed,
                post: Some(written.object),
                error: None,
            },
            Err(refusal) => {
                let error =
                    ProblemDetails::new(refusal, caller.origin.request.unwrap_or_default(), &app.settings);
                BatchResult { index, status: error.status, replayed: false, post: None, error: Some(error) }
            }
        });
    Ok(reply::whole("/v1/posts/batch", results.collect()))
}
