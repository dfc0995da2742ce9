//! Admits a gRPC call by its envelope, once, whichever replica it reaches.

use std::time::Duration;

use async_nats::jetstream::stream::{Config, DiscardPolicy};
use bytes::Bytes;
use crier_domain::refusal::Kind;
use crier_domain::{Refusal, Time};
use crier_relay_wire::Envelope;

use crate::{Relay, Result};

const WINDOW: Duration = Duration::from_secs(600);
const MAX_NONCES: i64 = 1_000_000;

/// A call's metadata.
pub struct Metadata {
    pub key_id: u8,
    pub unix_seconds: u64,
    pub envelope: Envelope,
}

/// An envelope dated at the window's far edge stays valid for twice the window.
pub fn stream() -> Config {
    Config {
        name: "NONCES".into(),
        subjects: vec!["crier.nonce.>".into()],
        discard: DiscardPolicy::New,
        max_age: 2 * WINDOW,
        max_messages: MAX_NONCES,
        ..Default::default()
    }
}

fn refuse(cause: &str) -> Refusal {
    Refusal::new(Kind::Unauthenticated, "invalid_envelope", cause)
}

fn explain_full(refusal: Refusal) -> Refusal {
    if refusal.code() != crier_log::FULL {
        return refusal;
    }
    let cause = format!("The server has had its limit of {MAX_NONCES} calls in 20 minutes. Try again later.");
    Refusal::unavailable("too_many_nonces", cause)
}

fn check_time(unix_seconds: u64) -> Result<()> {
    if unix_seconds.abs_diff(Time::now().seconds().unsigned_abs()) < WINDOW.as_secs() {
        return Ok(());
    }
    Err(refuse("The request's timestamp is 10 minutes or more from the server's time. Check the clock."))
}

impl Relay {
    /// Gives the envelope's proof, which may be empty.
    pub async fn admit(&self, method: &str, metadata: &Metadata) -> Result<Vec<u8>> {
        check_time(metadata.unix_seconds)?;
        let call =
            metadata.envelope.open(self.identity_keys().await?.get(metadata.key_id)).map_err(|_| {
                refuse("The envelope does not open. The app may have been built with another server's keys.")
            })?;
        if call.method != method {
            return Err(refuse("The envelope was sealed for another method."));
        }
        // Anyone can rewrite the header's time, but not this one.
        check_time(call.unix_seconds)?;

        let subject = format!("crier.nonce.{}", self.hasher.nonce(&metadata.envelope.nonce).simple());
        let mark = Bytes::from_owner(rand::random::<[u8; 16]>());
        let is_first =
            self.nonces.put(&subject, mark.clone(), Some(0), None).await.map_err(explain_full)?.is_some()
                || self.nonces.last(&subject).await?.is_some_and(|stored| stored.payload == mark);
        if is_first { Ok(call.proof) } else { Err(refuse("The request's nonce has been used before.")) }
    }
}
