//! When a post should go out, and by when it must.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::{BadTime, DAY, MINUTE};
use crate::{Problems, Refusal, Time};

const FURTHEST: Duration = DAY.saturating_mul(366);
/// A time this far in the past is a slow request or a wrong clock, and means now.
const LATENESS_FORGIVEN: Duration = MINUTE.saturating_mul(15);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum When {
    #[default]
    Now,
    NextSlot,
    At(Time),
}

impl FromStr for When {
    type Err = BadTime;

    fn from_str(text: &str) -> Result<Self, BadTime> {
        match text.trim() {
            word if word.eq_ignore_ascii_case("now") => Ok(Self::Now),
            word if word.eq_ignore_ascii_case("next_slot") => Ok(Self::NextSlot),
            time => time.parse().map(Self::At),
        }
    }
}

impl fmt::Display for When {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Now => f.write_str("now"),
            Self::NextSlot => f.write_str("next_slot"),
            Self::At(time) => time.fmt(f),
        }
    }
}

impl Serialize for When {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for When {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::parse::from_str(deserializer, "`now`, `next_slot` or a time")
    }
}

/// The timing that was asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wish {
    pub when: When,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Time>,
}

impl Wish {
    /// Reads a request's `publish_at` and `publish_by`. What it leaves out is taken from `self`.
    pub fn changed(self, publish_at: Option<&str>, publish_by: Option<&str>) -> Result<Self, Refusal> {
        let mut problems = Problems::default();
        let when = problems.keep(publish_at.map(|text| parse("publish_at", text)).transpose())?.flatten();
        let by = problems.keep(publish_by.map(|text| parse("publish_by", text)).transpose())?.flatten();
        problems.finish()?;
        Ok(Self { when: when.unwrap_or(self.when), by: by.or(self.by) })
    }

    /// The schedule that it gives now. For `next_slot` there is none until a slot is taken.
    pub fn resolve(self, now: Time) -> Result<Option<Schedule>, Refusal> {
        let mut problems = Problems::default();
        let at = match self.when {
            When::Now | When::NextSlot => now,
            When::At(at) => at,
        };
        if at + LATENESS_FORGIVEN < now {
            problems.add("time_in_past", "publish_at", format!("{at} is more than 15 minutes ago."));
        } else if at > now + FURTHEST {
            problems.add("time_too_far", "publish_at", format!("{at} is more than 366 days ahead."));
        }
        let at = at.max(now);
        if let Some(by) = self.by.filter(|by| *by <= at) {
            let cause = format!("`publish_by` ({by}) must be after the time of publishing ({at}).");
            problems.add("deadline_too_early", "publish_by", cause);
        }
        problems.finish()?;
        Ok((self.when != When::NextSlot).then_some(Schedule { at, by: self.by, slot: false }))
    }
}

fn parse<T: FromStr<Err = BadTime>>(param: &str, text: &str) -> Result<T, Refusal> {
    text.parse().map_err(|error: BadTime| error.at(param))
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub at: Time,
    /// The deadline, if one was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Time>,
    /// Whether the post holds the brand's slot at this time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub slot: bool,
}

impl Schedule {
    pub fn deadline(self) -> Time {
        self.by.unwrap_or(self.at + DAY)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// A draft, or a post that takes its slot when it is approved.
    Wished(Wish),
    Fixed(Schedule),
}

impl Default for Timing {
    fn default() -> Self {
        Self::Wished(Wish::default())
    }
}

impl Timing {
    pub fn schedule(self) -> Option<Schedule> {
        match self {
            Self::Wished(_) => None,
            Self::Fixed(schedule) => Some(schedule),
        }
    }

    /// The time that it has, or asks for.
    pub fn time(self) -> Option<Time> {
        match self.wish().when {
            When::At(at) => Some(at),
            When::Now | When::NextSlot => None,
        }
    }

    pub fn wish(self) -> Wish {
        match self {
            Self::Wished(wish) => wish,
            Self::Fixed(schedule) => Wish { when: When::At(schedule.at), by: schedule.by },
        }
    }
}
