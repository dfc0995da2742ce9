//! Things worth showing and not worth an fsync, such as what a webhook's receiver answered.

use bytes::Bytes;
use uuid::Uuid;

use crate::link::Failure;
use crate::store::{Query, Store};
use crate::streams::NOTES;
use crate::{Log, Result};

fn subject(key: Uuid) -> String {
    format!("crier.note.{}", key.simple())
}

impl Log {
    /// Keeps the last note under each key for 7 days, or until there are 200,000 newer ones. It may be lost.
    pub async fn keep_note(&self, key: Uuid, note: Bytes) {
        self.0.link.send_and_forget(subject(key), note).await;
    }

    pub async fn note(&self, key: Uuid) -> Result<Option<Bytes>> {
        let notes = Store::new(self.0.link.clone(), NOTES);
        match notes.get_once(Query::Last { last_by_subj: &subject(key) }).await {
            Err(Failure::Down) => Err(Failure::Down.into()),
            // Notes live on one server, and a cluster must work without it.
            found => Ok(found.ok().flatten().map(|stored| stored.payload)),
        }
    }
}
