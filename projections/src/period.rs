//! The relay's lists are in order of time and are cut by it, so one number is both: the time, then
//! enough of the position in the log to order the rows of one millisecond.

use crier_domain::Time;
use crier_domain::record::Position;

use crate::paging::Window;

const POSITION_BITS: u32 = 20;
/// In the year 2248.
pub const END_OF_TIME: i64 = i64::MAX >> POSITION_BITS;

/// From `since`, up to but not including `until`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Period {
    pub since: Option<Time>,
    pub until: Option<Time>,
}

impl Period {
    pub(crate) fn millis(self) -> (i64, i64) {
        (self.since.map_or(0, bounded), self.until.map_or(END_OF_TIME, bounded))
    }

    pub(crate) fn narrow(self, window: Window) -> Window {
        let (since, until) = self.millis();
        let (above, below) = ((since << POSITION_BITS) - 1, until << POSITION_BITS);
        Window { above: window.above.max(above), below: window.below.min(below), ..window }
    }
}

fn bounded(time: Time) -> i64 {
    time.millis().clamp(0, END_OF_TIME)
}

pub fn place(time: Time, position: Position) -> i64 {
    bounded(time) << POSITION_BITS | (position % (1 << POSITION_BITS)) as i64
}

pub fn time_at(place: i64) -> Time {
    Time::from_millis(place >> POSITION_BITS)
}
