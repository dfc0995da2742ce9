//! Copies whole streams out of NATS and back, with the server's own snapshots. Those keep each
//! message's sequence number, time and TTL, and every gap, which publishing it again could not.

use std::time::Duration;

use async_nats::header::NATS_MESSAGE_TTL;
use async_nats::{HeaderMap, Request, Subscriber};
use base64::prelude::*;
use bytes::Bytes;
use futures::StreamExt;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use crate::link::{ApiError, Failure, Link, RETRY_PAUSE, code, persist};
use crate::streams::{LOG, SETUP_PATIENCE, renew_log};
use crate::{Log, Settings, SetupError, setup};

/// An empty stream that exists while a restore is unfinished. No process starts on such a NATS.
const RESTORING: &str = "RESTORING";
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);
/// The server fsyncs each restored message, and gives up on a piece that takes it 5 s.
const PIECE_BYTES: usize = 16 << 10;

type Result<T> = std::result::Result<T, Failure>;

/// A connection that creates nothing unasked.
pub struct Streams {
    link: Link,
    settings: Settings,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Described {
    pub config: Value,
    pub state: State,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct State {
    pub messages: u64,
    pub bytes: u64,
    pub last_seq: u64,
    pub consumer_count: u64,
}

/// One message, for what a stream gains while its snapshot is taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Copied {
    pub sequence: u64,
    pub subject: String,
    pub ttl: Option<String>,
    pub payload: Bytes,
}

pub struct Download {
    pub stream: Described,
    link: Link,
    chunks: Subscriber,
    received: u64,
}

pub struct Upload {
    link: Link,
    subject: String,
}

impl Described {
    pub fn name(&self) -> &str {
        self.config["name"].as_str().unwrap_or_default()
    }
}

async fn describe(link: &Link, name: &str) -> Result<Option<Described>> {
    persist(|| async {
        match link.api(&format!("STREAM.INFO.{name}"), &json!({})).await {
            Err(failure) if failure.is(code::STREAM_NOT_FOUND) => Ok(None),
            described => described.map(Some),
        }
    })
    .await
}

pub(crate) async fn refuse_unfinished_restore(link: &Link) -> std::result::Result<(), SetupError> {
    let deadline = Instant::now() + SETUP_PATIENCE;
    loop {
        match describe(link, RESTORING).await {
            Ok(None) => return Ok(()),
            Ok(Some(_)) => return Err(SetupError::Restoring),
            // A cluster that has just started may still be electing its leaders.
            Err(_) if link.is_up() && Instant::now() < deadline => {}
            Err(failure) => {
                return Err(SetupError::Stream { stream: LOG.into(), cause: failure.to_string() });
            }
        }
    }
}

impl Streams {
    pub async fn connect(settings: &Settings) -> std::result::Result<Self, SetupError> {
        Ok(Self { link: setup::connect(settings).await?, settings: settings.clone() })
    }

    /// Like [`Log::close`].
    pub async fn close(self) {
        self.link.close().await;
    }

    pub async fn describe(&self, name: &str) -> Result<Option<Described>> {
        describe(&self.link, name).await
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        match api::<IgnoredAny>(&self.link, &format!("STREAM.DELETE.{name}"), "").await {
            Err(failure) if failure.is(code::STREAM_NOT_FOUND) => Ok(()),
            deleted => deleted.map(drop),
        }
    }

    /// The stream up to its present end. The server gives up on a reader who pauses for 5 s.
    pub async fn download(&self, name: &str) -> Result<Download> {
        let inbox = self.link.client.new_inbox();
        let chunks = self.link.client.subscribe(inbox.clone()).await.map_err(Failure::other)?;
        let request = json!({ "deliver_subject": inbox, "no_consumers": true }).to_string();
        let stream = api(&self.link, &format!("STREAM.SNAPSHOT.{name}"), &request).await?;
        Ok(Download { stream, link: self.link.clone(), chunks, received: 0 })
    }

    /// The first message at or after a sequence number.
    pub async fn message(&self, name: &str, from: u64) -> Result<Option<Copied>> {
        #[derive(Deserialize)]
        struct Reply {
            message: Message,
        }
        #[derive(Deserialize)]
        struct Message {
            subject: String,
            seq: u64,
            #[serde(default)]
            hdrs: String,
            #[serde(default)]
            data: String,
        }
        let (call, request) = (format!("STREAM.MSG.GET.{name}"), json!({ "seq": from, "next_by_subj": ">" }));
        let reply = persist(|| async {
            match self.link.api::<Reply>(&call, &request).await {
                Err(failure) if failure.is(code::NO_MESSAGE) => Ok(None),
                reply => reply.map(Some),
            }
        });
        let Some(Reply { message }) = reply.await? else { return Ok(None) };
        let decode = |text| BASE64_STANDARD.decode(text).map_err(Failure::other);
        let headers = String::from_utf8_lossy(&decode(message.hdrs)?).into_owned();
        let ttl = headers.lines().find_map(|line| Some(line.strip_prefix("Nats-TTL:")?.trim().to_owned()));
        Ok(Some(Copied {
            sequence: message.seq,
            subject: message.subject,
            ttl,
            payload: decode(message.data)?.into(),
        }))
    }

    /// Starts to make a stream from its snapshot. A log gets a new identity.
    pub async fn upload(&self, stream: &Described) -> Result<Upload> {
        #[derive(Deserialize)]
        struct Accepted {
            deliver_subject: String,
        }
        let mut config = stream.config.as_object().cloned().unwrap_or_default();
        config.retain(|setting, _| !["placement", "metadata"].contains(&setting.as_str()));
        config.insert("num_replicas".into(), self.settings.replicas.max(1).into());
        if stream.name() == LOG {
            renew_log(&mut config);
        }
        let (name, request) = (format!("STREAM.RESTORE.{}", stream.name()), json!({ "config": config }));
        let accepted: Accepted = api(&self.link, &name, &request.to_string()).await?;
        Ok(Upload { link: self.link.clone(), subject: accepted.deliver_subject })
    }

    /// Adds a message to the stream that takes its subject, and returns its sequence number.
    pub async fn append(&self, message: Copied) -> Result<u64> {
        let mut headers = HeaderMap::new();
        if let Some(ttl) = message.ttl {
            headers.insert(NATS_MESSAGE_TTL, ttl);
        }
        let request = || Request::new().headers(headers.clone()).payload(message.payload.clone());
        // Only a message that nobody received is sent again.
        let store = || async {
            match self.link.store(message.subject.clone(), request()).await {
                Err(Failure::NoResponders) => Err(Failure::NoResponders),
                stored => Ok(stored),
            }
        };
        persist(store).await?
    }

    pub async fn has_unfinished_restore(&self) -> Result<bool> {
        Ok(self.describe(RESTORING).await?.is_some())
    }

    /// Keeps every process from starting until [`Self::end_restore`] is given the same `token`.
    pub async fn begin_restore(&self, token: Uuid) -> Result<()> {
        let verb = if self.has_unfinished_restore().await? { "UPDATE" } else { "CREATE" };
        let config = json!({
            "name": RESTORING,
            "subjects": ["crier.restoring"],
            "description": token,
            "num_replicas": self.settings.replicas.max(1),
        });
        api::<IgnoredAny>(&self.link, &format!("STREAM.{verb}.{RESTORING}"), &config.to_string())
            .await
            .map(drop)
    }

    /// The log of the restore that is under way.
    pub async fn restored_log(&self) -> std::result::Result<Log, SetupError> {
        Log::open(self.link.clone(), &self.settings).await
    }

    pub async fn end_restore(&self, token: Uuid) -> Result<()> {
        if self.describe(RESTORING).await?.is_none_or(|marker| marker.config["description"] != json!(token)) {
            return Err(Failure::other("another restore began meanwhile"));
        }
        self.delete(RESTORING).await
    }
}

/// A call to JetStream's API, which waits for a cluster that has just started.
async fn api<T: DeserializeOwned>(link: &Link, name: &str, request: &str) -> Result<T> {
    let deadline = Instant::now() + SETUP_PATIENCE;
    loop {
        match call(link, format!("$JS.API.{name}"), request.to_owned().into()).await {
            Err(failure) if failure.is_too_early() && Instant::now() < deadline => sleep(RETRY_PAUSE).await,
            answered => return answered,
        }
    }
}

/// A request that may take the server a while. An empty reply reads as `null`.
async fn call<T: DeserializeOwned>(link: &Link, subject: String, payload: Bytes) -> Result<T> {
    let request = Request::new().payload(payload).timeout(Some(SILENCE_TIMEOUT));
    let sent = async { link.client.send_request(subject, request).await.map_err(Failure::other) };
    let reply = link.while_up(sent).await?.payload;
    let reply: Value = if reply.is_empty() {
        Value::Null
    } else {
        serde_json::from_slice(&reply).map_err(Failure::other)?
    };
    match ApiError::deserialize(&reply["error"]) {
        Ok(error) => Err(Failure::Refused(error)),
        Err(_) => serde_json::from_value(reply).map_err(Failure::other),
    }
}

impl Download {
    /// `None` once the snapshot is whole.
    pub async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        let next = async {
            timeout(SILENCE_TIMEOUT, self.chunks.next()).await.ok().flatten().ok_or(Failure::Silent)
        };
        let chunk = self.link.while_up(next).await?;
        if let Some(status) = chunk.status.filter(|status| !status.is_success()) {
            let cause = chunk.description.unwrap_or_default();
            return Err(Failure::other(format_args!("the server broke off the snapshot: {status} {cause}")));
        }
        // Every chunk but the last wants an answer, on a subject that ends in its number.
        if let Some(reply) = chunk.reply {
            self.received += 1;
            if reply.rsplit('.').next().and_then(|number| number.parse().ok()) != Some(self.received) {
                return Err(Failure::other("a part of the snapshot was lost on its way"));
            }
            self.link.client.publish(reply, Bytes::new()).await.map_err(Failure::other)?;
        }
        Ok(Some(chunk.payload).filter(|payload| !payload.is_empty()))
    }
}

impl Upload {
    pub async fn send(&self, chunk: Bytes) -> Result<()> {
        for piece in chunk.chunks(PIECE_BYTES) {
            call::<IgnoredAny>(&self.link, self.subject.clone(), chunk.slice_ref(piece)).await?;
        }
        Ok(())
    }

    pub async fn finish(self) -> Result<Described> {
        call(&self.link, self.subject, Bytes::new()).await
    }
}
