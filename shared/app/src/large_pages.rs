//! Pages whose items are read from the log, and can be large.

use crier_domain::paging::{Page, Paging};
use crier_projections::bounded_page;
use futures::{StreamExt, stream};

use crate::Result;

/// An item's size is known only once it is read, so this bounds what is read in vain.
const READ_AT_ONCE: usize = 32;

/// Reads the items that are nearest to the cursor, until the page is full.
pub(crate) async fn fill<T, U, F: Future<Output = Result<U>>>(
    paging: Paging,
    places: Page<T>,
    read: impl FnMut(T) -> F,
    bytes: impl Fn(&U) -> usize,
) -> Result<Page<U>> {
    let items = stream::iter(paging.turn(places.items)).map(read).buffered(READ_AT_ONCE);
    let page = bounded_page(paging, items, bytes).await?;
    Ok(Page { has_more: page.has_more || places.has_more, ..page })
}
