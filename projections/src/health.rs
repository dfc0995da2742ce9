//! How the database stands, for metrics and `crier doctor`.

use crier_domain::ids::Uuid;
use crier_domain::record::Position;
use sqlx::{Connection, PgConnection};

use crate::database::{is_missing_table, refusal};
use crate::{Projections, Result};

/// What Crier needs to know of a Postgres.
#[derive(Clone, Debug)]
pub struct Inspection {
    pub major_version: i32,
    pub encoding: String,
    pub may_create: bool,
    pub has_trigrams: bool,
    pub is_local: bool,
    pub uses_tls: bool,
}

impl Projections {
    /// How much of the log with this identity the tables hold.
    pub async fn position(&self, identity: Uuid) -> Result<Position> {
        let query = sqlx::query_scalar!("SELECT position FROM projector_progress WHERE log = $1", identity);
        match query.fetch_optional(&self.pool).await {
            Err(error) if is_missing_table(&error) => Ok(0),
            position => Ok(position.map_err(refusal)?.unwrap_or(0) as Position),
        }
    }

    /// It connects afresh, since the pool hides why a connection failed.
    pub async fn inspect(&self) -> Result<Inspection, sqlx::Error> {
        let mut db = PgConnection::connect_with(&self.options).await?;
        let query = sqlx::query_as!(
            Inspection,
            r#"SELECT current_setting('server_version_num')::int / 10000 AS "major_version!",
                 current_setting('server_encoding') AS "encoding!",
                 has_database_privilege(current_database(), 'CREATE') AS "may_create!",
                 EXISTS (SELECT FROM pg_available_extensions WHERE name = 'pg_trgm') AS "has_trigrams!",
                 coalesce(inet_client_addr() <<= ANY ('{127.0.0.0/8,::1}'::inet[]), true) AS "is_local!",
                 EXISTS (SELECT FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl) AS "uses_tls!""#
        );
        query.fetch_one(&mut db).await
    }
}
