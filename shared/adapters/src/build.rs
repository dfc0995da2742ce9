//! Turns a commit into code and a virtual environment.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::lchown;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crier_domain::relay::manifest::Manifest;
use tokio::process::Command;
use walkdir::WalkDir;

use crate::host::{Workspace, blocking, ignore_missing, make_directory, remove_tree, replace_file};
use crate::sandbox::Sandbox;
use crate::source::{Source, is_commit};
use crate::{Error, process};

/// For fetching, installing and compiling together.
pub const BUILD_LIMIT: Duration = Duration::from_secs(15 * 60);
const MAX_MANIFEST_BYTES: u64 = 16 * 1024;
const KEPT_TRANSCRIPT_BYTES: usize = 16 * 1024;
const PIP_FILES: [&str; 3] = ["/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/gitconfig"];

/// A commit that is ready to be called.
#[derive(Clone, Debug)]
pub struct Build {
    pub manifest: Manifest,
    pub commit: String,
    pub(crate) directory: PathBuf,
}

impl Build {
    pub(crate) fn code(&self) -> PathBuf {
        self.directory.join("code")
    }

    pub(crate) fn python(&self) -> PathBuf {
        self.directory.join("venv/bin/python")
    }

    /// False once its files are gone, as when a cache is cleared.
    pub fn exists(&self) -> bool {
        self.python().exists()
    }
}

/// The end of what git and pip said, for the operator.
#[derive(Debug, Default)]
pub struct Transcript(String);

impl Transcript {
    pub fn note(&mut self, text: &str) {
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            self.0.extend(line.chars().filter(|c| !c.is_control()).chain(['\n']));
        }
        self.0.drain(..self.0.ceil_char_boundary(self.0.len().saturating_sub(KEPT_TRANSCRIPT_BYTES)));
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// Runs a program that must succeed, and returns its standard output.
    pub(crate) async fn step(
        &mut self,
        step: &'static str,
        command: Command,
        sandbox: Option<Sandbox>,
        limit: Duration,
    ) -> Result<Vec<u8>, Error> {
        self.note(&format!("$ {step}"));
        let output = process::run(command, sandbox, &[], limit)
            .await
            .map_err(|error| Error::Step { step, how: format!("could not be started: {error}") })?;
        self.note(&String::from_utf8_lossy(&output.stderr));
        if output.end.is_success() {
            Ok(output.stdout)
        } else {
            Err(Error::Step { step, how: output.end.describe() })
        }
    }
}

impl Workspace {
    /// Builds the commit, unless this machine has done so already.
    pub async fn build(
        &self,
        source: &Source,
        commit: &str,
        transcript: &mut Transcript,
    ) -> Result<Build, Error> {
        if !is_commit(commit) {
            return Err(Error::Source(format!("`{commit}` is not a commit")));
        }
        let timed_out = Error::Step { step: "the build", how: process::End::TimedOut.describe() };
        tokio::time::timeout(BUILD_LIMIT, self.build_once(source, commit, transcript))
            .await
            .map_err(|_| timed_out)?
    }

    async fn build_once(
        &self,
        source: &Source,
        commit: &str,
        transcript: &mut Transcript,
    ) -> Result<Build, Error> {
        let directory = self.directory.join(commit);
        let receipt = directory.with_extension("json");
        let build = |manifest| Build { manifest, commit: commit.to_owned(), directory: directory.clone() };
        let finished =
            || serde_json::from_slice(&fs::read(&receipt).ok()?).ok().map(build).filter(Build::exists);
        if let Some(build) = finished() {
            return Ok(build);
        }
        let lock = File::create(self.directory.join("build.lock"))?;
        let _lock = blocking(move || lock.lock().map(|()| lock)).await?;
        if let Some(build) = finished() {
            return Ok(build);
        }

        let (parent, fresh) = (self.directory.clone(), directory.clone());
        blocking(move || {
            remove_build(&fresh)?;
            prune(&parent)?;
            ["", "code", "home"]
                .iter()
                .try_for_each(|folder| make_directory(&fresh.join(folder), 0o755, None))
        })
        .await?;
        source.check_out(commit, &directory.join("code"), transcript).await?;
        // Read before any of the repository's code has run.
        let build = build(read_manifest(&directory.join("code"))?);
        self.install(&build, transcript).await?;
        let manifest = serde_json::to_vec(&build.manifest).map_err(io::Error::from)?;
        blocking(move || {
            remove_tree(&directory.join("home")).and_then(|()| replace_file(&receipt, &manifest))
        })
        .await?;
        Ok(build)
    }

    /// Installing runs the repository's build backend and those of its dependencies, so every step is
    /// confined to the build's own directory.
    async fn install(&self, build: &Build, transcript: &mut Transcript) -> Result<(), Error> {
        let (directory, user) = (build.directory.clone(), self.user);
        let home = directory.join("home");
        blocking(move || {
            copy_pip_settings(&directory.join("home"))?;
            WalkDir::new(&directory).into_iter().try_for_each(|entry| lchown(entry?.path(), user, user))
        })
        .await?;
        let sandbox = self.sandbox(index_paths().collect(), vec![build.directory.clone()]);
        let python = |program: &Path, arguments: &[&str]| {
            let mut command = process::command(program, reaches_index);
            command
                .current_dir(&build.directory)
                .env("HOME", &home)
                .env("TMPDIR", &home)
                .arg("-I")
                .args(arguments);
            command
        };

        // Copying pip into each environment takes longer than most installs, so Python's own is borrowed.
        let base = &self.python.program;
        let (create, mut install) = if self.python.has_pip {
            (
                python(base, &["-m", "venv", "--without-pip", "venv"]),
                python(base, &["-m", "pip", "--python", "venv"]),
            )
        } else {
            (python(base, &["-m", "venv", "venv"]), python(&build.python(), &["-m", "pip"]))
        };
        install.args(["install", "--no-input", "--no-cache-dir", "--disable-pip-version-check", "./code"]);
        install.env("PIP_ROOT_USER_ACTION", "ignore").env("PIP_PROGRESS_BAR", "off").env("PIP_USER", "0");
        // A call cannot write beside the code, so Python could never cache it then.
        let compile =
            python(&build.python(), &["-c", "import compileall; compileall.compile_dir('code', quiet=2)"]);
        for (step, command) in [("python -m venv", create), ("pip install", install), ("compileall", compile)]
        {
            let said = transcript.step(step, command, Some(sandbox.clone()), BUILD_LIMIT).await?;
            transcript.note(&String::from_utf8_lossy(&said));
        }
        Ok(())
    }
}

fn read_manifest(code: &Path) -> Result<Manifest, Error> {
    let missing = |name: &str| Error::Source(format!("the repository has no {name} at its root"));
    let file = File::open(code.join("adapter.toml")).map_err(|_| {
        if code.join("manifest.ini").exists() {
            Error::Source(
                "this release has a manifest.ini, from before the adapter SDK: choose a newer tag".into(),
            )
        } else {
            missing("adapter.toml")
        }
    })?;
    if !code.join("pyproject.toml").is_file() {
        return Err(missing("pyproject.toml"));
    }
    if file.metadata()?.len() > MAX_MANIFEST_BYTES {
        return Err(Error::Manifest("it is larger than 16 KiB".into()));
    }
    let mut text = String::new();
    (&file).read_to_string(&mut text).map_err(|error| Error::Manifest(error.to_string()))?;
    let manifest: Manifest = toml::from_str(&text).map_err(|error| Error::Manifest(error.to_string()))?;
    manifest.check().map_err(|refusal| Error::Manifest(refusal.to_string()))?;
    Ok(manifest)
}

fn remove_build(directory: &Path) -> io::Result<()> {
    fs::remove_file(directory.with_extension("json")).or_else(ignore_missing)?;
    remove_tree(directory)
}

/// Keeps only the newest finished build, which calls may be using while the next is made.
fn prune(adapter: &Path) -> io::Result<()> {
    let entries = fs::read_dir(adapter)?.filter_map(Result::ok);
    let mut builds: Vec<_> = entries
        .filter(|entry| entry.file_name().to_str().is_some_and(is_commit))
        .map(|entry| entry.path())
        .collect();
    builds.sort_by_cached_key(|build| {
        fs::metadata(build.with_extension("json")).and_then(|at| at.modified()).ok()
    });
    builds.iter().rev().skip(1).try_for_each(|build| remove_build(build))
}

/// Whether pip needs this variable to reach the machine's package index.
fn reaches_index(name: &str) -> bool {
    ["PATH", "LANG"].contains(&name) || name.to_ascii_uppercase().ends_with("_PROXY") || may_name_a_path(name)
}

fn may_name_a_path(name: &str) -> bool {
    let certificates =
        ["SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"];
    name.starts_with("PIP_") || certificates.contains(&name)
}

/// pip's configuration, and the certificates and folders of wheels that the environment names.
fn index_paths() -> impl Iterator<Item = PathBuf> {
    let inputs = ["PIP_CERT", "PIP_CONFIG_FILE", "PIP_CONSTRAINT", "PIP_FIND_LINKS"];
    let variables = process::variables(move |name| {
        may_name_a_path(name) && (!name.starts_with("PIP_") || inputs.contains(&name))
    });
    let named = variables.flat_map(|(_, value)| {
        let value = value.to_string_lossy();
        value
            .split_whitespace()
            .map(|path| PathBuf::from(path.trim_start_matches("file://")))
            .collect::<Vec<_>>()
    });
    named.filter(|path| path.is_absolute()).chain(PIP_FILES.map(PathBuf::from))
}

/// The build has a home of its own, so the operator's pip settings are copied there.
fn copy_pip_settings(home: &Path) -> io::Result<()> {
    let Some(own) = std::env::home_dir() else { return Ok(()) };
    for folder in [".pip", ".config/pip"] {
        if let Ok(settings) = fs::read(own.join(folder).join("pip.conf")) {
            fs::create_dir_all(home.join(folder))?;
            fs::write(home.join(folder).join("pip.conf"), settings)?;
        }
    }
    Ok(())
}
