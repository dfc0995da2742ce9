//! The event log on NATS JetStream, and the small stores beside it.
//!
//! - To change something, call [`Log::transact`], or [`Log::execute`] from a worker.
//! - To read one thing, call [`Log::load`]. To keep a view of everything, use a [`Follower`].
//! - To hand out jobs, call [`Log::issue`] and [`Log::work`].

mod access;
mod append;
mod cache;
mod commit;
pub mod copying;
mod direct;
mod end;
mod execute;
mod follow;
mod lease;
mod link;
mod loaded;
mod notes;
mod pull;
mod purge;
mod read;
mod readiness;
mod search;
mod series;
mod setup;
mod snapshot;
mod store;
mod streams;
mod transact;
mod turn;
mod usage;
mod views;
mod work;

use std::sync::Arc;

use async_nats::jetstream::{self, stream};
use crier_domain::Refusal;
pub use crier_domain::record::Position;
use tokio::sync::watch;
use uuid::Uuid;

pub use access::Access;
pub use follow::{Batch, Following};
pub use link::{FULL, UNAVAILABLE};
pub use loaded::Loaded;
pub use read::Page;
pub use series::Series;
pub use setup::{Settings, SetupError};
pub use store::{Store, Stored};
pub use transact::{Committed, Tx};
pub use turn::Turn;
pub use usage::{Inspection, Queue, Room, Usage, inspect};
pub use views::{Folded, Follower};
pub use work::JOB_LIFETIME;

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

/// A process's connection to the log. Clones share one committer and one cache.
#[derive(Clone)]
pub struct Log(Arc<Shared>);

struct Shared {
    link: link::Link,
    settings: Settings,
    jetstream: jetstream::Context,
    identity: Uuid,
    replicas: usize,
    store: Store,
    committer: commit::Committer,
    prober: end::Prober,
    cache: cache::Cache,
    /// How far this process's [`Follower`] has read, while it has one.
    followed: watch::Sender<Option<Position>>,
    turns: turn::Turns,
    commands: execute::Commands,
    readiness: readiness::Readiness,
}

impl Log {
    /// Checks the server, and creates the streams that are missing.
    pub async fn connect(settings: &Settings) -> Result<Self, SetupError> {
        let link = setup::connect(settings).await?;
        copying::refuse_unfinished_restore(&link).await?;
        Self::open(link, settings).await
    }

    async fn open(link: link::Link, settings: &Settings) -> Result<Self, SetupError> {
        let replicas = settings.replicas.max(1);
        let identity = streams::ensure_all(&link, replicas).await?;
        Ok(Self(Arc::new(Shared {
            jetstream: jetstream::new(link.client.clone()),
            settings: settings.clone(),
            identity,
            replicas,
            store: Store::new(link.clone(), streams::LOG),
            committer: commit::Committer::start(link.clone()),
            prober: end::Prober::start(link.clone(), identity),
            followed: Default::default(),
            cache: Default::default(),
            turns: Default::default(),
            commands: Default::default(),
            readiness: Default::default(),
            link,
        })))
    }

    /// Tells this log from any other. Positions and snapshots of another identity are void.
    pub fn identity(&self) -> Uuid {
        self.0.identity
    }

    /// Ends the connection, for a caller that then stops the server and wants no warning that it is lost.
    pub async fn close(&self) {
        self.0.link.close().await;
    }

    pub fn jetstream(&self) -> &jetstream::Context {
        &self.0.jetstream
    }

    pub fn replicas(&self) -> usize {
        self.0.replicas
    }

    /// Creates a stream, or checks that the one which exists behaves as `config` says. Left at 0,
    /// `num_replicas` is the log's.
    pub async fn ensure_stream(&self, mut config: stream::Config) -> Result<Store, SetupError> {
        if config.num_replicas == 0 {
            config.num_replicas = self.replicas();
        }
        streams::ensure(&self.0.link, &config).await?;
        Ok(Store::new(self.0.link.clone(), &config.name))
    }

    /// Whether NATS is connected, and every follower and work loop of this process has its consumer.
    pub fn is_ready(&self) -> bool {
        self.0.link.is_up() && self.0.readiness.all_ready()
    }
}
