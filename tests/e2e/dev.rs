//! `crier dev`, from its first start to a `kill -9`.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use crier_tests::{Api, Dev, Fields, Receiver, Settings, eventually, run};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::process::Command;
use url::Url;

const ENGINES: [&str; 2] = ["nats", "postgres"];

fn engine_id(dev: &Dev, engine: &str) -> Option<Pid> {
    Pid::from_raw(fs::read_to_string(dev.dir.join(format!("{engine}/{engine}.pid"))).ok()?.parse().ok()?)
}

fn engines_listening(dev: &Dev) -> [bool; 2] {
    ["nats_url", "database_url"].map(|field| {
        TcpStream::connect(("127.0.0.1", Url::parse(dev.json.text(field)).unwrap().port().unwrap())).is_ok()
    })
}

async fn published_posts(api: &Api, count: usize) {
    let all_published = |list: &Value| {
        list.list("data").len() == count && list.list("data").iter().all(|post| post["status"] == "published")
    };
    api.wait_for("/v1/posts", all_published).await;
}

#[tokio::test]
async fn the_first_start_publishes_a_sample_and_all_that_it_prints_works() {
    let dev = Dev::start().await;
    let (printed, api) = (dev.crier.log(), dev.api("test_key"));

    let [sample] = &api.list("/v1/posts").await[..] else { panic!("one sample post") };
    assert!(printed.contains(&format!("{}: published", sample.id())), "{printed}");
    let platforms: Vec<_> = sample.list("targets").iter().map(|target| target.text("platform")).collect();
    assert_eq!(platforms, ["bluesky", "mastodon", "discord"]);

    let (before, curl) = printed.split_at(printed.find("curl ").unwrap());
    let pages: Vec<_> = before.split_whitespace().filter_map(|word| word.strip_prefix(&api.url)).collect();
    let pages: Vec<_> = pages.into_iter().filter(|page| !page.is_empty()).collect();
    assert!(pages.len() >= 4, "{printed}");
    for page in pages {
        assert_eq!(api.with_key("").get(page).await.status, 200, "{page}");
    }

    let curl = curl.split("\n\n").next().unwrap();
    let reply = Command::new("sh").args(["-c", curl]).env("no_proxy", "*").output().await.unwrap();
    let post: Value = serde_json::from_slice(&reply.stdout).unwrap();
    api.wait_for_post(post.id(), "published").await;
}

#[tokio::test]
async fn dev_json_is_private_and_its_keys_may_do_anything() {
    let mut dev = Dev::spawn(&[("CRIER_RATE_LIMIT", "1000")]).await;
    dev.wait_until_ready().await;

    assert_eq!(fs::metadata(dev.dir.join("dev.json")).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!Url::parse(dev.json.text("nats_url")).unwrap().username().is_empty());
    assert!(Url::parse(dev.json.text("database_url")).unwrap().password().is_some());
    for (key, livemode) in [("test_key", false), ("live_key", true)] {
        let me = dev.api(key).get("/v1/me").await;
        assert!(me.header("ratelimit-limit").unwrap().parse::<u32>().unwrap() >= 1000);
        assert_eq!(me.json["livemode"], livemode);
        assert!(me.json.list("/api_key/scopes").contains(&json!("keys:write")));
    }
    let org = format!("/v1/operator/orgs/{}?name=Demo", dev.json.text("org"));
    dev.api("operator_key").delete(org).await.refused(409, "relay_org");

    let (api, receiver) = (dev.api("test_key"), Receiver::start().await);
    api.subscribe(&receiver.url, &["post.published"]).await;
    let post = api.announce(dev.json.text("brand"), "Loopback is allowed here").await;
    assert_eq!(receiver.wait_for("post.published").await.object().id(), post);
}

#[tokio::test]
async fn after_kill_9_the_engines_go_and_the_next_start_has_the_same_data_ports_and_keys() {
    let mut dev = Dev::start().await;
    let (before, api) = (dev.json.clone(), dev.api("test_key"));
    api.announce(before.text("brand"), "Before the kill").await;
    published_posts(&api, 2).await;

    dev.crier.kill().await;
    eventually("the engines have gone", async || engines_listening(&dev) == [false, false]).await;
    dev.restart().await;

    assert_eq!(dev.json, before);
    api.announce(before.text("brand"), "After the kill").await;
    published_posts(&api, 3).await;
}

#[tokio::test]
async fn kills_during_the_first_start_leave_one_brand_and_one_sample() {
    let mut dev = Dev::spawn(&[("CRIER_ATTEMPT_TIMEOUT", "2s"), ("CRIER_FIRST_RETRY", "100ms")]).await;
    // While initdb runs, then as the streams and the org are made.
    for milestone in ["postgres/postgres.pid", "state.json"] {
        eventually(milestone, async || dev.dir.join(milestone).exists()).await;
        dev.crier.respawn().await;
    }
    dev.wait_until_ready().await;

    let api = dev.api("test_key");
    assert_eq!(api.list("/v1/brands").await.len(), 1);
    assert_eq!(api.list("/v1/channels").await.len(), 3);
    published_posts(&api, 1).await;
}

#[tokio::test]
async fn an_engine_that_dies_is_restarted_and_both_stop_with_crier() {
    let mut dev = Dev::start().await;
    let api = dev.api("test_key");

    for engine in ENGINES {
        let id = engine_id(&dev, engine).unwrap();
        kill_process(id, Signal::KILL).unwrap();
        eventually("it is started again", async || engine_id(&dev, engine).is_some_and(|new| new != id))
            .await;
    }
    dev.crier.wait_until_ready().await;
    api.announce(dev.json.text("brand"), "On new engines").await;
    published_posts(&api, 2).await;

    dev.crier.terminate().await;
    assert_eq!(engines_listening(&dev), [false, false]);
}

#[tokio::test]
async fn it_recovers_from_losing_the_folder_of_either_engine() {
    let mut dev = Dev::start().await;
    let api = dev.api("test_key");
    api.announce(dev.json.text("brand"), "Before the loss").await;
    published_posts(&api, 2).await;
    let [archive, key] = ["backup.age", "backup.key"].map(|name| format!("{}/{name}", dev.dir.display()));
    let recipient = run(&["admin", "backup-key", &key], &Settings::new()).await.ok();
    dev.run(&["admin", "backup", &archive, "--recipient", &recipient]).await.ok();

    let postgres = engine_id(&dev, "postgres").unwrap();
    fs::rename(dev.dir.join("postgres"), dev.dir.join("lost")).unwrap();
    kill_process(postgres, Signal::QUIT).unwrap();
    eventually("it is started again", async || engine_id(&dev, "postgres")).await;
    published_posts(&api, 2).await;

    let restore = ["admin", "restore", &archive, "--identity", &key];
    dev.run(&restore).await.refused(&["stop it"]);
    dev.crier.terminate().await;
    dev.run(&restore).await.refused(&["holds a live install"]);
    fs::remove_dir_all(dev.dir.join("nats")).unwrap();
    let (restored, before) = (dev.run(&restore).await, dev.json.clone());
    assert!(restored.success && !restored.stderr.contains("WARN"), "{}", restored.stderr);
    dev.restart().await;
    assert_eq!(dev.run(&["admin", "resume"]).await.ok(), "Nothing is paused now.\n");

    for secret in ["test_key", "live_key", "operator_key", "owner_password"] {
        assert_eq!(dev.json[secret], before[secret], "{secret}");
    }
    let api = dev.api("test_key");
    api.announce(dev.json.text("brand"), "After the restore").await;
    published_posts(&api, 3).await;

    dev.crier.terminate().await;
    assert!(!dev.crier.log().contains("lost the connection"), "{}", dev.crier.log());
    fs::remove_dir_all(dev.dir.join("nats")).unwrap();
    dev.restart().await;
    assert_ne!(dev.json["owner_password"], before["owner_password"]);
    published_posts(&dev.api("test_key"), 1).await;
}

#[tokio::test]
async fn a_folder_or_port_has_one_dev_and_operators_reach_it_only_while_it_runs() {
    let mut dev = Dev::start().await;

    dev.run(&["dev", "--port", "0"]).await.refused(&["another `crier dev`", "--data-dir"]);
    let (other, port) = (tempfile::tempdir().unwrap(), dev.crier.url.rsplit(':').next().unwrap());
    let args = ["dev", "--port", port, "--data-dir", other.path().to_str().unwrap()];
    run(&args, &Settings::new()).await.refused(&[port, "--port 0"]);
    let made = dev.run(&["admin", "bootstrap", "--json"]).await.json();
    let me = Api::new(&dev.crier.url, made.text("test_key")).get("/v1/me").await.ok();
    assert_eq!(me["org"], made["org"]);

    dev.crier.terminate().await;
    dev.run(&["admin", "bootstrap"]).await.refused(&["no `crier dev` is running"]);
}

#[tokio::test]
async fn a_revoked_key_is_replaced_at_the_next_start() {
    let mut dev = Dev::start().await;
    let old = dev.api("test_key");
    let me = old.get("/v1/me").await.ok();
    old.post(format!("/v1/api_keys/{}/revoke", me["api_key"].id()), json!({})).await.ok();

    dev.restart().await;

    old.get("/v1/me").await.refused(401, "api_key_revoked");
    assert_eq!(dev.api("test_key").get("/v1/me").await.ok()["org"], me["org"]);
}

#[tokio::test]
async fn a_missing_engine_is_named_with_the_fix() {
    let mut dev = Dev::spawn(&[("CRIER_NATS_SERVER", "/nonexistent/nats-server")]).await;

    assert!(!dev.crier.process().exited().await.unwrap().success());

    assert!(dev.crier.log().contains("CRIER_NATS_SERVER is /nonexistent/nats-server"), "{}", dev.crier.log());
}
