//! Running programs other than `crier`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::timeout;

use crate::{PATIENCE, Ran};

/// A file or folder of this checkout.
pub fn project_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// A command with `PATH` and none of the developer's other variables.
pub fn tool(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).kill_on_drop(true);
    command
}

/// Runs a command to its end, with `input` on its standard input.
pub async fn finish(command: &mut Command, input: &str) -> Ran {
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("the program starts");
    let mut stdin = child.stdin.take().expect("a pipe");
    // A program that fails early reads nothing, and its output says why.
    let feed = async move { stdin.write_all(input.as_bytes()).await };
    let (_, output) = tokio::join!(feed, timeout(PATIENCE, child.wait_with_output()));
    let output = output.expect("the program ends").expect("the program runs");
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { success: output.status.success(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}
