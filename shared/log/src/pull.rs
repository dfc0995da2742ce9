//! Pulls from a consumer, and notices within seconds when the consumer is gone or silent.
//!
//! Each pull expires after a second, so a healthy consumer is never silent for longer than that.

use std::time::Duration;

use async_nats::{Message, StatusCode, Subscriber};
use crier_domain::Time;
use futures::{FutureExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use crate::link::{Failure, Link, REPLY_TIMEOUT};

const EXPIRY: Duration = Duration::from_secs(1);
const MAX_BYTES: usize = 4 << 20;

pub struct Puller {
    link: Link,
    call: String,
    inbox: String,
    replies: Subscriber,
    /// Numbers the pulls, since the notice that one is over may arrive during the next.
    pulls: u64,
    /// What the open pull may still bring.
    messages_left: usize,
    bytes_left: usize,
    /// When the pull was sent or last answered. Kept here, so that a cancelled wait still counts as silence.
    heard_at: Instant,
    /// How many messages the consumer had waiting when it was found or made.
    pub backlog: u64,
}

/// A message, with what its reply subject says about it.
pub struct Delivery {
    pub message: Message,
    pub stream_sequence: u64,
    pub consumer_sequence: u64,
    pub stored_at: Time,
}

impl Puller {
    /// Creates the consumer, unless it exists with the same configuration.
    pub async fn open(link: &Link, stream: &str, name: &str, config: Value) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Info {
            num_pending: u64,
        }
        let request = json!({ "stream_name": stream, "config": config });
        let info: Info = link.api(&format!("CONSUMER.CREATE.{stream}.{name}"), &request).await?;
        let inbox = link.client.new_inbox();
        let subscribe = async { link.client.subscribe(format!("{inbox}.*")).await.map_err(Failure::other) };
        Ok(Self {
            link: link.clone(),
            call: format!("$JS.API.CONSUMER.MSG.NEXT.{stream}.{name}"),
            replies: link.while_up(subscribe).await?,
            inbox,
            pulls: 0,
            messages_left: 0,
            bytes_left: 0,
            heard_at: Instant::now(),
            backlog: info.num_pending,
        })
    }

    pub fn is_pulling(&self) -> bool {
        self.messages_left > 0 && self.bytes_left > 0
    }

    pub async fn pull(&mut self, messages: usize) -> Result<(), Failure> {
        let bytes = MAX_BYTES.max(2 * self.link.client.max_payload());
        let request = json!({ "batch": messages, "max_bytes": bytes, "expires": EXPIRY.as_nanos() as u64 });
        let reply = format!("{}.{}", self.inbox, self.pulls + 1);
        let send = self.link.client.publish_with_reply(self.call.clone(), reply, request.to_string().into());
        self.link.while_up(async { send.await.map_err(Failure::other) }).await?;
        self.pulls += 1;
        self.heard_at = Instant::now();
        (self.messages_left, self.bytes_left) = (messages, bytes);
        Ok(())
    }

    /// Waits for a message of the open pull; `None` once that pull is over.
    pub async fn next(&mut self) -> Result<Option<Delivery>, Failure> {
        while self.is_pulling() {
            let reply = timeout_at(self.heard_at + EXPIRY + REPLY_TIMEOUT, self.replies.next());
            let reply =
                self.link.while_up(async { reply.await.ok().flatten().ok_or(Failure::Silent) }).await?;
            if let Some(delivery) = self.accept(reply)? {
                return Ok(Some(delivery));
            }
        }
        Ok(None)
    }

    /// A message that has already arrived.
    pub fn next_ready(&mut self) -> Result<Option<Delivery>, Failure> {
        while let Some(Some(reply)) = tokio::task::unconstrained(self.replies.next()).now_or_never() {
            if let Some(delivery) = self.accept(reply)? {
                return Ok(Some(delivery));
            }
        }
        Ok(None)
    }

    fn accept(&mut self, reply: Message) -> Result<Option<Delivery>, Failure> {
        self.heard_at = Instant::now();
        let Some(status) = reply.status else {
            self.messages_left = self.messages_left.saturating_sub(1);
            self.bytes_left = self.bytes_left.saturating_sub(reply.length);
            return Delivery::of(reply).map(Some).ok_or_else(|| Failure::other("a delivery had no sequence"));
        };
        let description = reply.description.unwrap_or_default();
        // From a replicated consumer this overtakes the messages that completed the batch.
        if description == "Batch Completed" {
            return Ok(None);
        }
        if status != StatusCode::TIMEOUT && description != "Message Size Exceeds MaxBytes" {
            return Err(Failure::other(format_args!("the consumer answered {status} {description}")));
        }
        if reply.subject.rsplit('.').next().and_then(|pull| pull.parse().ok()) == Some(self.pulls) {
            self.messages_left = 0;
        }
        Ok(None)
    }
}

impl Delivery {
    /// The subject is `$JS.ACK.[domain.account.]stream.consumer.deliveries.sequence.sequence.time.pending`.
    fn of(message: Message) -> Option<Self> {
        let reply = message.reply.as_ref()?;
        let before = if reply.split('.').count() == 9 { 5 } else { 7 };
        let mut numbers = reply.split('.').skip(before).map(|token| token.parse::<u64>().ok());
        let (stream_sequence, consumer_sequence, nanos) =
            (numbers.next()??, numbers.next()??, numbers.next()??);
        let stored_at = Time::from_millis((nanos / 1_000_000) as i64);
        Some(Self { message, stream_sequence, consumer_sequence, stored_at })
    }
}
