use crier_adapters::testing::{self, Journal, Repository};
use crier_domain::relay::manifest::{Category, Protocol};
use crier_relay_client::App;
use crier_tests::relay::text;
use crier_tests::{Fields, Ran, eventually};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Office, matching, refused, send};

const ADAPTERS: &str = "/v1/platforms/adapters";
const PHONE: &str = "+237600000001";

impl Office {
    async fn adapters(&self, arguments: &[&str]) -> Ran {
        self.world.run(&[&["relay", "adapters", "--json"], arguments].concat()).await
    }

    async fn add(&self, name: &str, protocol: Protocol) -> (Repository, Value) {
        let repository =
            testing::repository(self.dir.path(), name, protocol, Category::Text, &self.journal).await;
        let adapter = self.adapters(&["add", repository.path.to_str().unwrap()]).await.json();
        (repository, adapter)
    }
}

#[tokio::test]
async fn every_replica_runs_the_logged_commit_and_shares_its_settings_and_state() {
    let Some(office) = Office::with(&[]).await else { return };
    let (repository, adapter) = office.add("pager", Protocol::Pnba).await;
    assert_eq!(
        (&adapter["enabled"], &adapter["configured"], adapter.text("tag")),
        (&json!(true), &json!(false), "v1.0.0")
    );
    office.adapters(&["config", "pager", "API_KEY=sealed-setting", "retries=3"]).await.ok();

    // The tag moves before the second replica has fetched anything.
    repository.release("v1.0.0", &[("README", "moved")]).await;
    let folder = office.dir.path().join("another-machine");
    let settings = [("CRIER_ROLES", "relay,grpc"), ("CRIER_ADAPTER_DIR", folder.to_str().unwrap())];
    let replica = office.replica_with(&settings).await;
    let (here, keys) = (&office.app, office.gateway.server_keys().await.unwrap());
    let there = App::connect(&replica.grpc_url, keys).await.unwrap();
    here.send_code("pager", PHONE).await.unwrap();
    let linked = eventually("the replica has built it", async || {
        there.link_by_phone("pager", PHONE, "123456", None).await.map_err(|error| error.to_string())
    });
    let texts = linked.await.expect("no password is needed").write(&text("Linked there")).unwrap();
    assert_eq!(office.deliver(&texts).await, "published");
    assert!(
        here.link_by_phone("pager", PHONE, "123456", None).await.is_err(),
        "the code's file is gone here too"
    );
    assert_eq!(
        office.journal.calls("verify_code")[0]["settings"],
        json!({"api_key": "sealed-setting", "retries": 3})
    );
    let built = folder.join(adapter.id()).join(adapter.text("commit"));
    assert!(built.join("code/RELEASE").exists() && !built.join("code/README").exists());

    office.assert_nothing_in_the_clear_with(&[&replica.server], &["sealed-setting", PHONE]).await;

    repository.release("v1.1.0", &[]).await;
    office.adapters(&["update", "pager"]).await.refused(&["v1.0.0", "tampered"]);
    office.adapters(&["remove", "pager"]).await.refused(&["Accounts are linked"]);
    office.adapters(&["disable", "pager"]).await.ok();
    assert!(there.send_code("pager", PHONE).await.is_err());
    assert_eq!(office.rest.get("/v1/platforms").await.ok(), json!([]));
}

#[tokio::test]
async fn an_adapter_is_configured_updated_and_removed_and_a_failed_update_changes_nothing() {
    let Some(office) = Office::with(&[]).await else { return };
    let (repository, adapter) = office.add("bluesky", Protocol::OAuth2).await;
    let (ada, public) = (&office.ada, &office.rest);
    let path = format!("{ADAPTERS}/{}", adapter.id());
    let (config, setup) = (format!("{path}/config"), format!("{path}/setup"));
    office.adapters(&["add", &repository.url()]).await.refused(&["already installed"]);
    assert_eq!(
        public.get("/v1/platforms?proto_id=0&cat_id=2").await.ok()[0]["display_name"],
        "Scripted bluesky"
    );
    assert_eq!(public.get("/v1/platforms?proto_id=1").await.ok(), json!([]));

    let lin = office.hire("lin", &["platforms:read", "platforms:write"]).await;
    refused(lin.get(&config).await, 403, "administrator");
    refused(lin.post(format!("{path}/update"), json!({})).await, 403, "administrator");
    refused(
        ada.post(ADAPTERS, json!({"source_url": repository.url()})).await,
        400,
        "CRIER_ADAPTER_GITHUB_ORGS",
    );
    let informed = matching(ada, &config).await;
    refused(
        send(&informed, Method::PATCH, &config, json!({"settings": {"retries": "3"}})).await,
        400,
        "integer",
    );
    refused(informed.post(&setup, json!({"inputs": {"client_file": "!crash"}})).await, 502, "crashed");
    // Each control character takes six bytes in JSON, so two settings are enough.
    let bulk = "\u{1}".repeat(60_000);
    let bloated = json!({"settings": {"api_key": bulk, "client_id": bulk}});
    refused(send(&informed, Method::PATCH, &config, bloated).await, 413, "settings would be larger");
    let file = json!({"CLIENT_ID": "https://relay.example/id", "api_key": "hidden"}).to_string();
    let shown = informed.post(&setup, json!({"inputs": {"client_file": file}})).await;
    let api_key = json!({"name": "api_key", "type": "string", "required": true, "secret": true, "description": "", "value": null, "is_set": true});
    assert_eq!(shown.ok()["settings"][0], api_key);
    refused(send(&informed, Method::PATCH, &config, json!({"settings": {}})).await, 412, "changed");

    let metadata = "/v1/platforms/bluesky/oauth/client-metadata.json";
    assert_eq!(public.get(metadata).await.ok(), json!({"client_id": "https://relay.example/id"}));
    let page = public.get("/v1/platforms/bluesky/oauth/callback?code=%3Cscript%3E").await.text();
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"), "{page}");
    assert_eq!(public.get("/v1/platforms/other/oauth/callback").await.status, 404);

    repository.release("v1.10.0", &[]).await;
    assert_eq!(office.adapters(&["update", "bluesky"]).await.json()["tag"], "v1.10.0");
    repository.release("v2.0.0", &[("build_backend.py", "raise SystemExit('no wheel today')")]).await;
    office.adapters(&["update", "bluesky"]).await.refused(&["no wheel today", "pip install"]);
    office.app.authorization_url("bluesky").await.unwrap();
    let call = &office.journal.calls("create_authorization_url")[0];
    assert_eq!((call.text("release"), call.text("/settings/api_key")), ("v1.10.0", "hidden"));
    let jobs = lin.get(format!("{path}/jobs")).await.ok();
    let states: Vec<_> = jobs.as_array().unwrap().iter().map(|job| job.text("state")).collect();
    assert_eq!(states, ["failed", "succeeded", "succeeded"]);
    let update = lin.get(format!("{ADAPTERS}/jobs/{}", jobs[1].id())).await.ok();
    assert_eq!((update.text("action"), &update["from_commit"]), ("update", &adapter["commit"]));

    assert_eq!(matching(&lin, &path).await.delete(&path).await.status, 204);
    assert_eq!(public.get(metadata).await.status, 404);
    let again = office.adapters(&["add", &repository.url(), "--tag", "v1.10.0"]).await.json();
    assert_eq!((again.id(), &again["configured"]), (adapter.id(), &json!(false)));
    assert_eq!(
        office.audit("target=bluesky").await,
        [
            "- platforms.add bluesky success",
            "lin platforms.update bluesky denied",
            "ada platforms.setup bluesky failed",
            "ada platforms.setup bluesky success",
            "- platforms.update bluesky success",
            "- platforms.update bluesky failed",
            "lin platforms.remove bluesky success",
            "- platforms.add bluesky success",
        ]
    );
}

/// git is told that the allowed organisation is a folder, so nothing leaves this machine.
#[tokio::test]
async fn a_job_whose_worker_is_killed_takes_its_build_with_it_and_fails() {
    let (repositories, journal) = (tempfile::tempdir().unwrap(), Journal::start().await);
    let rewrite = format!("url.file://{}/.insteadOf", repositories.path().display());
    let Some(mut office) = Office::with(&[
        ("CRIER_ADAPTER_GITHUB_ORGS", "other, Acme"),
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", &rewrite),
        ("GIT_CONFIG_VALUE_0", "https://github.com/acme/"),
    ])
    .await
    else {
        return;
    };
    let repository =
        testing::repository(repositories.path(), "slow", Protocol::Pnba, Category::Text, &journal).await;
    let stall = "import json, os, socket, time\n\
                 journal = socket.create_connection(('127.0.0.1', int(open('RELEASE').read().split()[1])))\n\
                 print(json.dumps({'method': 'build', 'pid': os.getpid()}), file=journal.makefile('w'), flush=True)\n\
                 time.sleep(300)";
    repository.release("v2.0.0", &[("build_backend.py", stall)]).await;
    let install = |tag| json!({"source_url": "https://github.com/acme/slow-pnba", "tag": tag});

    let queued = office.ada.post(ADAPTERS, install("v2.0.0")).await;
    let job = format!("{ADAPTERS}/jobs/{}", queued.json.id());
    assert!(queued.status == 202 && queued.header("location").unwrap().ends_with(&job), "{queued}");
    let pid = journal.wait_for("build", 1).await[0]["pid"].clone();
    refused(office.ada.post(ADAPTERS, install("v1.0.0")).await, 409, "not over");
    office.world.crier.restart().await;

    let is_dead = async || {
        !std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
    };
    eventually("the build has died with its worker", is_dead).await;
    assert!(office.ada.wait_for(&job, |job| job["state"] == "failed").await.text("log").contains("has gone"));
    let job = office.ada.post(ADAPTERS, install("v1.0.0")).await.ok();
    office.ada.wait_for(format!("{ADAPTERS}/jobs/{}", job.id()), |job| job["state"] == "succeeded").await;
    assert_eq!(office.ada.get(ADAPTERS).await.ok()[0]["created_by"], "ada");
}
