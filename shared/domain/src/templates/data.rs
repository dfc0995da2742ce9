//! What a template was given.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::Refusal;

/// Held as JSON text, since a tree of many small objects takes 80 times as much memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Value")]
pub struct Data(Box<RawValue>);

impl Data {
    /// Not every tree can be read back: the parser bounds depth, and reserves a field name for itself.
    /// What fails here must not be stored.
    pub fn tree(&self, param: &str) -> Result<Value, Refusal> {
        serde_json::from_str(self.0.get()).map_err(|_| {
            let cause =
                format!("`{param}` has too many levels, or a field whose name begins `$serde_json::`.");
            Refusal::invalid("data_invalid", param, cause)
        })
    }
}

impl From<Value> for Data {
    fn from(tree: Value) -> Self {
        Self(to_raw_value(&tree).expect("a tree is JSON"))
    }
}

impl Default for Data {
    fn default() -> Self {
        Value::Object(serde_json::Map::new()).into()
    }
}

impl PartialEq for Data {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}
