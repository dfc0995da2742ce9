//! Turns a cursor into a range of an index.

use crier_domain::ids::Uuid;
use crier_domain::paging::{Cursor, Paging};

use crate::Result;
use crate::database::refusal;

/// The rows strictly between two places, taken from the end that is next to the cursor.
#[derive(Clone, Copy)]
pub struct Window {
    pub above: i64,
    pub below: i64,
    pub oldest_first: bool,
    pub limit: i64,
}

impl Window {
    /// `find` gives the place of an item, if it belongs to the list.
    pub async fn of<F>(paging: Paging, find: impl FnOnce(Uuid) -> F) -> Result<Self>
    where
        F: Future<Output = sqlx::Result<Option<i64>>>,
    {
        let all = Self { above: 0, below: i64::MAX, oldest_first: false, limit: paging.limit as i64 + 1 };
        let Some(cursor) = paging.cursor else { return Ok(all) };
        let place = find(cursor.id()).await.map_err(refusal)?.ok_or_else(|| cursor.unknown())?;
        Ok(match cursor {
            Cursor::After(_) => Self { below: place, ..all },
            Cursor::Before(_) => Self { above: place, oldest_first: true, ..all },
        })
    }
}

/// Runs a checked query over a [`Window`]. `ASC` or `DESC` goes between the pieces of its text. `$1`
/// and `$2` are the window's bounds and `$3` its limit, so the query's own arguments start at `$4`.
macro_rules! fetch_window {
    ($row:ident, $window:expr, $pool:expr, [$first:literal $(, $rest:literal)+ $(,)?] $(, $argument:expr)* $(,)?) => {{
        let $crate::paging::Window { above, below, oldest_first, limit } = $window;
        let rows = if oldest_first {
            sqlx::query_as!($row, $first $(+ " ASC " + $rest)+, above, below, limit $(, $argument)*).fetch_all($pool).await
        } else {
            sqlx::query_as!($row, $first $(+ " DESC " + $rest)+, above, below, limit $(, $argument)*).fetch_all($pool).await
        };
        rows.map_err($crate::database::refusal)
    }};
}
pub(crate) use fetch_window;
