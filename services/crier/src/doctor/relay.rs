//! Checks for an installation that has the relay.

use crier_adapters::{Host, Isolation};
use crier_app::App;
use crier_domain::agenda::Work;
use tokio::process::Command;

use super::Findings;
use super::running::has_worker;
use crate::settings::Settings;

pub async fn check(app: &App, settings: &Settings, findings: &mut Findings) {
    if !app.orgs().await.is_ok_and(|orgs| orgs.iter().any(|(org, _)| *org == crier_domain::relay::org())) {
        return;
    }
    match has_worker(app, Work::RELAY).await {
        true => findings.pass("relay-worker", "at work"),
        false => findings.fail(
            "relay-worker",
            "none is asking for work, so relayed messages wait",
            "start a process with `crier serve --roles relay-worker`",
        ),
    }
    // These are of this machine, which need not be one that runs adapters.
    match Host::new(settings.relay_admin.for_relay().adapters).check().await {
        Ok(Isolation::None) => findings.warn(
            "adapters",
            "they can read whatever Crier can, the master keys too",
            "use a kernel with Landlock, and unset CRIER_ADAPTER_ISOLATION",
        ),
        Ok(isolation) => findings.pass("adapters", format!("they can run here, confined by {isolation}")),
        Err(error) => {
            findings.warn("adapters", error, "see to that on each machine with one of the relay's roles")
        }
    }
    if Command::new("git").arg("--version").output().await.is_err() {
        findings.warn(
            "git",
            "adapters cannot be fetched here",
            "install git on each machine with one of the relay's roles",
        );
    }
}
