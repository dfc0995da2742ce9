//! Gets the engines for a binary that has no checkout beside it, in the same way as `scripts/dev`.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use crate::find;

const SCRIPT: &str = concat!(
    include_str!("../../../scripts/lib/common.sh"),
    include_str!("../../../scripts/lib/packages.sh"),
    include_str!("../../../scripts/lib/engines.sh"),
    "need_engines\n",
);

/// Installs an engine that the machine lacks, through a package manager, and says so on standard error.
/// One that `CRIER_NATS_SERVER` or `CRIER_POSTGRES_BIN` names is left to the user.
pub async fn install_missing() -> Result<()> {
    if find::nats_server().is_ok() && find::postgres_bin().is_ok() {
        return Ok(());
    }
    let script = tempfile::NamedTempFile::with_prefix("crier-engines-")?;
    std::fs::write(&script, SCRIPT)?;
    let mut bash = Command::new("bash");
    bash.arg(script.path())
        .env("CRIER_TOOLS_DIR", find::tools_dir())
        .stdout(Stdio::null())
        .kill_on_drop(true);
    let status = bash.status().await.context("cannot run bash, which installs NATS and Postgres")?;
    ensure!(status.success(), "could not get NATS and Postgres; the lines above say what to do");
    Ok(())
}
