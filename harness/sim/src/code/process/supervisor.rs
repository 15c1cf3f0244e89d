//! One process from its start to its end: its connections, its signals and its output.

use std::sync::Arc;
use std::time::Duration;

use dlq_drill_core::time::spell;
use dlq_drill_sandbox::Group;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::connections::Connections;
use super::monitor::STARTUP;
use super::session::Session;
use super::wake_on_io::WakeOnIo;
use crate::control::Reason;

/// A longer line is kept as several.
const LONGEST_LINE: u64 = 2000;
/// More than either of these from one process is a flood.
const MOST_LINES: usize = 1_000_000;
const MOST_BYTES: usize = 64 << 20;
/// Something that has escaped the kill may hold the pipe open.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// A process ended with this status, which is not 0.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Failed(String);

/// Serves the process until it ends or `kill` is cancelled. Only if it ends is `exit` told.
pub(super) async fn supervise(
    session: Arc<Session>,
    mut group: Group,
    output: pipe::Receiver,
    mut connections: Connections,
    kill: CancellationToken,
    exit: oneshot::Sender<Result<(), Failed>>,
) {
    let monitor = &session.monitor;
    let kernel = &monitor.kernel;
    let (has_read, reader) = oneshot::channel::<()>();
    let reading = read(session.clone(), output);
    kernel.spawn(async move {
        reading.await;
        drop(has_read);
    });
    let mut service =
        Box::pin(async { tokio::join!(connections.serve(), await_first_call(&session)) });
    let mut terminating = None;
    let status = loop {
        tokio::select! {
            biased;
            () = kill.cancelled() => break None,
            status = group.exit() => break Some(status),
            () = session.stopping.cancelled(), if terminating.is_none() => {
                // What it does in its grace period, it does on its own clock.
                terminating = Some(monitor.keep_real_time(Reason::Running));
                session.process_clock.note_wake();
                group.terminate();
            }
            _ = &mut service => unreachable!("connections are served for ever"),
        }
    };
    let _ending = monitor.keep_real_time(Reason::Changing);
    session.process_clock.close();
    session.waits.close();
    group.kill().await;
    drop(service);
    connections.finish();
    let _ = tokio::time::timeout(LAST_WORDS, reader).await;

    let Some(status) = status else { return };
    let is_success = status.as_ref().is_ok_and(|status| status.success());
    let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
    // A crash fault breaks the connection just before it kills, and the process may be quicker.
    if terminating.is_none() && !kill.is_cancelled() {
        session.note_exit(&status, is_success);
    }
    let _ = exit.send(if is_success { Ok(()) } else { Err(Failed(status)) });
}

/// The run waits for a process that is starting. A program that never calls must not leave the drill
/// waiting, or let it pass.
async fn await_first_call(session: &Session) {
    let monitor = &session.monitor;
    let kernel = &monitor.kernel;
    session.must_call.cancelled().await;
    let _guards = (kernel.busy(), monitor.keep_real_time(Reason::Running));
    session.has_called.run_until_cancelled(kernel.clock().sleep(STARTUP)).await;
    if !monitor.heard.is_cancelled() {
        let what = format!(
            "made no call to the drill in {}; check that it polls its queue, or asks for invocations if it is a Lambda runtime",
            spell(STARTUP)
        );
        monitor.give_up(&what);
    }
}

/// Keeps what the process prints, without its colours.
async fn read(session: Arc<Session>, output: pipe::Receiver) {
    let monitor = &session.monitor;
    let mut reader = BufReader::new(WakeOnIo::new(output, &session.process_clock));
    let mut line = Vec::new();
    let mut bytes = 0;
    for _ in 0..=MOST_LINES {
        line.clear();
        match (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut line).await {
            Ok(0) | Err(_) => return,
            Ok(length) => bytes += length,
        }
        let text = String::from_utf8_lossy(line.trim_ascii_end());
        let text = anstream::adapter::strip_str(&text).to_string();
        session.keep_line(text);
        if bytes > MOST_BYTES {
            break;
        }
    }
    let what = "flooded its output, with more than a million lines or 64 MiB; make it print less";
    monitor.give_up(what);
}
