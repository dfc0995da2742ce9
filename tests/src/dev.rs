//! A `crier dev` with a folder of its own.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

use crate::api::{Api, Fields};
use crate::binary::{Ran, Server, Settings, run};

pub struct Dev {
    pub crier: Server,
    pub dir: PathBuf,
    /// Its `dev.json`, once it is ready.
    pub json: Value,
    _parent: TempDir,
}

impl Dev {
    pub async fn start() -> Self {
        let mut dev = Self::spawn(&[]).await;
        dev.wait_until_ready().await;
        dev
    }

    /// Starts it on free ports, without waiting for it.
    pub async fn spawn(settings: &[(&str, &str)]) -> Self {
        let parent = TempDir::with_prefix("crier-").expect("a temporary folder");
        // Only its owner can enter the parent, which Postgres must cope with when the tests run as root.
        let dir = parent.path().join("private/dev data");
        let args = ["dev", "--port", "0", "--data-dir", dir.to_str().expect("a UTF-8 path")];
        let settings = settings.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Self {
            crier: Server::spawn(&args, String::new(), settings).await,
            dir,
            json: Value::Null,
            _parent: parent,
        }
    }

    pub async fn wait_until_ready(&mut self) {
        self.crier.process().wait_for_output("Crier is ready").await.expect("crier dev starts");
        let json = fs::read(self.dir.join("dev.json")).expect("dev.json");
        self.json = serde_json::from_slice(&json).expect("JSON");
        self.crier.url = self.json.text("url").into();
    }

    /// Kills it if it runs, starts it again with the same folder, and waits until it is ready.
    pub async fn restart(&mut self) {
        self.crier.respawn().await;
        self.wait_until_ready().await;
    }

    /// A caller with one of its keys, such as `test_key`.
    pub fn api(&self, key: &str) -> Api {
        Api::new(&self.crier.url, self.json.text(key))
    }

    /// Runs an operator's command with `--data-dir`.
    pub async fn run(&self, args: &[&str]) -> Ran {
        run(&[args, &["--data-dir", &self.dir.to_string_lossy()]].concat(), &Settings::new()).await
    }
}
