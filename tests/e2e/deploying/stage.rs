//! Runs what a container would, as a plain process. Only two things change: each address becomes a free
//! port on loopback, and each mount becomes a folder.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use crier_engines::{Launch, Postgres, Process, free_port, nats_server};
use crier_tests::{Server, Settings, finish, tool};
use regex::{Captures, Regex};
use tempfile::TempDir;

/// What a manifest says of one container.
#[derive(Clone, Default)]
pub struct Container {
    /// The name by which the others reach it.
    pub host: String,
    pub args: Vec<String>,
    pub env: Settings,
    /// Each volume's name and where it is mounted.
    pub mounts: Vec<(String, String)>,
    /// What is in the mounts at the start, by path.
    pub files: Vec<(String, String)>,
}

pub struct Stage {
    hosts: Vec<String>,
    ports: HashMap<String, u16>,
    engines: Vec<Process>,
    folder: TempDir,
}

impl Stage {
    pub fn with_hosts(hosts: impl IntoIterator<Item = String>) -> Self {
        let folder = TempDir::with_prefix("crier-").unwrap();
        Self { hosts: hosts.into_iter().collect(), ports: HashMap::new(), engines: Vec::new(), folder }
    }

    pub fn address(&mut self, host: &str, port: impl std::fmt::Display) -> String {
        let port = self.ports.entry(format!("{host}:{port}")).or_insert_with(|| free_port().unwrap());
        format!("127.0.0.1:{port}")
    }

    pub fn volume(&self, name: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::create_dir_all(&path).unwrap();
        path
    }

    fn moved(&mut self, container: &Container, text: &str) -> String {
        let addresses = Regex::new(r"([a-z0-9.-]+):(\d{4,5})\b").unwrap();
        let text = addresses.replace_all(text, |found: &Captures| match &found[1] {
            "0.0.0.0" => self.address(&container.host, &found[2]),
            host if self.hosts.iter().any(|known| known == host) => self.address(host, &found[2]),
            host => panic!("nothing in the manifests is called {host}"),
        });
        let paths = Regex::new(r#"(^|[\s"])(/[\w./-]+)"#).unwrap();
        let moved = paths.replace_all(&text, |found: &Captures| {
            let within = |(volume, at): &(String, String)| {
                let rest = found[2].strip_prefix(at.as_str())?;
                Some((rest.len(), format!("{}{}{rest}", &found[1], self.volume(volume).display())))
            };
            container.mounts.iter().filter_map(within).min().map_or(found[0].to_owned(), |(_, moved)| moved)
        });
        moved.into()
    }

    /// Writes its files, and gives its arguments and variables as they are here.
    pub fn prepare(&mut self, container: &Container) -> (Vec<String>, Settings) {
        for (path, content) in &container.files {
            fs::write(self.moved(container, path), self.moved(container, content)).unwrap();
        }
        let args = container.args.iter().map(|arg| self.moved(container, arg)).collect();
        // Crier only puts a public URL into links, and the mailbox is the test's own.
        let env = container.env.iter().map(|(name, value)| {
            (
                name.clone(),
                if name.ends_with("PUBLIC_URL") || name.starts_with("CRIER_MAILBOX_") {
                    value.clone()
                } else {
                    self.moved(container, value)
                },
            )
        });
        (args, env.collect())
    }

    pub async fn start_nats(&mut self, container: &Container) {
        let (args, env) = self.prepare(container);
        let launch =
            Launch::new(nats_server().unwrap(), self.folder.path().join(format!("{}.log", container.host)));
        let launch = env.into_iter().fold(launch.args(args), |launch, (name, value)| launch.env(name, value));
        let mut process = launch.spawn().await.unwrap();
        process.wait_for_output("Server is ready").await.unwrap();
        self.engines.push(process);
    }

    /// Gives that host a Postgres, before anything names it.
    pub async fn start_postgres(&mut self, host: &str) -> Postgres {
        let postgres = Postgres::throwaway().await.unwrap();
        self.ports.insert(format!("{host}:5432"), postgres.port());
        postgres
    }

    /// Starts Crier, which is to answer its probes on this port of its own.
    pub async fn start_crier(&mut self, container: &Container, probed_port: u64) -> Server {
        let (args, env) = self.prepare(container);
        let url = format!("http://{}", self.address(&container.host, probed_port));
        Server::spawn(&args.iter().map(String::as_str).collect::<Vec<_>>(), url, env).await
    }
}

/// Does with its variables what the Postgres image does on its first start.
pub async fn initialise(postgres: &Postgres, env: &Settings) {
    let filed = || fs::read_to_string(&env["POSTGRES_PASSWORD_FILE"]).unwrap();
    let password = env.get("POSTGRES_PASSWORD").cloned().unwrap_or_else(filed);
    let script = format!(
        "CREATE DATABASE {}; ALTER USER {} PASSWORD '{password}';",
        env["POSTGRES_DB"], env["POSTGRES_USER"]
    );
    finish(tool(postgres.bin().join("psql")).args(["--set=ON_ERROR_STOP=1", &postgres.url()]), &script)
        .await
        .ok();
}
