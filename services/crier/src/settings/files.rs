//! `CRIER_X_FILE` names a file that holds the value of `CRIER_X`, which is how secrets are mounted.

use std::env;
use std::fs::File;
use std::io::Read;

pub const SUFFIX: &str = "_FILE";
const MAX_BYTES: u64 = 1 << 20;

fn given(variable: &str) -> Option<String> {
    env::var(variable).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The value in a variable's file, if one is named. An error never quotes what the file holds.
pub fn value_of(variable: &str) -> Result<Option<String>, String> {
    let name = format!("{variable}{SUFFIX}");
    let Some(path) = given(&name) else { return Ok(None) };
    if given(variable).is_some() {
        return Err(format!("{variable} and {name} are both set: unset one"));
    }
    let mut text = String::new();
    // The path is left out too, in case the secret was put in its place.
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_string(&mut text))
        .map_err(|error| format!("{name} is wrong: {error}; name a text file that this user can read"))?;
    match text.trim_start_matches('\u{feff}').trim() {
        _ if text.len() as u64 > MAX_BYTES => Err(format!("{name} is wrong: the file is over 1 MiB")),
        "" => Err(format!("{name} is wrong: the file is empty; put the value in it, or unset {name}")),
        value => Ok(Some(value.into())),
    }
}
