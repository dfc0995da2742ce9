//! The Debian package, unpacked rather than installed, and a binary away from its checkout.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crier_engines::{Launch, Nats, Postgres, Process, free_port, nats_server, peer, tools_dir};
use crier_tests::{Api, Fields, Server, Settings, binary, finish, project_path, run, tool};
use serde_json::Value;
use tempfile::TempDir;

/// Runs `crier dev` in an empty folder, and checks that its sample post went out.
async fn try_out(crier: &Path, variables: &[(&str, &Path)]) -> Process {
    let (empty, logs) = (TempDir::with_prefix("crier-").unwrap(), TempDir::new().unwrap());
    let launch = Launch::new("/bin/sh", logs.path().join("dev.log"))
        .args(["-c", r#"cd "$0" && exec "$1" dev --port 0"#]);
    let launch = variables
        .iter()
        .fold(launch.args([empty.path(), crier]), |launch, (name, value)| launch.env(name, value));
    let launch = std::env::var_os("CRIER_POSTGRES_BIN")
        .into_iter()
        .fold(launch, |launch, bin| launch.env("CRIER_POSTGRES_BIN", bin));
    let mut dev = launch.env("HOME", logs.path()).spawn().await.unwrap();
    dev.wait_for_output("dev.json").await.unwrap();

    let described: Value =
        serde_json::from_slice(&fs::read(empty.path().join(".crier/dev.json")).unwrap()).unwrap();
    let api = Api::new(described.text("url"), described.text("test_key"));
    api.wait_for("/v1/posts?status=published", |page| !page.list("data").is_empty()).await;
    dev.end(crier_engines::Signal::TERM).await.unwrap();
    dev
}

#[tokio::test]
async fn the_packages_binary_publishes_the_sample_post_and_its_unit_starts_the_service() {
    if peer("dpkg").is_none() {
        return;
    }
    let root = TempDir::new().unwrap();
    let mut script = tool(project_path("scripts/package-deb"));
    script
        .args([&binary(), root.path()])
        .env("CRIER_TOOLS_DIR", tools_dir())
        .env("DPKG_DEB_COMPRESSOR_TYPE", "none");
    let package = finish(script.env("HOME", root.path()), "").await.ok().trim().to_owned();
    let depends = finish(tool("dpkg-deb").args(["--field", &package, "Depends"]), "").await.ok();
    assert!(depends.contains("libc6 (>= "), "{depends}");
    finish(tool("dpkg-deb").args(["--extract", &package]).arg(root.path()), "").await.ok();
    let unpacked = |path: &str| root.path().join(path.trim_start_matches('/'));
    for page in ["platforms.md", "platforms/bluesky.md", "guides/first-post.md"] {
        assert!(unpacked("/usr/share/doc/crier").join(page).exists(), "{page}");
    }

    let nats_server = nats_server().unwrap();
    try_out(
        &unpacked("/usr/bin/crier"),
        &[("CRIER_TOOLS_DIR", &tools_dir()), ("CRIER_NATS_SERVER", &nats_server)],
    )
    .await;

    let unit = fs::read_to_string(unpacked("/lib/systemd/system/crier.service")).unwrap();
    let directive = |name: &str| unit.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    let command: Vec<_> = directive("ExecStart=").split(' ').collect();
    assert!(unpacked(command[0]).exists());
    let file = fs::read_to_string(unpacked(directive("EnvironmentFile="))).unwrap();
    let mut settings = Settings::new();
    for (name, value) in
        file.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once('='))
    {
        let value = match name {
            _ if name.ends_with("_LISTEN") => free_port().unwrap().to_string(),
            _ if value.starts_with('/') => unpacked(value).display().to_string(),
            _ => value.into(),
        };
        settings.insert(name.into(), value);
    }
    // What postinst and then the operator would add.
    fs::write(
        &settings["CRIER_MASTER_KEYS_FILE"],
        run(&["admin", "keys", "generate"], &Settings::new()).await.ok(),
    )
    .unwrap();
    let (nats, postgres) = tokio::try_join!(Nats::throwaway(), Postgres::throwaway()).unwrap();
    settings.extend([("CRIER_NATS_URL".into(), nats.url()), ("CRIER_DATABASE_URL".into(), postgres.url())]);

    let url = format!("http://127.0.0.1:{}", settings["CRIER_LISTEN"]);
    let mut service = Server::spawn(&command[1..], url, settings).await;
    service.wait_until_ready().await;
    let (api, brand) = super::bootstrap(&service.settings, &service.url).await;
    super::publish_through(&api, &brand).await;
    assert!(!service.log().contains("is not a setting"));
}

#[tokio::test]
async fn dev_gets_an_engine_that_the_machine_lacks() {
    // A package manager that has the server, on a machine where it is not on PATH.
    let (stubs, tools) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let (brew, server) = (stubs.path().join("brew"), nats_server().unwrap());
    let install = format!(
        "#!/bin/sh\n[ \"$*\" = 'install nats-server' ] && ln -s '{}' \"$(dirname \"$0\")\"\n",
        server.display()
    );
    fs::write(&brew, install).unwrap();
    fs::set_permissions(&brew, Permissions::from_mode(0o755)).unwrap();
    let postgres = tools_dir().join("postgres");
    std::os::unix::fs::symlink(postgres, tools.path().join("postgres")).unwrap();

    let path = format!("{}:/usr/bin:/bin", stubs.path().display());
    try_out(&binary(), &[("CRIER_TOOLS_DIR", tools.path()), ("PATH", path.as_ref())]).await;
    let is_found_anyway = ["/usr", "/opt/homebrew/bin"].iter().any(|usual| server.starts_with(usual));
    assert!(stubs.path().join("nats-server").exists() || is_found_anyway);
}
