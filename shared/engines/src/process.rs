//! A child process that cannot outlive its owner.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::{sleep, timeout};

/// Long enough for a server to recover its data on a busy machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);
pub(crate) const POLL: Duration = Duration::from_millis(10);
/// How long a process gets to go by itself once its owner has gone.
const GRACE: Duration = Duration::from_secs(2);
const LONGEST_KEPT_LOG: u64 = 4 << 20;

/// Runs the program in the shell's place, beside a watcher that reads a pipe from the owner. The pipe closes
/// when the owner ends, even by SIGKILL, and the watcher then signals the process group. It needs nothing
/// but POSIX, so it is the same on Linux and macOS. Whatever came as standard error is moved to descriptor 3.
const TETHER: &str = r#"
exec 3<&2 2>&1 4<&0 </dev/null
{ read -r _ <&4; kill -s "$0" 0; kill -s CONT 0; } &
exec "$@" 4<&-
"#;

/// How to start a process.
#[derive(Clone, Default)]
pub struct Launch {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    /// With `PATH`, this is its whole environment.
    pub env: Vec<(OsString, OsString)>,
    /// Takes its standard output and error.
    pub log: PathBuf,
    /// The user and group to run as.
    pub(crate) account: Option<(u32, u32)>,
    /// A folder that it gets as descriptor 3.
    pub(crate) open_folder: Option<PathBuf>,
    /// End it with SIGQUIT rather than SIGKILL.
    pub(crate) quits: bool,
}

impl Launch {
    pub fn new(program: impl Into<PathBuf>, log: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), log: log.into(), ..Self::default() }
    }

    pub fn args(mut self, args: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Starts it, once nothing is left of an earlier process with the same log.
    pub async fn spawn(&self) -> Result<Process> {
        let log = clear_leftovers(&self.log).await?;
        if log.metadata()?.len() > LONGEST_KEPT_LOG {
            log.set_len(0)?;
        }
        let log_start = log.metadata()?.len().try_into()?;
        let folder = self.open_folder.as_ref().map(File::open).transpose()?;

        let mut command = Command::new("/bin/sh");
        command.args(["-c", TETHER, if self.quits { "QUIT" } else { "KILL" }]).arg(&self.program);
        command.args(&self.args).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs(self.env.iter().cloned()).current_dir("/");
        command.stdin(Stdio::piped()).stdout(log).stderr(folder.map_or_else(Stdio::null, Stdio::from));
        // A group of its own also keeps Ctrl-C from it, so that the owner chooses the order of stopping.
        command.process_group(0);
        if let Some((user, group)) = self.account {
            command.uid(user).gid(group);
        }
        let mut child = command.spawn().with_context(|| format!("cannot run {}", self.program.display()))?;
        let process = Process {
            name: self.program.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            tether: child.stdin.take(),
            child,
            log: self.log.clone(),
            log_start,
        };
        fs::write(self.log.with_extension("pid"), process.id().unwrap_or_default().to_string())?;
        Ok(process)
    }
}

/// Opens and locks a log. A process and all its children inherit the lock with their standard output, so
/// unlike a pid file it tells for certain whether any of them is still there.
pub(crate) async fn clear_leftovers(path: &Path) -> Result<File> {
    let log = (File::options().create(true).append(true).mode(0o600).open(path))
        .with_context(|| format!("cannot open {}", path.display()))?;
    let began = Instant::now();
    let mut signalled = false;
    loop {
        match log.try_lock() {
            Ok(()) => return Ok(log),
            Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(error)) => bail!("cannot lock {}: {error}", path.display()),
        }
        ensure!(began.elapsed() < PATIENCE, "an earlier process still writes to {}: end it", path.display());
        if !signalled && began.elapsed() > GRACE {
            signalled = true;
            let noted = fs::read_to_string(path.with_extension("pid")).unwrap_or_default();
            if let Some(group) = noted.parse().ok().filter(|id| *id > 1).and_then(Pid::from_raw) {
                tracing::warn!(log = %path.display(), "ending a process left from an earlier run");
                let _ = kill_process_group(group, Signal::KILL);
            }
        }
        sleep(POLL).await;
    }
}

/// A running process. Dropping this ends it.
pub struct Process {
    name: String,
    child: Child,
    tether: Option<ChildStdin>,
    log: PathBuf,
    log_start: usize,
}

impl Process {
    /// Its process id, until it is known to have ended.
    pub fn id(&self) -> Option<u32> {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    pub fn signal(&self, signal: Signal) {
        // An id that has not been waited for cannot have passed to another process.
        if let Some(id) = self.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process(id, signal);
        }
    }

    /// Waits for it to end. This may be cancelled and called again.
    pub async fn exited(&mut self) -> Result<ExitStatus> {
        let status = self.child.wait().await?;
        self.tether = None;
        Ok(status)
    }

    /// Sends a signal and waits for the end, which is forced if it does not come.
    pub async fn end(&mut self, signal: Signal) -> Result<ExitStatus> {
        self.signal(signal);
        self.signal(Signal::CONT);
        if timeout(PATIENCE / 2, self.exited()).await.is_err() {
            self.signal(Signal::KILL);
        }
        self.exited().await
    }

    /// What it has printed since it started.
    pub fn output(&self) -> String {
        let log = fs::read(&self.log).unwrap_or_default();
        String::from_utf8_lossy(log.get(self.log_start..).unwrap_or_default()).into_owned()
    }

    /// Waits until it has printed `text`, and fails if it ends first.
    pub async fn wait_for_output(&mut self, text: &str) -> Result<()> {
        let began = Instant::now();
        loop {
            let ended = self.child.try_wait()?;
            if self.output().contains(text) {
                return Ok(());
            }
            if let Some(status) = ended {
                bail!(self.complaint(&format!("ended ({status})")));
            }
            ensure!(began.elapsed() < PATIENCE, self.complaint(&format!("did not print `{text}` in time")));
            sleep(POLL).await;
        }
    }

    /// Waits for it to end, and fails unless it ends well.
    pub async fn succeeded(mut self) -> Result<()> {
        let status = self.exited().await?;
        ensure!(status.success(), self.complaint(&format!("failed ({status})")));
        Ok(())
    }

    fn complaint(&self, what: &str) -> String {
        let output = self.output();
        let lines: Vec<_> = output.lines().collect();
        let tail = lines[lines.len().saturating_sub(12)..].join("\n");
        format!("{} {what}. {} ends with:\n{tail}", self.name, self.log.display())
    }
}

impl Drop for Process {
    /// Waits briefly, so that the process's folder can be removed next.
    fn drop(&mut self) {
        self.tether = None;
        let began = Instant::now();
        while self.is_running() && began.elapsed() < GRACE {
            std::thread::sleep(POLL / 5);
        }
    }
}
