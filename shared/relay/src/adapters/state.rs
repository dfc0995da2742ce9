//! Shares an adapter's state directory between replicas, so that `send_code` and `verify_code` may
//! reach different ones.
//!
//! Each file is one sealed message, on a subject that is a keyed hash of its path. A replica reads what
//! is new before a call, and writes what changed after it. If two change one file at once, the later
//! write wins.

use std::collections::HashSet;
use std::time::Duration;

use async_nats::jetstream::stream::Config;
use base64::prelude::*;
use crier_adapters::StateFile;
use crier_domain::ids::SecretId;
use crier_domain::relay::adapters::AdapterId;
use crier_domain::relay::manifest::Protocol;
use crier_domain::time::DAY;
use crier_domain::{Refusal, TypedId};
use crier_log::{Result, Store, Stored};
use crier_vault::Key;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use tokio::time::Instant;

use super::Entry;
use super::local::{Local, local_fault};
use crate::Relay;

/// Replicas look every minute, and one that starts has nothing to remove.
const REMOVAL_KEPT: Duration = DAY;
/// A call's outcome is recorded after its state is shared, and its turn has only `SLACK` left for both.
const SHARING_LIMIT: Duration = Duration::from_secs(2);
const RESTORED_AT_ONCE: usize = 32;

/// One key to seal with, and one to hash paths with.
type StateKeys = [[u8; 32]; 2];

pub(super) fn stream() -> Config {
    Config {
        name: "ADAPTER_STATE".into(),
        subjects: vec!["crier.adapter-state.>".into()],
        max_messages_per_subject: 1,
        allow_message_ttl: true,
        ..Config::default()
    }
}

pub(super) struct SharedState {
    store: Store,
    prefix: String,
    seal: Key,
    namer: Hmac<Sha256>,
}

/// How far this process has read.
#[derive(Default)]
pub(super) struct Cursor {
    read_through: u64,
    /// Its own later messages. Restoring one could undo what a running call has written since.
    own: HashSet<u64>,
}

impl SharedState {
    /// A path, and for a file that exists a NUL and its content.
    async fn put(&self, file: &StateFile) -> Result<Option<u64>> {
        let name = self.namer.clone().chain_update(&file.path).finalize().into_bytes();
        let subject = format!("{}.{}", self.prefix, BASE64_URL_SAFE_NO_PAD.encode(name));
        let (plain, kept) = match &file.content {
            Some(content) => ([file.path.as_bytes(), &[0], content].concat(), None),
            None => (file.path.as_bytes().to_vec(), Some(REMOVAL_KEPT)),
        };
        self.store.put(&subject, self.seal.seal(&plain, subject.as_bytes()).into(), None, kept).await
    }

    async fn next(&self, after: u64) -> Result<Option<Stored>> {
        self.store.next(&format!("{}.*", self.prefix), after + 1).await
    }

    fn open(&self, stored: &Stored) -> Option<StateFile> {
        let plain = self.seal.open(&stored.payload, stored.subject.as_bytes())?;
        let mut parts = plain.splitn(2, |&byte| byte == 0);
        let path = String::from_utf8(parts.next()?.to_vec()).ok()?;
        Some(StateFile { path, content: parts.next().map(<[u8]>::to_vec) })
    }
}

impl Local {
    /// One round trip when nothing is new.
    pub async fn fetch_state(&self) -> Result<()> {
        let mut cursor = self.cursor.lock().await;
        let (mut files, mut reached) = (Vec::new(), cursor.read_through);
        loop {
            let next = self.state.next(reached).await?;
            if let Some(stored) = &next {
                reached = stored.sequence;
                files.extend(if cursor.own.contains(&reached) { None } else { self.state.open(stored) });
            }
            if next.is_none() || files.len() == RESTORED_AT_ONCE {
                if !files.is_empty() {
                    self.workspace.restore_state(std::mem::take(&mut files)).await.map_err(local_fault)?;
                }
                cursor.read_through = reached;
            }
            if next.is_none() {
                cursor.own.retain(|sequence| *sequence > reached);
                return Ok(());
            }
        }
    }

    /// What does not fit in the time follows after a later call, or at the next look.
    pub async fn share_state(&self) -> Result<()> {
        let stop_at = Instant::now() + SHARING_LIMIT;
        let Ok(mut cursor) = tokio::time::timeout_at(stop_at, self.cursor.lock()).await else {
            return Ok(());
        };
        for file in self.workspace.state_changes().await.map_err(local_fault)? {
            match self.state.put(&file).await? {
                Some(sequence) if sequence == cursor.read_through + 1 => cursor.read_through = sequence,
                sequence => cursor.own.extend(sequence),
            }
            self.workspace.mark_shared(&file);
            if Instant::now() >= stop_at {
                break;
            }
        }
        Ok(())
    }
}

impl Relay {
    pub(super) async fn new_state_key(&self, adapter: AdapterId) -> Result<SecretId> {
        self.app.vault.put(self.org, adapter.uuid(), &rand::random::<StateKeys>()).await
    }

    fn state_prefix(&self, key: SecretId) -> String {
        format!("crier.adapter-state.{}.{key}", self.org)
    }

    pub(super) async fn shared_state(&self, entry: &Entry) -> Result<SharedState> {
        let key = entry.installation(entry.id)?.state_key;
        let gone = || Refusal::internal(format_args!("the state key of {} is not in the vault", entry.id));
        let [seal, name]: StateKeys =
            self.app.vault.get(self.org, entry.id.uuid(), key).await?.ok_or_else(gone)?;
        Ok(SharedState {
            store: self.management.adapters.files.clone(),
            prefix: self.state_prefix(key),
            seal: Key::new(&seal).ok_or_else(gone)?,
            namer: Hmac::new_from_slice(&name).map_err(Refusal::internal)?,
        })
    }

    /// Drops the files that were sealed under this secret, if it is a state key.
    pub(super) async fn purge_state(&self, secret: SecretId) -> Result<()> {
        self.management.adapters.files.purge(&format!("{}.*", self.state_prefix(secret))).await
    }

    /// The files of an adapter's state whose paths begin with `prefix`, oldest first. For operators.
    pub async fn adapter_files(
        &self,
        name: &str,
        protocol: Protocol,
        prefix: &str,
    ) -> Result<Vec<(String, Vec<u8>)>> {
        let entry =
            self.find_adapter(name, protocol).await?.ok_or_else(|| Refusal::not_found("adapter", name))?;
        let (state, mut files, mut reached) = (self.shared_state(&entry).await?, Vec::new(), 0);
        while let Some(stored) = state.next(reached).await? {
            reached = stored.sequence;
            let file = state.open(&stored).filter(|file| file.path.starts_with(prefix));
            files.extend(file.and_then(|file| Some((file.path, file.content?))));
        }
        Ok(files)
    }
}
