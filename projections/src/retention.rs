//! Events and deliveries leave Postgres after 30 days.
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

/// Each table, and the column from which its 30 days run.
const EXPIRING: [(&str, &str); 2] = [("events", "time"), ("deliveries", "updated_at")];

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
    let expiring = EXPIRING.iter().find(|(name, _)| *name == table);
    expiring.map_or("true".into(), |(_, column)| format!("{column} >= {}", horizon(now)))
}

impl Writer {
    /// Deletes some expired rows, and says whether more may be left. No record that is still to be
    /// projected may be older than `now`.
    pub async fn expire(&mut self, now: Time) -> Result<bool, WriteError> {
        let mut has_more = false;
        for (table, column) in EXPIRING {
            let sql = format!(
                "DELETE FROM {table} WHERE ctid = ANY(ARRAY(
                     SELECT ctid FROM {table} WHERE {column} < $1 ORDER BY {column} LIMIT {ROWS_AT_ONCE}))"
            );
            let delete = sqlx::query(AssertSqlSafe(sql)).bind(horizon(now - MARGIN));
            has_more |= delete.execute(&mut self.db).await?.rows_affected() == ROWS_AT_ONCE;
        }
        Ok(has_more)
    }
}
