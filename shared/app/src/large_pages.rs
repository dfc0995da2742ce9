//! Pages of items that can be large.

use crier_domain::paging::{Page, Paging};
use futures::{StreamExt, TryStreamExt, stream};

use crate::Result;

/// A page ends with the item that reaches this. A hundred of the largest posts would take 100 MB.
const MAX_BYTES: usize = 4 << 20;
/// An item's size is known only once it is read, so this bounds what is read in vain.
const READ_AT_ONCE: usize = 32;

/// Reads the items that are nearest to the cursor, until the page is full.
pub(crate) async fn fill<T, U, F: Future<Output = Result<U>>>(
    paging: Paging,
    page: Page<T>,
    read: impl FnMut(T) -> F,
    bytes: impl Fn(&U) -> usize,
) -> Result<Page<U>> {
    let count = page.items.len();
    let mut read = stream::iter(paging.turn(page.items)).map(read).buffered(READ_AT_ONCE);
    let (mut items, mut total) = (Vec::new(), 0);
    while total < MAX_BYTES
        && let Some(item) = read.try_next().await?
    {
        total += bytes(&item);
        items.push(item);
    }
    Ok(Page { has_more: page.has_more || items.len() < count, items: paging.turn(items) })
}
