//! Ends adapters when Crier dies, however it dies.
//!
//! One shell reads the list of live process groups from a pipe that only Crier can write to. When the
//! pipe closes, it kills those on the last list.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use parking_lot::Mutex;
use rustix::process::Pid;

const SCRIPT: &str = r#"while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done"#;

static WATCHDOG: Mutex<Watchdog> = Mutex::new(Watchdog { groups: BTreeSet::new(), shell: None });

struct Watchdog {
    groups: BTreeSet<i32>,
    shell: Option<Child>,
}

/// A process group that is killed if Crier dies before this is dropped.
pub(crate) struct Watched(i32);

impl Watched {
    /// Call it outside any sandbox, which the shell would inherit.
    pub fn new(group: Pid) -> Self {
        let id = group.as_raw_nonzero().get();
        let mut watchdog = WATCHDOG.lock();
        watchdog.groups.insert(id);
        watchdog.report();
        Self(id)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let mut watchdog = WATCHDOG.lock();
        watchdog.groups.remove(&self.0);
        watchdog.report();
    }
}

impl Watchdog {
    fn report(&mut self) {
        // The second try is with a new shell.
        if let Err(error) = self.write().or_else(|_| self.write()) {
            tracing::warn!(%error, "adapters would outlive this process if it were killed");
        }
    }

    fn write(&mut self) -> io::Result<()> {
        let mut shell = self.shell.take().map_or_else(start, Ok)?;
        let line: String = self.groups.iter().map(|group| format!("{group} ")).chain(["\n".into()]).collect();
        let written = shell.stdin.as_ref().map_or(Ok(()), |mut pipe| pipe.write_all(line.as_bytes()));
        if written.is_ok() {
            self.shell = Some(shell);
        } else {
            shell.kill()?;
            shell.wait()?;
        }
        written
    }
}

fn start() -> io::Result<Child> {
    let mut command = Command::new("/bin/sh");
    // In a group of its own, it survives a signal to Crier's.
    command.args(["-c", SCRIPT]).env_clear().current_dir("/").process_group(0);
    let shell = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    if let Some(pipe) = &shell.stdin {
        rustix::io::ioctl_fionbio(pipe, true)?;
    }
    Ok(shell)
}
