//! Makes an install from an archive. Until the last step, no Crier process will start on it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Seek};

use anyhow::{Context, Result, bail, ensure};
use crier_domain::ids::Uuid;
use crier_domain::pause::{INSTALL, Publishing, PublishingEvent};
use crier_domain::{Mode, Time};
use crier_log::copying::{Streams, Upload};
use crier_log::{Log, Position, Tx};
use tokio::task::block_in_place;

use super::archive::{Frame, Reader};
use super::keys::Identities;
use super::{Contents, LOG, copied_streams};
use crate::unsettled;

pub struct Restored {
    pub contents: Contents,
    /// The last position that the archive held.
    pub through: Position,
    pub possibly_posted: usize,
}

fn open<'f>(mut file: &'f File, identities: &Identities) -> Result<Reader<BufReader<&'f File>>> {
    file.rewind().context("the archive is read twice, so it must be a file and not a pipe")?;
    Reader::new(BufReader::new(file), identities)
}

/// Reads the whole archive, and says what it holds.
pub fn inspect(file: &File, identities: &Identities) -> Result<Contents> {
    let mut archive = open(file, identities)?;
    let Frame::Manifest(manifest) = archive.read()? else { bail!("the archive has no manifest") };
    let mut streams = Vec::new();
    loop {
        match archive.read()? {
            Frame::Stream(stream) if copied_streams().any(|name| name == stream.name()) => {
                streams.push(stream)
            }
            Frame::Stream(_) => {
                bail!("the archive has a stream that this release does not know; upgrade Crier")
            }
            Frame::End => break,
            _ => {}
        }
    }
    ensure!(streams.iter().any(|stream| stream.name() == LOG), "the archive has no log");
    Ok(Contents { manifest, streams })
}

/// `report` is told what is being done. Blocks while it reads, so it needs a runtime with several threads.
pub async fn restore(
    nats: &Streams,
    file: &File,
    identities: &Identities,
    report: impl Fn(&str),
) -> Result<Restored> {
    check_is_empty(nats).await?;
    report("Checking the archive");
    let contents = block_in_place(|| inspect(file, identities))?;
    check_is_empty(nats).await?;

    let token = Uuid::now_v7();
    nats.begin_restore(token).await?;
    let restore = async {
        upload(nats, open(file, identities)?, &report).await?;
        report("Looking for posts that may have gone out since the backup");
        let log = nats.restored_log().await?;
        let through = begin_epoch(&log, contents.manifest.taken_at).await?;
        let possibly_posted = unsettled::mark(&log, contents.manifest.taken_at).await?;
        nats.end_restore(token).await?;
        anyhow::Ok((through, possibly_posted))
    };
    let unfinished = "the restore is not finished, and Crier will not start until it has been run again";
    let (through, possibly_posted) = restore.await.context(unfinished)?;
    Ok(Restored { contents, through, possibly_posted })
}

/// An inbox that is left may hold messages that went out after the backup.
async fn check_is_empty(nats: &Streams) -> Result<()> {
    if nats.has_unfinished_restore().await? {
        return Ok(());
    }
    for name in [LOG].into_iter().chain(copied_streams()).chain(["INBOX"]) {
        let Some(stream) = nats.describe(name).await? else { continue };
        ensure!(
            stream.state.messages == 0,
            "this NATS holds a live install: its stream {name} is not empty. Nothing was changed. \
             Restore into an empty NATS or NATS account"
        );
        ensure!(
            stream.state.consumer_count == 0,
            "Crier is running on this NATS. Nothing was changed. Stop every process, wait 30 s, and try again"
        );
    }
    Ok(())
}

async fn upload(nats: &Streams, mut archive: Reader<BufReader<&File>>, report: impl Fn(&str)) -> Result<()> {
    for name in copied_streams() {
        nats.delete(name).await?;
    }
    let (mut open, mut ends) = (None::<Upload>, HashMap::new());
    loop {
        let frame = block_in_place(|| archive.read())?;
        if let Some(upload) = open.take_if(|_| !matches!(frame, Frame::Chunk(_))) {
            let made = upload.finish().await?;
            ends.insert(made.name().to_owned(), made.state.last_seq);
        }
        match frame {
            Frame::Stream(stream) => {
                report(&format!("Restoring {}: {} messages", stream.name(), stream.state.messages));
                open = Some(nats.upload(&stream).await?);
            }
            Frame::Chunk(chunk) => open.as_ref().context("a chunk belongs to no stream")?.send(chunk).await?,
            // A snapshot may run a little past the end that it announced.
            Frame::Message { stream, message }
                if ends.get(&stream).is_some_and(|end| *end < message.sequence) =>
            {
                let (wanted, stored) = (message.sequence, nats.append(message).await?);
                ensure!(stream != LOG || stored == wanted, "position {wanted} of the log became {stored}");
            }
            Frame::Manifest(_) | Frame::Message { .. } => {}
            Frame::End => return Ok(()),
        }
    }
}

/// Pauses publishing, and returns the last position that came from the archive.
async fn begin_epoch(log: &Log, backed_up_at: Time) -> Result<Position> {
    let through = log.end().await?;
    let pause = |tx: Tx| async move {
        let publishing = tx.load::<Publishing>(INSTALL.0, INSTALL.1).await?;
        tx.stage(&publishing, vec![PublishingEvent::Restored { backed_up_at, through }]);
        Ok(())
    };
    log.transact(&crier_app::Caller::operator(INSTALL.0, Mode::Live).origin, pause).await?;
    Ok(through)
}
