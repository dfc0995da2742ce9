//! A stream beside the log that is only added to, with the log's group commit.

use std::sync::Arc;

use async_nats::jetstream::stream::Config;
use bytes::Bytes;
use crier_domain::TypedId;
use crier_domain::ids::CommandId;

use crate::commit::{Commit, Committer, Message, Outcome};
use crate::link::{Failure, persist};
use crate::store::Query;
use crate::{Log, Result, SetupError, Store};

pub struct Series {
    store: Store,
    committer: Committer,
}

impl Log {
    /// Like [`Self::ensure_stream`].
    pub async fn ensure_series(&self, config: Config) -> Result<Series, SetupError> {
        let store = self.ensure_stream(Config { allow_atomic_publish: true, ..config }).await?;
        Ok(Series { store, committer: Committer::start(self.0.link.clone()) })
    }
}

impl Series {
    /// Returns the message's sequence number once it is on disk.
    pub async fn append(&self, subject: String, payload: Bytes) -> Result<u64> {
        let messages = vec![Message { subject, payload, expected: None, ttl: None }];
        let commit = Arc::new(Commit { command: CommandId::generate(), messages });
        let append = || async {
            match self.committer.submit(commit.clone()).await {
                Outcome::Stored(sequence) => Ok(sequence),
                Outcome::NotSent(failure) | Outcome::Unknown(failure) => Err(failure),
                Outcome::Conflict => Err(Failure::other("it reported a conflict")),
            }
        };
        Ok(persist(append).await?)
    }

    /// `None` if it has expired.
    pub async fn at(&self, sequence: u64) -> Result<Option<Bytes>> {
        Ok(self.store.get(Query::At { seq: sequence }).await?.map(|stored| stored.payload))
    }
}
