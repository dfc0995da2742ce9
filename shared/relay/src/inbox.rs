//! `INBOX`: the frames that the log's events point to. Each is sealed, since even a ciphertext could
//! be matched to a carrier's records, and its header names an account.

use std::time::Duration;

use async_nats::jetstream::stream::{Config, DiscardPolicy};
use bytes::Bytes;
use crier_app::App;
use crier_domain::ids::OrgId;
use crier_domain::relay::group::GroupId;
use crier_domain::relay::submission::KEPT_FOR;
use crier_domain::{Refusal, TypedId};
use crier_log::{Series, SetupError};
use crier_relay_wire::Frame;
use crier_vault::Vault;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use crate::Result;

const RECENT_FRAMES: usize = 8192;
const MAX_RECENT_BYTES: usize = 512;
const READS_AT_ONCE: usize = 64;

pub struct Inbox {
    series: Series,
    vault: Vault,
    org: OrgId,
    subject: String,
    /// What this process has just stored, each at its sequence modulo the length.
    recent: Mutex<Vec<(u64, Bytes)>>,
}

impl Inbox {
    pub async fn open(app: &App, org: OrgId) -> Result<Self, SetupError> {
        let config = Config {
            name: "INBOX".into(),
            subjects: vec!["crier.inbox.>".into()],
            discard: DiscardPolicy::New,
            max_age: KEPT_FOR,
            // The server holds an id in memory for this long, and a second copy does no harm.
            duplicate_window: Duration::from_secs(1),
            ..Default::default()
        };
        Ok(Self {
            series: app.log.ensure_series(config).await?,
            vault: app.vault.clone(),
            org,
            subject: format!("crier.inbox.{org}"),
            recent: Mutex::new(vec![Default::default(); RECENT_FRAMES]),
        })
    }

    /// It opens only for the same `owner`: a segment's group, or that of a single frame's submission id.
    pub async fn put(&self, owner: GroupId, frame: &[u8]) -> Result<u64> {
        let sealed = Bytes::from(self.vault.seal(self.org, frame, owner.uuid().as_bytes()).await?);
        let sequence = self.series.append(self.subject.clone(), sealed.clone()).await?;
        if sealed.len() <= MAX_RECENT_BYTES {
            self.recent.lock()[sequence as usize % RECENT_FRAMES] = (sequence, sealed);
        }
        Ok(sequence)
    }

    /// `None` if it has expired, or if the stream was lost and another frame has its place.
    async fn get(&self, owner: GroupId, sequence: u64) -> Result<Option<Frame>> {
        let (recent, sealed) = self.recent.lock()[sequence as usize % RECENT_FRAMES].clone();
        let sealed = if recent == sequence { Some(sealed) } else { self.series.at(sequence).await? };
        let Some(sealed) = sealed else { return Ok(None) };
        let bytes = self.vault.unseal(self.org, &sealed, owner.uuid().as_bytes()).await?;
        bytes.map(|bytes| Frame::decode(&bytes)).transpose().map_err(Refusal::internal)
    }

    pub async fn get_all(&self, owner: GroupId, sequences: Vec<u64>) -> Result<Vec<Option<Frame>>> {
        stream::iter(sequences)
            .map(|sequence| self.get(owner, sequence))
            .buffered(READS_AT_ONCE)
            .try_collect()
            .await
    }
}
