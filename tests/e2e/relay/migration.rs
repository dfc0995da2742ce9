//! Taking over from another server, while its users stay offline.

use base64::prelude::*;
use crier_relay_client::texts;
use crier_relay_wire::{Header, KeyPair, Payload, Slot};
use crier_tests::relay::Station;
use data_encoding::HEXUPPER;
use serde_json::{Value, json};

fn pair() -> KeyPair {
    KeyPair::generate(&mut rand::rng())
}

#[tokio::test]
async fn an_sms_written_for_the_old_server_is_published_after_its_keys_and_accounts_are_imported() {
    let Some(station) = Station::start().await else { return };
    let import = async |what: &str, contents: String, flags: &[&str]| {
        let file = station.dir.path().join("import.json");
        std::fs::write(&file, contents).unwrap();
        station.world.run(&[&["relay", what, "import", file.to_str().unwrap()], flags].concat()).await
    };
    let identity: Vec<_> = (0..256).map(|_| pair()).collect();
    let entry = |(key_id, pair): (usize, &KeyPair)| json!({"key_id": key_id, "private_key": BASE64_URL_SAFE.encode(pair.secret())});
    let mut entries: Vec<Value> = identity.iter().enumerate().map(entry).collect();

    import("keys", json!(entries[..255]).to_string(), &[]).await.refused(&["Key 255 is missing"]);
    import("keys", format!("\u{feff}{:#}\r\n", json!(entries)), &[]).await.ok();
    let public = identity[251].public().0;
    let ios = json!({"key_id": 251, "public_key": BASE64_URL_SAFE.encode(public)});
    assert_eq!(station.rest.get("/v1/server-keys/251").await.ok(), ios);
    let exported = station.world.run(&["relay", "keys", "export"]).await.json();
    assert_eq!((&exported[251], &exported), (&ios, &station.rest.get("/v1/server-keys").await.ok()));
    let android =
        json!({"kid": 251, "keypair": BASE64_STANDARD.encode(public), "status": "active", "version": "v1"});
    assert_eq!(
        station.world.run(&["relay", "keys", "export", "--format", "android"]).await.json()[251],
        android
    );

    let (server, client) = (pair(), pair());
    let account = json!({
        "token_id": 0, "token_hash": HEXUPPER.encode(&[7; 32]), "platform": "Notes", "protocol": "OAuth2", "cat_id": 2,
        "identifier": "ada@platform.example", "token": {"access": "scripted-token-ada"},
        "keys": [{
            "key_id": 200,
            "server_private_key": BASE64_STANDARD.encode(server.secret()),
            "client_public_key": BASE64_STANDARD.encode(client.public().0),
        }],
    });
    let changed = |field: &str, value: Value| {
        let mut account = account.clone();
        (account["token_id"], account[field]) = (json!(field.len()), value);
        account
    };
    let faulty = json!([account, changed("cat_id", json!(9)), changed("token", json!("a-secret")), account]);
    let said = ["3 of the accounts", "account 2: `cat_id`", "account 3: `token`", "account 4: An earlier"];
    assert!(!import("accounts", faulty.to_string(), &[]).await.refused(&said).contains("a-secret"));
    let lines = format!("{account}\r\n");
    let dry_run = import("accounts", lines.clone(), &["--dry-run"]).await.ok();
    assert!(
        dry_run.contains("Would import: 1.") && dry_run.contains("Install the oauth2 adapter `notes`"),
        "{dry_run}"
    );
    assert!(station.one_time_keys().await.is_empty());
    assert!(import("accounts", lines.clone(), &[]).await.ok().contains("Imported: 1."));

    let slot = Slot::of_client(200, identity[200].public(), server.public(), &client).unwrap();
    let header = Header { key_id: 200, token_id: Some(0), attachment_length: 0 };
    let sms = texts(Payload { header, ciphertext: slot.seal_content(b"Still offline").unwrap() }, 0).unwrap();
    assert_eq!(station.deliver(&sms).await, "failed: payload_not_supported");
    station.install_notes().await;
    assert_eq!(station.deliver(&sms).await, "published");
    assert_eq!(station.sendings("Still offline")[0]["account"]["token"], account["token"]);

    assert!(import("accounts", lines, &[]).await.ok().contains("Imported: 0."));
    assert!(station.one_time_keys().await.is_empty(), "importing again does not bring back a spent key");
    entries[0] = entry((0, &pair()));
    import("keys", json!(entries).to_string(), &[]).await.refused(&["--force"]);
    station.assert_nothing_in_the_clear(&["Still offline", &BASE64_STANDARD.encode(server.secret())]).await;
}
