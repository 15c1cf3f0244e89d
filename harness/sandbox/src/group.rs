//! A child process and all its descendants, which end together.

use std::io;
use std::process::{ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::net::unix::pipe;
use tokio::process::{Child, ChildStdin, Command};

/// A running program. All of it is killed when this is dropped, or when the drill is killed.
pub struct Group {
    child: Child,
    guardian: Child,
}

/// The ids of a [`Group`], which are good until that is killed.
#[derive(Clone, Copy)]
pub struct Members {
    /// The process that was started.
    pub first: u32,
    guardian: Pid,
}

/// A signal can fail only because its process has just ended.
impl Members {
    /// Freezes the program.
    pub fn stop(&self) {
        let _ = kill_process_group(self.guardian, Signal::STOP);
        let _ = kill_process(self.guardian, Signal::CONT);
    }

    /// Lets it go on.
    pub fn resume(&self) {
        let _ = kill_process_group(self.guardian, Signal::CONT);
    }
}

impl Group {
    /// Starts `command` outside any sandbox, and gives its standard output and error as one stream.
    pub fn start(command: Command) -> io::Result<(Self, pipe::Receiver)> {
        Self::start_by(command, Command::spawn)
    }

    pub(crate) fn start_by(
        mut command: Command,
        spawn: impl FnOnce(&mut Command) -> io::Result<Child>,
    ) -> io::Result<(Self, pipe::Receiver)> {
        // Far above any real limit, and below the value that means none.
        let mark = uuid::Uuid::new_v4().as_u64_pair().1 >> 2 | 1 << 62;
        let guardian = Command::new("/bin/sh")
            .args(["-c", include_str!("guardian.sh"), "dlq-drill-guardian", &mark.to_string()])
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let (output, writer) = io::pipe()?;
        command
            .env("DLQ_DRILL_PROCESS", mark.to_string())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .process_group(guardian.id().unwrap_or(0) as i32)
            .kill_on_drop(true);
        let child = spawn(&mut command)?;
        mark_descendants(&child, mark);
        Ok((Self { child, guardian }, pipe::Receiver::from_owned_fd(output.into())?))
    }

    /// None once the first process has ended.
    pub fn members(&self) -> Option<Members> {
        Some(Members {
            first: self.child.id()?,
            guardian: Pid::from_raw(self.guardian.id()? as i32)?,
        })
    }

    /// Its standard input, if that is a pipe.
    pub fn take_input(&mut self) -> Option<ChildStdin> {
        self.child.stdin.take()
    }

    /// Waits for the first process to end.
    pub async fn exit(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// SIGTERM goes to the first process alone, as in a container.
    pub fn terminate(&self) {
        if let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id as i32)) {
            // It can fail only because the process has just ended.
            let _ = kill_process(pid, Signal::TERM);
        }
    }

    /// Returns when whatever is left has been killed.
    pub async fn kill(mut self) {
        let _ = self.child.kill().await;
        // Waiting closes the guardian's input.
        let _ = self.guardian.wait().await;
    }
}

/// Gives `child` a mark that all its descendants inherit, even those that leave its group and clear
/// their environment: the limit on file locks, which Linux shows in /proc and has not enforced since
/// version 2.4.
#[cfg(target_os = "linux")]
fn mark_descendants(child: &Child, mark: u64) {
    use rustix::process::{Resource, Rlimit, prlimit};
    let limit = Rlimit { current: Some(mark), maximum: Some(mark) };
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id as i32))
        && let Err(error) = prlimit(Some(pid), Resource::Locks, limit)
    {
        tracing::debug!(%error, "descendants can be found only by their environment");
    }
}

#[cfg(not(target_os = "linux"))]
fn mark_descendants(_: &Child, _: u64) {}
