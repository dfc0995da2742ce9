use crier_app::newsletters::{
    NewsletterFilter, NewsletterPreview, NewsletterRequest, NewsletterUpdate, NewsletterView,
    ScheduleRequest, SettleRequest, TestRequest, TestView, TopPosts, TopPostsQuery,
};
use crier_app::posts::ReviewRequest;
use crier_domain::newsletters::{NewsletterId, Recall};

use super::prelude::*;

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(list_newsletters, create_newsletter))
        .routes(routes!(get_newsletter, update_newsletter))
        .routes(routes!(preview_newsletter))
        .routes(routes!(get_newsletter_preview))
        .routes(routes!(get_top_posts))
        .routes(routes!(test_newsletter))
        .routes(routes!(schedule_newsletter))
        .routes(routes!(unschedule_newsletter))
        .routes(routes!(cancel_newsletter))
        .routes(routes!(approve_newsletter))
        .routes(routes!(reject_newsletter))
        .routes(routes!(retry_newsletter))
        .routes(routes!(mark_newsletter_sent))
}

/// List newsletters
#[utoipa::path(get, path = "/v1/newsletters", tag = "newsletters", params(PagingParams, NewsletterFilter),
    responses((status = OK, body = inline(Listing<NewsletterView>))))]
async fn list_newsletters(
    State(app): State<App>,
    List(caller, paging, filter): List<NewsletterFilter>,
) -> Result<Json<Listing<NewsletterView>>> {
    Ok(reply::page("/v1/newsletters", app.newsletters(&caller, filter, paging).await?))
}

/// Draft a newsletter
///
/// Nothing is sent until it is scheduled.
#[utoipa::path(post, path = "/v1/newsletters", tag = "newsletters", request_body = NewsletterRequest,
    responses((status = CREATED, body = NewsletterView)))]
async fn create_newsletter(
    State(app): State<App>,
    Write(caller, request): Write<NewsletterRequest>,
) -> Result<Response> {
    Ok(reply::created(app.create_newsletter(&caller, request).await?))
}

/// Read a newsletter
#[utoipa::path(get, path = "/v1/newsletters/{id}", tag = "newsletters", params(("id" = NewsletterId, Path)),
    responses((status = OK, body = NewsletterView)))]
async fn get_newsletter(
    State(app): State<App>,
    Id(id): Id<NewsletterId>,
    Call(caller, _): Call,
) -> Result<Json<NewsletterView>> {
    Ok(Json(app.newsletter(&caller, id).await?))
}

/// Edit a draft newsletter
#[utoipa::path(post, path = "/v1/newsletters/{id}", tag = "newsletters", params(("id" = NewsletterId, Path)), request_body = NewsletterUpdate,
    responses((status = OK, body = NewsletterView)))]
async fn update_newsletter(
    State(app): State<App>,
    Id(id): Id<NewsletterId>,
    Write(caller, update): Write<NewsletterUpdate>,
) -> Result<Response> {
    Ok(reply::changed(app.update_newsletter(&caller, id, update).await?))
}

/// Preview a newsletter that is not saved
#[utoipa::path(post, path = "/v1/newsletters/preview", tag = "newsletters", request_body = NewsletterRequest,
    responses((status = OK, body = NewsletterPreview)))]
async fn preview_newsletter(
    State(app): State<App>,
    Write(caller, request): Write<NewsletterRequest>,
) -> Result<Json<NewsletterPreview>> {
    Ok(Json(app.preview_newsletter(&caller, request).await?))
}

/// Preview a newsletter
#[utoipa::path(get, path = "/v1/newsletters/{id}/preview", tag = "newsletters", params(("id" = NewsletterId, Path)),
    responses((status = OK, body = NewsletterPreview)))]
async fn get_newsletter_preview(
    State(app): State<App>,
    Id(id): Id<NewsletterId>,
    Call(caller, _): Call,
) -> Result<Json<NewsletterPreview>> {
    Ok(Json(app.newsletter_preview(&caller, id).await?))
}

/// Get a brand's top posts as Markdown
#[utoipa::path(get, path = "/v1/newsletters/top_posts", tag = "newsletters", params(TopPostsQuery),
    responses((status = OK, body = TopPosts)))]
async fn get_top_posts(
    State(app): State<App>,
    Call(caller, query): Call<TopPostsQuery>,
) -> Result<Json<TopPosts>> {
    Ok(Json(app.top_posts(&caller, query).await?))
}

/// Send a test of a newsletter
///
/// The addresses are not stored. A repeat with the same `Idempotency-Key` mails nobody, even if the first failed.
#[utoipa::path(post, path = "/v1/newsletters/{id}/test", tag = "newsletters", params(("id" = NewsletterId, Path)), request_body = TestRequest,
    responses((status = OK, body = TestView)))]
async fn test_newsletter(
    State(app): State<App>,
    Id(id): Id<NewsletterId>,
    Write(caller, request): Write<TestRequest>,
) -> Result<Response> {
    Ok(reply::changed(app.test_newsletter(&caller, id, request).await?))
}

/// Schedule a draft newsletter, or move a scheduled one
#[utoipa::path(post, path = "/v1/newsletters/{id}/schedule", tag = "newsletters", params(("id" = NewsletterId, Path)), request_body = ScheduleRequest,
    responses((status = OK, body = NewsletterView)))]
async fn schedule_newsletter(
    State(app): State<App>,
    Id(id): Id<NewsletterId>,
    Write(caller, request): Write<ScheduleRequest>,
) -> Result<Response> {
    Ok(reply::changed(app.schedule_newsletter(&caller, id, request).await?))
}

/// Make a newsletter a draft again
///
/// It waits up to 5 seconds for a provider to let go. A delivery that is still `withdrawing` may yet be sent.
#[utoipa::path(post, path = "/v1/newsletters/{id}/unschedule", tag = "newsletters", params(("id" = NewsletterId, Path)),
    responses((status = OK, body = NewsletterView)))]
async fn unschedule_newsletter(
    State(app): State<App>,
    Id(id): Id<NewsletterId>,
    Write(caller, _): Write,
) -> Result<Response> {
    Ok(reply::changed(app.recall_newsletter(&caller, id, Recall::Unschedule).await?))
}

/// Cancel a newsletter
///
/// It waits up to 5 seconds for a provider to let go. A delivery that is still `withdrawing` may yet be sent.
#[utoipa::path(post, path = "/v1/newsletters/{id}/cancel", tag = "newsletters", params(("id" = NewsletterId, Path)),
    responses((status = OK, body = NewsletterView)))]
async fn cancel_newsletter(
    State(app): State<App>,
    Id(id): Id<NewsletterId>,
    Write(caller, _): Write,
) -> Result<Response> {
    Ok(reply::changed(app.recall_newsletter(&caller, id, Recall::Cancel).await?))
}

/// Approve a newsletter
#[utoipa::path(post, path = "/v1/newsletters/{id}/approve", tag = "newsletters", params(("id" = NewsletterId, Path)), request_body = ReviewRequest,
    responses((status = OK, body = NewsletterView)))]
async fn approve_newsletter(
    State(app): State<App>,
    Id(id): Id<NewsletterId>,
    Write(caller, request): Write<ReviewRequest>,
) -> Result<Response> {
    Ok(reply::changed(app.approve_newsletter(&caller, id, request).await?))
}

/// Reject a newsletter
///
/// It becomes a draft again.
#[utoipa::path(post, path = "/v1/newsletters/{id}/reject", tag = "newsletters", params(("id" = NewsletterId, Path)), request_body = ReviewRequest,
    responses((status = OK, body = NewsletterView)))]
async fn reject_newsletter(
    State(app): State<App>,
    Id(id): Id<NewsletterId>,
    Write(caller, request): Write<ReviewRequest>,
) -> Result<Response> {
    Ok(reply::changed(app.reject_newsletter(&caller, id, request).await?))
}

/// Retry a newsletter's deliveries that failed or need attention
///
/// The provider is asked first, and a campaign that it shows as sent is not sent again.
#[utoipa::path(post, path = "/v1/newsletters/{id}/retry", tag = "newsletters", params(("id" = NewsletterId, Path)), request_body = SettleRequest,
    responses((status = OK, body = NewsletterView)))]
async fn retry_newsletter(
    State(app): State<App>,
    Id(id): Id<NewsletterId>,
    Write(caller, request): Write<SettleRequest>,
) -> Result<Response> {
    Ok(reply::changed(app.retry_newsletter(&caller, id, request).await?))
}

/// Say that a newsletter's deliveries that need attention were sent
#[utoipa::path(post, path = "/v1/newsletters/{id}/mark_sent", tag = "newsletters", params(("id" = NewsletterId, Path)), request_body = SettleRequest,
    responses((status = OK, body = NewsletterView)))]
async fn mark_newsletter_sent(
    State(app): State<App>,
    Id(id): Id<NewsletterId>,
    Write(caller, request): Write<SettleRequest>,
) -> Result<Response> {
    Ok(reply::changed(app.mark_newsletter_sent(&caller, id, request).await?))
}
