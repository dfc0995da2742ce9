//! `docker-compose.yml`, as Compose reads it.

use std::{env, fs};

use crier_engines::peer;
use crier_tests::{Fields, binary, finish, project_path, tool};
use serde_json::Value;
use tempfile::TempDir;

use super::stage::{Container, Stage, initialise};
use super::{Doors, use_every_door};

fn strings(list: &Value) -> Vec<String> {
    let items = list.as_array().into_iter().flatten();
    items.map(|item| item.as_str().unwrap().replace("$$", "$")).collect()
}

fn container(project: &Value, name: &str) -> Container {
    let service = &project["services"][name];
    let listed = |key: &str| service[key].as_array().into_iter().flatten();
    let content = |config: &Value| project["configs"][config.text("source")].text("content").to_owned();
    Container {
        host: name.into(),
        args: [strings(&service["entrypoint"]), strings(&service["command"])].concat(),
        env: serde_json::from_value(service["environment"].clone()).unwrap_or_default(),
        mounts: listed("volumes")
            .map(|mount| (mount.text("source").into(), mount.text("target").into()))
            .collect(),
        files: listed("configs").map(|config| (config.text("target").into(), content(config))).collect(),
    }
}

#[tokio::test]
async fn its_services_make_their_secrets_once_and_publish_as_plain_processes() {
    let Some(compose) = peer("compose") else { return };
    let folder = TempDir::new().unwrap();
    fs::copy(project_path("docker-compose.yml"), folder.path().join("docker-compose.yml")).unwrap();
    let config = async || {
        let mut command = tool(compose.join("bin/docker-compose"));
        let command = command.args(["config", "--format", "json"]).env("HOME", folder.path());
        finish(command.current_dir(&folder), "").await.json()
    };
    let bare = config().await;
    assert!(bare["services"]["crier"].list("ports").iter().all(|port| port["host_ip"] == "127.0.0.1"));
    let own_settings: String = super::TEST_SETTINGS.map(|(name, value)| format!("{name}={value}\n")).concat();
    fs::write(folder.path().join(".env"), own_settings).unwrap();
    let project = config().await;
    let [secrets, mut nats, database, crier] =
        ["secrets", "nats", "postgres", "crier"].map(|name| container(&project, name));

    let mut stage = Stage::with_hosts(project["services"].as_object().unwrap().keys().cloned());
    let postgres = stage.start_postgres("postgres").await;
    let (command, _) = stage.prepare(&secrets);
    let path = format!("{}:{}", binary().parent().unwrap().display(), env::var("PATH").unwrap());
    let make_secrets =
        async || finish(tool(&command[0]).args(&command[1..]).env("PATH", &path), "").await.ok();
    let master_key = stage.volume("crier-secrets").join("master-keys");
    make_secrets().await;
    let first = fs::read(&master_key).unwrap();
    make_secrets().await;
    assert_eq!(fs::read(&master_key).unwrap(), first);

    // In the container, one is mounted inside the other.
    nats.mounts.push(("nats-config".into(), "/etc/nats".into()));
    std::os::unix::fs::symlink(stage.volume("nats-secrets"), stage.volume("nats-config").join("secrets"))
        .unwrap();
    stage.start_nats(&nats).await;
    initialise(&postgres, &stage.prepare(&database).1).await;
    let mut server = stage.start_crier(&crier, 8080).await;
    server.wait_until_ready().await;

    let [relay, grpc, metrics] =
        [16000, 6000, 9464].map(|port| format!("http://{}", stage.address("crier", port)));
    use_every_door(&server.settings, Doors { api: server.url.clone(), relay, grpc, metrics }).await;
}
