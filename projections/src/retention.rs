//! Events and deliveries leave Postgres after 30 days, and notifications when they expire.
//!
//! Queries pass over what is older, and so does the fold. So no answer depends on whether the rows
//! have been deleted yet, and a replay gives the same ones.

use std::time::Duration;

use crier_domain::Time;
use crier_domain::time::{DAY, HOUR};
use sqlx::AssertSqlSafe;

use crate::{WriteError, Writer};

const RETENTION: Duration = DAY.saturating_mul(30);
/// Rows stay a little longer than they are shown, since clocks differ.
const MARGIN: Duration = HOUR;
const ROWS_AT_ONCE: u64 = 10_000;

/// Each table, a column of times, and how long after that time a row counts.
const EXPIRING: [(&str, &str, Duration); 3] = [
    ("events", "time", RETENTION),
    ("deliveries", "updated_at", RETENTION),
    ("notifications", "expires_at", Duration::ZERO),
];

/// The earliest time of a row that still counts at `now`.
pub fn horizon(now: Time) -> i64 {
    (now - RETENTION).millis()
}

/// SQL for the rows of a table that count at `now`.
pub fn condition(table: &str, now: Time) -> String {
    // The log itself drops these, and they may have gone from it before their rows are swept.
    if table == "relay_audit_events" {
        return format!("expires_at > {}", (now + MARGIN).millis());
    }
    let expiring = EXPIRING.iter().find(|(name, ..)| *name == table);
    expiring.map_or("true".into(), |(_, column, kept)| format!("{column} >= {}", (now - *kept).millis()))
}

impl Writer {
    /// Deletes some expired rows, and says whether more may be left. No record that is still to be
    /// projected may be older than `now`.
    pub async fn expire(&mut self, now: Time) -> Result<bool, WriteError> {
        let mut has_more = false;
        for (table, column, kept) in EXPIRING {
            let sql = format!(
                "DELETE FROM {table} WHERE ctid = ANY(ARRAY(
                     SELECT ctid FROM {table} WHERE {column} < $1 ORDER BY {column} LIMIT {ROWS_AT_ONCE}))"
            );
            let delete = sqlx::query(AssertSqlSafe(sql)).bind((now - MARGIN - kept).millis());
            has_more |= delete.execute(&mut self.db).await?.rows_affected() == ROWS_AT_ONCE;
        }
        Ok(has_more)
    }
}
