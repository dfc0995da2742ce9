//! Reading a file of JSON objects of any size, one at a time.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;
use serde_json::Deserializer;
use serde_json::value::RawValue;

type Items<T> = Box<dyn Iterator<Item = Result<T>>>;

/// Takes one JSON array, which is read whole, or objects one after another, as in JSON Lines.
/// It ends at the first error in the syntax, and goes on past an object of the wrong shape.
pub fn objects<T: DeserializeOwned + 'static>(path: &Path) -> Result<Items<T>> {
    let unreadable = || format!("cannot read {}", path.display());
    let mut reader = BufReader::new(File::open(path).with_context(unreadable)?);
    let start = reader.fill_buf().with_context(unreadable)?;
    let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
    let (mark, is_array) = (start.len() - text.len(), text.trim_ascii_start().starts_with(b"["));
    reader.consume(mark);
    Ok(if is_array {
        let all: Vec<Box<RawValue>> =
            serde_json::from_reader(reader).map_err(unquoted).with_context(unreadable)?;
        Box::new(all.into_iter().map(|object| shaped(&object)))
    } else {
        let each = Deserializer::from_reader(reader).into_iter::<Box<RawValue>>();
        Box::new(each.map(|object| shaped(&object.map_err(unquoted)?)))
    })
}

fn shaped<T: DeserializeOwned>(object: &RawValue) -> Result<T> {
    serde_path_to_error::deserialize(&mut Deserializer::from_str(object.get())).map_err(|error| {
        let field = Some(error.path()).filter(|path| path.iter().len() > 0).map(|path| format!("`{path}`"));
        let cause = unquoted(error.into_inner());
        field.into_iter().fold(cause, anyhow::Error::context)
    })
}

/// Serde quotes a value of the wrong type, and here that may be a key or a token.
fn unquoted(error: serde_json::Error) -> anyhow::Error {
    let cause = error.to_string();
    match cause.rsplit_once(", expected ").filter(|_| cause.starts_with("invalid ")) {
        Some((_, wanted)) => anyhow!("expected {wanted}"),
        None => anyhow!(cause),
    }
}
