//! Reading a file from a request as it arrives, out of a form or as the whole body.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::{BodyDataStream, Bytes};
use axum::extract::{FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use crier_app::media::{Details, MediaView};
use crier_app::{App, Caller, Written};
use crier_domain::Refusal;
use crier_domain::refusal::Kind;
use futures::{StreamExt, TryStreamExt, stream};
use multer::{Field, Multipart};
use serde::Deserialize;
use tokio::time::timeout;

use crate::extract::{Call, idempotency_key};
use crate::problem::{Refused, malformed};

/// What a form may add to the size of its file.
const FORM_BYTES: u64 = 1 << 20;
/// The parser holds all that it reads until it finds the end of a field or of its headers.
const MAX_UNPARSED_BYTES: usize = 4 << 20;
const FIELDS_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a refused body is still read, so that its sender gets to hear the refusal.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(utoipa::ToSchema)]
#[schema(as = MediaForm)]
#[expect(dead_code, reason = "it only describes the form")]
pub struct Form {
    /// Its id or slug.
    brand: String,
    #[schema(format = Binary)]
    file: String,
    #[schema(max_length = 1000)]
    alt: Option<String>,
    filename: Option<String>,
    /// Keeps it even if no post uses it.
    kept: Option<bool>,
}

/// The details of a file that is sent as the whole body.
#[derive(Default, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct FileParams {
    /// Its id or slug.
    brand: Option<String>,
    alt: Option<String>,
    filename: Option<String>,
    #[param(value_type = Option<bool>)]
    kept: Option<String>,
}

impl FileParams {
    fn details(&self) -> Result<Details, Refusal> {
        let not_a_flag = |_| malformed("invalid_value", "kept", "`kept` is true or false.");
        let kept = self
            .kept
            .as_ref()
            .map(|kept| kept.trim().to_lowercase().parse().map_err(not_a_flag))
            .transpose()?;
        Ok(Details {
            brand: self.brand.clone().unwrap_or_default(),
            alt: self.alt.clone(),
            filename: self.filename.clone(),
            kept,
        })
    }

    /// Reads text fields up to the next file, or to the end of the form.
    async fn read<'f>(&mut self, form: &mut Multipart<'f>) -> Result<Option<Field<'f>>, Refusal> {
        let reading = async {
            while let Some(field) = form.next_field().await.map_err(unreadable)? {
                let name: String = field.name().unwrap_or_default().chars().take(100).collect();
                let slot = match &*name {
                    "file" => return Ok(Some(field)),
                    "brand" => &mut self.brand,
                    "alt" => &mut self.alt,
                    "filename" => &mut self.filename,
                    "kept" => &mut self.kept,
                    _ => {
                        let cause = format!(
                            "The form has no field `{name}`. It takes file, brand, alt, filename and kept."
                        );
                        return Err(malformed("unknown_field", name, cause));
                    }
                };
                let not_text = |_| malformed("invalid_value", &name, format!("`{name}` is not UTF-8."));
                if slot
                    .replace(
                        String::from_utf8(field.bytes().await.map_err(unreadable)?.into())
                            .map_err(not_text)?,
                    )
                    .is_some()
                {
                    return Err(malformed("invalid_value", &name, format!("`{name}` is given twice.")));
                }
            }
            Ok(None)
        };
        timeout(FIELDS_TIMEOUT, reading).await.unwrap_or_else(|_| Err(cut_off()))
    }
}

fn content_type(headers: &HeaderMap) -> &str {
    headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn is_form(content_type: &str) -> bool {
    content_type.to_ascii_lowercase().starts_with("multipart/")
}

/// A file as the whole body names its brand in the query, so a body without one that is no form is
/// JSON, whatever `curl -d` calls it.
pub fn is_json(request: &Request) -> bool {
    let kind = content_type(request.headers()).to_ascii_lowercase();
    let is_file = ["multipart/", "image/", "video/", "application/octet-stream"]
        .iter()
        .any(|file| kind.starts_with(file));
    kind.starts_with("application/json") || !is_file && request.uri().query().is_none()
}

pub async fn receive(app: &App, request: Request) -> Result<Written<MediaView>, Refused> {
    let (mut parts, body) = request.into_parts();
    let length =
        parts.headers.get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
    let mut body = body.into_data_stream();
    let extra = if is_form(content_type(&parts.headers)) { FORM_BYTES } else { 0 };
    let received = match app.check_media_length(length.unwrap_or(0).saturating_sub(extra)) {
        Ok(()) => read(app, &mut parts, &mut body).await,
        Err(refusal) => Err(refusal.into()),
    };
    if received.is_err() {
        timeout(DRAIN_TIMEOUT, async { while let Some(Ok(_)) = body.next().await {} }).await.ok();
    }
    received
}

async fn read(
    app: &App,
    parts: &mut Parts,
    body: &mut BodyDataStream,
) -> Result<Written<MediaView>, Refused> {
    let Call(mut caller, params) = Call::<FileParams>::from_request_parts(parts, &()).await?;
    if let Some(key) = idempotency_key(parts)? {
        caller = caller.with_upload_idempotency(key);
    }
    let declared = content_type(&parts.headers);
    if is_form(declared) {
        return Ok(read_form(app, &caller, params, declared, body).await?);
    }
    let details = params.details()?;
    app.check_media_details(&caller, &details).await?;
    Ok(app
        .upload_media(&caller, body.map_err(|_| cut_off()).boxed(), Some(declared), async { Ok(details) })
        .await?)
}

async fn read_form(
    app: &App,
    caller: &Caller,
    mut params: FileParams,
    content_type: &str,
    body: &mut BodyDataStream,
) -> Result<Written<MediaView>, Refusal> {
    let unparsed = &AtomicUsize::new(0);
    // The parser takes all that is ready before it gives any back, and it fails if it meets the first
    // boundary and the end in one go. So every read waits its turn.
    let paced = stream::unfold(body, |body| async {
        tokio::task::yield_now().await;
        Some((body.next().await?, body))
    });
    let bounded = paced.map(|chunk| {
        let chunk: Bytes = chunk.map_err(|_| cut_off())?;
        match unparsed.fetch_add(chunk.len(), Ordering::Relaxed) {
            ..=MAX_UNPARSED_BYTES => Ok(chunk),
            _ => Err(malformed("invalid_form", "file", "The form has over 4 MiB that is not its file.")),
        }
    });
    let mut form = Multipart::new(bounded.boxed(), multer::parse_boundary(content_type).map_err(unreadable)?);
    let missing = || Refusal::invalid("required", "file", "The form has no `file`.");
    let file = params.read(&mut form).await?.ok_or_else(missing)?;
    if params.brand.is_some() {
        app.check_media_details(caller, &params.details()?).await?;
    }

    let (name, declared) =
        (file.file_name().map(str::to_owned), file.content_type().map(ToString::to_string));
    let chunks = file.inspect_ok(|_| unparsed.store(0, Ordering::Relaxed)).map_err(unreadable).boxed();
    let details = async {
        if params.read(&mut form).await?.is_some() {
            return Err(malformed(
                "invalid_value",
                "file",
                "`file` is given twice. Send one file in each request.",
            ));
        }
        params.filename = params.filename.take().or(name);
        params.details()
    };
    app.upload_media(caller, chunks, declared.as_deref(), details).await
}

fn cut_off() -> Refusal {
    Refusal::new(Kind::Malformed, "body_incomplete", "The upload was cut off.")
}

fn unreadable(error: multer::Error) -> Refusal {
    match error {
        multer::Error::StreamReadFailed(cause) => {
            cause.downcast().map_or_else(|_| cut_off(), |refusal| *refusal)
        }
        multer::Error::IncompleteFieldData { .. }
        | multer::Error::IncompleteHeaders
        | multer::Error::IncompleteStream => cut_off(),
        other => Refusal::new(Kind::Malformed, "invalid_form", format!("The form cannot be read: {other}.")),
    }
}
