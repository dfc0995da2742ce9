//! The real Bluesky PDS with one account, behind a [`Front`] that can cut its replies.
//!
//! Mention only handles that end in `.test`: the PDS would look any other up on the internet.

use std::ops::Deref;

use axum::response::IntoResponse;
use bytes::Bytes;
use crier_engines::{Launch, Process, free_port};
use crier_net::{Allowed, Client, Url};
use futures::FutureExt;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fakes::{Bluesky, Call, Front, Platform};

const ACCOUNT_PASSWORD: &str = "the password of the account";

pub struct Pds {
    front: Front,
    direct: Direct,
    pub did: String,
    app_password: String,
    owner_token: String,
    _process: Process,
    _data: TempDir,
}

/// Calls that go around the front.
#[derive(Clone)]
struct Direct {
    net: Client,
    origin: Url,
}

impl Direct {
    fn url(&self, path: &str) -> Url {
        self.origin.join(path).unwrap()
    }

    async fn get(&self, method_and_query: &str) -> Bytes {
        let request = self.net.get(self.url(&format!("/xrpc/{method_and_query}"))).max_reply(64 << 20);
        let reply = request.send().await.unwrap();
        assert_eq!(reply.status, 200, "{:?}", reply.body);
        reply.body
    }

    async fn post(&self, method: &str, token: Option<&str>, body: Value) -> Value {
        let mut request = self.net.post(self.url(&format!("/xrpc/{method}"))).json(&body);
        if let Some(token) = token {
            request = request.bearer(token);
        }
        let reply = request.send().await.unwrap();
        assert_eq!(reply.status, 200, "{:?}", reply.body);
        serde_json::from_slice(&reply.body).unwrap_or_default()
    }

    async fn forward(self, call: Call) -> axum::response::Response {
        let mut request = self.net.request(call.method.clone(), self.url(&call.uri.to_string()));
        for name in
            ["authorization", "content-type"].into_iter().filter(|name| call.headers.contains_key(*name))
        {
            request = request.header(name, call.header(name));
        }
        let mut reply = request.body(call.body).send().await.unwrap();
        reply.headers.remove("transfer-encoding");
        (reply.status, reply.headers, reply.body).into_response()
    }
}

impl Pds {
    pub const HANDLE: &str = "alice.test";

    /// `None` where the peer could not be installed.
    pub async fn start() -> Option<Self> {
        let peer = crier_engines::peer("bluesky-pds")?;
        let (data, port) = (TempDir::new().unwrap(), free_port().unwrap());
        let arguments = [peer.join("serve.mjs"), data.path().into(), port.to_string().into()];
        let launch = Launch::new(peer.join("bin/node"), data.path().join("pds.log")).args(arguments);
        let mut process = launch.spawn().await.unwrap();
        process.wait_for_output("PDS ready").await.unwrap();

        let origin = format!("http://127.0.0.1:{port}").parse().unwrap();
        let direct = Direct { net: Client::new(Allowed::loopback()), origin };
        let account =
            json!({"handle": Self::HANDLE, "email": "alice@crier-tests.com", "password": ACCOUNT_PASSWORD});
        let account = direct.post("com.atproto.server.createAccount", None, account).await;
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let owner_token = text(&account["accessJwt"]);
        let made = direct
            .post("com.atproto.server.createAppPassword", Some(&owner_token), json!({"name": "crier"}))
            .await;

        let behind = direct.clone();
        Some(Self {
            front: Front::start(Bluesky::publishes, Bluesky::refuse, move |call| {
                behind.clone().forward(call).boxed()
            }),
            direct,
            did: text(&account["did"]),
            app_password: text(&made["password"]),
            owner_token,
            _process: process,
            _data: data,
        })
    }

    /// The `settings` of a Bluesky channel. Link cards are off, since they fetch the links in a text.
    pub fn settings(&self) -> Value {
        json!({"handle": Self::HANDLE, "app_password": self.app_password, "pds": self.url(), "link_cards": false})
    }

    /// The account's posts as `{uri, cid, value}`, oldest first.
    pub async fn posts(&self) -> Vec<Value> {
        let list = format!(
            "com.atproto.repo.listRecords?repo={}&collection=app.bsky.feed.post&limit=100&reverse=true",
            self.did
        );
        let mut listed: Value = serde_json::from_slice(&self.direct.get(&list).await).unwrap();
        let mut posts: Vec<Value> = serde_json::from_value(listed["records"].take()).unwrap();
        posts.sort_by_key(|post| post["value"]["createdAt"].to_string());
        posts
    }

    /// The bytes of a blob that a record refers to.
    pub async fn blob(&self, blob: &Value) -> Bytes {
        let cid = blob["ref"]["$link"].as_str().unwrap();
        self.direct.get(&format!("com.atproto.sync.getBlob?did={}&cid={cid}", self.did)).await
    }

    pub async fn revoke_app_password(&self) {
        self.direct
            .post("com.atproto.server.revokeAppPassword", Some(&self.owner_token), json!({"name": "crier"}))
            .await;
    }
}

impl Deref for Pds {
    type Target = Front;

    fn deref(&self) -> &Front {
        &self.front
    }
}
