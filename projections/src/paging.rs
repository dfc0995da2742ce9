//! Turns a cursor into a range of an index, and rows into a page.

use std::pin::pin;

use crier_domain::ids::Uuid;
use crier_domain::paging::{Cursor, Page, Paging};
use futures::{Stream, TryStreamExt};

use crate::Result;
use crate::database::refusal;

/// A page ends with the item that reaches this. A hundred of the largest posts would take 100 MB.
const MAX_PAGE_BYTES: usize = 4 << 20;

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

/// [`Paging::page`] for items that can be large. It holds no more of them than it keeps, and one.
pub async fn bounded_page<T>(
    paging: Paging,
    away_from_cursor: impl Stream<Item = Result<T>>,
    bytes: impl Fn(&T) -> usize,
) -> Result<Page<T>> {
    let (mut source, mut items, mut total) = (pin!(away_from_cursor), Vec::new(), 0);
    while let Some(item) = source.try_next().await? {
        if items.len() == paging.limit || total >= MAX_PAGE_BYTES {
            return Ok(Page { items: paging.turn(items), has_more: true });
        }
        total += bytes(&item);
        items.push(item);
    }
    Ok(Page { items: paging.turn(items), has_more: false })
}

/// Runs a checked query over a [`Window`]. `ASC` or `DESC` goes between the pieces of its text. `$1`
/// and `$2` are the window's bounds and `$3` its limit, so the query's own arguments start at `$4`.
macro_rules! stream_window {
    ($row:ident, $window:expr, $pool:expr, [$first:literal $(, $rest:literal)+ $(,)?] $(, $argument:expr)* $(,)?) => {{
        let $crate::paging::Window { above, below, oldest_first, limit } = $window;
        let rows = if oldest_first {
            sqlx::query_as!($row, $first $(+ " ASC " + $rest)+, above, below, limit $(, $argument)*).fetch($pool)
        } else {
            sqlx::query_as!($row, $first $(+ " DESC " + $rest)+, above, below, limit $(, $argument)*).fetch($pool)
        };
        futures::TryStreamExt::map_err(rows, $crate::database::refusal)
    }};
}

/// All the rows of `stream_window!`.
macro_rules! fetch_window {
    ($($query:tt)*) => {{
        let rows = $crate::paging::stream_window!($($query)*);
        futures::TryStreamExt::try_collect::<Vec<_>>(rows).await
    }};
}
pub(crate) use {fetch_window, stream_window};
