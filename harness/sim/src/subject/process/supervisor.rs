//! One process from its start to its end: its sockets, its signals and its output.

use std::sync::Arc;
use std::time::Duration;

use dlq_drill_core::time::{Millis, SECOND, spell};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::net::unix::pipe;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::group::Group;
use super::session::Session;
use crate::control::{Line, Reason};
use crate::subject::listener::listen;

/// How long a program may take over its first call.
pub(crate) const STARTUP: Millis = 30 * SECOND;
/// A longer line is kept as several.
const LONGEST_LINE: u64 = 2000;
/// More than either of these from one process is a flood.
const MOST_LINES: usize = 1_000_000;
const MOST_BYTES: usize = 64 << 20;
/// Something that has escaped the kill may hold the pipe open.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub(super) async fn supervise(
    session: Arc<Session>,
    mut group: Group,
    output: pipe::Receiver,
    [aws, bus]: [TcpListener; 2],
    kill: CancellationToken,
    exit: oneshot::Sender<Result<(), String>>,
) {
    let (launcher, kernel) = (&session.launcher, &session.launcher.kernel);
    let (has_read, reader) = oneshot::channel::<()>();
    let reading = read(session.clone(), output);
    kernel.spawn(async move {
        reading.await;
        drop(has_read);
    });
    let [on_aws, on_bus] = [session.clone(), session.clone()];
    let mut service = std::pin::pin!(async {
        tokio::join!(
            listen(kernel, aws, move |head, body| on_aws.clone().answer_aws(head, body)),
            listen(kernel, bus, move |head, body| on_bus.clone().answer_bus(head, body)),
            await_first_call(&session),
        )
    });
    let mut terminating = None;
    let status = loop {
        tokio::select! {
            biased;
            () = kill.cancelled() => break None,
            status = group.exit() => break Some(status),
            () = session.stopping.cancelled(), if terminating.is_none() => {
                // What it does in its grace period, it does on its own clock.
                terminating = Some(kernel.journal.skipping.hold(launcher.actor, Reason::Running));
                group.terminate();
            }
            _ = &mut service => unreachable!("the sockets are served for ever"),
        }
    };
    let _ending = kernel.journal.skipping.hold(launcher.actor, Reason::Running);
    session.close();
    group.kill().await;
    let _ = tokio::time::timeout(LAST_WORDS, reader).await;

    let Some(status) = status else { return };
    let is_success = status.as_ref().is_ok_and(|it| it.success());
    let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
    // A crash fault breaks the connection just before it kills, and the process may be quicker.
    if terminating.is_none() && !kill.is_cancelled() {
        launcher.note_exit(&status, is_success);
    }
    let _ = exit.send(if is_success { Ok(()) } else { Err(status) });
}

/// The run waits for a process that is starting. A program that never calls must not leave the drill waiting, or let it pass.
async fn await_first_call(session: &Session) {
    let (launcher, kernel) = (&session.launcher, &session.launcher.kernel);
    session.must_call.cancelled().await;
    let _guards = (kernel.busy(), kernel.journal.skipping.hold(launcher.actor, Reason::Running));
    session.has_called.run_until_cancelled(kernel.clock.sleep(STARTUP)).await;
    if !launcher.heard.is_cancelled() {
        let what = format!(
            "made no call to the drill in {}; check that its SDK reads AWS_ENDPOINT_URL, or give it `{{{{sqs.url}}}}`",
            spell(STARTUP)
        );
        kernel.journal.abort(launcher.complaint(&what));
    }
}

async fn read(session: Arc<Session>, output: pipe::Receiver) {
    let (launcher, kernel) = (&session.launcher, &session.launcher.kernel);
    let (mut reader, mut line, mut bytes) = (BufReader::new(output), Vec::new(), 0);
    for _ in 0..=MOST_LINES {
        line.clear();
        match (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut line).await {
            Ok(0) | Err(_) => return,
            Ok(length) => bytes += length,
        }
        let text = String::from_utf8_lossy(line.trim_ascii_end());
        let text = anstream::adapter::strip_str(&text).to_string();
        kernel
            .journal
            .output
            .lock()
            .push(launcher.actor, Line { at: kernel.now(), process: session.number, text });
        if bytes > MOST_BYTES {
            break;
        }
    }
    let what = "flooded its output, with more than a million lines or 64 MiB; make it print less";
    kernel.journal.abort(launcher.complaint(what));
}
