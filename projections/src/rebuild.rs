//! Fills a fresh schema beside the live one. Rows go into bare tables, and the indexes and foreign keys
//! follow in one pass each, which costs a fraction of keeping them up row by row.

use std::pin::pin;
use std::time::Duration;

use crier_domain::Time;
use crier_domain::record::Position;
use futures::{StreamExt, TryStreamExt, stream};
use sqlx::{Connection, PgConnection};
use tokio::time::timeout;

use crate::version::{MIGRATIONS, SHARED_SCHEMAS};
use crate::writer::run;
use crate::{Projections, WriteError, Writer};

/// Postgres builds a trigram index on one core, so the others are built meanwhile.
const INDEXES_AT_ONCE: usize = 3;
const PING_EVERY: Duration = Duration::from_secs(5);

/// For statements that read whole tables, and that must stop if whoever asked has gone.
pub(crate) const WHOLE_TABLES: &str = "
    SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on; SET LOCAL enable_mergejoin = on;
    SET LOCAL work_mem = '32MB'; SET LOCAL maintenance_work_mem = '128MB';
    SET LOCAL client_connection_check_interval = '1s'";

/// Notes how to make each index and foreign key that can wait, and drops it.
const DEFER: &str = "
    DO $$ DECLARE item record; BEGIN
        FOR item IN
            SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname,
                          pg_get_constraintdef(oid)) AS make,
                   format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) AS unmake,
                   false AS is_index
            FROM pg_constraint
            WHERE connamespace = current_schema()::regnamespace
              AND contype = 'f' AND confdeltype = 'a' AND confupdtype = 'a'
            UNION ALL
            SELECT pg_get_indexdef(oid), format('DROP INDEX %s', oid::regclass), true
            FROM pg_index JOIN pg_class ON oid = indexrelid
            WHERE relnamespace = current_schema()::regnamespace AND NOT indisunique
              AND obj_description(oid, 'pg_class') IS DISTINCT FROM 'needed while loading'
        LOOP
            INSERT INTO projector_deferred VALUES (item.make, item.is_index);
            EXECUTE item.unmake;
        END LOOP;
    END $$";

/// A schema that no query reads.
#[derive(Clone, Copy, Debug)]
pub enum Scratch {
    /// To become the live one.
    Next,
    /// To be compared with the live one, and dropped.
    Check,
    /// The state at a position of the log, for people to query.
    Until(Position),
}

impl Writer {
    fn name_of(&self, scratch: Scratch) -> String {
        let version = &self.projections.version.name;
        match scratch {
            Scratch::Next => format!("{version}_next"),
            Scratch::Check => format!("{version}_check"),
            Scratch::Until(position) => format!("crier_until_{position}"),
        }
    }

    /// Turns to a scratch schema, unless another writer has it. What an interrupted writer left there
    /// is kept if it does not go past `end`.
    pub async fn try_open(&mut self, scratch: Scratch, end: Position) -> Result<bool, WriteError> {
        let schema = self.name_of(scratch);
        if !self.try_lock_name(&schema).await? {
            return Ok(false);
        }
        let kept = self.own_progress(&schema).await?.map(|left| left.position).filter(|at| *at <= end);
        self.turn_to(schema, kept.unwrap_or(0)).await?;
        if kept.is_none() {
            self.create().await?;
        }
        Ok(true)
    }

    async fn create(&mut self) -> sqlx::Result<()> {
        let Self { db, schema, log, projections, .. } = self;
        let mut tx = db.begin().await?;
        // Two releases may be making the schema for extensions at once.
        run(&mut tx, "SELECT pg_advisory_xact_lock(hashtextextended('crier_extensions', 0))".into()).await?;
        run(&mut tx, format!("DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}")).await?;
        for migration in MIGRATIONS.iter() {
            sqlx::raw_sql(migration.sql.clone()).execute(&mut *tx).await?;
        }
        sqlx::raw_sql(DEFER).execute(&mut *tx).await?;
        let version = &projections.version;
        let start = sqlx::query!(
            "INSERT INTO projector_progress VALUES ($1, $2, $3, 0, $4)",
            *log,
            version.name,
            version.migrations,
            Time::now().millis(),
        );
        start.execute(&mut *tx).await?;
        tx.commit().await
    }

    /// Makes the indexes and foreign keys that were put off. `report` is told how many are left.
    pub async fn complete(&mut self, report: impl Fn(usize)) -> Result<(), WriteError> {
        let deferred = sqlx::query!(
            "SELECT statement, is_index FROM projector_deferred
             ORDER BY statement LIKE '%USING gin%' DESC, statement"
        );
        let deferred = deferred.fetch_all(&mut self.db).await?;
        let mut left = deferred.len();
        report(left);
        let (indexes, keys): (Vec<_>, Vec<_>) = deferred.into_iter().partition(|row| row.is_index);
        // A foreign key locks two tables, so those go one at a time.
        for (rows, at_once) in [(indexes, INDEXES_AT_ONCE), (keys, 1)] {
            let (projections, schema) = (self.projections.clone(), self.schema.clone());
            let make = move |statement| make_deferred(projections.clone(), schema.clone(), statement);
            let statements: Vec<_> = rows.into_iter().map(|row| row.statement).collect();
            let mut made = pin!(stream::iter(statements).map(make).buffer_unordered(at_once));
            loop {
                match timeout(PING_EVERY, made.try_next()).await {
                    Err(_) => {}
                    Ok(Ok(None)) => break,
                    Ok(step) => left -= step?.iter().len(),
                }
                // An idle connection would lose its locks, during one long step or many short ones.
                self.check().await?;
                report(left);
            }
        }
        Ok(self.analyze().await?)
    }

    /// An empty table is left alone: statistics that call it empty would outlast that state.
    async fn analyze(&mut self) -> sqlx::Result<()> {
        let tables = sqlx::query_scalar!(
            r#"SELECT oid::regclass::text AS "name!" FROM pg_class
               WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r'
                 AND pg_relation_size(oid) > 1000000"#
        );
        for table in tables.fetch_all(&mut self.db).await? {
            run(&mut self.db, format!("ANALYZE {table}")).await?;
        }
        Ok(())
    }

    /// Drops the scratch schema that this writer has open.
    pub async fn discard(&mut self) -> Result<(), WriteError> {
        Ok(run(&mut self.db, format!("DROP SCHEMA IF EXISTS {} CASCADE", self.schema)).await?)
    }
}

async fn make_deferred(projections: Projections, schema: String, statement: String) -> sqlx::Result<()> {
    let mut db: PgConnection = projections.connect().await?;
    let mut tx = db.begin().await?;
    run(&mut tx, format!("SET LOCAL search_path = {schema},{SHARED_SCHEMAS}; {WHOLE_TABLES}")).await?;
    let claim = sqlx::query!("DELETE FROM projector_deferred WHERE statement = $1", statement);
    if claim.execute(&mut *tx).await?.rows_affected() > 0 {
        run(&mut tx, statement).await?;
    }
    tx.commit().await?;
    db.close().await
}
