//! From linking to revoking.

use base64::prelude::*;
use crier_relay_client::{Pool, write_offline};
use crier_relay_wire::Content;
use crier_tests::relay::{Category, Protocol, SENDER, Station, text};
use crier_tests::{Dev, Fields, Receiver};
use rand::seq::SliceRandom;
use serde_json::json;
use tonic::Code;

use super::{code, picture};

const TAG: &str = "a-shared-secret-for-offline-mail";

#[tokio::test]
async fn an_app_links_sends_syncs_and_revokes_and_leaves_nothing_in_the_clear() {
    let offline = [("CRIER_RELAY_OFFLINE_PROTOCOLS", "HTTPS, smtp"), ("CRIER_RELAY_OFFLINE_SECRET", TAG)];
    let Some(station) = Station::with(&offline).await else { return };
    tokio::join!(station.install_notes(), station.install("rmail", Protocol::Pnba, Category::Email));
    let (replica, receiver) = (station.replica("relay,relay-worker").await, Receiver::start().await);
    station.org_api().await.subscribe(&receiver.url, &["publication.*"]).await;
    let app = &station.app;

    let start = app.authorization_url("Notes").await.unwrap();
    assert_eq!(
        (&*start.authorization_url, start.code_verifier.len()),
        ("https://platform.example/authorize", 64)
    );
    let mut notes = app.link_by_oauth2("Notes", "ada", &start.code_verifier).await.unwrap();
    assert_eq!((&*notes.identifier, &*notes.platform, notes.cat_id), ("ada@platform.example", "notes", 2));
    let exchanged = json!({"code": "ada", "code_verifier": start.code_verifier, "redirect_url": null, "request_identifier": null});
    assert_eq!(station.journal.calls("exchange_code")[0]["params"], exchanged);

    let keys = station.one_time_keys().await;
    let payload = notes.seal(&text("Road to Bamenda is open again. ✓")).unwrap();
    let spent = keys.iter().find(|(id, _)| *id == payload.header.key_id).unwrap();
    assert_eq!(station.deliver(&crier_relay_client::texts(payload, 0).unwrap()).await, "published");
    assert_eq!(
        station.sendings("Road to Bamenda is open again. ✓")[0]["account"]["identifier"],
        notes.identifier
    );
    let left = station.one_time_keys().await;
    assert!((keys.len(), left.len()) == (255, 254) && !left.contains(spent));

    let mut object = receiver.wait_for("publication.published").await.object().clone();
    assert!(
        object["id"].take().as_str().unwrap().starts_with("pub_") && object["created_at"].take().is_string()
    );
    let anonymous = json!({
        "id": null, "object": "publication", "version": 1, "status": "published", "platform": "notes",
        "transport": "https", "country": "CM", "reason": null, "created_at": null,
    });
    assert_eq!(object, anonymous);

    assert_eq!(app.send_code("rmail", SENDER).await.unwrap().expires_at, Some(4_102_444_800));
    assert_eq!(code(app.link_by_phone("rmail", SENDER, "654321", None).await), Code::InvalidArgument);
    assert!(app.link_by_phone("rmail", SENDER, "!password", None).await.unwrap().is_none());
    assert!(app.link_by_phone("rmail", SENDER, "!password", Some("hunter2")).await.unwrap().is_some());
    let mut mail = app.link_by_phone("rmail", SENDER, "123456", None).await.unwrap().unwrap();
    let email = Content { recipient: Some("editor@example.org"), ..text("No subject here.") };
    assert_eq!(station.deliver(&mail.write(&email).unwrap()).await, "published");
    let message = json!({"body": "No subject here.", "recipient": "editor@example.org", "subject": "", "attachments": []});
    assert_eq!(station.sendings("No subject here.")[0]["message"], message);

    let photo = picture(2900);
    let mut segments = mail
        .write(&Content { subject: Some("The bridge"), body: "Photo attached.", attachment: &photo, ..email })
        .unwrap();
    assert_eq!(segments.len(), 40);
    segments.extend_from_within(..10);
    segments.shuffle(&mut rand::rng());
    // Two gateways, which write the number differently.
    let doors = [(&station.gateway, SENDER), (&replica.gateway, "237 670 000 001")];
    let mut ids = Vec::new();
    for (segment, (gateway, from)) in segments.iter().zip(doors.iter().cycle()) {
        ids.push(
            gateway.forward(from, &format!("{}\r\n{}", &segment[..4], &segment[4..]), None).await.unwrap(),
        );
    }
    ids.dedup();
    assert_eq!((ids.len(), &*station.outcome(&ids[0]).await), (1, "published"));
    let [sent] = &station.sendings("Photo attached.")[..] else { panic!("one call") };
    assert_eq!(BASE64_STANDARD.decode(sent.text("/message/attachments/0/data")).unwrap(), photo);
    assert_eq!(
        (sent.text("/message/subject"), sent.text("/message/attachments/0/mimetype")),
        ("The bridge", "image/png")
    );
    assert!(
        sent.text("/message/attachments/0/filename")
            .strip_suffix(".png")
            .is_some_and(|name| name.len() == 32)
    );

    let identity = station.gateway.server_keys().await.unwrap();
    let offline = write_offline(&identity, &Content { body: "I have no data this week.", ..email }).unwrap();
    for (tag, outcome) in [
        (None, "rejected: offline_tag_missing"),
        (Some("a guess"), "rejected: offline_tag_invalid"),
        (Some(TAG), "published"),
        (Some(TAG), "published"),
    ] {
        let id = station.gateway.forward_all(SENDER, &offline, tag).await.unwrap();
        assert_eq!(station.outcome(&id).await, outcome);
    }
    // Its header is not authenticated, so a replay can be dressed as another payload.
    let crier_relay_wire::Frame::Single(mut replay) = crier_relay_wire::Frame::from_sms(&offline[0]).unwrap()
    else {
        panic!("one frame")
    };
    replay.header.attachment_length = 1;
    let id = station
        .gateway
        .forward_all(SENDER, &crier_relay_client::texts(replay, 5).unwrap(), Some(TAG))
        .await
        .unwrap();
    assert_eq!(station.outcome(&id).await, "published");
    assert!(station.sendings("I have no data this week.")[0]["account"].is_null());

    let in_flight = notes.write(&text("Written before the sync.")).unwrap();
    let proof = notes.prove().unwrap();
    app.sync(&mut notes, proof, &Pool::generate()).await.unwrap();
    assert_eq!(station.deliver(&in_flight).await, "published");
    assert_eq!(station.deliver(&notes.write(&text("Written after the sync.")).unwrap()).await, "published");
    assert_eq!(station.journal.calls("send_message").len(), 6);

    let secrets =
        [SENDER, "Road to Bamenda", "editor@example.org", "Photo attached", TAG, "hunter2", &in_flight[0]];
    station.assert_nothing_in_the_clear_with(&[&replica.server], &secrets).await;

    for account in [&mut notes, &mut mail] {
        let proof = account.prove().unwrap();
        app.revoke(account, proof).await.unwrap();
        assert_eq!(
            station.journal.calls("revoke").last().unwrap()["params"]["account"]["identifier"],
            account.identifier
        );
        assert_eq!(station.deliver(&account.write(&email).unwrap()).await, "failed: undecryptable");
    }
    assert_eq!(
        station.one_time_keys().await.len(),
        255,
        "only the account that was linked by password is left"
    );
}

#[tokio::test]
async fn crier_dev_shows_an_sms_published_and_its_client_does_what_an_app_does() {
    let Some(_) = crier_engines::peer("python") else { return };
    let (dev, receiver) = (Dev::start().await, Receiver::start().await);
    dev.api("live_key").subscribe(&receiver.url, &["publication.published"]).await;
    assert!(dev.crier.log().contains("relay demo --data-dir"));

    let shown = dev.run(&["relay", "demo", "Hello from the demo"]).await.ok();
    assert!(shown.contains("published") && shown.contains(r#""body": "Hello from the demo""#), "{shown}");
    assert_eq!(receiver.wait_for("publication.published").await.object()["platform"], "noticeboard");

    let (account, photo) = (dev.dir.join("account.json"), dev.dir.join("photo.png"));
    std::fs::write(&photo, picture(500)).unwrap();
    let client = async |args: &[&str]| {
        dev.run(&[&["relay", "client", "--account", account.to_str().unwrap()], args].concat()).await
    };
    assert!(client(&["link", "noticeboard", "--code", "ada"]).await.ok().contains("ada@noticeboard.example"));
    client(&["send", "Hi", "--to", "someone"]).await.refused(&["--to"]);
    assert!(client(&["send", "Look", "--attach", photo.to_str().unwrap()]).await.ok().contains("8 SMS"));
    client(&["send", "Hi", "--offline", "--to", "a@example.org"]).await.refused(&["protocol_not_allowed"]);
    client(&["sync"]).await.ok();
    client(&["revoke"]).await.ok();
    assert!(!account.exists());
}
