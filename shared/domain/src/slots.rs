//! A brand's weekly posting times, and who holds each one.
//!
//! Slots keep their wall-clock time when the clocks change. A time that is skipped falls as much
//! later as the clocks jumped (02:30 becomes 03:30), and one that is repeated counts once, the first time.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use jiff::civil;
use serde::{Deserialize, Serialize};

use crate::brands::Settings;
use crate::ids::{BrandId, PostId, TypedId};
use crate::time::{DAY, MINUTE};
use crate::{Aggregate, Mode, Refusal, Time, typed_id};

const HORIZON: Duration = DAY.saturating_mul(56);

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    utoipa::ToSchema,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(ascii_case_insensitive)]
pub enum Weekday {
    #[strum(serialize = "mon", to_string = "monday")]
    Monday,
    #[strum(serialize = "tue", to_string = "tuesday")]
    Tuesday,
    #[strum(serialize = "wed", to_string = "wednesday")]
    Wednesday,
    #[strum(serialize = "thu", to_string = "thursday")]
    Thursday,
    #[strum(serialize = "fri", to_string = "friday")]
    Friday,
    #[strum(serialize = "sat", to_string = "saturday")]
    Saturday,
    #[strum(serialize = "sun", to_string = "sunday")]
    Sunday,
}

crate::deserialize_by_name!(Weekday);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WeeklySlot {
    pub weekday: Weekday,
    /// In the brand's zone, on the 24-hour clock.
    #[serde(with = "hours_and_minutes")]
    #[schema(value_type = String, example = "09:00")]
    pub time: civil::Time,
}

mod hours_and_minutes {
    use jiff::civil::Time;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&time.strftime("%H:%M"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
        Time::strptime("%H:%M", String::deserialize(deserializer)?.trim())
            .map_err(|_| de::Error::custom("not a time of day on the 24-hour clock, such as 09:00 or 17:30"))
    }
}

impl WeeklySlot {
    pub fn defaults() -> Vec<Self> {
        use Weekday::*;
        [Monday, Tuesday, Wednesday, Thursday, Friday]
            .into_iter()
            .flat_map(|weekday| [9, 13].map(|hour| Self { weekday, time: civil::time(hour, 0, 0, 0) }))
            .collect()
    }
}

/// The brand's slots from `first` to `last`, both included, in order.
pub fn between(brand: &Settings, first: Time, last: Time) -> impl Iterator<Item = Time> + Send {
    let zone = brand.zone();
    let last_date = zone.to_datetime(last.timestamp()).date();
    // A skipped time late in the day can fall on the next one.
    let dates = zone.to_datetime((first - DAY).timestamp()).date().series(jiff::Span::new().days(1));
    let on = move |date: civil::Date| {
        let today =
            brand.slots.iter().filter(|slot| slot.weekday as i8 == date.weekday().to_monday_zero_offset());
        let mut times: Vec<Time> = today
            .filter_map(|slot| zone.to_ambiguous_timestamp(date.to_datetime(slot.time)).compatible().ok())
            .map(Time::from)
            .collect();
        times.sort();
        times.dedup();
        times
    };
    dates
        .take_while(move |date| *date <= last_date)
        .flat_map(on)
        .filter(move |time| (first..=last).contains(time))
}

pub fn is_slot(brand: &Settings, time: Time) -> bool {
    between(brand, time, time).next().is_some()
}

/// The slots that `next_slot` may take, in order.
pub fn candidates(
    brand: &Settings,
    now: Time,
    publish_by: Option<Time>,
) -> impl Iterator<Item = Time> + Send {
    between(brand, now + MINUTE, now + HORIZON).take_while(move |time| publish_by.is_none_or(|by| *time < by))
}

/// Why none of the candidates was free.
pub fn none_free(brand: &Settings, now: Time, publish_by: Option<Time>) -> Refusal {
    if brand.slots.is_empty() {
        Refusal::invalid("no_slots", "publish_at", "The brand has no slots. Add some, or give a time.")
    } else if publish_by.is_some_and(|by| by < now + HORIZON) {
        Refusal::invalid("no_slot_before_publish_by", "publish_by", "No slot is free before `publish_by`.")
    } else {
        Refusal::conflict("slots_full", "Every slot of the next 56 days is taken.").at("publish_at")
    }
}

typed_id!(SlotId, "slot");
typed_id!(
    /// One brand's slots in one mode.
    CalendarId,
    "cal"
);

impl CalendarId {
    pub fn of(brand: BrandId, mode: Mode) -> Self {
        Self::derive(&[brand.uuid().as_bytes(), &[mode as u8]])
    }

    pub fn slot(self, at: Time) -> SlotId {
        SlotId::derive(&[self.uuid().as_bytes(), &at.millis().to_le_bytes()])
    }
}

/// One occurrence of a slot. It is appended in one atomic batch with its post, so its guard keeps
/// two posts out of it, at a cost that does not grow with the calendar.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub calendar: CalendarId,
    pub at: Time,
    pub holder: Option<PostId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SlotEvent {
    Taken { calendar: CalendarId, at: Time, post: PostId },
    Freed,
}

impl Aggregate for Slot {
    const KIND: &'static str = "slot";
    type Id = SlotId;
    type Event = SlotEvent;

    fn evolve(&mut self, event: &SlotEvent, _: Time) {
        match *event {
            SlotEvent::Taken { calendar, at, post } => *self = Self { calendar, at, holder: Some(post) },
            SlotEvent::Freed => self.holder = None,
        }
    }
}

/// The coming slots that are taken, so that a search can pass over them without reading each.
#[derive(Default, Serialize, Deserialize)]
pub struct Calendars(HashMap<CalendarId, BTreeMap<Time, PostId>>);

impl Calendars {
    pub fn apply(&mut self, slot: &Slot, now: Time) {
        let taken = self.0.entry(slot.calendar).or_default();
        match slot.holder {
            Some(post) => taken.insert(slot.at, post),
            None => taken.remove(&slot.at),
        };
        *taken = taken.split_off(&now);
    }

    pub(crate) fn drop_brand(&mut self, brand: BrandId) {
        for mode in [Mode::Test, Mode::Live] {
            self.0.remove(&CalendarId::of(brand, mode));
        }
    }

    pub fn holder(&self, calendar: CalendarId, at: Time) -> Option<PostId> {
        self.0.get(&calendar)?.get(&at).copied()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn brand(zone: &str, slots: &[(&str, &str)]) -> Settings {
        let slots: Vec<_> =
            slots.iter().map(|(weekday, time)| json!({"weekday": weekday, "time": time})).collect();
        Settings::new(
            &serde_json::from_value(json!({"name": "a", "timezone": zone, "slots": slots})).unwrap(),
        )
        .unwrap()
    }

    fn times(brand: &Settings, first: &str, last: &str) -> Vec<String> {
        between(brand, first.parse().unwrap(), last.parse().unwrap()).map(|time| time.to_string()).collect()
    }

    #[test]
    fn a_slot_keeps_its_wall_clock_time_when_the_clocks_change() {
        let brand = brand("America/New_York", &[("sat", "09:00"), ("sun", "09:00")]);

        let times = times(&brand, "2027-03-13T00:00Z", "2027-03-15T00:00Z");

        assert_eq!(times, ["2027-03-13T14:00:00Z", "2027-03-14T13:00:00Z"]);
    }

    #[test]
    fn a_skipped_time_falls_later_and_never_doubles_another_slot() {
        let alone = brand("America/New_York", &[("sun", "02:30")]);
        let beside_another = brand("America/New_York", &[("sun", "02:30"), ("sun", "03:30")]);

        for brand in [alone, beside_another] {
            assert_eq!(times(&brand, "2027-03-14T00:00Z", "2027-03-15T00:00Z"), ["2027-03-14T07:30:00Z"]);
        }
    }

    #[test]
    fn a_repeated_time_counts_once_the_first_time() {
        let brand = brand("America/New_York", &[("sun", "01:30")]);

        assert_eq!(times(&brand, "2027-11-07T00:00Z", "2027-11-08T00:00Z"), ["2027-11-07T05:30:00Z"]);
        assert!(!is_slot(&brand, "2027-11-07T06:30Z".parse().unwrap()));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn candidates_rise_within_the_horizon_and_are_slots(
            zone in prop::sample::select(&["Europe/London", "Australia/Lord_Howe", "America/Nuuk", "Asia/Kathmandu"][..]),
            seconds in 1_800_000_000i64..1_840_000_000,
            hour in 0..24,
        ) {
            let time = format!("{hour}:30");
            let brand = brand(zone, &[("sat", &time), ("sun", &time)]);
            let now = Time::from_millis(seconds * 1000);

            let found: Vec<_> = candidates(&brand, now, None).collect();

            prop_assert!((15..=17).contains(&found.len()));
            prop_assert!(found.is_sorted_by(|a, b| a < b));
            prop_assert!(found.iter().all(|time| *time > now && is_slot(&brand, *time)));
        }
    }
}
