//! One stream, read and written a message at a time. Every read here goes to its leader.

use std::collections::HashMap;
use std::time::Duration;

use async_nats::header::{NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, NATS_MESSAGE_TTL};
use async_nats::{HeaderMap, Request};
use base64::prelude::*;
use bytes::Bytes;
use crier_domain::Time;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Result;
use crate::direct::Silence;
use crate::link::{Failure, Link, code, persist};

/// A handle on a stream, from [`crate::Log::ensure_stream`].
#[derive(Clone)]
pub struct Store {
    pub(crate) link: Link,
    pub(crate) name: String,
    pub(crate) silence: Silence,
}

#[derive(Clone, Debug)]
pub struct Stored {
    pub sequence: u64,
    pub subject: String,
    pub payload: Bytes,
}

/// Which message to read.
#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub(crate) enum Query<'a> {
    At { seq: u64 },
    Last { last_by_subj: &'a str },
    Next { seq: u64, next_by_subj: &'a str },
    Since { start_time: Time, next_by_subj: &'a str },
}

#[derive(Deserialize)]
struct Done {
    #[serde(rename = "success")]
    _success: IgnoredAny,
}

pub fn conditions(expected: Option<u64>, ttl: Option<Duration>) -> HeaderMap {
    let mut headers = HeaderMap::new();
    if let Some(expected) = expected {
        headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, expected.to_string());
    }
    if let Some(ttl) = ttl {
        headers.insert(NATS_MESSAGE_TTL, ttl.as_secs().max(1).to_string());
    }
    headers
}

impl Store {
    pub(crate) fn new(link: Link, name: &str) -> Self {
        Self { link, name: name.into(), silence: Silence::default() }
    }

    pub async fn last(&self, subject: &str) -> Result<Option<Stored>> {
        self.get(Query::Last { last_by_subj: subject }).await
    }

    /// Stores a message, unless `expected` is given and is not the sequence of the subject's last
    /// (0 for none): then the answer is `None`.
    ///
    /// The message is sent again if its acknowledgement is lost. So after `None` the subject's last
    /// message may be this one, and without `expected` it may be stored twice.
    pub async fn put(
        &self,
        subject: &str,
        payload: Bytes,
        expected: Option<u64>,
        ttl: Option<Duration>,
    ) -> Result<Option<u64>> {
        Ok(persist(|| self.put_once(subject, payload.clone(), expected, ttl)).await?)
    }

    /// Removes every message of a subject, and overwrites each on disk.
    pub async fn erase(&self, subject: &str) -> Result<()> {
        self.erase_before(subject, u64::MAX).await
    }

    /// Erases a subject's messages before `sequence`. The oldest goes first, so that a reader never
    /// takes an older one for the last.
    pub async fn erase_before(&self, subject: &str, sequence: u64) -> Result<()> {
        let call = format!("STREAM.MSG.DELETE.{}", self.name);
        Ok(persist(|| async {
            while let Some(oldest) = self.get_once(Query::Next { seq: 1, next_by_subj: subject }).await?
                && oldest.sequence < sequence
            {
                self.link.api::<Done>(&call, &json!({ "seq": oldest.sequence })).await?;
            }
            Ok(())
        })
        .await?)
    }

    /// Drops one message, unless it is already gone, without overwriting it on disk.
    pub(crate) async fn delete(&self, seq: u64) -> Result<()> {
        let (call, body) =
            (format!("STREAM.MSG.DELETE.{}", self.name), json!({ "seq": seq, "no_erase": true }));
        Ok(persist(|| async {
            match self.link.api::<Done>(&call, &body).await {
                // The error for a missing message is also that of other failures.
                Err(Failure::Refused(_)) if self.get_once(Query::At { seq }).await?.is_none() => Ok(()),
                deleted => deleted.map(drop),
            }
        })
        .await?)
    }

    /// The first message at or after `from` whose subject matches `filter`.
    pub async fn next(&self, filter: &str, from: u64) -> Result<Option<Stored>> {
        self.get(Query::Next { seq: from, next_by_subj: filter }).await
    }

    /// The subjects that match `filter` and have a message. The server lists 100,000 at most.
    pub async fn subjects(&self, filter: &str) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Info {
            state: State,
        }
        #[derive(Deserialize)]
        struct State {
            subjects: Option<HashMap<String, IgnoredAny>>,
        }
        let (call, body) = (format!("STREAM.INFO.{}", self.name), json!({ "subjects_filter": filter }));
        let info: Info = persist(|| self.link.api(&call, &body)).await?;
        Ok(info.state.subjects.unwrap_or_default().into_keys().collect())
    }

    /// Drops every message whose subject matches `filter`, without overwriting it on disk.
    pub async fn purge(&self, filter: &str) -> Result<()> {
        let (call, body) = (format!("STREAM.PURGE.{}", self.name), json!({ "filter": filter }));
        persist(|| self.link.api::<Done>(&call, &body)).await?;
        Ok(())
    }

    pub(crate) async fn get(&self, query: Query<'_>) -> Result<Option<Stored>> {
        Ok(persist(|| self.get_once(query)).await?)
    }

    pub(crate) async fn get_once(&self, query: Query<'_>) -> Result<Option<Stored>, Failure> {
        #[derive(Deserialize)]
        struct Reply {
            message: Message,
        }
        #[derive(Deserialize)]
        struct Message {
            subject: String,
            seq: u64,
            #[serde(default)]
            data: String,
        }
        match self.link.api(&format!("STREAM.MSG.GET.{}", self.name), &query).await {
            Ok(Reply { message: Message { subject, seq, data } }) => {
                let payload = BASE64_STANDARD.decode(data).map_err(Failure::other)?.into();
                Ok(Some(Stored { sequence: seq, subject, payload }))
            }
            Err(failure) if failure.is(code::NO_MESSAGE) => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    pub(crate) async fn put_once(
        &self,
        subject: &str,
        payload: Bytes,
        expected: Option<u64>,
        ttl: Option<Duration>,
    ) -> Result<Option<u64>, Failure> {
        let request = Request::new().headers(conditions(expected, ttl)).payload(payload);
        match self.link.store(subject.into(), request).await {
            Err(failure) if failure.is_conflict() => Ok(None),
            stored => stored.map(Some),
        }
    }
}
