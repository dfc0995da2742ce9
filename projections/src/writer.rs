//! The one connection that writes to a schema.

use crier_domain::Time;
use crier_domain::ids::Uuid;
use crier_domain::record::{Position, Unreadable};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::database::{has_code, is_missing_table};
use crate::version::{SHARED_SCHEMAS, USUAL_SCHEMA};
use crate::{Changes, Projections};

const SETTINGS: [(&str, &str); 6] = [
    // A commit that is lost takes its position with it, and is made again.
    ("synchronous_commit", "off"),
    // A writer that has vanished or frozen must not keep the lock.
    ("idle_session_timeout", "20s"),
    ("idle_in_transaction_session_timeout", "20s"),
    // Every join looks up a batch of keys, however small the planner believes the table to be.
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
    ("client_min_messages", "warning"),
];

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error(transparent)]
    Database(#[from] sqlx::Error),
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error("the tables were replaced, as by a replay")]
    Overtaken,
    #[error("the tables were changed by something else")]
    Disturbed,
    #[error("the database's encoding is {0}; create it with ENCODING 'UTF8'")]
    Encoding(String),
}

impl WriteError {
    /// Whether only starting again from empty tables will help.
    pub fn needs_rebuild(&self) -> bool {
        match self {
            Self::Database(error) => {
                let broke_a_rule = |error: &dyn sqlx::error::DatabaseError| {
                    error.is_foreign_key_violation() || error.is_unique_violation()
                };
                is_missing_table(error) || error.as_database_error().is_some_and(broke_a_rule)
            }
            Self::Disturbed => true,
            Self::Overtaken | Self::Unreadable(_) | Self::Encoding(_) => false,
        }
    }
}

pub struct Writer {
    pub(crate) db: PgConnection,
    pub(crate) projections: Projections,
    pub(crate) log: Uuid,
    pub(crate) schema: String,
    pub(crate) position: Position,
}

/// What a schema says of itself.
pub(crate) struct Progress {
    pub schema: String,
    pub log: Uuid,
    pub version: String,
    pub position: Position,
    pub touched_at: Time,
}

/// Runs statements that name a schema. Such a name is never a user's text.
pub(crate) async fn run(db: &mut PgConnection, sql: String) -> sqlx::Result<()> {
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(db).await.map(drop)
}

impl Projections {
    /// A connection from which to project the log with this identity.
    pub async fn writer(&self, log: Uuid) -> Result<Writer, WriteError> {
        let mut db = self.connect().await?;
        let encoding = sqlx::query_scalar!(r#"SELECT current_setting('server_encoding') AS "encoding!""#);
        match encoding.fetch_one(&mut db).await?.as_str() {
            "UTF8" | "SQL_ASCII" => {
                Ok(Writer { db, projections: self.clone(), log, schema: String::new(), position: 0 })
            }
            other => Err(WriteError::Encoding(other.into())),
        }
    }

    pub(crate) async fn connect(&self) -> sqlx::Result<PgConnection> {
        PgConnection::connect_with(&self.options.clone().options(SETTINGS)).await
    }
}

impl Writer {
    pub fn schema(&self) -> &str {
        &self.schema
    }

    pub fn position(&self) -> Position {
        self.position
    }

    /// Whether this is now the only projector of its version. It stays so until it is dropped.
    pub async fn try_lock(&mut self) -> Result<bool, WriteError> {
        Ok(self.try_lock_name(&self.projections.version.name.clone()).await?)
    }

    pub(crate) async fn try_lock_name(&mut self, name: &str) -> sqlx::Result<bool> {
        let lock =
            sqlx::query_scalar!(r#"SELECT pg_try_advisory_lock(hashtextextended($1, 0)) AS "held!""#, name);
        lock.fetch_one(&mut self.db).await
    }

    pub(crate) async fn unlock_name(&mut self, name: &str) -> sqlx::Result<()> {
        let unlock = sqlx::query_scalar!("SELECT pg_advisory_unlock(hashtextextended($1, 0))", name);
        unlock.fetch_one(&mut self.db).await.map(drop)
    }

    /// Turns to the tables that serve this version's queries; `None` if this log has none.
    pub async fn resume(&mut self) -> Result<Option<Position>, WriteError> {
        let Some(live) = self.live().await? else { return Ok(None) };
        self.turn_to(live.schema, live.position).await?;
        Ok(Some(live.position))
    }

    /// How far the tables that serve this version's queries have come.
    pub async fn live_position(&mut self) -> Result<Option<Position>, WriteError> {
        Ok(self.live().await?.map(|live| live.position))
    }

    pub(crate) async fn live(&mut self) -> sqlx::Result<Option<Progress>> {
        match self.own_progress(&self.projections.version.name.clone()).await? {
            None => self.own_progress(USUAL_SCHEMA).await,
            found => Ok(found),
        }
    }

    pub(crate) async fn own_progress(&mut self, schema: &str) -> sqlx::Result<Option<Progress>> {
        let progress = self.progress(schema).await?;
        Ok(progress.filter(|found| found.log == self.log && found.version == self.projections.version.name))
    }

    pub(crate) async fn progress(&mut self, schema: &str) -> sqlx::Result<Option<Progress>> {
        const MISSING_COLUMN: &str = "42703";
        let table = format!("{schema}.projector_progress");
        // Asking first keeps errors out of Postgres's own log.
        if sqlx::query_scalar!("SELECT to_regclass($1)::text", table).fetch_one(&mut self.db).await?.is_none()
        {
            return Ok(None);
        }
        let sql = format!("SELECT log, version, position, touched_at FROM {table}");
        match sqlx::query_as(AssertSqlSafe(sql)).fetch_optional(&mut self.db).await {
            Err(error) if is_missing_table(&error) || has_code(&error, MISSING_COLUMN) => Ok(None),
            row => Ok(row?.map(|(log, version, position, touched_at): (_, _, i64, _)| Progress {
                schema: schema.into(),
                log,
                version,
                position: position as u64,
                touched_at: Time::from_millis(touched_at),
            })),
        }
    }

    pub(crate) async fn turn_to(&mut self, schema: String, position: Position) -> sqlx::Result<()> {
        run(&mut self.db, format!("SET search_path = {schema},{SHARED_SCHEMAS}")).await?;
        (self.schema, self.position) = (schema, position);
        Ok(())
    }

    /// Checks that the connection holds, and that the tables are as this writer left them.
    pub async fn check(&mut self) -> Result<(), WriteError> {
        match self.own_progress(&self.schema.clone()).await? {
            Some(progress) if progress.position == self.position => Ok(()),
            _ => Err(WriteError::Overtaken),
        }
    }

    /// Stores the changes made by the log up to `through`, together with that position.
    pub async fn commit(&mut self, changes: Changes, through: Position) -> Result<(), WriteError> {
        let mut tx = self.db.begin().await?;
        let advance = sqlx::query!(
            "UPDATE projector_progress SET position = $4, touched_at = $5
             WHERE log = $1 AND version = $2 AND position = $3",
            self.log,
            self.projections.version.name,
            self.position as i64,
            through as i64,
            Time::now().millis(),
        );
        match advance.execute(&mut *tx).await {
            Err(error) if !is_missing_table(&error) => return Err(error.into()),
            Ok(advanced) if advanced.rows_affected() == 1 => {}
            _ => return Err(WriteError::Overtaken),
        }
        changes.write(&mut tx).await?;
        tx.commit().await?;
        self.position = through;
        Ok(())
    }
}
