//! A fresh Crier for one run: every role in one process, on engines that fsync.

use std::process::Command;

use anyhow::{Context, Result};
use crier_engines::{Nats, Postgres};
use crier_tests::{Api, Fields, World};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Plan;
use crate::load::Door;
use crate::report::Figure;
use crate::sink::Sink;

/// The text of every post and message, about as long as a real one.
pub const TEXT: &str = "Version 2.4 is out, with faster search, a dark theme and a dozen fixes. \
                        Read what is new at https://example.com/releases/2.4";

pub struct Rig {
    pub world: World,
    _data: TempDir,
}

impl Rig {
    pub async fn start(plan: &Plan, settings: &[(&str, &str)]) -> Result<Self> {
        let data = TempDir::with_prefix("crier-")?;
        let (nats, postgres) =
            (Nats::throwaway().await?, Postgres::start(&data.path().join("postgres")).await?);
        let chosen = plan.settings.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let settings: Vec<_> = settings.iter().copied().chain(chosen).collect();
        Ok(Self { world: World::on(nats, postgres, &settings).await, _data: data })
    }

    /// `POST /v1/posts`, as this caller.
    pub fn posts(&self, api: &Api) -> Result<Door> {
        Door::new(&format!("{}/v1/posts", api.url), &api.key)
    }

    /// The body of a post to one channel. `more` is any further fields, each with a comma before it.
    pub fn post_to(&self, channel: &str, marker: &str, more: &str) -> String {
        let brand = &self.world.brand;
        format!(
            r#"{{"brand":"{brand}","channels":["{channel}"],"content":{{"body":"{TEXT} {marker}"}}{more}}}"#
        )
    }

    pub async fn sandbox_channels(&self, count: usize) -> Vec<String> {
        let request = |_| json!({"provider": "sandbox", "emulates": "mastodon", "settings": {}});
        self.channels(&self.world.test, count, request).await
    }

    /// Live channels, each an account of its own on a [`Sink::mastodon`].
    pub async fn mastodon_channels(&self, count: usize, server: &Sink) -> Vec<String> {
        let settings = |number| json!({"server": server.url, "token": format!("account{number}")});
        let request = |number| json!({"provider": "mastodon", "settings": settings(number)});
        self.channels(&self.world.live, count, request).await
    }

    pub async fn channels(&self, api: &Api, count: usize, request: impl Fn(usize) -> Value) -> Vec<String> {
        let connect = async |mut request: Value| {
            request["brand"] = self.world.brand.as_str().into();
            api.post("/v1/channels", request).await.ok().id().to_owned()
        };
        stream::iter(0..count).map(request).map(connect).buffered(16).collect().await
    }

    /// Adds the memory of the `crier` process to a run's figures: its peak, where the system keeps that.
    pub fn finish(mut self, mut figures: Vec<Figure>) -> Result<Vec<Figure>> {
        let id = self.world.crier.process().id().context("crier has ended")?;
        figures.push(memory_of(id)?);
        Ok(figures)
    }
}

pub fn memory_of(id: u32) -> Result<Figure> {
    let (unit, text) = if cfg!(target_os = "linux") {
        let status = std::fs::read_to_string(format!("/proc/{id}/status"))?;
        ("MB of memory at the peak", status.split_once("VmHWM:").context("crier has ended")?.1.to_owned())
    } else {
        let listed = Command::new("ps").args(["-o", "rss=", "-p", &id.to_string()]).output()?;
        ("MB of memory at the end", String::from_utf8(listed.stdout)?)
    };
    let kibibytes: f64 = text.split_whitespace().next().unwrap_or_default().parse()?;
    Ok(Figure::new(unit, kibibytes * 1024.0 / 1e6))
}
