//! Public events, pushed from the log to open streams as server-sent events.
//!
//! The hub tells each stream only where its org's new events are, and never waits for one. A stream
//! that starts in the past, or falls behind, reads the log itself. So a stalled reader holds nothing up.

mod cursor;
mod frames;
mod hub;
mod reader;

use std::sync::Arc;

use bytes::Bytes;
use crier_app::events::types_matching;
use crier_app::{App, Caller, Result};
use crier_domain::Refusal;
use crier_domain::events::EventRef;
use crier_domain::ids::EventId;
use crier_domain::keys::Scope;
pub use frames::Format;
use futures::StreamExt;
use futures::stream::BoxStream;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::cursor::Cursor;
use crate::hub::Hub;
use crate::reader::Reader;

#[derive(Debug, Default, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct StreamQuery {
    /// Types or families such as `post.*`, separated by commas. The default is all.
    #[serde(alias = "type")]
    pub types: Option<String>,
    #[serde(default)]
    #[param(inline, required = false)]
    pub format: Format,
}

/// The open streams of one process.
#[derive(Clone)]
pub struct Streams {
    hub: Arc<Hub>,
    stop: CancellationToken,
}

impl Streams {
    /// Every stream ends when `stop` is cancelled, so that its reader moves to another replica.
    pub fn new(app: App, stop: CancellationToken) -> Self {
        Self { hub: Arc::new(Hub::new(app)), stop }
    }

    /// The events after `last_event_id`, or else from now on. `identify` authenticates the caller afresh,
    /// and the stream ends when that fails.
    pub async fn open<F>(
        &self,
        caller: &Caller,
        query: StreamQuery,
        last_event_id: Option<&str>,
        identify: impl Fn() -> F + Send + Sync + 'static,
    ) -> Result<BoxStream<'static, Bytes>>
    where
        F: Future<Output = Result<Caller>> + Send + 'static,
    {
        let app = &self.hub.app;
        app.admit(caller, Scope::EventsRead).await?;
        let types = types_matching("types", query.types.as_deref())?;
        // First, so that whatever the steps below miss is heard of.
        let subscription = self.hub.subscribe(caller.org)?;
        identify().await?;
        let end = EventRef::first_at(app.log.end().await? + 1);
        let next = match last_event_id.map(str::trim).filter(|id| !id.is_empty()) {
            Some(id) => self.place_after(caller, id, end).await?,
            None => end,
        };
        let reader = Reader {
            app: app.clone(),
            subscription,
            org: caller.org,
            mode: caller.mode(),
            types,
            format: query.format,
            identify: Box::new(move || futures::FutureExt::boxed(identify())),
            next,
            is_behind: next < end,
            waiting: Default::default(),
        };
        Ok(reader.into_stream().take_until(self.stop.clone().cancelled_owned()).boxed())
    }

    /// A stream's own ids need no Postgres. The id of an event does.
    async fn place_after(&self, caller: &Caller, id: &str, end: EventRef) -> Result<EventRef> {
        let app = &self.hub.app;
        let found = match id.parse::<EventId>() {
            Ok(event) => app.projected(caller).await?.event(caller.tenant(), event).await?.map(cursor::after),
            Err(_) => Cursor::parse(id, app.log.identity()).map(|it| it.next).filter(|next| *next <= end),
        };
        found.ok_or_else(|| {
            let cause = "This is no id from this stream, is from before a restore, or is that of an event \
                over 30 days old. Start again without it.";
            Refusal::invalid("invalid_last_event_id", "Last-Event-ID", cause)
        })
    }
}
