//! Where the engines' programs are. `scripts/lib/engines.sh` looks in the same places.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

const OLDEST_NATS: (u32, u32) = (2, 15);
const OLDEST_POSTGRES: u32 = 15;

/// Where the scripts install what the machine lacks.
pub fn tools_dir() -> PathBuf {
    path_from("CRIER_TOOLS_DIR").unwrap_or_else(|| {
        let cache = path_from("XDG_CACHE_HOME");
        cache.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache")).join("crier/tools")
    })
}

pub fn nats_server() -> Result<PathBuf> {
    let (major, minor) = OLDEST_NATS;
    let recent = |program: &PathBuf| version(program).is_some_and(|found| found >= OLDEST_NATS);
    if let Some(chosen) = path_from("CRIER_NATS_SERVER") {
        return Some(chosen.clone()).filter(recent).with_context(|| {
            format!(
                "CRIER_NATS_SERVER is {}, which is not nats-server {major}.{minor} or later: correct or unset it",
                chosen.display()
            )
        });
    }
    let usual = ["/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"].map(PathBuf::from);
    let folders = [tools_dir().join("bin")].into_iter().chain(search_path()).chain(usual);
    folders.map(|folder| folder.join("nats-server")).find(recent).with_context(|| {
        format!(
            "found no nats-server {major}.{minor} or later: run `crier dev` or scripts/dev, which installs it, or set \
             CRIER_NATS_SERVER to its path"
        )
    })
}

/// The folder that holds `postgres` and `initdb`.
#[derive(Clone)]
pub(crate) struct PostgresBin {
    pub folder: PathBuf,
    pub major: u32,
}

impl PostgresBin {
    fn at(folder: PathBuf) -> Option<Self> {
        let (major, _) = version(&folder.join("postgres"))?;
        (major >= OLDEST_POSTGRES && folder.join("initdb").exists()).then_some(Self { folder, major })
    }
}

pub(crate) fn postgres_bin() -> Result<PostgresBin> {
    if let Some(chosen) = path_from("CRIER_POSTGRES_BIN") {
        return PostgresBin::at(chosen.clone()).with_context(|| {
            format!(
                "CRIER_POSTGRES_BIN is {}, which is not a folder with `postgres` and `initdb` of version \
                 {OLDEST_POSTGRES} or later: correct or unset it",
                chosen.display()
            )
        });
    }
    let usual = [
        ("/usr/lib/postgresql", ""),
        ("/opt/homebrew/opt", "postgresql"),
        ("/usr/local/opt", "postgresql"),
        ("/Applications/Postgres.app/Contents/Versions", ""),
    ];
    let installed = usual.into_iter().flat_map(|(parent, prefix)| newest_first(parent, prefix));
    let mut folders = [tools_dir().join("postgres/bin")].into_iter().chain(installed).chain(search_path());
    folders.find_map(PostgresBin::at).with_context(|| {
        format!(
            "found no Postgres {OLDEST_POSTGRES} or later: run `crier dev` or scripts/dev, which installs it, or set \
             CRIER_POSTGRES_BIN to the folder that holds `postgres` and `initdb`"
        )
    })
}

fn path_from(variable: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(variable)?).ok()
}

fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|path| path.is_absolute()).collect()
}

/// The `bin` folders of the versions installed side by side in `parent`.
fn newest_first(parent: &str, prefix: &str) -> Vec<PathBuf> {
    let mut folders: Vec<_> = (fs::read_dir(parent).into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path().join("bin"))
        .collect();
    folders.sort_by(|a, b| b.cmp(a));
    folders
}

fn version(program: &Path) -> Option<(u32, u32)> {
    let output = Command::new(program).arg("--version").current_dir("/").output().ok()?;
    parse_version(&String::from_utf8_lossy(&output.stdout))
}

fn parse_version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    Some((numbers.next()?, numbers.next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_as_each_program_prints_them() {
        assert_eq!(parse_version("nats-server: v2.15.1\n"), Some((2, 15)));
        assert_eq!(parse_version("postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)\n"), Some((15, 18)));
        assert!(parse_version("nats-server: v2.9.10").unwrap() < OLDEST_NATS);
        assert_eq!(parse_version(""), None);
    }
}
