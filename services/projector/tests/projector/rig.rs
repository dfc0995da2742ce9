use std::sync::Arc;

use crier_domain::Record;
use crier_engines::{Nats, Postgres};
use crier_log::{Log, Settings};
use crier_projections::Projections;
use sqlx::{Connection, PgConnection};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::until;

pub struct Rig {
    pub log: Log,
    pub db: Projections,
    _nats: Nats,
}

impl Rig {
    pub async fn new(postgres: &Postgres) -> Self {
        let nats = Nats::throwaway().await.unwrap();
        let log = Log::connect(&Settings::new(nats.url())).await.unwrap();
        Self { log, db: Projections::new(&postgres.url()).unwrap(), _nats: nats }
    }

    pub fn projector(&self) -> DropGuard {
        self.projector_of(&self.db)
    }

    pub fn projector_of(&self, db: &Projections) -> DropGuard {
        let cancel = CancellationToken::new();
        tokio::spawn(crier_projector::run(self.log.clone(), db.clone(), cancel.clone()));
        cancel.drop_guard()
    }

    pub async fn append(&self, records: &[Arc<Record>]) {
        for record in records {
            let ack = self.log.jetstream().publish(record.subject.clone(), record.payload.clone());
            ack.await.unwrap().await.unwrap();
        }
    }

    pub async fn level(&self) {
        self.level_in(&self.db).await;
    }

    pub async fn level_in(&self, db: &Projections) {
        let end = self.log.end().await.unwrap();
        until("Postgres is level", async || db.reach(self.log.identity(), end).await.is_ok()).await;
    }
}

pub async fn run_sql(postgres: &Postgres, sql: &'static str) {
    let mut admin = PgConnection::connect(&postgres.url()).await.unwrap();
    sqlx::raw_sql(sql).execute(&mut admin).await.unwrap();
}

pub async fn texts(postgres: &Postgres, sql: &str) -> Vec<String> {
    let mut admin = PgConnection::connect(&postgres.url()).await.unwrap();
    sqlx::query_scalar(sqlx::AssertSqlSafe(sql)).fetch_all(&mut admin).await.unwrap()
}
