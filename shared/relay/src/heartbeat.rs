//! A push to a monitor such as Uptime Kuma, which raises an alarm when the pushes stop.

use std::time::{Duration, Instant};

use crier_domain::relay::upkeep::HEARTBEAT_EVERY;
use crier_net::{Allowed, Client};
use parking_lot::Mutex;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(5);

pub struct Heartbeat {
    url: Url,
    client: Client,
    last: Mutex<Option<Instant>>,
}

impl Heartbeat {
    pub fn new(url: Url) -> Self {
        // The operator chose the address, and monitors often live on a private network.
        let anywhere: Allowed = "0.0.0.0/0,::/0".parse().expect("both are ranges");
        Self { url, client: Client::new(anywhere), last: Mutex::new(None) }
    }

    /// Pushes in the background, so that a slow monitor delays nothing.
    pub fn beat(&self) {
        let (client, url) = (self.client.clone(), self.url.clone());
        tokio::spawn(async move {
            // The URL holds the monitor's token, so it stays out of the logs.
            match client.get(url).timeout(TIMEOUT).send().await {
                Ok(reply) if reply.status.is_success() => {}
                Ok(reply) => tracing::warn!(status = %reply.status, "the monitor refused a heartbeat"),
                Err(error) => tracing::warn!(cause = error.code(), "cannot send a heartbeat"),
            }
        });
    }

    /// For a loop that comes round at least every 20 seconds: it then pushes at least once a minute.
    pub fn beat_if_due(&self) {
        let mut last = self.last.lock();
        if last.is_none_or(|last| last.elapsed() >= HEARTBEAT_EVERY / 2) {
            *last = Some(Instant::now());
            self.beat();
        }
    }
}
