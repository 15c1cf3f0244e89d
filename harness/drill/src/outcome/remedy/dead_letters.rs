//! Somewhere for an event to go, with all that must be declared for it to be of use.

use dlq_drill_core::scenario::Trigger;
use dlq_drill_core::scenario::spec::places::queue::MAX_RETENTION;
use dlq_drill_core::time::{DAY, HOUR, MINUTE, Millis};

use super::Case;
use super::change::{Change, free_name, round_down};
use super::change::{longest_retention, on_relay};

/// A queue, and the changes that make it ready.
pub(super) struct DeadLetterTarget {
    pub queue: String,
    changes: Vec<Change>,
}

impl DeadLetterTarget {
    /// All that it takes to use it, given the change that sends events there.
    pub fn by(self, sending: impl FnOnce(&str) -> Change) -> Vec<Change> {
        [sending(&self.queue)].into_iter().chain(self.changes).collect()
    }

    /// The same, as the dead-letter queue of `source`.
    pub fn by_policy_of(self, source: &str) -> Vec<Change> {
        self.by(|queue| {
            Change::of_place(
                "queues",
                source,
                "dead_letter",
                format!("{{ queue: {queue}, max_receives: 5 }}"),
            )
        })
    }
}

/// The longest that any fault with an end lasts.
pub(super) fn longest_fault(case: &Case) -> Millis {
    let windows = case.spec.faults.iter().map(|fault| fault.window());
    windows.filter_map(|window| Some(window.end? - window.start)).max().unwrap_or(0)
}

fn new_queue(case: &Case, name: &str, is_fifo: bool) -> DeadLetterTarget {
    let queue = free_name(case.spec, name);
    DeadLetterTarget { changes: vec![Change::new_queue(&queue, is_fifo)], queue }
}

/// A queue that is there already, made to outlast the faults.
fn old_queue(case: &Case, name: &str) -> DeadLetterTarget {
    let retention = case.spec.queues[name].retention.0;
    let is_short = retention < (2 * longest_fault(case)).min(MAX_RETENTION);
    DeadLetterTarget {
        queue: name.into(),
        changes: is_short.then(|| longest_retention(name)).into_iter().collect(),
    }
}

/// The queues of this type that nothing reads, and that are no sink.
fn resting<'a>(case: &'a Case, is_fifo: bool) -> impl Iterator<Item = &'a str> {
    let queues = case.spec.queues.iter().filter(move |(name, queue)| {
        queue.fifo == is_fifo && case.spec.is_resting(name) && !case.spec.sinks().contains(name)
    });
    queues.map(|(name, _)| &**name)
}

/// A queue that nothing reads, for poison.
pub(super) fn parking_lot(case: &Case, is_fifo: bool) -> DeadLetterTarget {
    resting(case, is_fifo)
        .next()
        .map_or_else(|| new_queue(case, "parking-lot", is_fifo), |name| old_queue(case, name))
}

/// A queue that is drained to `to`, which is the bus if it is none.
pub(super) fn drained(case: &Case, is_fifo: bool, to: Option<&str>) -> DeadLetterTarget {
    let mut drains =
        case.spec.redrive.iter().filter(|redrive| case.spec.queues[&redrive.from].fifo == is_fifo);
    if let Some(redrive) =
        drains.find(|redrive| redrive.targets().any(|target| **target == *to.unwrap_or("bus")))
    {
        return old_queue(case, &redrive.from);
    }
    let is_unused = |name: &&str| case.spec.dead_letter_queues().all(|used| **used != **name);
    let mut target = resting(case, is_fifo)
        .find(is_unused)
        .map_or_else(|| new_queue(case, "dlq", is_fifo), |name| old_queue(case, name));
    target.changes.extend(new_redrive(case, &target.queue, to));
    target
}

/// Where the relay should put this event: aside for good if it is poison.
pub(super) fn dead_letter_target(case: &Case, is_fifo: bool) -> DeadLetterTarget {
    dead_letter_target_before(case, is_fifo, way_on(case).as_deref())
}

/// The same, for an event that was on its way to `to`.
pub(super) fn dead_letter_target_before(
    case: &Case,
    is_fifo: bool,
    to: Option<&str>,
) -> DeadLetterTarget {
    if case.clues.poison.is_some() {
        parking_lot(case, is_fifo)
    } else {
        drained(case, is_fifo, to)
    }
}

/// Where a redrive should send what the relay could not pass on. Only built-in code may be bypassed.
pub(super) fn way_on(case: &Case) -> Option<String> {
    let relay = case.relay()?;
    let targets: Vec<&str> = relay.targets().map(|to| &**to).collect();
    let is_own = case.is_own_code(&relay.name);
    match targets[..] {
        _ if (is_own || targets.len() > 1) && case.spec.trigger(relay) != Trigger::Stream => {
            Some(relay.source().to_string())
        }
        ["bus"] => None,
        [only] => Some(only.into()),
        _ => Some(format!("[{}]", targets.join(", "))),
    }
}

/// A redrive from `queue`, which may be yet to be declared, with a way out for any poison.
pub(super) fn new_redrive(case: &Case, queue: &str, to: Option<&str>) -> Vec<Change> {
    let name = Some(free_name(case.spec, "redrive")).filter(|name| name != "redrive");
    let lot = case.spec.poisons().next().map(|_| {
        let other = resting(case, false).find(|name| *name != queue);
        other.map_or_else(|| new_queue(case, "parking-lot", false), |name| old_queue(case, name))
    });
    let time_left = case.spec.end_of_time().saturating_sub(case.spec.scripted_length());
    let every =
        round_down((time_left / 8).min(if longest_fault(case) > DAY { HOUR } else { 5 * MINUTE }));
    let keys = [
        name.map(|name| format!("name: {name}")),
        Some(format!("from: {queue}")),
        to.map(|to| format!("to: {to}")),
        Some(format!("cron: {{ every: {every} }}")),
        lot.as_ref().map(|lot| format!("rejects_to: {}", lot.queue)),
    ];
    let entry = format!("{{ {} }}", keys.into_iter().flatten().collect::<Vec<_>>().join(", "));
    let mut changes = vec![Change::new_entry("redrive", case.spec.redrive.len(), entry)];
    changes.extend(
        case.spec
            .queues
            .contains_key(queue)
            .then(|| old_queue(case, queue).changes)
            .into_iter()
            .flatten(),
    );
    changes.extend(lot.into_iter().flat_map(|lot| lot.changes));
    changes
}

/// What makes the relay dead-letter in its code, unless it does or could not.
pub(super) fn dead_letter_to(case: &Case) -> Option<Vec<Change>> {
    let relay = case.relay()?;
    let can_help = relay.dead_letter_to.is_none()
        && !relay.is_bare_pipe()
        && !case.is_lethal()
        && case.clues.paused.is_none();
    can_help.then(|| {
        dead_letter_target(case, false).by(|queue| on_relay(case, "dead_letter_to", queue))
    })
}
