//! Standard output and error. Colour is kept only where it is wanted, and a reader that has gone
//! away, as `head` does, stops neither the drills nor their reports.
//!
//! `println!` panics when it cannot write, so the command prints through here. Any failure other
//! than a closed pipe is reported once and remembered, and [`exit`] adds it to the status at the
//! end.

use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Exit, Stop};

static OUTPUT_FAILED: AtomicBool = AtomicBool::new(false);

/// Writes to standard output, which is for results.
pub(super) fn print(text: &str) {
    write(anstream::stdout().lock(), text);
}

/// The same for the user's own text, of which a program must get every byte, and a terminal none that it would obey.
pub(super) fn print_exactly(text: &str) {
    if std::io::stdout().is_terminal() {
        text.lines()
            .for_each(|line| print(&format!("{}\n", dlq_drill_core::text::printable(line))));
    } else {
        write(std::io::stdout().lock(), text);
    }
}

fn write(mut out: impl Write, text: &str) {
    let error = out.write_all(text.as_bytes()).and_then(|()| out.flush()).err();
    if let Some(error) = error.filter(|error| error.kind() != ErrorKind::BrokenPipe)
        && !OUTPUT_FAILED.swap(true, Ordering::Relaxed)
    {
        complain(&Exit::CouldNotRun.because(format!("cannot write to standard output: {error}")));
    }
}

/// Writes to standard error. If that fails, there is nowhere left to say so.
pub(super) fn note(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Prints why something stopped, and gives the status that this earns.
pub(super) fn complain(stop: &Stop) -> Exit {
    note(&format!("{}\n", stop.message));
    stop.exit
}

/// The status that printing alone has earned.
pub(super) fn exit() -> Exit {
    if OUTPUT_FAILED.load(Ordering::Relaxed) { Exit::CouldNotRun } else { Exit::Passed }
}
