//! The one connection that writes, and the making of the schema.

use crier_domain::ids::Uuid;
use crier_domain::record::{Position, Unreadable};
use sqlx::migrate::Migrator;
use sqlx::{Connection, PgConnection};

use crate::database::is_missing_table;
use crate::{Changes, Projections};

static MIGRATIONS: Migrator = sqlx::migrate!("../migrations");
const LOCK: i64 = i64::from_be_bytes(*b"crierprj");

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
            Self::Unreadable(_) | Self::Encoding(_) => false,
        }
    }
}

pub struct Writer {
    db: PgConnection,
    log: Uuid,
    position: Position,
}

fn migrations_digest() -> Vec<u8> {
    MIGRATIONS.iter().flat_map(|migration| migration.checksum.iter().take(8).copied()).collect()
}

impl Projections {
    /// A connection from which to project the log with this identity.
    pub async fn writer(&self, log: Uuid) -> Result<Writer, WriteError> {
        let mut db = PgConnection::connect_with(&self.options.clone().options(SETTINGS)).await?;
        let encoding = sqlx::query_scalar!(r#"SELECT current_setting('server_encoding') AS "encoding!""#);
        match encoding.fetch_one(&mut db).await?.as_str() {
            "UTF8" | "SQL_ASCII" => Ok(Writer { db, log, position: 0 }),
            other => Err(WriteError::Encoding(other.into())),
        }
    }
}

impl Writer {
    /// Whether this is now the only writer. It stays so until it is dropped.
    pub async fn try_lock(&mut self) -> Result<bool, WriteError> {
        let lock = sqlx::query_scalar!(r#"SELECT pg_try_advisory_lock($1) AS "held!""#, LOCK);
        Ok(lock.fetch_one(&mut self.db).await?)
    }

    /// Where to go on from; `None` unless the tables were made from this log by these migrations.
    pub async fn resume(&mut self) -> Result<Option<Position>, WriteError> {
        let progress = sqlx::query_scalar!(
            "SELECT position FROM projector_progress WHERE log = $1 AND migrations = $2",
            self.log,
            migrations_digest(),
        );
        let position = match progress.fetch_optional(&mut self.db).await {
            Err(error) if is_missing_table(&error) => None,
            position => position?.map(|position| position as u64),
        };
        self.position = position.unwrap_or(0);
        Ok(position)
    }

    /// Replaces the schema `crier` with an empty one.
    pub async fn rebuild(&mut self) -> Result<(), WriteError> {
        let mut tx = self.db.begin().await?;
        sqlx::raw_sql("DROP SCHEMA IF EXISTS crier CASCADE; CREATE SCHEMA crier").execute(&mut *tx).await?;
        for migration in MIGRATIONS.iter() {
            sqlx::raw_sql(migration.sql.clone()).execute(&mut *tx).await?;
        }
        sqlx::query!("INSERT INTO projector_progress VALUES ($1, $2, 0)", self.log, migrations_digest())
            .execute(&mut *tx)
            .await?;
        tx.commit().await?;
        self.position = 0;
        Ok(())
    }

    /// Checks that the connection holds, and that the tables are as this writer left them.
    pub async fn check(&mut self) -> Result<(), WriteError> {
        let expected = self.position;
        if self.resume().await? == Some(expected) { Ok(()) } else { Err(WriteError::Disturbed) }
    }

    /// Stores the changes made by the log up to `through`, together with that position.
    pub async fn commit(&mut self, changes: Changes, through: Position) -> Result<(), WriteError> {
        let mut tx = self.db.begin().await?;
        let advance = sqlx::query!(
            "UPDATE projector_progress SET position = $3 WHERE log = $1 AND position = $2",
            self.log,
            self.position as i64,
            through as i64,
        );
        if advance.execute(&mut *tx).await?.rows_affected() != 1 {
            return Err(WriteError::Disturbed);
        }
        changes.write(&mut tx).await?;
        tx.commit().await?;
        self.position = through;
        Ok(())
    }
}
