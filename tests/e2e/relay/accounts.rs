//! An account's keys and its end.

use crier_relay_client::{Pool, Proof};
use crier_tests::eventually;
use crier_tests::relay::{Station, text};
use tonic::Code;

use super::code;

#[tokio::test]
async fn a_sync_can_be_retried_and_old_keys_and_idle_accounts_go_in_time() {
    let Some(mut station) = Station::start().await else { return };
    station.install_notes().await;
    let app = station.app.clone();
    for (order, status) in [
        ("!error=-32001", Code::InvalidArgument),
        ("!throttle=1", Code::ResourceExhausted),
        ("!crash", Code::Internal),
    ] {
        assert_eq!(code(app.link_by_oauth2("notes", order, "").await), status);
    }
    let mut account = station.link("notes").await;

    let (proof, pool) = (account.prove().unwrap(), Pool::generate());
    let mut impostor = account.clone();
    impostor.secret[0] ^= 1;
    for wrong in [impostor.prove().unwrap(), Proof { token_id: !proof.token_id, ..proof.clone() }] {
        assert_eq!(code(app.revoke(&account, wrong).await), Code::Unauthenticated);
    }
    // Each reply is lost, so the app keeps its old pool.
    app.sync(&mut account.clone(), proof.clone(), &pool).await.unwrap();
    app.sync(&mut account.clone(), proof.clone(), &pool).await.unwrap();
    assert_eq!(code(app.sync(&mut account.clone(), proof, &Pool::generate()).await), Code::Unauthenticated);
    let proof = account.prove().unwrap();
    let in_flight = account.write(&text("In flight")).unwrap();
    app.sync(&mut account, proof, &Pool::generate()).await.unwrap();
    assert_eq!(station.deliver(&in_flight).await, "published");
    assert_eq!(station.one_time_keys().await.len(), 256 + 252);

    station.world.run(&["relay", "accounts", "suspend-idle-deletion"]).await.ok();
    assert_eq!(station.world.run(&["relay", "status"]).await.json()["idle_deletion"], "suspended");
    let hasty = ["CRIER_RELAY_KEY_GRACE", "CRIER_RELAY_IDLE_MAX_AGE", "CRIER_RELAY_SWEEP_EVERY"]
        .map(|name| (name, "200ms"));
    station.restart_with(&hasty).await;
    let before = station.one_time_keys().await.len();
    let mut later =
        eventually("the app has reconnected", async || app.link_by_oauth2("notes", "later", "").await).await;
    let (too_late, proof) = (later.write(&text("Too late")).unwrap(), later.prove().unwrap());
    app.sync(&mut later, proof, &Pool::generate()).await.unwrap();
    eventually("the sweep erases the old pool", async || station.one_time_keys().await.len() == before + 256)
        .await;
    assert_eq!(station.deliver(&too_late).await, "failed: undecryptable");
    assert!(station.journal.calls("revoke").is_empty());

    station.world.run(&["relay", "accounts", "resume-idle-deletion"]).await.ok();
    let revoked = station.journal.wait_for("revoke", 2).await;
    assert!(revoked.iter().any(|call| call["params"]["account"]["identifier"] == account.identifier));
    assert!(station.one_time_keys().await.is_empty());
}
