//! A fresh Crier for one run: every role in one process, on engines that fsync.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crier_engines::Postgres;
use crier_tests::{Api, Fields, World};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Plan;
use crate::cluster::Cluster;
use crate::load::Door;
use crate::report::Figure;
use crate::sink::Sink;

/// The text of every post and message, about as long as a real one.
pub const TEXT: &str = "Version 2.4 is out, with faster search, a dark theme and a dozen fixes. \
                        Read what is new at https://example.com/releases/2.4";

pub struct Rig {
    pub world: World,
    _cluster: Cluster,
    data: TempDir,
}

impl Rig {
    pub async fn start(plan: &Plan, settings: &[(&str, &str)]) -> Result<Self> {
        let data = TempDir::with_prefix_in("crier-", &plan.postgres_in)?;
        let (nats, cluster) = Cluster::start(plan).await?;
        let postgres = Postgres::start(&data.path().join("postgres")).await?;
        let world = World::on(nats, postgres, &cluster.settings(plan, settings)).await;
        Ok(Self { world, _cluster: cluster, data })
    }

    /// Where Postgres keeps its tables and indexes.
    pub fn tables(&self) -> PathBuf {
        self.data.path().join("postgres/data/base")
    }

    /// The memory that `crier` and the first NATS server have now, in MB.
    pub fn resident(&mut self) -> Result<[f64; 2]> {
        let World { crier, nats, .. } = &mut self.world;
        let of = |id: Option<u32>| megabytes(id.context("a server has ended")?, "VmRSS:");
        Ok([of(crier.process().id())?, of(nats.process().id())?])
    }

    /// Waits until Postgres has all of the log, so that the projector takes no more of the machine.
    pub async fn settle(&self) -> Result<()> {
        let began = Instant::now();
        while !self.world.test.get("/v1/posts?limit=1").await.is_ok() {
            ensure!(began.elapsed() < Duration::from_secs(600), "the projector did not catch up");
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(())
    }

    /// `POST /v1/posts/batch`, as this caller.
    pub fn batches(&self, api: &Api) -> Result<Door> {
        Door::new(&format!("{}/v1/posts/batch", api.url), &api.key)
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
    let unit = if cfg!(target_os = "linux") { "MB of memory at the peak" } else { "MB of memory at the end" };
    Ok(Figure::new(unit, megabytes(id, "VmHWM:")?))
}

/// A field of a process's status on Linux, and elsewhere the memory that it has now.
fn megabytes(id: u32, field: &str) -> Result<f64> {
    let text = if cfg!(target_os = "linux") {
        let status = std::fs::read_to_string(format!("/proc/{id}/status"))?;
        status.split_once(field).context("the process has ended")?.1.to_owned()
    } else {
        String::from_utf8(Command::new("ps").args(["-o", "rss=", "-p", &id.to_string()]).output()?.stdout)?
    };
    let kibibytes: f64 = text.split_whitespace().next().unwrap_or_default().parse()?;
    Ok(kibibytes * 1024.0 / 1e6)
}
