//! Real programs that tests run against, which `scripts/test` installs from `scripts/peers`.

use std::path::PathBuf;

use crate::find::tools_dir;

/// The folder that a test peer is installed in. Without it, the test should return at once.
///
/// # Panics
///
/// If the peer is missing and `CI` is `true`, since CI skips nothing.
pub fn peer(name: &str) -> Option<PathBuf> {
    let folder = tools_dir().join("peers").join(name);
    if folder.join(".installed").exists() {
        return Some(folder);
    }
    let missing = format!("the test peer `{name}` is not installed: run scripts/install-peers {name}");
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{missing}");
    eprintln!("SKIPPED, as {missing}");
    None
}
