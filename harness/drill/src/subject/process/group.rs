//! A child process and all its descendants, which end together.

use std::io;
use std::process::{ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tokio::net::unix::pipe;
use tokio::process::{Child, ChildStdin, Command};

pub(super) struct Group {
    child: Child,
    guardian: Child,
}

impl Group {
    /// Starts `command`, and gives its standard output and error as one stream.
    pub fn start(mut command: Command) -> io::Result<(Self, pipe::Receiver)> {
        let mark = uuid::Uuid::new_v4().to_string();
        let guardian = Command::new("/bin/sh")
            .args(["-c", include_str!("guardian.sh"), "dlq-drill-guardian", &mark])
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let (output, writer) = io::pipe()?;
        let child = command
            .env("DLQ_DRILL_PROCESS", mark)
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .process_group(guardian.id().unwrap_or(0) as i32)
            .kill_on_drop(true)
            .spawn()?;
        Ok((Self { child, guardian }, pipe::Receiver::from_owned_fd(output.into())?))
    }

    pub fn take_input(&mut self) -> Option<ChildStdin> {
        self.child.stdin.take()
    }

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
