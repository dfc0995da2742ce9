//! Three nats-servers in one JetStream cluster, for tests.

use std::time::Instant;

use anyhow::{Result, ensure};
use tokio::time::sleep;

use crate::nats::{Nats, NatsOptions};
use crate::ports::free_port;
use crate::process::{PATIENCE, POLL};

pub struct NatsCluster {
    /// The servers, named `n0`, `n1` and `n2`.
    pub nodes: [Nats; 3],
}

impl NatsCluster {
    /// Starts a cluster whose data goes when this is dropped, and waits until it can place three replicas.
    pub async fn throwaway() -> Result<Self> {
        let ports = [free_port()?, free_port()?, free_port()?];
        let routes = ports.map(|port| format!("\"nats://127.0.0.1:{port}\"")).join(", ");
        let node = |index: usize| {
            let extra_config = format!(
                "server_name: n{index}\ncluster {{ name: crier, listen: \"127.0.0.1:{}\", routes: [{routes}] }}",
                ports[index]
            );
            Nats::throwaway_with(NatsOptions { extra_config, ..NatsOptions::default() })
        };
        let cluster = Self { nodes: tokio::try_join!(node(0), node(1), node(2))?.into() };
        cluster.wait_until_whole().await?;
        Ok(cluster)
    }

    /// Every server's URL, with commas between.
    pub fn url(&self) -> String {
        self.nodes.each_ref().map(Nats::url).join(",")
    }

    /// The server that NATS calls `name`, as when it names a stream's leader.
    pub fn node_named(&mut self, name: &str) -> Option<&mut Nats> {
        self.nodes.get_mut(name.strip_prefix('n')?.parse::<usize>().ok()?)
    }

    /// Waits until every server is healthy and up to date, and the leader knows it.
    pub async fn wait_until_whole(&self) -> Result<()> {
        let began = Instant::now();
        while let Err(error) = self.check().await {
            ensure!(began.elapsed() < PATIENCE, "the NATS cluster did not form: {error:#}");
            sleep(POLL * 5).await;
        }
        Ok(())
    }

    async fn check(&self) -> Result<()> {
        let mut led = false;
        for node in &self.nodes {
            node.monitor("/healthz").await?;
            let state = node.monitor("/jsz").await?;
            let followers = state["meta_cluster"]["replicas"].as_array().into_iter().flatten();
            led |= followers.filter(|peer| peer["current"] == true && peer["offline"] != true).count() == 2;
        }
        ensure!(led, "no server leads two followers");
        Ok(())
    }
}
