//! Reading a request, and the ETags that guard changes. A request of the wrong shape is a 422.

use std::convert::Infallible;
use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::header::{ETAG, IF_MATCH};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use crier_domain::TypedId;
use crier_domain::ids::Uuid;
use crier_domain::relay::admin::Expected;
use crier_relay::admin::Versioned;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

pub const MAX_BODY_BYTES: usize = 1 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

pub fn misshapen(text: impl Into<String>) -> Error {
    Error::new(StatusCode::UNPROCESSABLE_ENTITY, text)
}

/// A JSON body, whatever its `Content-Type`. An empty one is an empty object.
pub struct Body<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let bytes = tokio::time::timeout(BODY_TIMEOUT, Bytes::from_request(request, state))
            .await
            .map_err(|_| {
                Error::new(StatusCode::REQUEST_TIMEOUT, "The body did not arrive within 30 seconds.")
            })?
            .map_err(|rejection| match rejection.status() {
                status @ StatusCode::PAYLOAD_TOO_LARGE => {
                    Error::new(status, "The body is larger than 1 MiB.")
                }
                status => Error::new(status, "The body was cut off."),
            })?;
        read_json(&bytes).map(Self).map_err(misshapen)
    }
}

fn read_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
    let bytes = if bytes.is_empty() { b"{}" } else { bytes };
    if !bytes.starts_with(b"{") {
        return Err("The body must be a JSON object.".into());
    }
    serde_json::from_slice(bytes).map_err(|error| {
        if !error.is_data() {
            return format!("The body is not valid JSON: {error}.");
        }
        // Tracking the path costs time, so it is only done once something is wrong.
        let tracked =
            serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(bytes));
        let path =
            tracked.err().filter(|error| error.path().iter().len() > 0).map(|error| error.path().to_string());
        // Serde quotes a value of the wrong type, and that may be a password or a sender's number.
        let cause = error.to_string();
        let expected = cause.strip_prefix("invalid type").and_then(|rest| rest.rsplit_once(", expected "));
        let cause = expected.map_or_else(|| cause.clone(), |(_, wanted)| format!("expected {wanted}"));
        path.map_or_else(
            || format!("The body is wrong: {cause}."),
            |path| format!("`{path}` is wrong: {cause}."),
        )
    })
}

/// The query. Names that the route does not know are passed over, as are empty values.
pub struct Query<T>(pub T);

pub fn query_pairs(query: Option<&str>) -> impl Iterator<Item = (String, String)> {
    url::form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned()
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let given = query_pairs(parts.uri.query()).filter(|(_, value)| !value.trim().is_empty());
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
        let pairs = serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(query.as_bytes()));
        serde_path_to_error::deserialize(pairs)
            .map(Self)
            .map_err(|error| misshapen(format!("The query is wrong: {error}.")))
    }
}

/// The one variable part of the path.
pub struct Name(pub String);

impl<S: Sync> FromRequestParts<S> for Name {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        match Path::from_request_parts(parts, &()).await {
            Ok(Path(name)) => Ok(Self(name)),
            Err(_) => Err(crate::error::no_route().await),
        }
    }
}

/// A UUID in the path. Anything else names nothing.
pub struct Id<I>(pub I);

impl<S: Sync, I: TypedId> FromRequestParts<S> for Id<I> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Name(id) = Name::from_request_parts(parts, state).await?;
        let id: Uuid = id
            .parse()
            .map_err(|_| Error::new(StatusCode::NOT_FOUND, "Nothing has that id, which is not a UUID."))?;
        Ok(Self(id.into()))
    }
}

pub struct IfMatch(pub Expected);

impl<S: Sync> FromRequestParts<S> for IfMatch {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self(
            parts
                .headers
                .get(IF_MATCH)
                .map_or(Expected::Unstated, |tags| expected(tags.to_str().unwrap_or("?"))),
        ))
    }
}

/// A proxy that compresses a reply marks its ETag as weak, so that mark is passed over.
fn expected(tags: &str) -> Expected {
    let revision = |tag: &str| tag.trim().trim_start_matches("W/").trim_matches('"').parse().ok();
    match tags.trim() {
        "" => Expected::Unstated,
        "*" => Expected::Any,
        tags => Expected::OneOf(tags.split(',').filter_map(revision).collect()),
    }
}

/// One resource, with its `ETag`.
pub struct Tagged<T>(pub Versioned<T>);

impl<T: Serialize> IntoResponse for Tagged<T> {
    fn into_response(self) -> Response {
        ([(ETAG, format!("\"{}\"", self.0.revision))], Json(self.0.value)).into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Login {
        password: Option<String>,
    }

    #[test]
    fn a_body_may_be_empty_or_begin_with_a_byte_order_mark() {
        assert_eq!(read_json(b" \r\n"), Ok(Login { password: None }));
        assert_eq!(
            read_json("\u{feff}{\"password\": \"a\"}".as_bytes()),
            Ok(Login { password: Some("a".into()) })
        );
    }

    #[test]
    fn a_wrong_value_is_named_and_not_repeated() {
        let error = read_json::<Login>(br#"{"password": 31337}"#).unwrap_err();
        assert!(
            error.starts_with("`password` is wrong: expected a string") && !error.contains("31337"),
            "{error}"
        );
    }

    #[test]
    fn broken_json_is_not_blamed_on_a_field() {
        let error = read_json::<Login>(b"{").unwrap_err();
        assert!(error.starts_with("The body is not valid JSON: EOF"), "{error}");
    }

    #[test]
    fn an_etag_is_understood_weak_bare_or_in_a_list() {
        assert_eq!(expected(r#"W/"3", 4, "x""#), Expected::OneOf(vec![3, 4]));
        assert_eq!(expected("*"), Expected::Any);
    }
}
