//! The wait for sleeping threads of the user's workers and producer, which may yet act on an event.

use std::ops::Range;

use dlq_drill_core::time::{DAY, HOUR, Millis};

use crate::kernel::{Dealings, Kernel};

/// How long code is given after it last had to do with an event. Timers within a program cannot all
/// be seen from outside it.
const QUIET: Millis = HOUR;
/// A longer wait is a program's way to say "for ever".
const LONGEST_SLEEP: Millis = 7 * DAY;

/// Returns once the code has left events alone for an hour, and each longer sleep that it began while
/// it had one has ended. `waits` gives the start and the end of each of its present waits.
pub(crate) async fn outlast(kernel: &Kernel, waits: impl Fn() -> Vec<Range<Millis>>) {
    let patience = kernel.spec().patience.0;
    while let Some(seen @ Dealings { first, last }) = kernel.dealings() {
        // An event loop begins its wait anew after each poll, so this must be asked soon.
        let began_by = kernel.now().max(last + patience).min(last + QUIET);
        let is_about_events = |wait: &Range<Millis>| {
            (first..=began_by).contains(&wait.start) && wait.end - wait.start <= LONGEST_SLEEP
        };
        let ends = waits().into_iter().filter(is_about_events).map(|wait| wait.end + patience);
        kernel.clock().sleep_until(ends.fold(last + QUIET, Millis::max)).await;
        if kernel.dealings() == Some(seen) {
            return;
        }
    }
}
