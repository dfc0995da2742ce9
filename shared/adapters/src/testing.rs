//! An adapter that does as a test tells it. `tests/scripted/relaysms_adapter_sdk/__main__.py` lists what it
//! can be told.

use std::path::{Path, PathBuf};

use crier_domain::relay::manifest::{Category, Protocol};
use serde_json::Value;

use crate::example::{PACKAGING, commit, run_git};

const SCRIPT: (&str, &str) =
    ("relaysms_adapter_sdk/__main__.py", include_str!("../tests/scripted/relaysms_adapter_sdk/__main__.py"));

const FIELDS: &str = r#"
[config.client_id]
description = "Shown in the OAuth client metadata"
[config.client_name]
[config.redirect_uris]
type = "list"
[config.api_key]
required = true
secret = true
[config.retries]
type = "integer"
[setup.client_file]
type = "file"
required = true
"#;

/// A git repository that holds the scripted adapter.
pub struct Repository {
    pub path: PathBuf,
    journal: u16,
}

/// Makes `<directory>/<name>-<protocol>`, tagged `v1.0.0`. The adapter reports each call to `journal`.
pub async fn repository(
    directory: &Path,
    name: &str,
    protocol: Protocol,
    category: Category,
    journal: &Journal,
) -> Repository {
    let repository = Repository { path: directory.join(format!("{name}-{protocol}")), journal: journal.port };
    let manifest = format!(
        "entry = 'scripted:Adapter'\nname = '{name}'\ndisplay_name = 'Scripted {name}'\n\
         protocol = '{protocol}'\ncategory = '{category}'\n{FIELDS}"
    );
    repository.release("v1.0.0", &[&PACKAGING[..], &[SCRIPT, ("adapter.toml", &manifest)]].concat()).await;
    repository
}

impl Repository {
    pub fn url(&self) -> String {
        format!("file://{}", self.path.display())
    }

    /// Commits the files, and puts the tag there even if it named another commit.
    pub async fn release(&self, tag: &str, files: &[(&str, &str)]) {
        let release = format!("{tag} {}", self.journal);
        commit(&self.path, &[files, &[("RELEASE", &release)]].concat()).await.expect("git commits");
        run_git(&self.path, &["tag", "--force", "--annotate", "--message", tag, tag])
            .await
            .expect("git tags");
    }
}

/// Hears of every call as it starts, as a platform would: the sandbox leaves an adapter no file that a
/// test could read.
pub struct Journal {
    port: u16,
    calls: tokio::sync::watch::Receiver<Vec<Value>>,
    listener: tokio::task::AbortHandle,
}

impl Journal {
    pub async fn start() -> Self {
        use tokio::io::{AsyncBufReadExt, BufReader};

        let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.expect("loopback is free");
        let port = socket.local_addr().expect("it is bound").port();
        let (record, calls) = tokio::sync::watch::channel(Vec::new());
        let listener = tokio::spawn(async move {
            while let Ok((stream, _)) = socket.accept().await {
                // The adapter goes on once this is closed, so its call is recorded before it has any effect.
                let (mut stream, mut line) = (BufReader::new(stream), String::new());
                if stream.read_line(&mut line).await.is_ok()
                    && let Ok(call) = serde_json::from_str(&line)
                {
                    record.send_modify(|calls| calls.push(call));
                }
            }
        });
        Self { port, calls, listener: listener.abort_handle() }
    }

    /// The calls of `method` so far. Each has `params`, `settings`, `release`, `pid` and `environment`.
    pub fn calls(&self, method: &str) -> Vec<Value> {
        self.calls.borrow().iter().filter(|call| call["method"] == method).cloned().collect()
    }

    /// Waits for at least `count` calls of `method`.
    pub async fn wait_for(&self, method: &str, count: usize) -> Vec<Value> {
        let mut calls = self.calls.clone();
        let enough =
            calls.wait_for(|calls| calls.iter().filter(|call| call["method"] == method).count() >= count);
        let waited = tokio::time::timeout(std::time::Duration::from_secs(120), enough).await.is_ok();
        assert!(waited, "the adapter did not get {count} calls of {method}");
        self.calls(method)
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.listener.abort();
    }
}
