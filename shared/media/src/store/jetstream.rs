//! A bucket of JetStream's object store, which any client of that can read.
//!
//! The client library's own calls cannot serve here: they leave the chunks of a failed write under a
//! name that nobody knows, and cannot read a range. So chunks are named after their file, and the
//! file's record lists their sequences.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::HeaderMap;
use async_nats::connection::State;
use async_nats::jetstream::Context;
use async_nats::jetstream::stream::{Config, DiscardPolicy, Stream};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use bytes::Bytes;
use crier_domain::{Refusal, Time};
use crier_log::Log;
use futures::future::ok;
use futures::stream::FuturesOrdered;
use futures::{StreamExt, TryStreamExt};
use serde::Deserialize;
use serde_json::json;
use sha2::Digest;
use tokio::sync::Semaphore;

use super::{Chunks, Source, unavailable};

const BUCKET: &str = "CRIER_MEDIA";
/// Well under the server's default limit of 1 MiB a message, in base64 too.
const CHUNK_BYTES: usize = 512 << 10;
/// The connection is shared with the log, whose messages wait behind these.
const CHUNKS_IN_FLIGHT: usize = 2;
/// The server reads what it purges, and meanwhile serves nothing else on the connection.
const CHUNKS_PER_PURGE: usize = 16;

#[derive(Clone)]
pub struct Bucket {
    context: Context,
    stream: Arc<Stream<()>>,
    messages: crier_log::Store,
    /// Shared by all readers, so that ten uploads to platforms hold up the log no more than one does.
    reads: Arc<Semaphore>,
}

#[derive(Deserialize)]
struct Record {
    size: u64,
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    sequences: String,
}

fn record_subject(path: &str) -> String {
    format!("$O.{BUCKET}.M.{}", URL_SAFE.encode(path))
}

fn chunk_subject(path: &str, last_token: &str) -> String {
    format!("$O.{BUCKET}.C.{}.{last_token}", path.replace('/', "."))
}

impl Bucket {
    pub async fn open(log: &Log) -> Result<Self, Refusal> {
        let config = Config {
            name: format!("OBJ_{BUCKET}"),
            subjects: vec![format!("$O.{BUCKET}.C.>"), format!("$O.{BUCKET}.M.>")],
            discard: DiscardPolicy::New,
            allow_rollup: true,
            allow_direct: true,
            ..Config::default()
        };
        let context = log.jetstream().clone();
        let stream = context.get_stream_no_info(&config.name).await.map_err(Refusal::internal)?;
        let messages = log.ensure_stream(config).await.map_err(Refusal::internal)?;
        let reads = Arc::new(Semaphore::new(CHUNKS_IN_FLIGHT));
        Ok(Self { context, stream: Arc::new(stream), messages, reads })
    }

    /// While NATS is away, a call would wait for its timeout.
    fn check_connected(&self) -> Result<(), Refusal> {
        match self.context.client().connection_state() {
            State::Connected => Ok(()),
            _ => Err(unavailable("NATS is not connected")),
        }
    }

    pub async fn put(&self, path: &str, source: &mut Source<'_>) -> Result<(), Refusal> {
        // Two writers of one path must not mix their chunks. The later record wins.
        let writer = format!("{:016x}", rand::random::<u64>());
        let subject = chunk_subject(path, &writer);
        let (mut in_flight, mut sequences) = (FuturesOrdered::new(), Vec::new());
        let sent = async {
            loop {
                let chunk = source.take(CHUNK_BYTES).await?;
                if chunk.is_empty() {
                    return Ok(());
                }
                self.check_connected()?;
                in_flight.push_back(
                    self.context.publish(subject.clone(), chunk).await.map_err(unavailable)?.into_future(),
                );
                if in_flight.len() == CHUNKS_IN_FLIGHT {
                    sequences.extend(
                        in_flight.try_next().await.map_err(unavailable)?.map(|ack| ack.sequence.to_string()),
                    );
                }
            }
        };
        let sent: Result<(), Refusal> = sent.await;
        // Even after an error, so that no chunk lands once the caller has cleaned up.
        let last: Vec<_> = in_flight.collect().await;
        sent?;
        for ack in last {
            sequences.push(ack.map_err(unavailable)?.sequence.to_string());
        }

        let record = json!({
            "name": path,
            "bucket": BUCKET,
            "nuid": format!("{}.{writer}", path.replace('/', ".")),
            "size": source.size,
            "chunks": sequences.len(),
            "mtime": Time::now(),
            "digest": format!("SHA-256={}", URL_SAFE.encode(source.hash.clone().finalize())),
            "options": {"max_chunk_size": CHUNK_BYTES},
            "metadata": {"sequences": sequences.join(" ")},
        });
        let mut headers = HeaderMap::new();
        headers.insert("Nats-Rollup", "sub");
        let sent =
            self.context.publish_with_headers(record_subject(path), headers, record.to_string().into()).await;
        sent.map_err(unavailable)?.await.map(drop).map_err(unavailable)
    }

    /// The file's size, and the sequences of its chunks.
    pub async fn find(&self, path: &str) -> Result<Option<(u64, Vec<u64>)>, Refusal> {
        let Some(message) = self.messages.last(&record_subject(path)).await.map_err(unavailable)? else {
            return Ok(None);
        };
        let record: Record = serde_json::from_slice(&message.payload).map_err(unavailable)?;
        let sequences: Result<_, _> = record.metadata.sequences.split_whitespace().map(str::parse).collect();
        Ok(Some((record.size, sequences.map_err(unavailable)?)))
    }

    pub fn read(&self, sequences: Arc<[u64]>, range: Range<u64>) -> Chunks {
        let (bucket, chunk_bytes) = (self.clone(), CHUNK_BYTES as u64);
        let reads = futures::stream::iter(range.start / chunk_bytes..range.end.div_ceil(chunk_bytes)).map(
            move |index| {
                let (bucket, sequence) = (bucket.clone(), sequences.get(index as usize).copied());
                let within =
                    |offset: u64| offset.saturating_sub(index * chunk_bytes).min(chunk_bytes) as usize;
                let wanted = within(range.start)..within(range.end);
                // A task of its own, so that a reader who pauses does not make the request time out.
                let fetch = tokio::spawn(async move { bucket.chunk(sequence, wanted).await });
                async { fetch.await.map_err(Refusal::internal)? }
            },
        );
        reads.buffered(CHUNKS_IN_FLIGHT).boxed()
    }

    async fn chunk(&self, sequence: Option<u64>, wanted: Range<usize>) -> Result<Bytes, Refusal> {
        let _turn = self.reads.acquire().await.map_err(Refusal::internal)?;
        let sequence = sequence.ok_or_else(|| unavailable("a file has too few chunks"))?;
        let message = self.messages.at(sequence).await.map_err(unavailable)?;
        let message = message.ok_or_else(|| unavailable("a chunk is missing"))?;
        if message.payload.len() < wanted.end {
            return Err(unavailable("a chunk is too short"));
        }
        Ok(message.payload.slice(wanted))
    }

    /// Goes by chunks, so it also finds files that were never finished.
    pub async fn list(&self, folder: &str) -> Result<Vec<String>, Refusal> {
        self.check_connected()?;
        let subjects =
            self.stream.info_with_subjects(chunk_subject(folder, ">")).await.map_err(unavailable)?;
        let paths = subjects.map_ok(|(subject, _)| {
            let tokens: Vec<_> = subject.split('.').skip(3).collect();
            tokens.split_last().map(|(_writer, path)| path.join("/")).unwrap_or_default()
        });
        Ok(paths.try_collect::<BTreeSet<_>>().await.map_err(unavailable)?.into_iter().collect())
    }

    pub async fn remove(&self, path: &str) -> Result<(), Refusal> {
        // Chunks last: a removal that stops half way is found and finished by the next.
        self.stream.purge().filter(record_subject(path)).await.map_err(unavailable)?;
        let chunks = chunk_subject(path, "*");
        let writers = self.stream.info_with_subjects(&chunks).await.map_err(unavailable)?;
        let count = writers.try_fold(0, |sum, (_, count)| ok(sum + count)).await.map_err(unavailable)?;
        let mut rest = Duration::ZERO;
        // By `keep`, the server stops at a step's last chunk. By `sequence`, it would read the whole file each time.
        for keep in (0..count).step_by(CHUNKS_PER_PURGE).rev() {
            tokio::time::sleep(rest).await;
            let began = Instant::now();
            self.stream.purge().filter(&chunks).keep(keep as u64).await.map_err(unavailable)?;
            // The log waited for that, so it gets as long to itself.
            rest = began.elapsed();
        }
        Ok(())
    }
}
