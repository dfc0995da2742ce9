//! Every error is `{"error": text}`.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use crier_domain::Refusal;
use crier_domain::refusal::Kind;
use crier_domain::relay::admin::Expected;
use crier_relay::adapters::ConfigView;
use serde_json::json;

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub struct Error {
    status: StatusCode,
    text: String,
    retry_after: Option<Duration>,
    asks_for_basic: bool,
}

impl Error {
    pub fn new(status: StatusCode, text: impl Into<String>) -> Self {
        Self { status, text: text.into(), retry_after: None, asks_for_basic: false }
    }

    pub fn asking_for_basic(self) -> Self {
        Self { asks_for_basic: self.status == StatusCode::UNAUTHORIZED, ..self }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let status = match (refusal.kind, refusal.code()) {
            (_, Expected::UNSTATED) => StatusCode::PRECONDITION_REQUIRED,
            (_, Expected::STALE) => StatusCode::PRECONDITION_FAILED,
            (_, ConfigView::ADAPTER_FAULT) => StatusCode::BAD_GATEWAY,
            (Kind::Malformed | Kind::Invalid, _) => StatusCode::BAD_REQUEST,
            (Kind::Unauthenticated, _) => StatusCode::UNAUTHORIZED,
            (Kind::Forbidden, _) => StatusCode::FORBIDDEN,
            (Kind::NotFound, _) => StatusCode::NOT_FOUND,
            (Kind::Conflict, _) => StatusCode::CONFLICT,
            (Kind::TooLarge, _) => StatusCode::PAYLOAD_TOO_LARGE,
            (Kind::RateLimited(_), _) => StatusCode::TOO_MANY_REQUESTS,
            (Kind::Unavailable, _) => StatusCode::SERVICE_UNAVAILABLE,
            (Kind::Internal, _) => {
                tracing::error!(%refusal, "a request to the relay failed");
                return Self::new(StatusCode::INTERNAL_SERVER_ERROR, "Something went wrong in the server.");
            }
        };
        let messages: Vec<_> = refusal.problems().iter().map(|problem| problem.message.as_str()).collect();
        let retry_after = if let Kind::RateLimited(wait) = refusal.kind { Some(wait) } else { None };
        Self { retry_after, ..Self::new(status, messages.join(" ")) }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let retry_after = self.retry_after.map(|wait| [(RETRY_AFTER, wait.as_secs() + 1)]);
        let challenge = self.asks_for_basic.then_some([(WWW_AUTHENTICATE, r#"Basic realm="relaysms""#)]);
        (self.status, retry_after, challenge, Json(json!({ "error": self.text }))).into_response()
    }
}

pub async fn no_route() -> Error {
    Error::new(StatusCode::NOT_FOUND, "There is no such route.")
}

pub async fn no_method() -> Error {
    Error::new(StatusCode::METHOD_NOT_ALLOWED, "This route does not take that method.")
}
