//! The relay's public REST routes.

use std::fmt;
use std::time::Duration;

use base64::prelude::*;
use crier_relay_wire::{KEY_COUNT, PublicKey};
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(25);

#[derive(Clone)]
pub struct Gateway {
    http: reqwest::Client,
    url: String,
}

#[derive(Debug, Deserialize)]
pub struct Progress {
    pub status: String,
    pub reason: Option<String>,
}

impl Progress {
    pub fn is_published(&self) -> bool {
        self.status == "published"
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.status)?;
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}

async fn answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let reply = request.send().await?;
    let status = reply.status();
    if status.is_success() {
        return Ok(reply.json().await?);
    }
    let body: Value = reply.json().await.unwrap_or_default();
    Err(Error::Refused(status.as_u16(), body["error"].as_str().unwrap_or("no cause was given").into()))
}

impl Gateway {
    pub fn new(url: &str) -> Result<Self> {
        #[expect(deprecated, reason = "ring builds without CMake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = reqwest::Client::builder().timeout(TIMEOUT);
        // Loading the system's roots takes time, and fails where there are none.
        if url.trim().starts_with("http://") {
            builder = builder.no_proxy().tls_certs_only([]);
        }
        Ok(Self { http: builder.build()?, url: url.trim().trim_end_matches('/').into() })
    }

    /// A real app has these built in.
    pub async fn server_keys(&self) -> Result<Vec<PublicKey>> {
        let keys: Vec<Value> = answer(self.http.get(format!("{}/v1/server-keys", self.url))).await?;
        let decode = |key: &Value| BASE64_URL_SAFE.decode(key["public_key"].as_str()?).ok()?.try_into().ok();
        let keys: Option<Vec<_>> = keys.iter().map(|key| decode(key).map(PublicKey)).collect();
        keys.filter(|keys| keys.len() == KEY_COUNT).ok_or(Error::Reply("no list of 256 keys"))
    }

    /// Forwards one SMS, and gives the id of its message.
    pub async fn forward(&self, address: &str, text: &str, tag: Option<&str>) -> Result<String> {
        let body = json!({"address": address, "text": text, "tag": tag});
        let reply: Value =
            answer(self.http.post(format!("{}/v1/publications", self.url)).json(&body)).await?;
        reply["id"].as_str().map(Into::into).ok_or(Error::Reply("no id"))
    }

    /// Forwards every SMS of a message.
    pub async fn forward_all(&self, address: &str, texts: &[String], tag: Option<&str>) -> Result<String> {
        let mut id = String::new();
        for text in texts {
            id = self.forward(address, text, tag).await?;
        }
        Ok(id)
    }

    pub async fn progress(&self, id: &str) -> Result<Progress> {
        answer(self.http.get(format!("{}/v1/publications/{id}", self.url))).await
    }

    /// The message's outcome, or how it stands when `patience` runs out.
    pub async fn outcome(&self, id: &str, patience: Duration) -> Result<Progress> {
        let deadline = Instant::now() + patience;
        loop {
            let progress = self.progress(id).await?;
            if !["receiving", "queued", "publishing"].contains(&progress.status.as_str())
                || Instant::now() > deadline
            {
                return Ok(progress);
            }
            sleep(POLL).await;
        }
    }
}
