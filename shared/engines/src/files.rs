//! Folders and files that only their owner can read.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rand::distr::{Alphanumeric, SampleString};
use tempfile::{NamedTempFile, TempDir};

pub fn create_private_dir(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .with_context(|| format!("cannot create the folder {}", path.display()))
}

/// Replaces a file with one of mode 0600. After a crash it is whole, old or new.
pub fn write_private(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let write = || -> Result<()> {
        let folder = path.parent().context("it has no parent folder")?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(contents.as_ref())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(File::open(folder)?.sync_all()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// The random secret in `path`, which is made on first use.
pub(crate) fn kept_secret(path: &Path) -> Result<String> {
    if !path.exists() {
        write_private(path, Alphanumeric.sample_string(&mut rand::rng(), 32))?;
    }
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn remove_dir(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot remove {}", path.display()))
        }
        _ => Ok(()),
    }
}

/// An engine's folder.
pub(crate) struct Home {
    pub path: PathBuf,
    _removed_on_drop: Option<TempDir>,
}

impl Home {
    pub fn kept(path: &Path) -> Result<Self> {
        create_private_dir(path)?;
        Ok(Self { path: path.canonicalize()?, _removed_on_drop: None })
    }

    pub fn temporary() -> Result<Self> {
        let parent = TempDir::with_prefix("crier-").context("cannot create a temporary folder")?;
        let Self { path, .. } = Self::kept(&parent.path().join("engine"))?;
        Ok(Self { path, _removed_on_drop: Some(parent) })
    }
}
