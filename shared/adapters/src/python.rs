//! Finds the Python that adapters' virtual environments are made from.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use crate::{Error, process};

const OLDEST: (u32, u32) = (3, 12);
const NAMES: [&str; 5] = ["python3.12", "python3.13", "python3.14", "python3.15", "python3"];
const PROBE_LIMIT: Duration = Duration::from_secs(30);
const PROBE: &str = "import json, os, sys, sysconfig
print(json.dumps({
    'version': sys.version_info[:2],
    'program': os.path.realpath(sys.executable),
    'prefix': os.path.realpath(sys.base_prefix),
    'has_pip': os.path.isdir(sysconfig.get_path('purelib', vars={'base': sys.base_prefix}) + '/pip'),
}))";

#[derive(Deserialize)]
pub(crate) struct Python {
    version: (u32, u32),
    /// The interpreter itself, not a version manager's shim.
    pub program: PathBuf,
    prefix: PathBuf,
    pub has_pip: bool,
}

impl Python {
    /// Takes the one that the operator chose, or else the first that is new enough in `folders` or on
    /// `PATH`.
    pub async fn find(chosen: Option<&Path>, folders: &[PathBuf]) -> Result<Self, Error> {
        if let Some(program) = chosen {
            return Self::probe(program).await.ok_or_else(|| {
                Error::Python(format!(
                    "CRIER_PYTHON is {}, which is not Python 3.12 or later",
                    program.display()
                ))
            });
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        for folder in folders.iter().cloned().chain(std::env::split_paths(&path)) {
            for program in NAMES.map(|name| folder.join(name)).iter().filter(|program| program.is_file()) {
                if let Some(python) = Self::probe(program).await {
                    return Ok(python);
                }
            }
        }
        Err(Error::Python("adapters need Python 3.12 or later: put it on PATH, or set CRIER_PYTHON".into()))
    }

    async fn probe(program: &Path) -> Option<Self> {
        let mut command = process::command(program, |name| !name.starts_with("CRIER_"));
        command.args(["-I", "-c", PROBE]);
        let output = process::run(command, None, &[], PROBE_LIMIT).await.ok()?;
        serde_json::from_slice::<Self>(&output.stdout).ok().filter(|python| python.version >= OLDEST)
    }

    /// What a process must be able to read to run it. The prefix as a whole may be `/usr/local` or a
    /// home directory, which hold more than Python.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let folders = ["bin", "lib", "lib64", "include", "ssl", "share/zoneinfo"];
        folders.into_iter().map(|folder| self.prefix.join(folder)).chain([self.program.clone()])
    }
}
