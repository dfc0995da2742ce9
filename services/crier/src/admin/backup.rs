//! `crier admin backup-key`, `backup` and `restore`.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, IsTerminal, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crier_log::copying::Streams;
use crier_operations::backup::keys::{self, Identities, Recipients};
use crier_operations::backup::{self, Contents, Restored};
use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use tempfile::NamedTempFile;
use tokio_util::task::AbortOnDropHandle;

use crate::cli::{print, remark};
use crate::dev::{DataDir, start_nats};
use crate::operator::Target;
use crate::settings::blame_setting;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make an age key for backups, and print its public half
    BackupKey {
        /// Where to write the secret half
        file: PathBuf,
    },
    /// Write the log, the vault, media and adapter state to one encrypted archive, while Crier runs
    Backup {
        /// The archive to create, or `-` for standard output
        file: PathBuf,
        /// An age public key to encrypt to. It may be repeated
        #[arg(short, long, env = "CRIER_BACKUP_RECIPIENT", value_name = "KEY", value_delimiter = ',')]
        recipient: Vec<String>,
    },
    /// Make an install from an archive, on an empty NATS. Publishing is paused afterwards
    Restore {
        /// The archive
        file: PathBuf,
        /// The file with the age secret key
        #[arg(short, long, value_name = "FILE")]
        identity: PathBuf,
        /// Only check that the archive is whole, and say what it holds
        #[arg(long)]
        check: bool,
    },
}

pub async fn run(command: Command, target: &Target) -> Result<()> {
    match command {
        Command::BackupKey { file } => make_key(&file),
        Command::Backup { file, recipient } => back_up(&file, &recipient, target).await,
        Command::Restore { file, identity, check } => restore(&file, &identity, check, target).await,
    }
}

async fn connect(target: &Target) -> Result<Streams> {
    Streams::connect(&target.stores()?.for_log()?).await.map_err(blame_setting)
}

fn make_key(path: &Path) -> Result<()> {
    let (identity, recipient) = keys::generate();
    let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(identity.as_bytes()).and_then(|()| file.sync_all()))
        .with_context(|| format!("cannot create {}", path.display()))?;
    remark(format!("Keep {} away from this machine and from the archives. Its public key:", path.display()));
    Ok(print(recipient)?)
}

async fn back_up(path: &Path, recipients: &[String], target: &Target) -> Result<()> {
    let recipients =
        Recipients::parse(recipients).context("CRIER_BACKUP_RECIPIENT (--recipient) is wrong")?;
    let contents = if path == Path::new("-") {
        ensure!(!io::stdout().is_terminal(), "an archive is not text; redirect it, or name a file");
        backup::back_up(&connect(target).await?, &recipients, BufWriter::new(io::stdout())).await?
    } else {
        ensure!(!path.exists(), "{} exists, and a backup replaces nothing", path.display());
        let cannot_write = || format!("cannot write {}", path.display());
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        // The archive gets its name only once it is whole and on disk.
        let partial = NamedTempFile::with_prefix_in(".crier-backup-", folder).with_context(cannot_write)?;
        let contents = backup::back_up(&connect(target).await?, &recipients, partial.as_file()).await?;
        partial.as_file().sync_all().with_context(cannot_write)?;
        partial.persist_noclobber(path).with_context(cannot_write)?;
        File::open(folder).and_then(|folder| folder.sync_all()).with_context(cannot_write)?;
        contents
    };
    remark(format!(
        "{}\nIt holds neither the master keys nor media in S3. Keep those apart; a restore needs them.",
        describe(&contents)
    ));
    Ok(())
}

async fn restore(path: &Path, identity: &Path, check: bool, target: &Target) -> Result<()> {
    let is_key = identity.to_string_lossy().to_uppercase().contains("AGE-SECRET-KEY-");
    ensure!(!is_key, "--identity is the name of a file that holds the key, and not the key itself");
    let identities =
        fs::read_to_string(identity).map_err(anyhow::Error::from).and_then(|file| Identities::parse(&file));
    let identities = identities.with_context(|| format!("cannot use the identity {}", identity.display()))?;
    let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    if check {
        let contents = tokio::task::block_in_place(|| backup::inspect(&file, &identities))?;
        return Ok(print(format!("{}\nThe archive is whole.", describe(&contents)))?);
    }
    let Restored { contents, through, possibly_posted } = match &target.data_dir {
        Some(folder) => restore_dev(folder, &file, &identities).await?,
        None => restore_onto(&connect(target).await?, &file, &identities).await?,
    };
    let taken_at = contents.manifest.taken_at;
    Ok(print(format!(
        "{}
Restored, through position {through}. Publishing is paused.

Everything after {taken_at} is undone, revocations too: API keys, relay credentials and
accounts, channels and orgs that were revoked or deleted since then work again. Revoke them again.

1. Make sure that the old install is stopped, then start Crier with the same master keys.
2. {possibly_posted} target(s) were open and due, so they may have been posted. They are not sent unless you say so:
   see `crier admin unsettled` and `crier admin settle --help`.
3. Run `crier admin resume`.",
        describe(&contents)
    ))?)
}

async fn restore_onto(nats: &Streams, file: &File, identities: &Identities) -> Result<Restored> {
    let (bar, _watcher) = progress_through(file)?;
    let restored = backup::restore(nats, file, identities, |step| bar.suspend(|| remark(step))).await;
    bar.finish_and_clear();
    restored
}

/// A `crier dev` that runs is never empty, so this starts its NATS alone.
async fn restore_dev(folder: &Path, file: &File, identities: &Identities) -> Result<Restored> {
    let mut dir = DataDir::stopped_at(folder).await?;
    let mut nats = start_nats(&dir).await?;
    (dir.state.nats_url, dir.state.nats_monitor_url) = (nats.url(), nats.monitor_url());
    let streams = Streams::connect(&dir.stores()?.for_log()?).await?;
    let restored = restore_onto(&streams, file, identities).await;
    streams.close().await;
    nats.stop().await?;
    restored.with_context(|| format!("cannot restore into {}", dir.path("nats").display()))
}

/// A bar that follows the file's offset, for as long as the task lives.
fn progress_through(file: &File) -> Result<(ProgressBar, AbortOnDropHandle<()>)> {
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}  {elapsed}")?;
    let bar = ProgressBar::new(file.metadata()?.len()).with_style(style);
    let (mut file, shown) = (file.try_clone()?, bar.clone());
    let watcher = tokio::spawn(async move {
        while let Ok(offset) = file.stream_position() {
            shown.set_position(offset);
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    });
    Ok((bar, AbortOnDropHandle::new(watcher)))
}

fn describe(Contents { manifest, streams }: &Contents) -> String {
    let release = crier_operations::terminal::safe(&manifest.release);
    let mut lines = vec![format!("Backup of {}, by Crier {release}:", manifest.taken_at)];
    lines.extend(streams.iter().map(|stream| {
        let (messages, bytes) =
            (HumanCount(stream.state.messages).to_string(), HumanBytes(stream.state.bytes));
        format!("  {:<18}{messages:>12} messages  {bytes}", stream.name())
    }));
    lines.join("\n")
}
