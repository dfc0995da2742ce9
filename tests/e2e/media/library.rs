//! Adding, reading, changing and removing media.

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use crier_tests::samples::{PLACE, holds, photo};
use crier_tests::{Fields, Reply, World, download, eventually, http_client};
use serde_json::json;

use super::{dimensions, in_jetstream, post, site};

#[tokio::test]
async fn a_photo_comes_back_upright_and_without_its_location() {
    let world = World::start().await;
    let (api, brand) = (&world.test, &*world.brand);

    let sideways = api.upload(brand, photo(400, 300, 8, 6), &[("alt", " A beach\r\n")]).await.ok();

    let shown = ["type", "width", "height", "alt", "filename", "kept"].map(|field| sideways[field].clone());
    assert_eq!(json!(shown), json!(["image/jpeg", 300, 400, "A beach", "holiday.jpg", false]));
    let stored = download(&sideways).await;
    assert_eq!((dimensions(&stored.bytes), stored.header("content-type")), ((300, 400), Some("image/jpeg")));
    assert!(!holds(&stored.bytes, PLACE));

    let path = format!("/v1/media/{}", sideways.id());
    let changed = api.post(&path, json!({"alt": "A dune", "kept": true})).await.ok();
    assert_eq!((&changed["alt"], &changed["expires_at"]), (&json!("A dune"), &json!(null)));
    let second = api.upload_body(brand, photo(8, 8, 1, 1)).await.ok();
    let listed = api.list(format!("/v1/media?brand={brand}")).await;
    assert_eq!([listed[0].id(), listed[1].text("alt")], [second.id(), "A dune"]);

    let other = world.other_org().await;
    for stranger in [&world.live, &other.test] {
        stranger.get(&path).await.refused(404, "not_found");
        assert!(stranger.list("/v1/media").await.is_empty());
    }
    other.test.sandbox(&other.brand, "bluesky").await;
    post(&other.test, &other.brand, "theirs", &[&sideways]).await.refused(404, "not_found");
    world
        .key("test", "posts:read")
        .await
        .upload(brand, photo(8, 8, 1, 1), &[])
        .await
        .refused(403, "missing_scope");

    let link = sideways.text("url");
    let altered = [
        link.replace("expires=", "expires=9"),
        link.replace(sideways.id(), second.id()),
        link.replace(&world.org, &other.id),
    ];
    for link in altered.iter().map(String::as_str).chain(link.split('?').next()) {
        Reply::to(http_client().get(link)).await.refused(403, "invalid_signature");
    }
}

#[tokio::test]
async fn media_is_fetched_from_a_url_and_typed_by_its_bytes() {
    let world = World::start().await;
    let pages = Router::new()
        .route("/my%20cat.png", get(async || Redirect::temporary("/real")))
        .route("/real", get(async || ([("content-type", "image/png")], photo(40, 30, 8, 1))))
        .route("/page", get(async || "<!doctype html><p>Sign in"));
    let url = site(pages).await;
    let fetch =
        async |url: String| world.test.post("/v1/media", json!({"brand": world.brand, "url": url})).await;

    let cat = fetch(format!("{url}/my%20cat.png")).await.ok();

    assert_eq!([cat.text("type"), cat.text("filename")], ["image/jpeg", "my cat.png"]);
    assert_eq!(fetch(format!("{url}/page")).await.refused(422, "media_type_unsupported")["param"], "url");
    assert!(
        fetch(format!("{url}/gone")).await.refused(422, "media_fetch_failed").text("detail").contains("404")
    );
    let guarded = world.serve_with(&[("CRIER_ALLOW_PRIVATE_NETWORKS", "none"), ("CRIER_ROLES", "api")]).await;
    let private = json!({"brand": world.brand, "url": format!("{url}/real")});
    world.test.at(&guarded.url).post("/v1/media", private).await.refused(422, "private_address");
}

#[tokio::test]
async fn an_upload_repeated_with_its_key_is_stored_once() {
    let world = World::start().await;
    let (api, file) = (world.test.with_header("idempotency-key", "photo-1"), photo(40, 30, 8, 1));
    let first = api.upload(&world.brand, file.clone(), &[]).await.ok();
    let stored = in_jetstream(&world).await;

    let again = api.upload(&world.brand, file, &[]).await;

    assert_eq!((again.header("idempotent-replayed"), again.json.id()), (Some("true"), first.id()));
    api.upload(&world.brand, photo(41, 30, 8, 1), &[]).await.refused(409, "idempotency_key_reused");
    assert_eq!(in_jetstream(&world).await, stored);
    assert!(download(&first).await.is_ok());
}

#[tokio::test]
async fn media_goes_after_a_time_unless_it_is_used_or_kept() {
    let world = World::with(&[("CRIER_MEDIA_UNUSED_FOR", "1s")]).await;
    let (api, brand) = (&world.test, &*world.brand);
    api.sandbox(brand, "bluesky").await;
    let used = api.upload(brand, photo(8, 8, 1, 1), &[("kept", "true")]).await.ok();
    post(api, brand, "in use", &[&used]).await.ok();
    api.post(format!("/v1/media/{}", used.id()), json!({"kept": false})).await.ok();
    let kept = api.upload(brand, photo(8, 8, 1, 1), &[("kept", "True")]).await.ok();
    let stored = in_jetstream(&world).await;

    let unused = api.upload(brand, photo(8, 8, 1, 1), &[]).await.ok();

    eventually("the unused picture's bytes are gone", async || in_jetstream(&world).await == stored).await;
    post(api, brand, "too late", &[&unused]).await.refused(404, "not_found");
    assert_eq!(
        api.list("/v1/media").await.iter().map(Fields::id).collect::<Vec<_>>(),
        [kept.id(), used.id()]
    );
    api.delete(format!("/v1/media/{}", used.id())).await.refused(409, "media_in_use");
    assert!(download(&used).await.is_ok());
}
