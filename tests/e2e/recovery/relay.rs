use crier_engines::Nats;
use crier_tests::relay::{Category, Protocol, SENDER, Station, text};
use crier_tests::{Fields, eventually};

use super::backup::{Archive, at};
use super::{assert_says, json_lines};

const PHONE: &str = "+237670000009";

#[tokio::test]
async fn the_relay_is_paused_explained_and_restored_without_its_inbox() {
    let Some(mut station) = Station::start().await else { return };
    tokio::join!(station.install_notes(), station.install("pager", Protocol::Pnba, Category::Message));
    let mut account = station.link("notes").await;
    station.app.send_code("pager", PHONE).await.unwrap();
    let before = account.write(&text("Before")).unwrap();
    assert_eq!(station.deliver(&before).await, "published");
    let published =
        json_lines(&station.world.run(&["log", "export", "--aggregate", "publication"]).await.ok());
    let story = station.world.run(&["explain", published[0].text("subject")]).await.ok();
    assert_says(&story, &["notes", "by https from CM", "The adapter published it"]);

    station.world.run(&["admin", "pause", "--platform", "notes"]).await.ok();
    let waiting = account.write(&text("Waiting")).unwrap();
    let id = station.send(SENDER, &waiting).await;
    let explain = async || station.world.run(&["explain", &id]).await.ok();
    eventually("it has been put off", async || explain().await.contains("to be tried again")).await;
    let archive = Archive::of(&station.world).await;
    assert_eq!(station.sendings("Waiting").len(), 0);
    station.world.run(&["admin", "resume", "--platform", "notes"]).await.ok();
    assert_eq!(station.outcome(&id).await, "published");

    station.world.crier.kill().await;
    let nats = Nats::throwaway().await.unwrap();
    station.world.settings = at(&station.world, &nats);
    let adapters = station.dir.path().join("another machine").display().to_string();
    station.world.settings.insert("CRIER_ADAPTER_DIR".into(), adapters);
    let told = archive.restore(&station.world.settings).await.ok();
    assert!(told.contains("ADAPTER_STATE") && !told.contains("INBOX"), "{told}");
    station.world.crier.settings.extend(station.world.settings.clone());
    station.world.crier.restart().await;
    station.world.run(&["admin", "resume"]).await.ok();
    station.world.run(&["admin", "resume", "--platform", "notes"]).await.ok();

    assert!(station.outcome(&id).await.starts_with("unknown"));
    station.deliver(&waiting).await;
    station.deliver(&before).await;
    assert_eq!(station.deliver(&account.write(&text("After")).unwrap()).await, "published");
    assert_eq!(["Before", "Waiting", "After"].map(|body| station.sendings(body).len()), [1; 3]);
    // The code is taken only if the file that sending it left has come back.
    let link = async || station.app.link_by_phone("pager", PHONE, "123456", None).await;
    assert!(eventually("the adapter is built again", link).await.is_some());
}
