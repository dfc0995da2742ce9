//! Snapshots of the Directory and the Agenda, which bound how much of the log a start must fold.

use std::time::Duration;

use crier_app::App;
use crier_domain::agenda::Agenda;
use crier_log::Folded;

/// About a second of folding.
const RECORDS_BETWEEN: u64 = 100_000;
const LOOK_EVERY: Duration = Duration::from_secs(10);

pub async fn keep_saving(app: &App, agenda: &Folded<Agenda>) {
    let mut saved_at = 0;
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        if agenda.position() >= saved_at + RECORDS_BETWEEN {
            saved_at = agenda.position();
            save(app, agenda).await;
        }
    }
}

pub async fn save(app: &App, agenda: &Folded<Agenda>) {
    if let Err(error) = app.directory.save().await.and(agenda.save().await) {
        tracing::warn!(%error, "a snapshot was not saved, so the next start will fold more of the log");
    }
}
