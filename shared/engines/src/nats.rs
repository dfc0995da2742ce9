//! One nats-server with JetStream.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::files::{Home, kept_secret, write_private};
use crate::find;
use crate::ports::kept_port;
use crate::process::{Launch, Process, clear_leftovers};

const READY: &str = "Server is ready";

#[derive(Clone, Default)]
pub struct NatsOptions {
    /// Admit only clients with a token, which is kept in the folder, so that other local users stay out.
    pub token: bool,
    /// Leave out `sync_interval: always`, as a server that is wrongly set up does.
    pub lazy_sync: bool,
    /// More lines for the configuration file.
    pub extra_config: String,
}

pub struct Nats {
    process: Process,
    launch: Launch,
    port: u16,
    monitor_port: u16,
    token: Option<String>,
    _home: Home,
}

impl Nats {
    /// Starts a server whose data, ports and token stay in `dir`.
    pub async fn start(dir: &Path, options: NatsOptions) -> Result<Self> {
        Self::start_in(Home::kept(dir)?, options).await
    }

    /// Starts a server, open to any local client, whose data goes when this is dropped.
    pub async fn throwaway() -> Result<Self> {
        Self::throwaway_with(NatsOptions::default()).await
    }

    pub async fn throwaway_with(options: NatsOptions) -> Result<Self> {
        Self::start_in(Home::temporary()?, options).await
    }

    async fn start_in(home: Home, options: NatsOptions) -> Result<Self> {
        let (config_path, log) = (home.path.join("nats.conf"), home.path.join("nats.log"));
        let launch = Launch::new(find::nats_server()?, &log).args([
            Path::new("--config"),
            &config_path,
            Path::new("--store_dir"),
            &home.path,
        ]);
        // A leftover server would make its own ports look taken.
        clear_leftovers(&log).await?;
        let port = kept_port(&home.path.join("port"))?;
        let monitor_port = kept_port(&home.path.join("monitor-port"))?;
        let token = options.token.then(|| kept_secret(&home.path.join("token"))).transpose()?;

        let sync = if options.lazy_sync { "2m" } else { "always" };
        let mut config = format!(
            "listen: \"127.0.0.1:{port}\"\nhttp: \"127.0.0.1:{monitor_port}\"\n\
             jetstream {{ sync_interval: \"{sync}\" }}\n{}\n",
            options.extra_config
        );
        if let Some(token) = &token {
            writeln!(config, "authorization {{ token: \"{token}\" }}")?;
        }
        write_private(&config_path, config)?;

        let mut process = launch.spawn().await?;
        process.wait_for_output(READY).await?;
        Ok(Self { process, launch, port, monitor_port, token, _home: home })
    }

    /// `nats://127.0.0.1:PORT`, or `nats://TOKEN@127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        let token = self.token.as_ref().map(|token| format!("{token}@")).unwrap_or_default();
        format!("nats://{token}127.0.0.1:{}", self.port)
    }

    pub fn monitor_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.monitor_port)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn token(&self) -> Option<&str> {
        self.token.as_deref()
    }

    /// For its id and output, and to wait for or signal it.
    pub fn process(&mut self) -> &mut Process {
        &mut self.process
    }

    /// Shuts it down in good order.
    pub async fn stop(&mut self) -> Result<()> {
        self.process.end(Signal::TERM).await.map(drop)
    }

    pub async fn kill(&mut self) -> Result<()> {
        self.process.end(Signal::KILL).await.map(drop)
    }

    /// Starts it again on the same ports and data, stopping it first if it runs.
    pub async fn restart(&mut self) -> Result<()> {
        self.stop().await?;
        self.process = self.launch.spawn().await?;
        self.process.wait_for_output(READY).await
    }

    /// Reads a page of the monitoring endpoint, such as `/jsz`.
    pub async fn monitor(&self, path: &str) -> Result<serde_json::Value> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.monitor_port)).await?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await?;
        let (head, body) = reply.split_once("\r\n\r\n").context("the reply was cut off")?;
        ensure!(head.split(' ').nth(1) == Some("200"), "{path} answered {body}");
        Ok(serde_json::from_str(body)?)
    }
}
