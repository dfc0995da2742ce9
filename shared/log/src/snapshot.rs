//! Saved views: the log's identity, a position and the view, in postcard, in an object store.

use std::time::Duration;

use async_nats::jetstream::object_store::GetErrorKind;
use crier_domain::{Refusal, View};
use postcard::ser_flavors::Size;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;
use uuid::Uuid;

use crate::link::{Failure, hedged};
use crate::streams::SNAPSHOTS;
use crate::{Log, Position, Result};

/// A download waits for ever if another process replaces the snapshot just as it starts.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(5);
/// A cluster may give a download to a frozen server, and folding a long log instead takes minutes.
const DOWNLOADS: usize = 4;

pub fn encode<V: View>(log: &Log, position: Position, view: &V) -> Result<Vec<u8>> {
    let snapshot = (log.identity(), position, view);
    // Measured first, since a buffer that doubles would take twice the room.
    let size = postcard::serialize_with_flavor(&snapshot, Size::default()).map_err(Refusal::internal)?;
    postcard::to_extend(&snapshot, Vec::with_capacity(size)).map_err(Refusal::internal)
}

pub async fn store<V: View>(log: &Log, mut encoded: &[u8]) -> Result<()> {
    let upload = async {
        let bucket = log.jetstream().get_object_store(SNAPSHOTS).await.map_err(Failure::other)?;
        bucket.put(V::NAME, &mut encoded).await.map_err(Failure::other)
    };
    log.0.link.while_up(upload).await?;
    Ok(())
}

/// `None` if there is no snapshot that belongs to this log and can be read.
pub async fn load<V: View>(log: &Log) -> Result<Option<(Position, V)>> {
    match read::<V>(log).await {
        Ok(Some((identity, position, view)))
            if identity == log.identity() && position <= log.end().await? =>
        {
            return Ok(Some((position, view)));
        }
        Ok(Some(_)) => {
            tracing::warn!(view = V::NAME, "the snapshot is of another log; folding from the start")
        }
        Ok(None) => {}
        Err(error) => {
            tracing::warn!(view = V::NAME, %error, "cannot read the snapshot; folding from the start")
        }
    }
    Ok(None)
}

async fn read<V: View>(log: &Log) -> Result<Option<(Uuid, Position, V)>, async_nats::Error> {
    let mut downloaded = download(log, V::NAME).await;
    for _ in 1..DOWNLOADS {
        if downloaded.is_err() {
            downloaded = download(log, V::NAME).await;
        }
    }
    let Some(encoded) = downloaded? else { return Ok(None) };
    Ok(Some(tokio::task::spawn_blocking(move || postcard::from_bytes(&encoded)).await??))
}

async fn download(log: &Log, name: &str) -> Result<Option<Vec<u8>>, async_nats::Error> {
    let bucket = log.jetstream().get_object_store(SNAPSHOTS).await?;
    // Any replica may be asked for this, a frozen one too.
    let mut object = match hedged(|| bucket.get(name)).await {
        Err(error) if error.kind() == GetErrorKind::NotFound => return Ok(None),
        object => object?,
    };
    let mut encoded = Vec::new();
    while timeout(SILENCE_TIMEOUT, object.read_buf(&mut encoded)).await?? > 0 {}
    Ok(Some(encoded))
}
