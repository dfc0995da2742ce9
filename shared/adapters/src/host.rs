//! Where adapters live on this machine.
//!
//! ```text
//! <root>/<adapter id>/<commit>/{code,venv}           shared by the processes that use this root
//!                     <commit>.json                  the manifest, written once the build is whole
//!                     run-<n>/{config,state,home}    one process's own, emptied when it starts
//! ```
//!
//! All of it can be made again from git and the log.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crier_domain::relay::manifest::Settings;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use uuid::Uuid;

use crate::python::Python;
use crate::sandbox::{Isolation, Sandbox};
use crate::state::Ledger;
use crate::{CALL_LIMIT, Error};

/// Under `Isolation::User`, adapters get user ids from here up. systemd leaves this range unused.
const FIRST_USER: u32 = 70_000;

#[derive(Clone, Debug)]
pub struct Options {
    pub root: PathBuf,
    pub isolation: Isolation,
    /// The interpreter, if the operator chose one.
    pub python: Option<PathBuf>,
    /// Folders to look in for Python before `PATH`.
    pub python_folders: Vec<PathBuf>,
    /// More that every adapter may read.
    pub read_paths: Vec<PathBuf>,
    pub call_limit: Duration,
    /// Whether to log what adapters write to standard error, which may name people.
    pub log_output: bool,
}

impl Default for Options {
    fn default() -> Self {
        // Not a temporary folder: a state file that was swept from one would be removed on every replica.
        let cache = std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        Self {
            root: cache
                .unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".cache"))
                .join("crier/adapters"),
            isolation: Isolation::Auto,
            python: None,
            python_folders: Vec::new(),
            read_paths: Vec::new(),
            call_limit: CALL_LIMIT,
            log_output: false,
        }
    }
}

/// It touches nothing until an adapter is needed, so a process that calls none needs no Python.
pub struct Host {
    options: Arc<Options>,
    python: OnceCell<Arc<Python>>,
}

impl Host {
    pub fn new(options: Options) -> Self {
        Self { options: Arc::new(options), python: OnceCell::new() }
    }

    /// How adapters would be confined here, if they could run at all. It creates nothing.
    pub async fn check(&self) -> Result<Isolation, Error> {
        Python::find(self.options.python.as_deref(), &self.options.python_folders).await?;
        self.options.isolation.settle()
    }

    /// A place for one adapter, with no settings and no state yet.
    pub async fn workspace(&self, adapter: Uuid) -> Result<Workspace, Error> {
        let options = self.options.clone();
        let isolation = options.isolation.settle()?;
        let find =
            || async { Python::find(options.python.as_deref(), &options.python_folders).await.map(Arc::new) };
        let python = self.python.get_or_try_init(find).await?.clone();
        Ok(blocking(move || Workspace::open(options, isolation, python, adapter)).await?)
    }
}

pub struct Workspace {
    pub(crate) options: Arc<Options>,
    pub(crate) python: Arc<Python>,
    pub(crate) directory: PathBuf,
    pub(crate) ledger: Arc<Mutex<Ledger>>,
    pub(crate) user: Option<u32>,
    isolation: Isolation,
    run: PathBuf,
    /// Keeps other processes out of `run` for as long as this one lives.
    _claim: File,
}

impl Workspace {
    fn open(
        options: Arc<Options>,
        isolation: Isolation,
        python: Arc<Python>,
        adapter: Uuid,
    ) -> io::Result<Self> {
        fs::create_dir_all(&options.root)?;
        let root = options.root.canonicalize()?;
        // Whoever owns the root chooses the code that runs.
        if fs::metadata(&root)?.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other(format!("{} belongs to another user", root.display())));
        }
        let directory = root.join(adapter.to_string());
        make_directory(&directory, 0o700, None)?;
        let user = (isolation == Isolation::User).then(|| assign_user(&root, &directory)).transpose()?;
        let (run, _claim) = claim_run(&directory)?;
        remove_tree(&run)?;
        make_directory(&run, 0o755, None)?;
        make_directory(&run.join("config"), 0o755, None)?;
        make_directory(&run.join("state"), 0o700, user)?;
        make_directory(&run.join("home"), 0o700, user)?;
        Ok(Self { options, python, directory, ledger: Arc::default(), user, isolation, run, _claim })
    }

    /// False once its files are gone, as when a cache is cleared. Open another then.
    pub fn exists(&self) -> bool {
        self.state().is_dir()
    }

    pub(crate) fn config(&self) -> PathBuf {
        self.run.join("config")
    }

    pub(crate) fn state(&self) -> PathBuf {
        self.run.join("state")
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.run.join("home")
    }

    pub(crate) fn sandbox(&self, mut read: Vec<PathBuf>, write: Vec<PathBuf>) -> Sandbox {
        read.extend(self.python.paths().chain(self.options.read_paths.iter().cloned()));
        Sandbox { isolation: self.isolation, user: self.user, read, write }
    }

    /// Replaces `credentials.json`. A call that is running sees the old file or the new one.
    pub async fn write_settings(&self, settings: &Settings) -> Result<(), Error> {
        let (path, json) = (self.config().join("credentials.json"), serde_json::to_vec(settings));
        Ok(blocking(move || replace_file(&path, &json?)).await?)
    }
}

impl Drop for Workspace {
    /// Settings and state are in the clear here, so they do not stay behind.
    fn drop(&mut self) {
        if let Err(error) = remove_tree(&self.run) {
            tracing::warn!(%error, "cannot remove an adapter's settings and state");
        }
    }
}

/// The adapter's directory is open to one group alone, and that group's id is the adapter's user id.
fn assign_user(root: &Path, directory: &Path) -> io::Result<u32> {
    let lock = File::create(root.join("users.lock"))?;
    lock.lock()?;
    let mut user = fs::metadata(directory)?.gid();
    if user < FIRST_USER {
        let taken = fs::read_dir(root)?.filter_map(|entry| Some(entry.ok()?.metadata().ok()?.gid()));
        user = taken.max().map_or(0, |highest| highest.saturating_add(1)).max(FIRST_USER);
        chown(directory, None, Some(user))?;
    }
    fs::set_permissions(root, Permissions::from_mode(0o711))?;
    fs::set_permissions(directory, Permissions::from_mode(0o750))?;
    Ok(user)
}

fn claim_run(directory: &Path) -> io::Result<(PathBuf, File)> {
    let mut number = 0;
    loop {
        let claim = File::create(directory.join(format!("run-{number}.lock")))?;
        match claim.try_lock() {
            Ok(()) => return Ok((directory.join(format!("run-{number}")), claim)),
            Err(fs::TryLockError::WouldBlock) => number += 1,
            Err(fs::TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// A directory that is already there is left as it is.
pub(crate) fn make_directory(path: &Path, mode: u32, owner: Option<u32>) -> io::Result<()> {
    match fs::create_dir(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(()),
        made => made?,
    }
    fs::set_permissions(path, Permissions::from_mode(mode))?;
    chown(path, owner, owner)
}

pub(crate) fn remove_tree(path: &Path) -> io::Result<()> {
    fs::remove_dir_all(path).or_else(ignore_missing)
}

pub(crate) fn ignore_missing(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) }
}

/// Ends the name of a file that is still being written.
pub(crate) const PARTIAL: &str = ".crier-partial";

/// The adapter's directory is what keeps others out, so the file itself is open to its user.
pub(crate) fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let partial = path.with_file_name(format!("{}{PARTIAL}", Uuid::now_v7()));
    fs::write(&partial, content)?;
    fs::set_permissions(&partial, Permissions::from_mode(0o644))?;
    fs::rename(partial, path)
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
