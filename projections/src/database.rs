//! The connections that queries use, and the wait for the projector that comes before a query.

use std::sync::Arc;
use std::time::Duration;

use crier_domain::Refusal;
use crier_domain::ids::Uuid;
use crier_domain::record::Position;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, PgPool};
use tokio::time::{Instant, sleep, timeout};

use crate::Result;
use crate::version::{SHARED_SCHEMAS, USUAL_SCHEMA, Version};

const MAX_CONNECTIONS: u32 = 8;
/// How long a query waits before it says that Postgres is down.
const ACQUIRE_TIMEOUT: Duration = Duration::from_millis(1500);
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_PAUSE: Duration = Duration::from_millis(40);

/// Tables grow from nothing faster than their statistics do, and optional filters differ from call
/// to call. So each statement is planned for its own values, and never as a scan.
const SETTINGS: [(&str, &str); 3] =
    [("plan_cache_mode", "force_custom_plan"), ("enable_seqscan", "off"), ("jit", "off")];

#[derive(Clone)]
pub struct Projections {
    pub(crate) pool: PgPool,
    pub(crate) options: PgConnectOptions,
    pub(crate) version: Arc<Version>,
}

#[derive(Debug, thiserror::Error)]
#[error("the database URL is not valid; write it as postgres://user:password@host:5432/database")]
pub struct BadUrl;

impl Projections {
    /// Connects only when a query needs it, so it works while Postgres is down.
    pub fn new(url: &str) -> Result<Self, BadUrl> {
        Self::labelled(url, "")
    }

    /// Another label is another version of the tables, as if the migrations had changed.
    pub fn labelled(url: &str, label: &str) -> Result<Self, BadUrl> {
        let url = url.trim();
        if !matches!(url.split_once("://"), Some(("postgres" | "postgresql", _))) {
            return Err(BadUrl);
        }
        let options: PgConnectOptions = url.parse().map_err(|_| BadUrl)?;
        let options = options.application_name("crier").options(SETTINGS).disable_statement_logging();
        let version = Arc::new(Version::new(label));
        let path = format!("{},{USUAL_SCHEMA},{SHARED_SCHEMAS}", version.name);
        let options = options.options([("search_path", path)]);
        let pool = PgPoolOptions::new()
            .max_connections(MAX_CONNECTIONS)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            .connect_lazy_with(options.clone().options([("statement_timeout", "10s")]));
        Ok(Self { pool, options, version })
    }

    /// Waits until the tables hold the log with this identity up to `position`. They may be another
    /// release's, where those are like this one's.
    pub async fn reach(&self, identity: Uuid, position: Position) -> Result<()> {
        let deadline = Instant::now() + CATCH_UP_TIMEOUT;
        let mut pause = Duration::from_millis(2);
        loop {
            let query =
                sqlx::query!("SELECT position, migrations FROM projector_progress WHERE log = $1", identity);
            let reached = timeout(CATCH_UP_TIMEOUT, query.fetch_optional(&self.pool)).await;
            match reached.unwrap_or(Err(sqlx::Error::PoolTimedOut)) {
                Ok(Some(row))
                    if row.position as u64 >= position && self.version.can_read(&row.migrations) =>
                {
                    return Ok(());
                }
                Err(error) if !is_missing_table(&error) => return Err(refusal(error)),
                _ if Instant::now() >= deadline => return Err(behind()),
                _ => sleep(pause).await,
            }
            pause = MAX_PAUSE.min(pause * 3 / 2);
        }
    }
}

pub fn is_missing_table(error: &sqlx::Error) -> bool {
    has_code(error, "42P01")
}

pub fn has_code(error: &sqlx::Error, wanted: &str) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|code| code == wanted)
}

fn behind() -> Refusal {
    Refusal::unavailable(
        "projection_behind",
        "Lists have not caught up with the event log. Try again shortly; if this goes on, check that a projector runs.",
    )
}

/// What the caller of a failed query is told.
pub fn refusal(error: sqlx::Error) -> Refusal {
    match error {
        _ if is_missing_table(&error) => behind(),
        sqlx::Error::ColumnDecode { .. } | sqlx::Error::Encode(_) => Refusal::internal(error),
        _ => {
            tracing::warn!(%error, "a query failed");
            Refusal::unavailable(
                "database_unavailable",
                "The database that serves lists is unavailable. Submitting, publishing and reading by id still work.",
            )
        }
    }
}
