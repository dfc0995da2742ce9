use crate::people::colleague::Colleague;
use crier_tests::{World, eventually};
use futures::{StreamExt, stream};
use serde_json::json;

#[tokio::test]
async fn admins_see_their_modes_requests_without_queries_or_bodies_and_the_log_gains_nothing() {
    let world = World::start().await;
    let (admin, other) =
        tokio::join!(Colleague::join(&world, &world.org, "adam", "admin"), world.other_org());
    let page = async |query: &str| admin.get(admin.page("test", &format!("/requests{query}"))).await.text();
    other.test.get("/v1/channels").await.ok();
    world.live.get("/v1/templates").await.ok();

    world.test.get("/v1/posts?q=in-the-query").await.ok();
    let refused = world.test.post("/v1/brands", json!({"name": "in-the-body", "timezone": "Mars"})).await;

    let id = refused.header("request-id").unwrap();
    eventually("it is logged", async || {
        page("").await.contains(id) && page("?outcome=errors").await.contains(id)
    })
    .await;
    let all = page("").await;
    assert!(
        all.contains("GET /v1/posts<") && all.contains("invalid_timezone") && all.contains("First test key")
    );
    assert!(["in-the-", "/v1/channels", "/v1/templates"].iter().all(|words| !all.contains(words)));
    assert!(!page("?outcome=errors").await.contains("/v1/posts"));
    assert!(!page(&format!("?q={id}")).await.contains("/v1/posts"));

    // Over a page's worth, through two processes, each below what it keeps in a second.
    let (second, log_end) = (world.serve("api").await, world.log_end().await);
    let doors = [world.test.clone(), world.test.at(&second.url)];
    let ask = async |number: usize| drop(doors[number % 2].get(format!("/v1/brands/missing-{number}")).await);
    stream::iter(0..300).for_each_concurrent(8, ask).await;
    eventually("each is logged once", async || page(".csv").await.matches("missing-").count() == 300).await;
    let (mut query, mut seen) = ("?q=missing-".to_owned(), 0);
    loop {
        let text = page(&query).await;
        seen += text.matches("/v1/brands/missing-").count();
        let Some((_, older)) = text.split_once(r#"rel="next""#) else { break };
        query = format!("?q=missing-&{}", older[older.find("before=").unwrap()..].split('"').next().unwrap());
    }
    assert_eq!((seen, world.log_end().await), (300, log_end));
}
