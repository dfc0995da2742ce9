//! Against a real Vault, in its development mode.

use base64::prelude::*;
use crier_engines::{Launch, Process, Signal, free_port};
use crier_tests::download;
use crier_tests::fakes::{Discord, Fake, Platform};
use crier_tests::{Api, Fields, Receiver, World, eventually, samples};
use serde_json::{Value, json};
use tempfile::TempDir;

const ROOT_TOKEN: &str = "chosen-by-this-test";
/// The one in docs/master-keys.md.
const POLICY: &str = r#"
    path "transit/encrypt/crier" { capabilities = ["update"] }
    path "transit/decrypt/crier" { capabilities = ["update"] }"#;

struct Vault {
    root: Api,
    process: Process,
    home: TempDir,
}

impl Vault {
    async fn start() -> Option<Self> {
        let (peer, home) = (crier_engines::peer("vault")?, TempDir::new().unwrap());
        let address = format!("127.0.0.1:{}", free_port().unwrap());
        let launch = Launch::new(peer.join("bin/vault"), home.path().join("vault.log"))
            .args(["server", "-dev", "-dev-no-store-token", "-dev-root-token-id", ROOT_TOKEN])
            .args(["-dev-listen-address", &address]);
        let mut process = launch.env("HOME", home.path()).spawn().await.unwrap();
        process.wait_for_output("Development mode should NOT").await.unwrap();
        let root = Api::new(&format!("http://{address}"), ROOT_TOKEN);
        root.post("/v1/sys/mounts/transit", json!({"type": "transit"})).await.ok();
        root.post("/v1/transit/keys/crier", json!({})).await.ok();
        root.post("/v1/sys/policies/acl/crier", json!({"policy": POLICY})).await.ok();
        Some(Self { root, process, home })
    }

    async fn token(&self, policy: &str) -> String {
        let made = self.root.post("/v1/auth/token/create", json!({"policies": [policy]})).await.ok();
        made.text("/auth/client_token").into()
    }

    /// Makes the role `crier`, and gives the path of a JWT for it. A key of Vault's own plays the issuer.
    async fn jwt_role(&self) -> String {
        let root = &self.root;
        root.post("/v1/transit/keys/issuer", json!({"type": "ecdsa-p256"})).await.ok();
        let issuer = root.get("/v1/transit/keys/issuer").await.ok();
        root.post("/v1/sys/auth/jwt", json!({"type": "jwt"})).await.ok();
        let config = json!({
            "jwt_validation_pubkeys": [issuer.text("/data/keys/1/public_key")],
            "jwt_supported_algs": ["ES256"],
        });
        root.post("/v1/auth/jwt/config", config).await.ok();
        let role = json!({"role_type": "jwt", "user_claim": "sub", "bound_audiences": ["vault"], "policies": ["crier"]});
        root.post("/v1/auth/jwt/role/crier", role).await.ok();

        let now = jiff::Timestamp::now().as_second();
        let claims = json!({"sub": "crier", "aud": "vault", "iat": now, "exp": now + 3600});
        let [head, claims] =
            [json!({"alg": "ES256"}), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        let input = json!({"input": BASE64_STANDARD.encode(format!("{head}.{claims}")), "marshaling_algorithm": "jws"});
        let signed = root.post("/v1/transit/sign/issuer", input).await.ok();
        let signature = signed.text("/data/signature").trim_start_matches("vault:v1:");
        let path = self.home.path().join("jwt");
        std::fs::write(&path, format!("{head}.{claims}.{signature}\r\n")).unwrap();
        path.display().to_string()
    }
}

async fn keys_in_use(world: &World) -> Vec<String> {
    let Value::Array(keys) = world.run(&["admin", "keys", "status", "--json"]).await.json() else {
        panic!("no list")
    };
    keys.iter().filter(|key| key["data_keys"] != 0).map(|key| key.id().into()).collect()
}

#[tokio::test]
async fn data_keys_move_to_transit_along_its_versions_and_back() {
    let Some(vault) = Vault::start().await else { return };
    let mut world = World::start().await;
    let media = world.test.upload_body(&world.brand, samples::photo(8, 8, 1, 1)).await.ok();
    let (local, rotate) = (world.settings["CRIER_MASTER_KEYS"].clone(), ["admin", "keys", "rotate"]);

    world.set(&[("CRIER_TRANSIT_URL", &vault.root.url)]);
    world.run(&rotate).await.refused(&["CRIER_TRANSIT_TOKEN", "CRIER_TRANSIT_ROLE"]);
    let one_way = json!({"policy": POLICY.trim().lines().next()});
    vault.root.post("/v1/sys/policies/acl/one-way", one_way).await.ok();
    let token = vault.token("one-way").await;
    world.set(&[("CRIER_TRANSIT_TOKEN", &token)]);
    assert!(!world.run(&rotate).await.refused(&["403", "transit/decrypt/crier"]).contains(&token));

    world.set(&[("CRIER_TRANSIT_TOKEN", &vault.token("crier").await)]);
    world.run(&rotate).await.ok();
    assert_eq!(keys_in_use(&world).await, ["transit/crier/v1"]);

    world.set(&[("CRIER_MASTER_KEYS", "")]);
    vault.root.post("/v1/transit/keys/crier/rotate", json!({})).await.ok();
    world.run(&rotate).await.ok();
    assert_eq!(keys_in_use(&world).await, ["transit/crier/v2"]);
    vault.root.post("/v1/transit/keys/crier/config", json!({"min_decryption_version": 2})).await.ok();
    world.crier.restart().await;
    assert!(download(&media).await.is_ok());

    world.set(&[("CRIER_MASTER_KEYS", &local), ("CRIER_TRANSIT_UNWRAP_ONLY", "true")]);
    world.run(&rotate).await.ok();
    assert_eq!(keys_in_use(&world).await, [local.split(':').next().unwrap()]);
}

#[tokio::test]
async fn a_role_logs_in_again_and_while_transit_is_down_only_work_that_needs_it_fails() {
    let Some(mut vault) = Vault::start().await else { return };
    let mut world = World::with(&[
        ("CRIER_MASTER_KEYS", ""),
        ("CRIER_TRANSIT_URL", &vault.root.url),
        ("CRIER_TRANSIT_ROLE", "crier"),
        ("CRIER_TRANSIT_AUTH_MOUNT", "jwt/"),
        ("CRIER_TRANSIT_JWT_PATH", &vault.jwt_role().await),
    ])
    .await;
    let (other, receiver) = (world.other_org().await, Receiver::start().await);
    world.test.subscribe(&receiver.url, &["post.published"]).await;

    let revoke = json!({"sync": true});
    vault.root.post("/v1/sys/leases/revoke-prefix/auth/jwt/login", revoke).await.ok();
    other.test.subscribe(&receiver.url, &["post.failed"]).await;

    vault.process.end(Signal::KILL).await.unwrap();
    world.test.sandbox(&world.brand, "discord").await;
    world.test.announce(&world.brand, "Its data key is in memory").await;
    receiver.wait_for("post.published").await;

    world.crier.restart().await;
    let endpoint = json!({"url": receiver.url, "enabled_events": ["post.failed"]});
    let refusal = world.test.post("/v1/webhook_endpoints", endpoint).await.refused(503, "keys_unavailable");
    assert!(!refusal.to_string().contains(&vault.root.url));
    let post = world.test.announce(&world.brand, "This needs no key").await;
    world.test.wait_for_post(&post, "published").await;
    eventually("the cause is logged", async || {
        world.crier.log().contains("Transit server cannot be reached")
    })
    .await;
}

#[tokio::test]
async fn nothing_is_lost_with_a_transit_key_that_comes_back_from_vaults_backup() {
    const KEY: &str = "/v1/transit/keys/crier";
    let Some(vault) = Vault::start().await else { return };
    let mut world = World::with(&[
        ("CRIER_MASTER_KEYS", ""),
        ("CRIER_TRANSIT_URL", &vault.root.url),
        ("CRIER_TRANSIT_TOKEN", &vault.token("crier").await),
        ("CRIER_FIRST_RETRY", "100ms"),
    ])
    .await;
    let (api, root) = (&world.live.clone(), &vault.root);
    let (discord, receiver) = tokio::join!(Fake::<Discord>::start(), Receiver::start());
    let channel = api.connect(&world.brand, Discord::PROVIDER, discord.settings()).await;
    api.subscribe(&receiver.url, &["post.created"]).await;
    let config = json!({"deletion_allowed": true, "exportable": true, "allow_plaintext_backup": true});
    root.post(format!("{KEY}/config"), config).await.ok();
    let backup = root.get("/v1/transit/backup/crier").await.ok()["data"]["backup"].take();

    root.delete(KEY).await.ok();
    world.crier.restart().await;
    let post = api.announce(&world.brand, "It waits for its key").await;
    let is_waiting = |post: &Value| post["targets"][0]["error"]["code"] == "keys_unavailable";
    api.wait_for(format!("/v1/posts/{post}"), is_waiting).await;
    let diagnosis = world.run(&["doctor"]).await;
    assert!(!diagnosis.success && diagnosis.stdout.contains("transit/encrypt/crier"), "{}", diagnosis.stdout);

    // A new key of the same name opens nothing, and nothing is sealed over what the old one would open.
    root.post(KEY, json!({})).await.ok();
    let endpoint = json!({"url": receiver.url, "enabled_events": ["post.failed"]});
    api.post("/v1/webhook_endpoints", endpoint).await.refused(503, "keys_unavailable");
    world.run(&["admin", "keys", "rotate"]).await.refused(&["no master key opens"]);
    let diagnosis = world.run(&["doctor"]).await;
    assert!(!diagnosis.success && diagnosis.stdout.contains("transit/crier/v1"), "{}", diagnosis.stdout);
    assert_eq!((discord.publishes(), receiver.hooks().len()), (0, 0));

    root.post("/v1/transit/restore/crier", json!({"backup": backup, "force": true})).await.ok();
    api.wait_for_post(&post, "published").await;
    receiver.wait_for("post.created").await;
    world.run(&["admin", "keys", "rotate"]).await.ok();
    assert_eq!(discord.texts(), ["It waits for its key"]);
    assert_eq!(api.get(format!("/v1/channels/{channel}")).await.ok()["status"], "active");
}
