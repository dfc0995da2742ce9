//! Puts a rebuilt schema in the place of the live one, and clears away those that nobody uses.
//!
//! A schema is renamed first and dropped afterwards, since renaming waits for no query.

use crier_domain::Time;
use crier_domain::ids::Uuid;
use crier_domain::record::Position;
use crier_domain::time::DAY;
use sqlx::PgConnection;

use crate::version::USUAL_SCHEMA;
use crate::writer::{Progress, run};
use crate::{WriteError, Writer};

/// While this lives, the live tables take no commit and no schema is renamed. Queries go on.
pub struct Fence {
    db: PgConnection,
    pub(crate) live: Option<Progress>,
}

impl Fence {
    /// Where the live tables stand, if this version has any.
    pub fn position(&self) -> Option<Position> {
        self.live.as_ref().map(|live| live.position)
    }

    async fn retire(&mut self, schema: &str) -> sqlx::Result<()> {
        let found = sqlx::query_scalar!("SELECT to_regnamespace($1)::text", schema).fetch_one(&mut self.db);
        if found.await?.is_some() {
            let retired = format!("crier_retired_{}", Uuid::now_v7().simple());
            run(&mut self.db, format!("ALTER SCHEMA {schema} RENAME TO {retired}")).await?;
        }
        Ok(())
    }

    async fn replace(mut self, schema: &str, with: &str) -> sqlx::Result<()> {
        self.retire(schema).await?;
        run(&mut self.db, format!("ALTER SCHEMA {with} RENAME TO {schema}; COMMIT")).await
    }
}

impl Writer {
    pub async fn fence(&mut self) -> Result<Fence, WriteError> {
        let mut db = self.projections.connect().await?;
        run(&mut db, format!("BEGIN; SELECT pg_advisory_xact_lock(hashtextextended('{USUAL_SCHEMA}', 0))"))
            .await?;
        if let Some(Progress { schema, .. }) = self.live().await? {
            run(&mut db, format!("LOCK TABLE {schema}.projector_progress IN EXCLUSIVE MODE")).await?;
        }
        Ok(Fence { db, live: self.live().await? })
    }

    /// Makes this writer's scratch schema the one that its version reads and writes.
    pub async fn install(&mut self, mut fence: Fence) -> Result<(), WriteError> {
        let own = self.projections.version.name.clone();
        let usual = self.progress(USUAL_SCHEMA).await?;
        let name = if usual.is_some_and(|usual| usual.log == self.log && usual.version != own) {
            own
        } else {
            fence.retire(&own).await?;
            USUAL_SCHEMA.into()
        };
        let scratch = self.schema.clone();
        fence.replace(&name, &scratch).await?;
        self.unlock_name(&scratch).await?;
        self.turn_to(name, self.position).await?;
        self.sweep().await
    }

    /// Whether the usual schema is another version's, and no projector of that version runs.
    pub async fn can_inherit(&mut self) -> Result<bool, WriteError> {
        if self.schema == USUAL_SCHEMA {
            return Ok(false);
        }
        match self.progress(USUAL_SCHEMA).await? {
            Some(usual) => Ok(self.is_unlocked(&usual.version).await?),
            None => Ok(true),
        }
    }

    /// Takes the usual name, under which the other version's queries find these tables too.
    pub async fn inherit(&mut self) -> Result<(), WriteError> {
        let fence = self.fence().await?;
        self.check().await?;
        fence.replace(USUAL_SCHEMA, &self.schema).await?;
        self.turn_to(USUAL_SCHEMA.into(), self.position).await?;
        self.sweep().await
    }

    /// Drops retired schemas, and those of any version or replay that were abandoned a day ago.
    pub async fn sweep(&mut self) -> Result<(), WriteError> {
        let schemas = sqlx::query_scalar!(
            r#"SELECT nspname::text AS "name!" FROM pg_namespace
               WHERE nspname ~ '^crier_(retired_[0-9a-f]{32}|[0-9a-f]{12}(_next|_check)?)$'"#
        );
        for schema in schemas.fetch_all(&mut self.db).await? {
            let is_old = |progress: Progress| progress.touched_at + DAY < Time::now();
            let is_abandoned = schema.starts_with("crier_retired_")
                || schema != self.schema && self.progress(&schema).await?.is_some_and(is_old);
            if is_abandoned && self.try_lock_name(&schema).await? {
                run(&mut self.db, format!("DROP SCHEMA IF EXISTS {schema} CASCADE")).await?;
                self.unlock_name(&schema).await?;
            }
        }
        Ok(())
    }

    async fn is_unlocked(&mut self, name: &str) -> sqlx::Result<bool> {
        let lock = sqlx::query_scalar!(
            r#"SELECT pg_try_advisory_xact_lock(hashtextextended($1, 0)) AS "free!""#,
            name
        );
        lock.fetch_one(&mut self.db).await
    }
}
