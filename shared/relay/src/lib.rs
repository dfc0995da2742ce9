//! The relay's use cases, once. Each door (REST, gRPC, the mailbox, the command line, the worker)
//! calls these methods of [`Relay`].
//!
//! A frame goes through `intake` into `INBOX` and the log. The Agenda hands it to `publishing`, which
//! opens it with the keys in `accounts` and calls an adapter.

pub mod accounts;
pub mod adapters;
pub mod admin;
pub mod channels;
mod envelopes;
pub mod gateways;
pub mod heartbeat;
pub mod identity;
mod inbox;
pub mod intake;
mod limiter;
mod publishing;
mod settings;
mod upkeep;

use std::ops::Deref;
use std::sync::Arc;

use crier_app::{App, Caller};
use crier_domain::ids::{OrgId, RequestId};
use crier_domain::record::Origin;
use crier_domain::relay::hashing::Hasher;
use crier_domain::{Mode, Refusal, TypedId};
use crier_log::{SetupError, Store};
pub use envelopes::Metadata;
pub use intake::Sms;
pub use limiter::Limiter;
pub use settings::Settings;
use tokio::sync::Semaphore;

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

#[derive(Clone)]
pub struct Relay(Arc<Parts>);

pub struct Parts {
    pub app: App,
    pub org: OrgId,
    pub settings: Settings,
    management: admin::Management,
    hasher: Hasher,
    identity: identity::Cached,
    inbox: inbox::Inbox,
    nonces: Store,
    turns: Store,
    door: intake::Door,
    key_making: Threads,
    joining: Threads,
}

impl Relay {
    /// Makes the relay's org, streams and keys if this is its first start. The Directory must be
    /// following the log.
    pub async fn open(app: App, settings: Settings, admin: admin::AdminSettings) -> Result<Self> {
        let org = app.create_org("Relay", Some(crier_domain::relay::org())).await?;
        let set_up = |error: SetupError| Refusal::unavailable(crier_log::UNAVAILABLE, error.to_string());
        Ok(Self(Arc::new(Parts {
            management: admin::Management::open(&app.log, admin).await.map_err(set_up)?,
            hasher: identity::install(&app, org, settings.sweep_every).await?,
            identity: Default::default(),
            inbox: inbox::Inbox::open(&app, org).await.map_err(set_up)?,
            nonces: app.log.ensure_stream(envelopes::stream()).await.map_err(set_up)?,
            turns: app.log.ensure_stream(accounts::turns::stream()).await.map_err(set_up)?,
            door: intake::Door::new(&settings),
            key_making: Threads::new(),
            joining: Threads::new(),
            app,
            org,
            settings,
        })))
    }

    fn operator(&self) -> Origin {
        Caller::operator(self.org, Mode::Live).origin
    }

    /// Runs a change of several steps to its end, even if its caller hangs up.
    async fn to_the_end<T, F>(&self, steps: impl FnOnce(Self) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
        T: Send + 'static,
    {
        tokio::spawn(steps(self.clone())).await.map_err(Refusal::internal)?
    }
}

impl Deref for Relay {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

/// Someone nameless who is waiting for an answer, and so gets a prompt refusal while NATS is down.
fn stranger() -> Origin {
    Origin { request: Some(RequestId::generate()), ..Origin::default() }
}

/// Runs one kind of CPU-heavy work off the runtime, on no more threads than there are cores.
struct Threads(Arc<Semaphore>);

impl Threads {
    fn new() -> Self {
        Self(Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from))))
    }

    async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let permit = self.0.clone().acquire_owned().await.map_err(Refusal::internal)?;
        let work = move || {
            let _held = permit;
            work()
        };
        tokio::task::spawn_blocking(work).await.map_err(Refusal::internal)
    }
}
