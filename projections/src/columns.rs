//! How values are stored in columns.

use crier_domain::events::EventRef;
use crier_domain::{Mode, Refusal};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, Tenant};

/// One column of a bulk insert, for `UNNEST`.
pub fn column<'a, R: 'a, T>(rows: impl IntoIterator<Item = &'a R>, value: impl FnMut(&'a R) -> T) -> Vec<T> {
    rows.into_iter().map(value).collect()
}

/// `UNNEST` cannot carry an array in each row, but it can carry the text of one.
pub fn array(numbers_or_ids: Vec<impl ToString>) -> String {
    format!("{{{}}}", column(&numbers_or_ids, ToString::to_string).join(","))
}

/// `None` is what both modes share.
pub fn mode(mode: Option<Mode>) -> i16 {
    match mode {
        Some(Mode::Test) => 0,
        Some(Mode::Live) => 1,
        None => 2,
    }
}

impl Tenant {
    pub(crate) fn own_mode(self) -> i16 {
        mode(Some(self.mode))
    }

    pub(crate) fn seen_modes(self) -> Vec<i16> {
        vec![self.own_mode(), mode(None)]
    }
}

pub fn place(event: EventRef) -> i64 {
    (event.position << 16 | u64::from(event.index)) as i64
}

pub fn event_at(place: i64) -> EventRef {
    EventRef { position: place as u64 >> 16, index: place as u16 }
}

/// Postgres refuses NUL in text. What must come back unchanged is stored as `json` instead.
pub fn text(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// For a `bytea` column, since `jsonb` refuses NUL too.
pub fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("what the log holds is JSON")
}

pub fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(Refusal::internal)
}
