//! A post's data, in the form that templates read.

use std::collections::BTreeMap;

use crier_domain::Refusal;
use crier_domain::templates::{MAX_DATA_BYTES, json_bytes};
use jiff::tz::TimeZone;
use minijinja::Value;
use serde_json::{Map, Value as Json};

use crate::filters::{PART_BREAK, ZONE, Zone};

const MAX_DEPTH: usize = 32;

/// Data that is within bounds. It is converted once, however many bodies read it.
pub(crate) struct Data<'a> {
    pub(crate) json: &'a Json,
    /// The request's field that it came from.
    pub(crate) param: &'a str,
    pub(crate) values: usize,
    pub(crate) context: Value,
}

impl<'a> Data<'a> {
    pub(crate) fn new(json: &'a Json, param: &'a str, zone: TimeZone) -> Result<Self, Refusal> {
        let Json::Object(fields) = json else {
            return Err(Refusal::invalid("data_invalid", param, format!("`{param}` must be an object.")));
        };
        let (bytes, (values, depth)) = (json_bytes(json), measure(json));
        for (size, limit, unit) in [(bytes, MAX_DATA_BYTES, "bytes"), (depth, MAX_DEPTH, "levels")] {
            if size > limit {
                let message = format!("`{param}` has {size} {unit}; the limit is {limit}.");
                return Err(Refusal::invalid("data_too_large", param, message));
            }
        }
        let mut context = convert_fields(fields);
        context.insert(ZONE.into(), Value::from_object(Zone(zone)));
        Ok(Self { json, param, values, context: Value::from_object(context) })
    }

    /// Whether a field of this name is null, at any depth.
    pub(crate) fn has_null(&self, name: &str) -> bool {
        fn search(json: &Json, name: &str) -> bool {
            json.get(name).is_some_and(Json::is_null) || children(json).any(|child| search(child, name))
        }
        search(self.json, name)
    }
}

pub(crate) fn children(json: &Json) -> impl Iterator<Item = &Json> {
    json.as_array().into_iter().flatten().chain(json.as_object().into_iter().flat_map(Map::values))
}

/// How many values there are, and how deep they go.
fn measure(json: &Json) -> (usize, usize) {
    children(json)
        .map(measure)
        .fold((1, 0), |(values, depth), child| (values + child.0, depth.max(child.1 + 1)))
}

fn convert_fields(fields: &Map<String, Json>) -> BTreeMap<Value, Value> {
    let present = fields.iter().filter(|(_, value)| !value.is_null());
    present.map(|(name, value)| (convert_text(name), convert(value))).collect()
}

fn convert(json: &Json) -> Value {
    match json {
        Json::Null => Value::UNDEFINED,
        Json::Bool(value) => Value::from(*value),
        Json::Number(number) => match number.as_i128() {
            Some(whole) => i64::try_from(whole).map_or_else(|_| whole.into(), Value::from),
            None => number.as_f64().into(),
        },
        Json::String(text) => convert_text(text),
        Json::Array(items) => items.iter().map(convert).collect(),
        Json::Object(fields) => Value::from_object(convert_fields(fields)),
    }
}

/// Only the template decides where a thread breaks.
fn convert_text(text: &str) -> Value {
    if text.contains(PART_BREAK) { text.replace(PART_BREAK, "").into() } else { text.into() }
}
