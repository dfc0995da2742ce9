//! A steady stream of posts to a platform that never spots a duplicate, and the count afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use crier_tests::fakes::{Fake, Telegram};
use crier_tests::{Api, Fields, Receiver, World, eventually};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::settled;

const CHANNELS: usize = 6;
const PAUSE: Duration = Duration::from_millis(100);

pub struct Load {
    pub platform: Fake<Telegram>,
    pub receiver: Receiver,
    pub endpoint: String,
    api: Api,
    /// The id of each post that got a 2xx, by its text.
    accepted: Arc<Mutex<BTreeMap<String, String>>>,
    stop: CancellationToken,
    clients: JoinSet<()>,
}

impl Load {
    pub async fn start(world: &World) -> Self {
        let (platform, receiver) = (Fake::<Telegram>::start().await, Receiver::start().await);
        let endpoint = world.live.subscribe(&receiver.url, &["post.published"]).await.id().into();
        let mut load = Self {
            platform,
            receiver,
            endpoint,
            api: world.live.clone(),
            accepted: Arc::default(),
            stop: CancellationToken::new(),
            clients: JoinSet::new(),
        };
        for client in 1..=CHANNELS {
            let mut settings = load.platform.settings();
            settings["chat_id"] = format!("-{client}").into();
            let channel = world.live.connect(&world.brand, "telegram", settings).await;
            let (api, brand) = (load.api.clone(), world.brand.clone());
            let (accepted, stop) = (load.accepted.clone(), load.stop.clone());
            load.clients.spawn(async move {
                for number in (1..).take_while(|_| !stop.is_cancelled()) {
                    let text = format!("Post {number} of client {client}");
                    let post = json!({"brand": brand, "channels": [channel], "content": {"body": text}});
                    let id = submit(&api.with_header("idempotency-key", &text), &post).await;
                    accepted.lock().insert(text, id);
                    tokio::time::sleep(PAUSE).await;
                }
            });
        }
        load.goes_on().await;
        load
    }

    /// Waits until more posts have been accepted, published and reported.
    pub async fn goes_on(&self) {
        let (accepted, hooks) = (self.accepted.lock().len(), self.receiver.hooks().len());
        self.platform.wait_for_posts(self.platform.posts().len() + 2 * CHANNELS).await;
        eventually("more posts are accepted", async || self.accepted.lock().len() > accepted).await;
        self.receiver.wait_for_count(hooks + 1).await;
    }

    /// Stops the clients, checks both promises, and returns how many posts were handed to a person.
    pub async fn finish(&mut self) -> usize {
        self.stop.cancel();
        std::mem::take(&mut self.clients).join_all().await;
        let accepted = self.accepted.lock().clone();
        let mut published = BTreeMap::new();
        for (text, id) in &accepted {
            let target = settled(&self.api, id).await;
            match target.text("status") {
                "published" => drop(published.insert(text, id)),
                status => assert_eq!(status, "needs_attention", "{target}"),
            }
        }

        let mut seen = BTreeSet::new();
        for text in self.platform.texts() {
            assert!(accepted.contains_key(&text), "`{text}` was never accepted");
            assert!(seen.insert(text.clone()), "`{text}` was posted twice");
        }
        for (text, id) in &published {
            assert!(seen.contains(*text), "`{text}` is said to be published, and is not");
            self.receiver
                .wait_for_matching(1, |hook| hook.answered == 204 && hook.object().id() == *id)
                .await;
        }
        let listed = everything(&self.api, "/v1/posts").await;
        assert_eq!(listed.len(), accepted.len(), "a repeated request made a second post");
        assert_eq!(listed.iter().filter(|post| post["status"] == "published").count(), published.len());
        accepted.len() - published.len()
    }
}

/// Repeats a request, as a careful client does, until it gets a 2xx.
async fn submit(api: &Api, post: &Value) -> String {
    loop {
        match api.try_post("/v1/posts", post.clone()).await {
            Ok(reply) if reply.status != 503 => return reply.ok().id().into(),
            _ => tokio::time::sleep(PAUSE).await,
        }
    }
}

/// Every page of a list, waiting for Postgres if need be.
pub async fn everything(api: &Api, path: &str) -> Vec<Value> {
    let mut items: Vec<Value> = Vec::new();
    loop {
        let cursor = items.last().map(|last| format!("&starting_after={}", last.id())).unwrap_or_default();
        let page = api.wait_for(format!("{path}?limit=100{cursor}"), |_| true).await;
        items.extend_from_slice(page.list("data"));
        if page["has_more"] != true {
            return items;
        }
    }
}
