//! Link cards on Bluesky.

use axum::Router;
use axum::extract::Path;
use axum::response::Html;
use axum::routing::get;
use crier_tests::pds::Pds;
use crier_tests::samples::photo;
use crier_tests::{Fields, World};
use serde_json::json;

use super::site;

#[tokio::test]
async fn a_link_gets_as_much_of_a_card_as_its_page_allows() {
    let (Some(pds), world) = tokio::join!(Pds::start(), World::start()) else { return };
    let mut settings = pds.settings();
    settings["link_cards"].take();
    world.live.connect(&world.brand, "bluesky", settings).await;
    let large = photo(1600, 1200, 60, 1);
    assert!(large.len() > 1_200_000, "{}", large.len());
    let page = async |Path(image): Path<String>| {
        Html(format!(
            r#"<title>Tea &amp; cake</title><meta name="description" content="Daily"><meta property="og:image" content="../{image}">"#
        ))
    };
    let url =
        site(Router::new().route("/page/{image}", get(page)).route("/large.jpg", get(async move || large)))
            .await;

    for path in ["page/large.jpg", "page/missing.jpg", "missing"] {
        let post = world.live.announce(&world.brand, &format!("Read {url}/{path}")).await;
        world.live.wait_for_post(&post, "published").await;
    }

    let posts = pds.posts().await;
    let thumb = pds.blob(&posts[0]["value"]["embed"]["external"]["thumb"]).await;
    assert!((500_000..=1_000_000).contains(&thumb.len()), "{}", thumb.len());
    let without_picture =
        json!({"uri": format!("{url}/page/missing.jpg"), "title": "Tea & cake", "description": "Daily"});
    assert_eq!(posts[1]["value"]["embed"]["external"], without_picture);
    assert_eq!((posts[2]["value"].get("embed"), posts[2].list("/value/facets").len()), (None, 1));
}
