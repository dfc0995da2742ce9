//! The servers that a scenario runs on.

use std::time::{Duration, Instant};

use crier_domain::View;
use crier_engines::{Nats, NatsCluster};
use crier_log::{Folded, Follower, Log, Settings};
use futures::TryStreamExt;
use tokio_util::sync::{CancellationToken, DropGuard};

enum Servers {
    One(Box<Nats>),
    Three(Box<NatsCluster>),
}

pub struct Rig {
    servers: Servers,
    pub log: Log,
}

impl Servers {
    fn nodes(&mut self) -> &mut [Nats] {
        match self {
            Self::One(nats) => std::slice::from_mut(nats),
            Self::Three(cluster) => &mut cluster.nodes,
        }
    }

    fn settings(&mut self) -> Settings {
        let nodes = self.nodes();
        let list = |url: fn(&Nats) -> String| nodes.iter().map(url).collect::<Vec<_>>().join(",");
        Settings {
            replicas: nodes.len(),
            monitor_url: Some(list(Nats::monitor_url)),
            ..Settings::new(list(Nats::url))
        }
    }
}

impl Rig {
    pub async fn one() -> Self {
        Self::on(Servers::One(Nats::throwaway().await.unwrap().into())).await
    }

    pub async fn three() -> Self {
        Self::on(Servers::Three(NatsCluster::throwaway().await.unwrap().into())).await
    }

    /// Starts as several processes would, all at once.
    async fn on(mut servers: Servers) -> Self {
        let settings = servers.settings();
        let (log, rival) = tokio::try_join!(Log::connect(&settings), Log::connect(&settings)).unwrap();
        assert_eq!(log.identity(), rival.identity());
        Self { servers, log }
    }

    pub fn nodes(&mut self) -> &mut [Nats] {
        self.servers.nodes()
    }

    pub fn settings(&mut self) -> Settings {
        self.servers.settings()
    }

    /// The log as another process sees it, with a committer and a cache of its own.
    pub async fn another(&mut self) -> Log {
        Log::connect(&self.settings()).await.unwrap()
    }

    pub async fn kill_all(&mut self) {
        for node in self.nodes() {
            node.kill().await.unwrap();
        }
    }

    pub async fn start_all(&mut self) {
        futures::future::try_join_all(self.nodes().iter_mut().map(Nats::restart)).await.unwrap();
        self.wait_until_whole().await;
    }

    /// Kills the server that leads the log, and returns its index.
    pub async fn kill_leader(&mut self) -> usize {
        let stream = self.log.jetstream().get_stream("LOG").await.unwrap();
        let leader = stream.cached_info().cluster.as_ref().and_then(|cluster| cluster.leader.clone());
        let index = leader.and_then(|name| name.strip_prefix('n')?.parse().ok()).unwrap_or(0);
        self.nodes()[index].kill().await.unwrap();
        index
    }

    pub async fn wait_until_whole(&self) {
        if let Servers::Three(cluster) = &self.servers {
            cluster.wait_until_whole().await.unwrap();
        }
        until("the log answers", async || self.log.end().await.is_ok()).await;
    }

    pub async fn consumers(&self, stream: &str) -> Vec<String> {
        let stream = self.log.jetstream().get_stream(stream).await.unwrap();
        stream.consumer_names().try_collect().await.unwrap()
    }
}

/// Follows the log until the guard is dropped.
pub async fn fold<V: View>(log: &Log) -> (Folded<V>, DropGuard) {
    let mut follower = Follower::new(log.clone());
    let view = follower.add().await.unwrap();
    let cancel = CancellationToken::new();
    tokio::spawn(follower.run(cancel.clone()));
    (view, cancel.drop_guard())
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < Duration::from_secs(90), "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub async fn catch_up<V: View>(view: &Folded<V>) {
    until("the view is fresh", async || view.fresh().await.is_ok()).await;
}
