//! The MiniJinja environment that every template runs in.

use std::sync::LazyLock;

use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, Output, State, UndefinedBehavior, Value};

use crate::{bounds, filters, hazards};

/// A step, or 64 bytes of text, costs 1. A template of a few lines uses under 100.
const FUEL: u64 = 50_000;
/// Enough for a loop over a few dozen items, and over in a tenth of a millisecond.
const QUICK_FUEL: u64 = 1_500;
const MAX_NESTED_LOOPS: usize = 32;

pub(crate) static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| engine(FUEL));
pub(crate) static QUICK_ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| engine(QUICK_FUEL));

fn engine(fuel: u64) -> Environment<'static> {
    let mut engine = Environment::new();
    engine.set_fuel(Some(fuel));
    engine.set_recursion_limit(MAX_NESTED_LOOPS);
    // Data's nulls are undefined here. They may be tested, and any other use is an error, so no post
    // ever goes out with "None" in it.
    engine.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    engine.add_test("none", |value: &Value| value.is_undefined() || value.is_none());
    // Only in debug mode does an error name the variable.
    engine.set_debug(true);
    engine.set_formatter(print);
    // These build values that `bounds` cannot weigh. A namespace can even hold itself.
    for function in ["debug", "dict", "namespace"] {
        engine.remove_global(function);
    }
    engine.remove_filter("pprint");
    bounds::add_to(&mut engine);
    filters::add_to(&mut engine);
    hazards::add_to(&mut engine);
    engine
}

fn print(out: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    let cause = match value.kind() {
        ValueKind::None => "`none` cannot be printed",
        ValueKind::Seq | ValueKind::Iterable => "a list cannot be printed: use `join` or a loop",
        ValueKind::Map => "an object cannot be printed: name one of its fields",
        ValueKind::Plain => "a function cannot be printed: call it, as in `thread()`",
        _ => return minijinja::escape_formatter(out, state, value),
    };
    Err(Error::new(ErrorKind::InvalidOperation, cause))
}
