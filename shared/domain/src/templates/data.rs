//! What a template was given.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::Refusal;

/// Held as JSON text, since a tree of many small objects takes 80 times as much memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Data(Box<RawValue>);

/// Not every tree can be read back: the parser bounds depth, and reserves a field name for itself.
/// What fails so must not be stored.
fn unreadable(_: serde_json::Error) -> Refusal {
    let cause = "The JSON has too many levels, or a field whose name begins `$serde_json::`.";
    Refusal::invalid("data_invalid", "data", cause)
}

impl Data {
    pub fn tree(&self) -> Result<Value, Refusal> {
        serde_json::from_str(self.0.get()).map_err(unreadable)
    }
}

impl TryFrom<Value> for Data {
    type Error = Refusal;

    fn try_from(tree: Value) -> Result<Self, Refusal> {
        to_raw_value(&tree).map(Self).map_err(unreadable)
    }
}

impl Default for Data {
    fn default() -> Self {
        Self(RawValue::from_string("{}".into()).expect("it is JSON"))
    }
}

impl PartialEq for Data {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}
