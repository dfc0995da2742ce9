//! Requests to NATS that fail as soon as the connection does.
//!
//! The client would buffer them until it reconnects, and so deliver a change long after its caller
//! was told that it failed.

use std::sync::Arc;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, Request, RequestErrorKind};
use bytes::Bytes;
use crier_domain::Refusal;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

/// The code of the refusal for a stream that holds as many messages as it may.
pub const FULL: &str = "stream_full";
/// The code of every other refusal that is caused by NATS.
pub const UNAVAILABLE: &str = "log_unavailable";

/// How long someone who waits for an answer is kept waiting.
pub const PATIENCE: Duration = Duration::from_secs(4);
pub const REPLY_TIMEOUT: Duration = Duration::from_secs(2);
pub const RETRY_PAUSE: Duration = Duration::from_millis(100);
pub const HEDGE_AFTER: Duration = Duration::from_millis(400);

#[derive(Clone)]
pub struct Link {
    pub client: Client,
    /// Wakes its waiters each time the connection breaks.
    pub lost: Arc<Notify>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("NATS is not connected")]
    Down,
    #[error("NATS did not answer in time")]
    Silent,
    #[error("JetStream is not answering")]
    NoResponders,
    #[error("JetStream said: {} (error {})", .0.description, .0.err_code)]
    Refused(ApiError),
    #[error("{0}")]
    Other(String),
}

#[derive(Clone, Debug, Deserialize)]
pub struct ApiError {
    pub code: u16,
    #[serde(default)]
    pub err_code: u32,
    #[serde(default)]
    pub description: String,
}

/// JetStream's error numbers.
pub mod code {
    pub const NO_PEERS_YET: u32 = 10005;
    pub const NO_MESSAGE: u32 = 10037;
    pub const STREAM_NAME_IN_USE: u32 = 10058;
    pub const STREAM_NOT_FOUND: u32 = 10059;
    pub const WRONG_LAST_SEQUENCE: u32 = 10071;
    pub const STORE_FAILED: u32 = 10077;
    pub const WRITE_IN_FLIGHT: u32 = 10164;
    pub const DUPLICATE_IN_BATCH: u32 = 10201;
}

impl Failure {
    pub fn other(cause: impl ToString) -> Self {
        Self::Other(cause.to_string())
    }

    /// Whether a cluster did nothing because it has only just started, or is electing a leader.
    pub fn is_too_early(&self) -> bool {
        matches!(self, Self::Refused(error) if error.code == 503 || error.err_code == code::NO_PEERS_YET)
    }

    pub fn is(&self, code: u32) -> bool {
        matches!(self, Self::Refused(error) if error.err_code == code)
    }

    /// The error's number is also that of other failures to store.
    fn is_full(&self) -> bool {
        self.is(code::STORE_FAILED) && self.to_string().contains("maximum messages exceeded")
    }

    /// Whether a guard failed, so that nothing was stored.
    pub fn is_conflict(&self) -> bool {
        self.is(code::WRONG_LAST_SEQUENCE) || self.is(code::WRITE_IN_FLIGHT)
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        let code = if failure.is_full() { FULL } else { UNAVAILABLE };
        Self::unavailable(code, format!("The event log is unavailable: {failure}. Try again shortly."))
    }
}

impl Link {
    pub fn is_up(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    pub fn check(&self) -> Result<(), Failure> {
        if self.is_up() { Ok(()) } else { Err(Failure::Down) }
    }

    pub async fn close(&self) {
        // Draining only asks for the end. A flush fails once that has come.
        let closing =
            async { while self.client.drain().await.is_ok() && self.client.flush().await.is_ok() {} };
        tokio::time::timeout(REPLY_TIMEOUT, closing).await.ok();
    }

    /// Runs `exchange` only while the connection holds.
    pub async fn while_up<T>(
        &self,
        exchange: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let lost = self.lost.notified();
        self.check()?;
        tokio::select! {
            biased;
            result = exchange => result,
            () = lost => Err(Failure::Down),
        }
    }

    async fn request(&self, subject: String, request: Request) -> Result<Bytes, Failure> {
        self.while_up(async {
            match self.client.send_request(subject, request).await {
                Ok(reply) => Ok(reply.payload),
                Err(error) => Err(match error.kind() {
                    RequestErrorKind::TimedOut => Failure::Silent,
                    RequestErrorKind::NoResponders => Failure::NoResponders,
                    _ => Failure::other(error),
                }),
            }
        })
        .await
    }

    /// Calls JetStream's API once. `T` must have a field that an error reply lacks.
    pub async fn api<T: DeserializeOwned>(&self, call: &str, body: &impl Serialize) -> Result<T, Failure> {
        #[derive(Deserialize)]
        struct Refused {
            error: ApiError,
        }
        let body = serde_json::to_vec(body).map_err(Failure::other)?;
        let reply = self.request(format!("$JS.API.{call}"), Request::new().payload(body.into())).await?;
        serde_json::from_slice(&reply).map_err(|error| match serde_json::from_slice(&reply) {
            Ok(Refused { error }) => Failure::Refused(error),
            Err(_) => Failure::other(error),
        })
    }

    /// Sends a message to a stream once, and returns its sequence number.
    pub async fn store(&self, subject: String, request: Request) -> Result<u64, Failure> {
        #[derive(Deserialize)]
        struct Ack {
            error: Option<ApiError>,
            #[serde(default)]
            seq: u64,
        }
        let reply = self.request(subject, request).await?;
        let ack: Ack = serde_json::from_slice(&reply).map_err(Failure::other)?;
        ack.error.map_or(Ok(ack.seq), |error| Err(Failure::Refused(error)))
    }

    /// Publishes without waiting for the stream, or drops the message if NATS is down.
    pub async fn send_and_forget(&self, subject: String, payload: Bytes) {
        let send = async { self.client.publish(subject, payload).await.map_err(Failure::other) };
        if let Err(failure) = self.while_up(send).await {
            tracing::debug!(%failure, "dropped a best-effort message");
        }
    }
}

/// Repeats a call through a change of leader, but not through a lost connection.
pub async fn persist<T, F>(mut call: impl FnMut() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    let deadline = Instant::now() + PATIENCE;
    loop {
        match tokio::time::timeout_at(deadline, call()).await.unwrap_or(Err(Failure::Silent)) {
            Err(Failure::Down) => return Err(Failure::Down),
            Err(failure) if failure.is_full() => return Err(failure),
            Err(_) if Instant::now() + RETRY_PAUSE < deadline => sleep(RETRY_PAUSE).await,
            result => return result,
        }
    }
}

/// Makes a call again while it has no answer, and gives the first result.
///
/// A cluster never answers what it gets during an election, so waiting out each call would add seconds to
/// every failover. Use this only for calls that are harmless to repeat, and few.
pub async fn hedged<F: Future>(mut call: impl FnMut() -> F) -> F::Output {
    let mut open = FuturesUnordered::new();
    loop {
        open.push(call());
        if let Ok(Some(result)) = tokio::time::timeout(HEDGE_AFTER, open.next()).await {
            return result;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_call_that_is_never_answered_does_not_hold_up_the_next() {
        let mut calls = 0;
        let call = || {
            calls += 1;
            let number = calls;
            async move { if number < 3 { std::future::pending().await } else { number } }
        };
        assert_eq!(hedged(call).await, 3);
    }
}
