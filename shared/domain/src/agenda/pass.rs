//! An endpoint's cursor over a stretch of the log.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::events::EventRef;
use crate::record::Position;

/// It knows a bounded number of the events ahead. When there are more, it stops taking them in, and
/// reads them from the log later. So a backlog costs no memory.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Pass {
    /// Events with no call recorded.
    untried: BTreeSet<EventRef>,
    /// Where it stopped taking events in, unless it is level with the log.
    unread_from: Option<Position>,
    /// Events of the unread stretch that have had a call all the same.
    tried_ahead: BTreeSet<EventRef>,
    #[serde(skip)]
    pub reading: bool,
}

impl Pass {
    pub fn starting_at(position: Position) -> Self {
        Self { unread_from: Some(position), ..Self::default() }
    }

    pub fn untried(&self) -> impl Iterator<Item = EventRef> {
        self.untried.iter().copied()
    }

    pub fn known(&self) -> usize {
        self.untried.len()
    }

    pub fn unread_from(&self) -> Option<Position> {
        self.unread_from
    }

    /// Every event before this has had a call. With none left to call, there is no such position.
    pub fn floor(&self) -> Option<Position> {
        self.untried.first().map(|event| event.position).or(self.unread_from)
    }

    /// Takes in the events of the newest record, unless it knows `limit` already.
    pub fn follow(&mut self, position: Position, events: &[EventRef], limit: usize) {
        if self.unread_from.is_none() && self.untried.len() >= limit {
            self.unread_from = Some(position);
        }
        if self.unread_from.is_none() {
            self.untried.extend(events);
        }
    }

    /// Takes in events that were read from the log. `next` is the first position not yet read.
    pub fn fill(&mut self, events: impl Iterator<Item = EventRef>, next: Option<Position>) {
        let Some(from) = self.unread_from else { return };
        let wanted = |event: &EventRef| event.position >= from && !self.tried_ahead.contains(event);
        self.untried.extend(events.filter(wanted));
        self.skip_to(next.map(|next| next.max(from)));
    }

    pub fn tried(&mut self, event: EventRef) {
        if !self.untried.remove(&event) && self.unread_from.is_some_and(|from| from <= event.position) {
            self.tried_ahead.insert(event);
        }
    }

    /// Catches up with the scheduler that is issuing.
    pub fn raise_floor(&mut self, floor: Position) {
        if self.floor().is_some_and(|own| own < floor) {
            self.untried = self.untried.split_off(&EventRef::first_at(floor));
            self.skip_to(self.unread_from.map(|from| from.max(floor)));
        }
    }

    fn skip_to(&mut self, unread_from: Option<Position>) {
        self.unread_from = unread_from;
        self.tried_ahead =
            self.tried_ahead.split_off(&EventRef::first_at(unread_from.unwrap_or(Position::MAX)));
    }
}
