//! A file's bytes, whole or in a range: browsers will not play a video without ranges.

use std::ops::Range;

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::IntoResponse;
use crier_app::media::{Content, Signature};
use crier_domain::media::MediaId;

use crate::routes::prelude::*;

pub fn public_routes() -> Routes {
    Routes::default().routes(routes!(get_media_content))
}

/// Download media by its signed link
#[utoipa::path(get, path = "/v1/media/{id}/content", tag = "media", security(()), params(("id" = MediaId, Path), Signature),
    responses((status = OK, description = "The file"), (status = PARTIAL_CONTENT, description = "The range that was asked for")))]
async fn get_media_content(
    State(app): State<App>,
    Id(id): Id<MediaId>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response> {
    let link = serde_urlencoded::from_str(uri.query().unwrap_or_default()).unwrap_or_default();
    let Content { format, sha256, bytes } = app.media_content(id, &link).await?;
    let size = bytes.size();
    let asked = headers.get(header::RANGE).and_then(|range| range_of(range.to_str().ok()?, size));
    let (status, content_range) = match &asked {
        None => (StatusCode::OK, None),
        Some(range) if range.is_empty() => {
            return Ok((
                StatusCode::RANGE_NOT_SATISFIABLE,
                [(header::CONTENT_RANGE, format!("bytes */{size}"))],
            )
                .into_response());
        }
        Some(Range { start, end }) => (
            StatusCode::PARTIAL_CONTENT,
            Some([(header::CONTENT_RANGE, format!("bytes {start}-{}/{size}", end - 1))]),
        ),
    };
    let range = asked.unwrap_or(0..size);
    let fixed = [
        (header::CONTENT_TYPE, format.content_type()),
        (header::ACCEPT_RANGES, "bytes"),
        (header::CACHE_CONTROL, "private, max-age=3600"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let own = [
        (header::CONTENT_LENGTH, (range.end - range.start).to_string()),
        (header::ETAG, format!("\"{sha256}\"")),
    ];
    Ok((status, fixed, own, content_range, Body::from_stream(bytes.read(range))).into_response())
}

/// One range of bytes, which is empty if it lies outside the file. HTTP lets a server ignore any other kind.
fn range_of(header: &str, size: u64) -> Option<Range<u64>> {
    let (start, end) = match header.trim().strip_prefix("bytes=")?.split_once('-')? {
        ("", last) => (size.saturating_sub(last.parse().ok()?), size),
        (start, "") => (start.parse().ok()?, size),
        (start, last) => (start.parse().ok()?, last.parse::<u64>().ok()?.saturating_add(1)),
    };
    Some(start..end.min(size))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_cut_to_the_file() {
        let ranges = ["bytes=0-1", "bytes=8-", "bytes=-3", "bytes=-99", "bytes=5-99"]
            .map(|header| range_of(header, 10));
        assert_eq!(ranges, [0..2, 8..10, 7..10, 0..10, 5..10].map(Some));
        assert!(range_of("bytes=10-", 10).unwrap().is_empty());
        assert_eq!([range_of("bytes=0-1,4-5", 10), range_of("lines=1-2", 10)], [None, None]);
    }
}
