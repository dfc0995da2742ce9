//! TLS and credentials on real servers, settings from files, and proxies.

use std::fs;

use crier_engines::{Nats, NatsOptions, Postgres, free_port};
use crier_tests::{Api, Settings, World, eventually, finish, run, tool};
use data_encoding::BASE64URL_NOPAD;
use nkeys::KeyPair;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::certificates::Certificates;
use super::publish_through;

const SECRET: &str = "s3cret-value";

async fn nats_with(extra_config: String) -> Nats {
    Nats::throwaway_with(NatsOptions { extra_config, ..NatsOptions::default() }).await.unwrap()
}

fn changed(settings: &Settings, changes: &[(&str, &str)]) -> Settings {
    settings
        .clone()
        .into_iter()
        .chain(changes.iter().map(|(name, value)| (name.to_string(), value.to_string())))
        .collect()
}

/// A Postgres that admits nobody without TLS.
async fn postgres_with(Certificates { cert, key, .. }: &Certificates) -> Postgres {
    let mut postgres = Postgres::throwaway().await.unwrap();
    // The server must own its key, so it makes the copy itself.
    let install = format!(
        "cp {cert} {key} . && chmod 600 server.key && echo hostssl all all all password >pg_hba.conf"
    );
    let script = format!("COPY (SELECT WHERE false) TO PROGRAM '{install}'; ALTER SYSTEM SET ssl = on;");
    finish(tool(postgres.bin().join("psql")).args(["--set=ON_ERROR_STOP=1", &postgres.url()]), &script)
        .await
        .ok();
    postgres.restart().await.unwrap();
    postgres
}

#[tokio::test]
async fn a_post_is_published_and_listed_over_verified_tls_and_a_strangers_certificate_is_refused() {
    let (own, strangers) = (Certificates::new(), Certificates::new());
    let Certificates { ca, cert, key, .. } = &own;
    let nats = nats_with(format!(
        r#"tls {{ cert_file: "{cert}", key_file: "{key}", ca_file: "{ca}", verify: true, timeout: 60 }}
           authorization {{ user: crier, password: "{SECRET}", timeout: 60 }}"#
    ));
    let (nats, postgres) = tokio::join!(nats, postgres_with(&own));
    let nats_url = format!("tls://crier:{SECRET}@127.0.0.1:{}", nats.port());
    let database_url = format!("{}?sslmode=verify-full&sslrootcert={ca}", postgres.url());
    let settings = [
        ("CRIER_NATS_URL", nats_url.as_str()),
        ("CRIER_NATS_TLS_CA", ca),
        ("CRIER_NATS_TLS_CERT", cert),
        ("CRIER_NATS_TLS_KEY", key),
        ("CRIER_DATABASE_URL", &database_url),
    ];
    let world = World::on(nats, postgres, &settings).await;
    publish_through(&world.test, &world.brand).await;
    assert_eq!(world.run(&["doctor"]).await.stdout.matches("with TLS\n").count(), 2);

    let wrong_password = nats_url.replace(SECRET, "s3cret-guess");
    for (changes, words) in [
        (
            &[("CRIER_NATS_TLS_CA", strangers.ca.as_str())][..],
            &["CRIER_NATS_URL", "invalid peer certificate"][..],
        ),
        (&[("CRIER_NATS_TLS_CERT", ""), ("CRIER_NATS_TLS_KEY", "")], &["CRIER_NATS_URL", "certificates"]),
        (&[("CRIER_NATS_TLS_KEY", "")], &["CRIER_NATS_TLS_KEY", "set both"]),
        (&[("CRIER_NATS_TLS_CA", &format!("{ca}.missing"))], &["CRIER_NATS_TLS_CA", "PEM file"]),
        (&[("CRIER_NATS_URL", &wrong_password)], &["CRIER_NATS_URL", "authorization"]),
    ] {
        let said = run(&["serve"], &changed(&world.settings, changes)).await.refused(words);
        assert!(!said.contains("s3cret"), "{said}");
    }
    let distrusted = [("CRIER_DATABASE_URL", &*database_url.replace(ca, &strangers.ca))];
    let doctor = run(&["doctor"], &changed(&world.settings, &distrusted)).await;
    assert!(!doctor.success && doctor.stdout.contains("invalid peer certificate"), "{doctor:?}");
}

#[tokio::test]
async fn an_authority_for_nats_forbids_a_connection_in_the_clear() {
    let (nats, certificates) = (Nats::throwaway().await.unwrap(), Certificates::new());
    let settings =
        World::settings_for(&nats, &format!("postgres://crier@127.0.0.1:{}/unused", nats.port())).await;
    run(&["serve"], &changed(&settings, &[("CRIER_NATS_TLS_CA", &certificates.ca)]))
        .await
        .refused(&["CRIER_NATS_URL"]);
    assert_eq!(nats.monitor("/jsz").await.unwrap()["streams"], 0);
}

/// A claim about `subject` in NATS's own kind of JWT.
fn jwt(issuer: &KeyPair, subject: &KeyPair, mut nats: Value) -> String {
    nats["version"] = 2.into();
    let claims = json!({"iss": issuer.public_key(), "sub": subject.public_key(), "iat": 1, "nats": nats});
    let parts = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims];
    let signed = parts.map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes())).join(".");
    format!("{signed}.{}", BASE64URL_NOPAD.encode(&issuer.sign(signed.as_bytes()).unwrap()))
}

#[tokio::test]
async fn secrets_come_from_files_as_editors_save_them_a_creds_file_among_them() {
    let (operator, user) = (KeyPair::new_operator(), KeyPair::new_user());
    let (system, account) = (KeyPair::new_account(), KeyPair::new_account());
    let limits = json!({
        "subs": -1, "data": -1, "payload": -1, "conn": -1, "imports": -1, "exports": -1, "wildcards": true,
        "mem_storage": -1, "disk_storage": 1 << 30, "streams": -1, "consumer": -1,
    });
    let nats = nats_with(format!(
        "operator: {}\nsystem_account: {system_key}\nresolver: MEMORY\n\
         resolver_preload {{ {system_key}: {}, {}: {} }}",
        jwt(&operator, &operator, json!({"type": "operator"})),
        jwt(&operator, &system, json!({"type": "account"})),
        account.public_key(),
        jwt(&operator, &account, json!({"type": "account", "limits": limits})),
        system_key = system.public_key(),
    ));
    let (nats, postgres) = tokio::join!(nats, Postgres::throwaway());
    let postgres = postgres.unwrap();
    let creds = format!(
        "-----BEGIN NATS USER JWT-----\n{}\n------END NATS USER JWT------\n\n\
         -----BEGIN USER NKEY SEED-----\n{}\n------END USER NKEY SEED------\n",
        jwt(&account, &user, json!({"type": "user", "subs": -1, "data": -1, "payload": -1})),
        user.seed().unwrap(),
    );
    let folder = TempDir::new().unwrap();
    let file = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let master_key = run(&["admin", "keys", "generate"], &Settings::new()).await.ok();
    let settings = [
        ("CRIER_NATS_CREDS_FILE", &*file("user.creds", &creds)),
        ("CRIER_DATABASE_URL", ""),
        ("CRIER_DATABASE_URL_FILE", &file("database", &format!("\u{feff}{}\r\n", postgres.url()))),
        ("CRIER_MASTER_KEYS", ""),
        ("CRIER_MASTER_KEYS_FILE", &file("keys", &master_key)),
    ];
    let world = World::on(nats, postgres, &settings).await;
    publish_through(&world.test, &world.brand).await;
    let findings = world.run(&["doctor"]).await.ok();
    assert!(findings.contains("of 1.00 GiB used"), "the account's limit is the tightest: {findings}");
    assert!(!world.crier.log().contains("is not a setting"));
    assert!(!world.run(&["serve", "--help"]).await.ok().contains(master_key.trim()));

    for (name, value, words) in [
        ("CRIER_MASTER_KEYS", master_key.clone(), ["CRIER_MASTER_KEYS_FILE", "unset one"]),
        ("CRIER_MASTER_KEYS_FILE", file("wrong", SECRET), ["CRIER_MASTER_KEYS", "id:key"]),
        ("CRIER_MASTER_KEYS_FILE", file("empty", "\n"), ["CRIER_MASTER_KEYS_FILE", "empty"]),
        ("CRIER_MASTER_KEYS_FILE", SECRET.into(), ["CRIER_MASTER_KEYS_FILE", "No such file"]),
        ("CRIER_NATS_CREDS_FILE", file("wrong", SECRET), ["CRIER_NATS_CREDS", ".creds"]),
    ] {
        let said = run(&["serve"], &changed(&world.settings, &[(name, &value)])).await.refused(&words);
        assert!(!said.contains(SECRET) && !said.contains(master_key.trim()), "{said}");
    }
}

#[tokio::test]
async fn behind_a_trusted_proxy_each_client_has_its_own_limit_and_elsewhere_the_header_counts_for_nothing() {
    let [trusting, wary] = [(); 2].map(|()| free_port().unwrap().to_string());
    let world = World::with(&[("CRIER_RELAY_GATEWAY_RATE_LIMIT", "1"), ("CRIER_RELAY_LISTEN", &wary)]).await;
    let _behind =
        world.serve_with(&[("CRIER_RELAY_LISTEN", &trusting), ("CRIER_TRUSTED_PROXIES", "127.0.0.1")]).await;
    let is_limited = async |port: &str, forwarded: String| {
        let gateway =
            Api::new(&format!("http://127.0.0.1:{port}"), "").with_header("x-forwarded-for", &forwarded);
        gateway.post("/v1/publications", json!({"address": "+12025550100", "text": "?"})).await.status == 429
    };
    let claimed = || format!("2001:db8:{:x}::1", rand::random::<u16>());

    eventually("the client is limited", async || {
        is_limited(&trusting, format!("{}, 203.0.113.7", claimed())).await
    })
    .await;
    assert!(!is_limited(&trusting, "203.0.113.8".into()).await);
    eventually("the peer is limited", async || is_limited(&wary, claimed()).await).await;
}
