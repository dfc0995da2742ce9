//! A terse client for Crier's REST API.

use std::fmt;

use bytes::Bytes;
use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use crate::wait::{PATIENCE, eventually};

/// A client for plain HTTP on loopback. It follows no redirect and repeats no request.
pub fn http_client() -> Client {
    #[expect(deprecated, reason = "ring builds without CMake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    (Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .build()
        .expect("an HTTP client")
}

/// Reads what a test knows to be in a JSON value.
pub trait Fields {
    /// The string in a field, or with a leading slash at a JSON pointer.
    fn text(&self, field: &str) -> &str;

    /// The array in a field, or with a leading slash at a JSON pointer.
    fn list(&self, field: &str) -> &[Value];

    #[track_caller]
    fn id(&self) -> &str {
        self.text("id")
    }
}

fn lookup<'v>(value: &'v Value, field: &str) -> Option<&'v Value> {
    if field.starts_with('/') { value.pointer(field) } else { value.get(field) }
}

impl Fields for Value {
    #[track_caller]
    fn text(&self, field: &str) -> &str {
        let Some(Value::String(text)) = lookup(self, field) else {
            panic!("no string at `{field}` in {self}")
        };
        text
    }

    #[track_caller]
    fn list(&self, field: &str) -> &[Value] {
        let Some(Value::Array(list)) = lookup(self, field) else { panic!("no array at `{field}` in {self}") };
        list
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Bytes,
    /// `null` unless the body is JSON.
    pub json: Value,
    path: String,
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        Self::try_to(request).await.expect("a reply")
    }

    /// For a server that may be down, or killed meanwhile.
    pub async fn try_to(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let path = response.url().path().to_owned();
        let bytes = response.bytes().await?;
        Ok(Self { status, headers, json: serde_json::from_slice(&bytes).unwrap_or_default(), bytes, path })
    }

    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The body, which must have come with a 2xx.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.is_ok(), "{self}");
        self.json
    }

    /// The problem details, which must have this status and code.
    #[track_caller]
    pub fn refused(self, status: u16, code: &str) -> Value {
        assert!(self.status == status && self.json["code"] == code, "expected {status} {code}, but {self}");
        self.json
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} answered {} {}", self.path, self.status, self.text())
    }
}

/// One caller of one server. Paths start with a slash, as in `/v1/posts`.
#[derive(Clone)]
pub struct Api {
    pub url: String,
    /// Sent as a bearer token, unless it is empty.
    pub key: String,
    headers: Vec<(String, String)>,
    client: Client,
}

impl Api {
    pub fn new(url: &str, key: &str) -> Self {
        Self { url: url.into(), key: key.into(), headers: Vec::new(), client: http_client() }
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self { key: key.into(), ..self.clone() }
    }

    pub fn with_header(&self, name: &str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.push((name.into(), value.into()));
        api
    }

    /// The same caller at another server.
    pub fn at(&self, url: &str) -> Self {
        Self { url: url.into(), ..self.clone() }
    }

    /// A request to finish by hand and give to [`Reply::to`].
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut request = self.client.request(method, format!("{}{path}", self.url));
        if !self.key.is_empty() {
            request = request.bearer_auth(&self.key);
        }
        self.headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    pub async fn get(&self, path: impl AsRef<str>) -> Reply {
        Reply::to(self.request(Method::GET, path.as_ref())).await
    }

    pub async fn post(&self, path: impl AsRef<str>, body: Value) -> Reply {
        self.try_post(path, body).await.expect("a reply")
    }

    /// For a server that may be down, or killed meanwhile.
    pub async fn try_post(&self, path: impl AsRef<str>, body: Value) -> reqwest::Result<Reply> {
        Reply::try_to(self.request(Method::POST, path.as_ref()).json(&body)).await
    }

    /// Posts these very bytes as JSON, whatever they are.
    pub async fn post_raw(&self, path: impl AsRef<str>, body: impl Into<reqwest::Body>) -> Reply {
        let request = self.request(Method::POST, path.as_ref()).header("content-type", "application/json");
        Reply::to(request.body(body)).await
    }

    pub async fn delete(&self, path: impl AsRef<str>) -> Reply {
        Reply::to(self.request(Method::DELETE, path.as_ref())).await
    }

    /// The first page of a list.
    pub async fn list(&self, path: impl AsRef<str>) -> Vec<Value> {
        self.get(path).await.ok().list("data").to_vec()
    }

    /// Reads a path until its body passes a check. Errors meanwhile count as "not yet".
    pub async fn wait_for(&self, path: impl AsRef<str>, check: impl Fn(&Value) -> bool) -> Value {
        let path = path.as_ref();
        eventually(&format!("{path} is as expected"), async || {
            let reply = Reply::try_to(self.request(Method::GET, path)).await.map_err(|e| e.to_string())?;
            if reply.is_ok() && check(&reply.json) { Ok(reply.json) } else { Err(reply.to_string()) }
        })
        .await
    }

    /// The post, once it has this status.
    pub async fn wait_for_post(&self, id: &str, status: &str) -> Value {
        self.wait_for(format!("/v1/posts/{id}"), |post| post["status"] == status).await
    }

    /// Connects a sandbox channel and returns its id.
    pub async fn sandbox(&self, brand: &str, emulates: &str) -> String {
        let channel = json!({"brand": brand, "provider": "sandbox", "emulates": emulates, "settings": {}});
        self.post("/v1/channels", channel).await.ok().id().into()
    }

    /// Connects a live channel and returns its id.
    pub async fn connect(&self, brand: &str, provider: &str, settings: Value) -> String {
        let channel = json!({"brand": brand, "provider": provider, "settings": settings});
        self.post("/v1/channels", channel).await.ok().id().into()
    }

    /// Posts text now to every channel of a brand, and returns the post's id.
    pub async fn announce(&self, brand: &str, text: &str) -> String {
        self.post("/v1/posts", json!({"brand": brand, "content": {"body": text}})).await.ok().id().into()
    }

    /// Makes a webhook endpoint and returns it, with its secret.
    pub async fn subscribe(&self, url: &str, events: &[&str]) -> Value {
        self.post("/v1/webhook_endpoints", json!({"url": url, "enabled_events": events})).await.ok()
    }
}
