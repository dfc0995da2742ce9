//! Running the `crier` binary.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs};

use crier_engines::{Launch, Process, Signal, tools_dir};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;
use tokio::time::timeout;

use crate::api::{Api, Reply};
use crate::wait::{PATIENCE, eventually};

/// `CRIER_*` variables and their values.
pub type Settings = BTreeMap<String, String>;

const SHOWN_LOG_LINES: usize = 80;

/// `CRIER_BINARY`, or else the debug build of this checkout.
pub fn binary() -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let target = root.join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    let binary = env::var_os("CRIER_BINARY").map_or(target.join("debug/crier"), PathBuf::from);
    assert!(binary.exists(), "{} is missing: run `cargo build -p crier`", binary.display());
    binary
}

/// What a process needs to find its tools. None of the developer's own settings reach it.
fn environment(settings: &Settings) -> Settings {
    let inherited = ["PATH", "HOME", "TMPDIR", "CRIER_NATS_SERVER", "CRIER_POSTGRES_BIN", "CRIER_LOG"];
    (inherited.into_iter().filter_map(|name| Some((name.into(), env::var(name).ok()?))))
        .chain([("CRIER_TOOLS_DIR".into(), tools_dir().display().to_string())])
        .chain(settings.clone())
        .collect()
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Its standard output. It must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.success, "the command failed: {}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        let stdout = self.ok();
        serde_json::from_str(&stdout).unwrap_or_else(|_| panic!("the command printed no JSON: {stdout}"))
    }

    /// Its standard error. It must have failed, and said each of these things.
    #[track_caller]
    pub fn refused(self, words: &[&str]) -> String {
        assert!(!self.success, "the command succeeded: {}{}", self.stdout, self.stderr);
        for word in words {
            assert!(self.stderr.contains(word), "expected `{word}` in: {}", self.stderr);
        }
        self.stderr
    }
}

/// Runs a `crier` command to its end.
pub async fn run(args: &[&str], settings: &Settings) -> Ran {
    let mut command = Command::new(binary());
    command.args(args).env_clear().envs(environment(settings)).stdin(Stdio::null()).kill_on_drop(true);
    let output = timeout(PATIENCE, command.output()).await.expect("the command ends").expect("crier runs");
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { success: output.status.success(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// A `crier` process that keeps running. If the test fails, the end of its log is printed.
pub struct Server {
    /// Where it listens, as `http://127.0.0.1:PORT`.
    pub url: String,
    /// A change here counts from the next restart.
    pub settings: Settings,
    args: Vec<String>,
    process: Process,
    logs: TempDir,
}

impl Server {
    /// Starts a process that will listen at `url`, without waiting for it.
    pub async fn spawn(args: &[&str], url: String, settings: Settings) -> Self {
        let logs = TempDir::with_prefix("crier-").expect("a folder for the log");
        let args: Vec<_> = args.iter().map(|arg| arg.to_string()).collect();
        Self { process: launch(&args, &settings, &logs).await, url, settings, args, logs }
    }

    pub async fn wait_until_ready(&mut self) {
        let api = Api::new(&self.url, "");
        eventually("the server is ready", async || {
            assert!(self.process.is_running(), "crier ended while starting");
            let reply = Reply::try_to(api.request(reqwest::Method::GET, "/readyz")).await;
            reply.is_ok_and(|reply| reply.is_ok())
        })
        .await;
    }

    pub async fn kill(&mut self) {
        self.process.end(Signal::KILL).await.expect("crier ends");
    }

    /// Sends SIGTERM and waits. It must end well.
    pub async fn terminate(&mut self) {
        let status = self.process.end(Signal::TERM).await.expect("crier ends");
        assert!(status.success(), "crier ended with {status}");
    }

    /// Kills it if it runs, and starts it again at the same address, without waiting for it.
    pub async fn respawn(&mut self) {
        self.kill().await;
        self.process = launch(&self.args, &self.settings, &self.logs).await;
    }

    /// Kills it if it runs, starts it again at the same address, and waits until it is ready.
    pub async fn restart(&mut self) {
        self.respawn().await;
        self.wait_until_ready().await;
    }

    /// For its id, and to wait for or signal it.
    pub fn process(&mut self) -> &mut Process {
        &mut self.process
    }

    /// What it has printed, across restarts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.logs.path().join("crier.log")).unwrap_or_default()).into()
    }
}

async fn launch(args: &[String], settings: &Settings, logs: &TempDir) -> Process {
    let launch = Launch::new(binary(), logs.path().join("crier.log")).args(args);
    let launch =
        environment(settings).into_iter().fold(launch, |launch, (name, value)| launch.env(name, value));
    launch.spawn().await.expect("crier starts")
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(SHOWN_LOG_LINES)..].join("\n");
            eprintln!("--- the log of `crier {}` at {} ends with:\n{tail}", self.args.join(" "), self.url);
        }
    }
}
