//! The drills of a redrive that is the user's own. It has nothing to do until an outage has parked an event.

use dlq_drill_core::pipeline::Call;
use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::scenario::tree::{Tree, map, word};
use dlq_drill_core::time::{HOUR, MINUTE, spell};

use super::faults::with_faults;
use super::learn::first_try;
use crate::search::losses::Tried;

/// Longer than Lambda retries an asynchronous invocation for.
const UNTIL_GIVEN_UP: u64 = 7 * HOUR;

/// `calm` with its first sink down until an event is parked. None if it has no such redrive.
pub(super) fn after_an_outage(calm: &Scenario) -> Option<Tree> {
    let spec = &calm.spec;
    spec.redrive.iter().find(|it| it.run.is_some() || it.handler.is_some())?;
    let relay = spec.relay.first()?;
    let queue = spec.queues.get(relay.source());
    let tries = queue.and_then(|it| {
        Some(it.visibility_timeout.0 * u64::from(it.dead_letter.as_ref()?.max_receives))
    });
    let length = first_try(calm) + tries.unwrap_or(UNTIL_GIVEN_UP) + MINUTE;
    let keys = [("target", word(relay.targets().next()?)), ("for", word(spell(length)))];
    Some(with_faults(calm, [("outage", map(keys))]))
}

/// The drill of `parked`, once for each way in which the first of each kind of send by its redrive can fail.
pub(super) fn with_failed_sends(parked: &Tried) -> Vec<Tree> {
    let (scenario, pipeline) = (parked.drill.scenario(), &parked.run.pipeline);
    let mut trees = Vec::new();
    for call in parked.run.calls.iter().filter(|it| it.call == Call::Send && !it.is_later_attempt) {
        let by = pipeline.actor(call.by);
        if scenario.spec.redrive.iter().any(|it| *it.name == *by) {
            let keys = || {
                vec![
                    ("target", word(pipeline.name_of(call.to))),
                    ("by", word(by)),
                    ("calls", word("send")),
                    ("times", word(1)),
                ]
            };
            let denial = ("outage", map([keys(), vec![("as", word("denied"))]].concat()));
            let failed_entry = call.has_entries.then(|| ("partial_failure", map(keys())));
            trees.extend(
                [denial].into_iter().chain(failed_entry).map(|it| with_faults(scenario, [it])),
            );
        }
    }
    trees
}
