//! Lists are newest first, by log position, and are paged by the id of an item.

use crate::ids::Uuid;
use crate::refusal::Kind;
use crate::{Refusal, TypedId};

pub const DEFAULT_LIMIT: usize = 20;
pub const MAX_LIMIT: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cursor {
    /// The items that are older than this one.
    After(Uuid),
    /// The items that are next newer than this one.
    Before(Uuid),
}

impl Cursor {
    pub fn id(self) -> Uuid {
        let (Self::After(id) | Self::Before(id)) = self;
        id
    }

    /// The refusal for a cursor that is not an item of the list.
    pub fn unknown(self) -> Refusal {
        let param = if matches!(self, Self::After(_)) { "starting_after" } else { "ending_before" };
        Refusal::new(
            Kind::Malformed,
            "invalid_cursor",
            format!("`{param}` is not the id of an item in this list."),
        )
        .at(param)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Paging {
    pub limit: usize,
    pub cursor: Option<Cursor>,
}

impl Default for Paging {
    fn default() -> Self {
        Self { limit: DEFAULT_LIMIT, cursor: None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Page<T> {
    /// Newest first.
    pub items: Vec<T>,
    /// Whether there are more in the direction of paging.
    pub has_more: bool,
}

impl Paging {
    /// Makes a page from items that lead away from the cursor, of which it takes `limit + 1` at most.
    pub fn page<T>(self, away_from_cursor: impl IntoIterator<Item = T>) -> Page<T> {
        let mut items: Vec<T> = away_from_cursor.into_iter().take(self.limit + 1).collect();
        let has_more = items.len() > self.limit;
        items.truncate(self.limit);
        Page { items: self.turn(items), has_more }
    }

    /// Puts items that are newest first in their order away from the cursor, and the other way round.
    pub fn turn<T>(self, mut items: Vec<T>) -> Vec<T> {
        if matches!(self.cursor, Some(Cursor::Before(_))) {
            items.reverse();
        }
        items
    }

    /// Pages a list that is in memory, oldest first.
    pub fn over<T, I: TypedId>(
        self,
        mut items: impl DoubleEndedIterator<Item = T>,
        id: impl Fn(&T) -> I,
    ) -> Result<Page<T>, Refusal> {
        let Some(cursor) = self.cursor else { return Ok(self.page(items.rev())) };
        let is_cursor = |item: &T| id(item).uuid() == cursor.id();
        match cursor {
            Cursor::After(_) => items.rfind(is_cursor).map(|_| self.page(items.rev())),
            Cursor::Before(_) => items.find(is_cursor).map(|_| self.page(items)),
        }
        .ok_or_else(|| cursor.unknown())
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), has_more: self.has_more }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::PostId;

    #[test]
    fn pages_are_newest_first_in_both_directions() {
        let page = |cursor| {
            let page =
                Paging { limit: 2, cursor }.over(1..=5, |number| PostId::from(Uuid::from_u128(*number)));
            page.map(|page| (page.items, page.has_more)).map_err(|refusal| refusal.code())
        };

        assert_eq!(page(None), Ok((vec![5, 4], true)));
        assert_eq!(page(Some(Cursor::After(Uuid::from_u128(3)))), Ok((vec![2, 1], false)));
        assert_eq!(page(Some(Cursor::Before(Uuid::from_u128(1)))), Ok((vec![3, 2], true)));
        assert_eq!(page(Some(Cursor::After(Uuid::from_u128(9)))), Err("invalid_cursor"));
    }
}
