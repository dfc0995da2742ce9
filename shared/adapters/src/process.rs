//! Runs one program to its end, within a time and an amount of output.

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use crate::sandbox::Sandbox;
use crate::watchdog::Watched;

const MAX_STDOUT_BYTES: usize = 1024 * 1024;
/// Only the end of standard error is kept, which is where a traceback is.
const KEPT_STDERR_BYTES: usize = 16 * 1024;
/// How long to read on after the group is dead, in case a process that left it holds the pipes.
const DRAIN_LIMIT: Duration = Duration::from_secs(1);

pub(crate) enum End {
    Exited(ExitStatus),
    TimedOut,
    TooMuchOutput,
    /// It started, and how it ended cannot be learnt.
    Lost,
}

impl End {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Exited(status) if status.success())
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Exited(status) => format!("ended with {status}"),
            Self::TimedOut => "ran past its time limit".into(),
            Self::TooMuchOutput => "wrote more than 1 MiB".into(),
            Self::Lost => "ended in an unknown way".into(),
        }
    }
}

pub(crate) struct Output {
    pub end: End,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// A command that has none of Crier's environment but the variables that `keep` picks.
pub(crate) fn command(program: impl AsRef<OsStr>, keep: impl Fn(&str) -> bool) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(variables(keep));
    command
}

pub(crate) fn variables(keep: impl Fn(&str) -> bool) -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(move |(name, _)| name.to_str().is_some_and(&keep))
}

/// A process and all that it started. They die with this value, so a cancelled call leaves nothing.
struct Group {
    leader: Child,
    id: Option<Pid>,
}

impl Group {
    fn start(mut command: Command) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let leader = command.spawn()?;
        let id = leader.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self { leader, id })
    }

    fn kill(&mut self) {
        if let Some(id) = self.id.take() {
            // It fails when the group is already empty.
            let _ = rustix::process::kill_process_group(id, Signal::KILL);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

/// An error means that the program never started.
pub(crate) async fn run(
    command: Command,
    sandbox: Option<Sandbox>,
    input: &[u8],
    limit: Duration,
) -> io::Result<Output> {
    let mut group = match sandbox {
        Some(sandbox) => sandbox.run(|| Group::start(command)).await?,
        None => Group::start(command)?,
    };
    let _watched = group.id.map(Watched::new);
    let leader = &mut group.leader;
    let (Some(mut stdin), Some(stdout_pipe), Some(stderr_pipe)) =
        (leader.stdin.take(), leader.stdout.take(), leader.stderr.take())
    else {
        unreachable!("all three are piped")
    };
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let end = {
        let write = async move {
            // A program may exit without reading; its exit then tells what happened.
            let _ = stdin.write_all(input).await;
            Ok(())
        };
        let pipes = async {
            tokio::try_join!(write, read_all(stdout_pipe, &mut stdout), read_tail(stderr_pipe, &mut stderr))
        };
        tokio::pin!(pipes);
        let deadline = tokio::time::sleep(limit);
        tokio::pin!(deadline);
        let mut drained = false;
        let mut end = loop {
            tokio::select! {
                status = group.leader.wait() => break status.map_or(End::Lost, End::Exited),
                () = &mut deadline => break End::TimedOut,
                read = &mut pipes, if !drained => {
                    drained = true;
                    if let Err(end) = read {
                        break end;
                    }
                }
            }
        };
        group.kill();
        if !drained && let Ok(Err(late)) = tokio::time::timeout(DRAIN_LIMIT, pipes).await {
            end = late;
        }
        end
    };
    Ok(Output { end, stdout, stderr })
}

async fn read_all(mut pipe: impl AsyncRead + Unpin, into: &mut Vec<u8>) -> Result<(), End> {
    into.reserve(4096);
    while pipe.read_buf(into).await.map_err(|_| End::Lost)? > 0 {
        if into.len() > MAX_STDOUT_BYTES {
            return Err(End::TooMuchOutput);
        }
    }
    Ok(())
}

async fn read_tail(mut pipe: impl AsyncRead + Unpin, into: &mut Vec<u8>) -> Result<(), End> {
    into.reserve(2 * KEPT_STDERR_BYTES);
    while pipe.read_buf(into).await.map_err(|_| End::Lost)? > 0 {
        into.drain(..into.len().saturating_sub(KEPT_STDERR_BYTES));
    }
    Ok(())
}
