//! Searching a list that has no index for it.

use crier_domain::paging::{Cursor, Page, Paging};

use crate::visit::Frame;

/// For a list that is in memory.
pub const ALL: usize = 100_000;
/// For one that grows with use.
pub const LATEST: usize = 2000;

/// The page of `fetch` whose `words` have the query's `q`, among `depth` items from the cursor on.
pub async fn search<T, F>(
    v: &Frame,
    paging: Paging,
    depth: usize,
    fetch: impl FnOnce(Paging) -> F,
    words: impl Fn(&T) -> String,
) -> crier_app::Result<Page<T>>
where
    F: Future<Output = crier_app::Result<Page<T>>>,
{
    let Some(wanted) = v.query.filled("q").map(|typed| typed.to_lowercase()) else {
        return fetch(paging).await;
    };
    let mut items = fetch(Paging { limit: depth, ..paging }).await?.items;
    if matches!(paging.cursor, Some(Cursor::Before(_))) {
        items.reverse();
    }
    Ok(paging.page(items.into_iter().filter(|item| words(item).to_lowercase().contains(&wanted))))
}
