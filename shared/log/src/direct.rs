//! Reads that any replica may answer, which spare the leader and its base64.
//!
//! A cluster deals them out at random, and for a minute or more also to a server that has frozen. So after one
//! goes unanswered, the leader is asked for a while.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::header::{NATS_SEQUENCE, NATS_SUBJECT};
use bytes::Bytes;
use futures::TryFutureExt;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::timeout;

use crate::Result;
use crate::link::{Failure, HEDGE_AFTER};
use crate::store::{Query, Store, Stored};

const SHUNNED_FOR: Duration = Duration::from_secs(10);

/// When a replica last failed to answer.
#[derive(Clone, Default)]
pub(crate) struct Silence(Arc<Mutex<Option<Instant>>>);

impl Store {
    /// The message with this sequence, in a stream with `allow_direct`. One just deleted may still be given.
    pub async fn at(&self, seq: u64) -> Result<Option<Stored>> {
        match self.glance(Query::At { seq }).await? {
            None => self.get(Query::At { seq }).await,
            found => Ok(found),
        }
    }

    /// `None` also if the replica is behind.
    pub(crate) async fn glance(&self, query: Query<'_>) -> Result<Option<Stored>> {
        if self.silence.0.lock().is_none_or(|at| at.elapsed() > SHUNNED_FOR) {
            match timeout(HEDGE_AFTER, self.ask_any_replica(query)).await {
                Ok(Ok(found)) => return Ok(found),
                _ => *self.silence.0.lock() = Some(Instant::now()),
            }
        }
        self.get(query).await
    }

    async fn ask_any_replica(&self, query: Query<'_>) -> Result<Option<Stored>, Failure> {
        let call = format!("$JS.API.DIRECT.GET.{}", self.name);
        let ask = self.link.client.request(call, json!(query).to_string().into());
        let reply = self.link.while_up(ask.map_err(Failure::other)).await?;
        Ok(reply.headers.as_ref().filter(|_| reply.status.is_none()).and_then(|headers| {
            Some(Stored {
                sequence: headers.get_last(NATS_SEQUENCE)?.as_str().parse().ok()?,
                subject: headers.get_last(NATS_SUBJECT)?.to_string(),
                // A kept record must not hold on to the connection's whole buffer.
                payload: Bytes::copy_from_slice(&reply.payload),
            })
        }))
    }
}
