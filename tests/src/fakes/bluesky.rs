//! A Bluesky server with one account, for what the real one cannot be made to do, such as expiring
//! a token on demand.

use std::collections::{HashMap, HashSet};

use axum::response::Response;
use data_encoding::BASE32_NOPAD;
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use unicode_segmentation::UnicodeSegmentation;

use super::call::with_header;
use super::{Attached, Call, Platform, Posted, Refusal, reply};

/// Where the account is said to live, behind this server.
const HOME: &str = "home.test";

#[derive(Default)]
pub struct Bluesky {
    /// The app password is gone, and its sessions with it.
    pub revoked: bool,
    /// A refresh token that is used twice revokes everything.
    pub revokes_on_reuse: bool,
    /// A login or refresh gives only an access token, and the refresh token stays good.
    pub omits_refresh_token: bool,
    /// Logins that succeeded.
    pub sessions: usize,
    /// Refreshes that succeeded.
    pub refreshes: usize,
    /// How many polls of the video service find its job unfinished.
    pub processing_polls: u32,
    access_tokens: HashSet<String>,
    /// Each refresh token, and whether it has been used.
    refresh_tokens: HashMap<String, bool>,
    blobs: HashMap<String, Attached>,
}

fn error(status: u16, name: &str, message: &str) -> Response {
    reply(status, json!({"error": name, "message": message}))
}

fn cid(bytes: &[u8]) -> String {
    format!("bafyrei{}", BASE32_NOPAD.encode(&Sha256::digest(bytes)).to_lowercase())
}

fn stored(post: &Posted) -> Value {
    json!({"uri": post.id, "cid": cid(post.sent.to_string().as_bytes()), "value": post.sent})
}

/// The AppView's answer, which a server passes on.
fn views(uris: &[String], posts: &[Posted]) -> Response {
    if !(1..=25).contains(&uris.len()) {
        return error(400, "InvalidRequest", "uris must have 1 to 25 elements");
    }
    let view = |post: &Posted| {
        let [likes, reposts, replies, quotes] = post.counts(posts);
        json!({"uri": post.id, "likeCount": likes, "repostCount": reposts, "replyCount": replies, "quoteCount": quotes})
    };
    reply(
        200,
        json!({"posts": posts.iter().rev().filter(|post| uris.contains(&post.id)).map(view).collect::<Value>()}),
    )
}

fn uri(key: &str) -> String {
    format!("at://{}/app.bsky.feed.post/{key}", Bluesky::DID)
}

fn is_tid(key: &str) -> bool {
    key.len() == 13 && key < "k" && key.bytes().all(|byte| matches!(byte, b'2'..=b'7' | b'a'..=b'z'))
}

impl Bluesky {
    pub const HANDLE: &str = "herald.test";
    pub const DID: &str = "did:plc:heraldheraldheraldherald";
    pub const PASSWORD: &str = "abcd-efgh-ijkl-mnop";

    pub fn expire_access_tokens(&mut self) {
        self.access_tokens.clear();
    }

    pub fn expire_refresh_tokens(&mut self) {
        self.refresh_tokens.clear();
    }

    /// The server clears away blobs that no post has used.
    pub fn forget_uploads(&mut self) {
        self.blobs.clear();
    }

    fn issue(&mut self, with_refresh_token: bool) -> Response {
        let serial = self.sessions + self.refreshes;
        let mut session = json!({"did": Self::DID, "handle": Self::HANDLE, "active": true, "accessJwt": format!("access-{serial}")});
        self.access_tokens.insert(format!("access-{serial}"));
        if with_refresh_token {
            session["refreshJwt"] = json!(format!("refresh-{serial}"));
            self.refresh_tokens.insert(format!("refresh-{serial}"), false);
        }
        reply(200, session)
    }

    fn log_in(&mut self, call: &Call) -> Response {
        let known = [Self::HANDLE, Self::DID].contains(&&*call.text("identifier").to_lowercase());
        if self.revoked || !known || call.text("password") != Self::PASSWORD {
            return error(401, "AuthenticationRequired", "Invalid identifier or password");
        }
        self.sessions += 1;
        self.issue(!self.omits_refresh_token)
    }

    fn refresh(&mut self, call: &Call) -> Response {
        let used = self.refresh_tokens.get_mut(call.bearer());
        self.revoked |= self.revokes_on_reuse && used.as_deref() == Some(&true);
        let Some(used) = used.filter(|_| !self.revoked) else {
            return error(400, "ExpiredToken", "Token has been revoked");
        };
        *used = !self.omits_refresh_token;
        self.refreshes += 1;
        self.issue(!self.omits_refresh_token)
    }

    fn upload(&mut self, call: &Call) -> Response {
        let (link, content_type) = (cid(&call.body), call.header("content-type"));
        let blob = json!({"$type": "blob", "ref": {"$link": link}, "mimeType": content_type, "size": call.body.len()});
        self.blobs.insert(
            link,
            Attached { content_type: content_type.into(), alt: String::new(), bytes: call.body.clone() },
        );
        reply(200, json!({"blob": blob}))
    }

    /// The video service, which names a job after the blob that it will store.
    fn start_job(&mut self, call: &Call) -> Response {
        if call.bearer() != format!("service-did:web:{HOME}-com.atproto.repo.uploadBlob")
            || call.query("did").as_deref() != Some(Self::DID)
        {
            return error(401, "Unauthorized", "invalid token audience or method");
        }
        self.upload(call);
        reply(200, json!({"jobId": cid(&call.body), "did": Self::DID, "state": "JOB_STATE_CREATED"}))
    }

    fn poll_job(&mut self, id: &str) -> Response {
        let Some(video) = self.blobs.get(id) else { return error(400, "InvalidRequest", "job not found") };
        let mut job = json!({"jobId": id, "did": Self::DID, "state": "JOB_STATE_ENCODING"});
        if self.processing_polls == 0 {
            job["state"] = json!("JOB_STATE_COMPLETED");
            job["blob"] = json!({"$type": "blob", "ref": {"$link": id}, "mimeType": "video/mp4", "size": video.bytes.len()});
        }
        self.processing_polls = self.processing_polls.saturating_sub(1);
        reply(200, json!({"jobStatus": job}))
    }

    /// The blobs of an embed, or the name of the error.
    fn media(&self, embed: &Value) -> Result<Vec<Attached>, &'static str> {
        let images = embed["images"].as_array().map_or(&[][..], Vec::as_slice);
        if images.len() > 4 || images.iter().any(|image| !image["alt"].is_string()) {
            return Err("InvalidRequest");
        }
        let blobs = images.iter().map(|image| (&image["image"], &image["alt"], 2_000_000));
        let others = [
            (&embed["video"], &embed["alt"], 300_000_000),
            (&embed["external"]["thumb"], &Value::Null, 1_000_000),
        ];
        let found = blobs.chain(others).filter(|(blob, ..)| !blob.is_null()).map(|(blob, alt, limit)| {
            match blob["ref"]["$link"].as_str().and_then(|link| self.blobs.get(link)) {
                None => Err("BlobNotFound"),
                Some(file) if file.bytes.len() > limit => Err("InvalidRequest"),
                Some(file) => Ok(Attached { alt: alt.as_str().unwrap_or_default().into(), ..file.clone() }),
            }
        });
        found.collect()
    }

    fn put(&self, call: &Call, posts: &mut Vec<Posted>) -> Response {
        let (key, record) = (call.text("rkey"), &call.fields["record"]);
        let Some(text) = record["text"].as_str().filter(|_| is_tid(key) && record["createdAt"].is_string())
        else {
            return error(400, "InvalidRequest", "Invalid app.bsky.feed.post record");
        };
        if text.graphemes(true).count() > 300 || text.len() > 3000 {
            return error(400, "InvalidRequest", "Invalid app.bsky.feed.post record: text is too long");
        }
        let media = match self.media(&record["embed"]) {
            Ok(media) => media,
            Err(name) => return error(400, name, "Invalid embed"),
        };
        let parent = record["reply"]["parent"]["uri"].as_str().map(Into::into);
        let post = Posted {
            id: uri(key),
            text: text.into(),
            parent,
            media,
            sent: record.clone(),
            reactions: [0; 4],
        };
        let result = stored(&post);
        match posts.iter_mut().find(|held| held.id == post.id) {
            Some(held) if held.sent != post.sent && call.fields.get("swapRecord") == Some(&Value::Null) => {
                return error(400, "InvalidSwap", &format!("Record was at {}", stored(held)["cid"]));
            }
            Some(held) => *held = post,
            None => posts.push(post),
        }
        reply(200, json!({"uri": result["uri"], "cid": result["cid"]}))
    }
}

impl Platform for Bluesky {
    const PROVIDER: &'static str = "bluesky";

    fn settings(url: &str) -> Value {
        // A link card would fetch whatever a test links to.
        json!({"handle": Self::HANDLE, "app_password": Self::PASSWORD, "pds": url, "link_cards": false})
    }

    fn publishes(call: &Call) -> bool {
        call.uri.path().ends_with("putRecord")
    }

    fn answer(&mut self, call: &Call, posts: &mut Vec<Posted>) -> Response {
        match call.uri.path().trim_start_matches("/xrpc/") {
            "com.atproto.server.createSession" => self.log_in(call),
            "com.atproto.server.refreshSession" => self.refresh(call),
            "com.atproto.identity.resolveHandle" => match call.query("handle").as_deref() {
                Some(Self::HANDLE) => reply(200, json!({"did": Self::DID})),
                _ => error(400, "InvalidRequest", "Unable to resolve handle"),
            },
            "com.atproto.repo.getRecord" => {
                let uri = uri(&call.query("rkey").unwrap_or_default());
                match posts.iter().find(|post| post.id == uri) {
                    Some(post) => reply(200, stored(post)),
                    None => error(400, "RecordNotFound", &format!("Could not locate record: {uri}")),
                }
            }
            "app.bsky.video.uploadVideo" => self.start_job(call),
            "app.bsky.video.getJobStatus" => self.poll_job(&call.query("jobId").unwrap_or_default()),
            _ if call.bearer().is_empty() => error(401, "AuthMissing", "Authentication Required"),
            _ if self.revoked || !self.access_tokens.contains(call.bearer()) => {
                error(400, "ExpiredToken", "Token has expired")
            }
            "com.atproto.server.getSession" => {
                let service = json!({"id": "#atproto_pds", "type": "AtprotoPersonalDataServer", "serviceEndpoint": format!("https://{HOME}")});
                reply(
                    200,
                    json!({"did": Self::DID, "handle": Self::HANDLE, "active": true, "didDoc": {"service": [service]}}),
                )
            }
            "com.atproto.server.getServiceAuth" => {
                let [audience, method] = ["aud", "lxm"].map(|name| call.query(name).unwrap_or_default());
                reply(200, json!({"token": format!("service-{audience}-{method}")}))
            }
            "app.bsky.feed.getPosts" => views(&call.queries("uris"), posts),
            "com.atproto.repo.uploadBlob" => self.upload(call),
            "com.atproto.repo.putRecord" => self.put(call, posts),
            "com.atproto.repo.deleteRecord" => {
                posts.retain(|post| post.id != uri(call.text("rkey")));
                reply(200, json!({}))
            }
            _ => error(501, "MethodNotImplemented", "Method Not Implemented"),
        }
    }

    fn refuse(refusal: Refusal) -> Response {
        match refusal {
            Refusal::RateLimit(pause) => {
                let reset = (Timestamp::now() + pause).as_second() + 1;
                with_header(error(429, "RateLimitExceeded", "Rate Limit Exceeded"), "ratelimit-reset", reset)
            }
            Refusal::Unauthorized => error(401, "AccountDeactivated", "Account is deactivated"),
            Refusal::Reject => error(400, "InvalidRequest", "Invalid app.bsky.feed.post record"),
        }
    }
}
