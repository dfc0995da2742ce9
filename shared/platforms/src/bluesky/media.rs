//! Blobs, and the embeds that show them.
//!
//! A handle is a blob's link, type and size, or the id of a job at the video service.

use crier_domain::Time;
use crier_domain::attempt::{Class, Failure};
use crier_domain::time::MINUTE;
use crier_net::{Request, Url};
use serde_json::{Value, json};

use super::session::Session;
use crate::call::{self, Answer, Effect};
use crate::{Access, Attachment, CallError, attachment};

const JOB: &str = "job:";
const UPLOAD_BLOB: &str = "com.atproto.repo.uploadBlob";

pub async fn upload(session: &Session, access: &Access<'_>, media: &Attachment) -> Result<String, CallError> {
    match session.options.video_service.as_ref().filter(|_| media.file.video.is_some()) {
        Some(service) => start_job(session, access, service, media).await,
        None => upload_blob(session, access, |request| media.as_body_of(request)).await,
    }
}

pub async fn upload_blob<'n>(
    session: &Session,
    access: &Access<'n>,
    with_body: impl FnOnce(Request<'n>) -> Request<'n>,
) -> Result<String, CallError> {
    let answer = access.call(with_body(session.post(access, UPLOAD_BLOB)), Effect::Repeatable).await?;
    Ok(handle_of(&session.accept(answer)?.json::<Value>()?["blob"])?)
}

fn handle_of(blob: &Value) -> Result<String, Failure> {
    match (blob["ref"]["$link"].as_str(), blob["mimeType"].as_str(), blob["size"].as_u64()) {
        (Some(link), Some(content_type), Some(size)) => {
            attachment::handle(format!("{link},{content_type},{size}"))
        }
        _ => Err(unreadable("a blob")),
    }
}

pub fn blob(handle: &str) -> Value {
    let mut fields = handle.split(',');
    let (link, content_type, size) =
        (fields.next(), fields.next(), fields.next().and_then(|size| size.parse::<u64>().ok()));
    json!({"$type": "blob", "ref": {"$link": link}, "mimeType": content_type, "size": size})
}

fn unreadable(what: &str) -> Failure {
    Failure::new(Class::Transient, "reply_unreadable", format!("The platform's answer did not name {what}."))
}

/// The service transcodes the video and stores it on the account's server, with a token for just that.
async fn start_job(
    session: &Session,
    access: &Access<'_>,
    service: &Url,
    media: &Attachment,
) -> Result<String, CallError> {
    let audience = format!("did:web:{}", session.home(access).await?);
    let mut url = session.url("com.atproto.server.getServiceAuth");
    url.query_pairs_mut()
        .append_pair("aud", &audience)
        .append_pair("lxm", UPLOAD_BLOB)
        .append_pair("exp", &(Time::now() + MINUTE * 30).seconds().to_string());
    let granted: Value =
        session.accept(access.call(session.get(access, url), Effect::Repeatable).await?)?.json()?;
    let token = granted["token"].as_str().ok_or_else(|| unreadable("a token"))?;

    let mut url = call::join(service, ["xrpc", "app.bsky.video.uploadVideo"]);
    url.query_pairs_mut().append_pair("did", &session.did).append_pair("name", &media.name(0));
    let answer =
        access.call(media.as_body_of(access.net.post(url).bearer(token)), Effect::Repeatable).await?;
    // A video that the service has seen before is an error that still names its job.
    let job = job_in(&answer);
    match job["jobId"].as_str().filter(|id| !id.is_empty()) {
        Some(id) => Ok(attachment::handle(format!("{JOB}{id}"))?),
        None => Err(refusal(&answer, &job, token).into()),
    }
}

/// The lexicon wraps a job in `jobStatus`, and Bluesky's own tutorial reads it bare.
fn job_in(answer: &Answer) -> Value {
    let mut body: Value = answer.complaint();
    body.get_mut("jobStatus").map(Value::take).unwrap_or(body)
}

fn cause(job: &Value) -> &str {
    job["message"].as_str().or(job["error"].as_str()).unwrap_or_default()
}

/// The service answers 401 to an unconfirmed email or a spent daily limit, which no reconnect mends.
fn refusal(answer: &Answer, job: &Value, token: &str) -> Failure {
    match answer.failure(cause(job), &[token]) {
        Failure { class: Class::AuthRevoked, message, .. } => {
            Failure::new(Class::Rejected, "rejected", message)
        }
        failure => failure,
    }
}

pub async fn processed(
    session: &Session,
    access: &Access<'_>,
    handle: &str,
) -> Result<Option<String>, Failure> {
    let Some(id) = handle.strip_prefix(JOB) else { return Ok(Some(handle.into())) };
    let service = session.options.video_service.as_ref().ok_or_else(attachment::upload_expired)?;
    let mut url = call::join(service, ["xrpc", "app.bsky.video.getJobStatus"]);
    url.query_pairs_mut().append_pair("jobId", id);
    let answer = access.call(access.net.get(url), Effect::Repeatable).await?;
    let job = job_in(&answer);
    if job["blob"].is_object() {
        handle_of(&job["blob"]).map(Some)
    } else if job["state"] == "JOB_STATE_FAILED" {
        Err(Failure::new(
            Class::Rejected,
            "rejected",
            format!("Bluesky could not process the video. {}", cause(&job)),
        ))
    } else if answer.is_success() {
        Ok(None)
    } else if matches!(answer.status(), 400 | 404) {
        Err(attachment::upload_expired())
    } else {
        Err(refusal(&answer, &job, ""))
    }
}

pub fn embed(media: &[Attachment]) -> Option<Value> {
    let shown = |field: &str, media: &Attachment| {
        let ratio = json!({"width": media.file.width, "height": media.file.height});
        json!({field: media.handle.as_deref().map(blob), "alt": media.alt, "aspectRatio": ratio})
    };
    let first = media.first()?;
    if first.file.video.is_some() {
        let mut embed = shown("video", first);
        embed["$type"] = json!("app.bsky.embed.video");
        return Some(embed);
    }
    let images: Value = media.iter().map(|image| shown("image", image)).collect();
    Some(json!({"$type": "app.bsky.embed.images", "images": images}))
}
