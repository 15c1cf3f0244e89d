//! Fixes for events that were lost, aged out, stuck or parked.
//!
//! An event survives only if it always has somewhere to go, and can stay there until the trouble is
//! over. Most remedies add the missing place or lengthen its retention. Each tries the simplest
//! setting first, and passes over one that is already set or at AWS's limit.

use dlq_drill_core::scenario::Trigger;
use dlq_drill_core::scenario::spec::StreamKind;
use dlq_drill_core::scenario::spec::places::queue::MAX_RETENTION;
use dlq_drill_core::scenario::spec::places::stream::MAX_KINESIS_RETENTION;
use dlq_drill_core::time::{DAY, MINUTE};
use dlq_drill_core::units::Span;

use super::change::round_down;
use super::change::{longest_retention, on_actor, on_relay, on_relay_named, spool, ticks};
use super::dead_letters::{
    dead_letter_target, dead_letter_to, longest_fault, new_redrive, parking_lot,
};
use super::routing::way_back;
use super::unfinished;
use super::{Case, Change, Remedy, in_code, in_yaml};
use crate::Measure;

/// The code was done with an event that it had never tried to send.
pub(super) fn never_published(case: &Case) -> Remedy {
    let actor = case.actor();
    let is_fifo = case.spec.queues.get(case.place()).is_some_and(|queue| queue.fifo);
    in_code(match (actor, case.clues.has_failed_neighbour) {
        ("producer", _) => "In `producer`, send every event that it reads, and flush what it buffers before it ends.".into(),
        (_, true) if is_fifo => format!(
            "In `{actor}`, report the messages that it skips after a failure too: Lambda deletes every one that `batchItemFailures` leaves out."
        ),
        (_, true) => format!("In `{actor}`, report every record that it has not published: Lambda takes the others for done."),
        (_, false) => format!("In `{actor}`, publish every record of the batch, wait for each before returning, and fail if one is skipped."),
    })
}

/// The function reported a failed item, and Lambda took the invocation for a success.
pub(super) fn report_ignored(case: &Case) -> Remedy {
    match case.relay().map(|relay| case.spec.trigger(relay)) {
        Some(Trigger::Async) => in_code(format!(
            "In `{}`, return an error: an asynchronous invocation has no batch to report on.",
            case.actor()
        )),
        _ => in_yaml(
            "Turn on `report_item_failures`, or Lambda ignores what the function returns.",
            [on_relay(case, "lambda.report_item_failures", true)],
        ),
    }
}

/// Lambda ran out of retries or time.
pub(super) fn given_up(case: &Case) -> Remedy {
    let Some(relay) = case.relay() else { return unfinished() };
    let lead = "Give the event somewhere to go before Lambda gives up on it";
    let has_no_target =
        relay.lambda.on_failure.is_none() && relay.lambda.dead_letter_queue.is_none();
    let can_catch = case.spec.trigger(relay) == Trigger::Async && has_no_target;
    match dead_letter_to(case).filter(|_| !(can_catch && case.is_own_code(&relay.name))) {
        Some(yaml) => in_yaml(format!("{lead}: set `dead_letter_to`."), yaml),
        None if can_catch => in_yaml(
            format!("{lead}: set `on_failure`, which needs no help from the code."),
            dead_letter_target(case, false).by(|queue| on_relay(case, "lambda.on_failure", queue)),
        ),
        None => in_code(
            "The code never got the event into a queue before Lambda gave up. Fix what its story shows, or let Lambda retry for longer.",
        ),
    }
}

/// Lambda's own write to a dead-letter queue or a failure destination failed.
pub(super) fn unsaved(case: &Case) -> Remedy {
    match dead_letter_to(case) {
        Some(yaml) => in_yaml(
            "Lambda tries that write once. Use `dead_letter_to`, which fails the invocation when its own send fails, on a source that keeps retrying.",
            yaml,
        ),
        None => in_code(
            "Lambda tries that write once, and no code can help it. Read from a source that keeps retrying, such as a queue.",
        ),
    }
}

/// The event never got from the producer into the pipeline.
pub(super) fn unsent(case: &Case) -> Remedy {
    let mut destinations =
        case.spec.events.iter().filter_map(|events| case.spec.destination(events));
    if case.spec.producer.spool || !destinations.any(|name| case.spec.can_refuse_sends(name)) {
        return in_code(
            "Have the producer write each event down before it sends it. The built-in one does that only where a send can fail.",
        );
    }
    in_yaml(
        "Turn on the producer's `spool`: no dead-letter queue can catch a send that never arrived.",
        [spool(case)],
    )
}

/// The event expired in a queue or a stream, or nearly did.
pub(super) fn retention(case: &Case) -> Remedy {
    let place = case.place();
    if case.spec.streams.contains_key(place) {
        return outlive_the_stream(case);
    }
    let Some(queue) = case.spec.queues.get(place) else {
        return in_code(format!(
            "In the code that makes `{place}`, give it a longer `MessageRetentionPeriod`."
        ));
    };
    let retention =
        case.pipeline.place(case.pipeline.place_id(place)).queue().map(|role| role.retention);
    if retention != Some(queue.retention.0) {
        return in_code(format!(
            "The code changes the retention of `{place}`. Make it set a longer one, or leave it alone."
        ));
    } else if queue.retention.0 == MAX_RETENTION {
        return in_code(format!(
            "`{place}` has SQS's longest `retention` already. Move the events somewhere lasting before it ends."
        ));
    }
    let is_moved_to = case.spec.queues.values().any(|source| {
        !source.fifo && source.dead_letter.as_ref().is_some_and(|policy| *policy.queue == *place)
    });
    let note = if is_moved_to { " Time spent in the source queue counts against it." } else { "" };
    in_yaml(
        format!(
            "Raise the `retention` of `{place}` past the longest outage that you must survive.{note}"
        ),
        [longest_retention(place)],
    )
}

/// The event stayed in a stream, or only a pointer to it was put aside.
pub(super) fn outlive_the_stream(case: &Case) -> Remedy {
    if let Some(yaml) = dead_letter_to(case) {
        return in_yaml(
            "Set `dead_letter_to`, so that the events themselves go to a queue that outlives the stream, and drain that queue.",
            yaml,
        );
    }
    let stream = case.way().find_map(|name| case.spec.streams.get_key_value(name));
    let longer = |kind| if kind == StreamKind::Kinesis { MAX_KINESIS_RETENTION } else { DAY };
    match stream.filter(|(_, stream)| stream.retention.0 < longer(stream.kind) && !case.is_lethal())
    {
        Some((name, stream)) => in_yaml(
            format!(
                "The relay could not get the event out of `{name}` in time. Raise its `retention`."
            ),
            [Change::of_place(
                "streams",
                name,
                "retention",
                Span((7 * stream.retention.0).next_multiple_of(DAY).min(longer(stream.kind))),
            )],
        ),
        None => in_code(
            "The relay never got the event out of the stream. Fix what its story shows: a pointer is of no use once its records expire.",
        ),
    }
}

/// Poison needs a way out, to a queue that nothing reads.
pub(super) fn discard_path(case: &Case) -> Remedy {
    use Measure::*;
    if matches!(case.measure, Parked | HealthyParked | DeadLettered | HealthyDeadLettered) {
        return in_code(
            "The target will never take these. Fix the events, or raise its `max_size` if they are only too large.",
        );
    }
    let place = case.place();

    let words =
        "Give poison a way out: set `rejects_to` to a queue that nothing reads, and alarm on it.";
    // A redrive that feeds a relay is never told of a rejection. That relay is.
    let fed = case.redrive().into_iter().flat_map(|redrive| redrive.targets());
    let mut readers = fed
        .flat_map(|to| case.spec.relay.iter().filter(move |relay| relay.from.as_ref() == Some(to)));
    if let Some(relay) = readers.find(|relay| relay.rejects_to.is_none() && relay.pipe.is_none())
        && !case.is_lethal()
    {
        return in_yaml(
            words,
            parking_lot(case, false)
                .by(|queue| on_relay_named(case, &relay.name, "rejects_to", queue)),
        );
    }
    let rejects_to = case
        .redrive()
        .map(|redrive| &redrive.rejects_to)
        .or(case.relay().filter(|relay| relay.pipe.is_none()).map(|relay| &relay.rejects_to));
    if rejects_to.is_some_and(Option::is_none) && !case.is_lethal() {
        return in_yaml(
            words,
            parking_lot(case, false).by(|queue| on_actor(case, "rejects_to", queue)),
        );
    }
    match case.spec.queues.get(place) {
        Some(queue) if queue.dead_letter.is_none() => in_yaml(
            format!(
                "The code cannot put this event aside, so let SQS do it: give `{place}` a `dead_letter` policy."
            ),
            parking_lot(case, queue.fifo).by_policy_of(place),
        ),
        _ => in_code(
            "The event never reached a queue that nothing reads. Its story shows where it went round, or which send failed.",
        ),
    }
}

/// The event lay in a queue that has a reader, and was never received.
pub(super) fn never_drained(case: &Case) -> Remedy {
    let place = case.place();
    if case.spec.queues.get(place).is_some_and(|queue| queue.delay.0 >= queue.retention.0) {
        return in_yaml(
            format!(
                "The `delay` of `{place}` hides each message until its `retention` is over. Shorten the one or raise the other."
            ),
            [longest_retention(place)],
        );
    }

    let obstacle = match case.clues.paused {
        Some(reader) => Some(format!("`{}` was paused", case.pipeline.actor(reader))),
        None => case.clues.is_unreachable.then(|| format!("Receives from `{place}` failed")),
    };
    if let Some(obstacle) = obstacle {
        let remedy = if case.measure == Measure::AgedOut { retention(case) } else { unfinished() };
        return Remedy {
            fix: format!("{obstacle} while the event waited. {}", remedy.fix),
            ..remedy
        };
    }
    let Some(redrive) = case.redrive() else {
        return in_code(format!(
            "Nothing took events from `{place}` in all that time. Check that its relay receives from it."
        ));
    };
    let every = (case.spec.queues[&redrive.from].retention.0 / 10).min(5 * MINUTE);
    let lead = format!("`{}` took nothing from `{place}` in all that time.", redrive.name);
    if redrive.cron.longest_gap() <= every {
        return in_code(format!(
            "{lead} Check that it receives from that queue, and that `max_time` leaves it a tick."
        ));
    }
    in_yaml(
        format!(
            "{lead} Check that it receives from that queue, and that `cron` ticks well within its `retention`."
        ),
        [ticks(case, redrive, round_down(every))],
    )
}

/// The event came to rest in `place`.
pub(super) fn add_redrive(case: &Case, place: &str) -> Remedy {
    if case.spec.buckets.contains_key(place) {
        return in_code(format!(
            "Nothing reads `{place}`. Have it `notify` a relay that sends the events on, or replay them by hand."
        ));
    }
    if case.sink == Some(place) {
        return in_code(format!(
            "A route leads to `{place}`, and nothing reads it. Add its relay, or if it is someone else's queue, give it `sink: true`."
        ));
    }
    if case.spec.redrive.iter().any(|redrive| *redrive.from == *place) {
        return in_code(format!(
            "The event was sent to `{place}`, which is drained. Check the bound in `expect.{}`.",
            case.measure
        ));
    }
    in_yaml(
        format!(
            "Nothing reads `{place}`. Add a `redrive`, or alarm on it and empty it within its `retention`."
        ),
        new_redrive(case, place, way_back(case, place)),
    )
}

/// SQS dead-lettered the event, since it had been received too often.
pub(super) fn max_receives(case: &Case) -> Remedy {
    let place = case.place();
    let policy_of = |name| Some((name, case.spec.queues.get(name)?.dead_letter.as_ref()?));
    let source = case.way().filter_map(policy_of).find(|(_, policy)| *policy.queue == *place);
    if case.clues.poison.is_some() {
        return in_code(
            "No number of receives would deliver these. Fix the events, or allow for poison in the bound.",
        );
    }
    // Enough for twice the longest fault, if SQS allows so many.
    let enough = source.and_then(|(source, policy)| {
        let needed = 2 * longest_fault(case) / case.spec.queues[source].visibility_timeout.0.max(1);
        let least = needed.max(u64::from(policy.max_receives) * 2);
        Some((source, [10, 20, 50, 100, 200, 500, 1000].into_iter().find(|count| *count >= least)?))
    });
    let Some((source, more)) = enough else { return add_redrive(case, place) };
    let is_drained = case.spec.redrive.iter().any(|redrive| *redrive.from == *place);
    let or_drain =
        if is_drained { String::new() } else { format!(", or add a `redrive` from `{place}`") };
    in_yaml(
        format!(
            "Raise `max_receives` on `{source}` until it times `visibility_timeout` outlasts an outage{or_drain}."
        ),
        [Change::of_place("queues", source, "dead_letter.max_receives", more)],
    )
}

/// The built-in code ran out of attempts, and dead-lettered the event.
pub(super) fn longer_ladder(case: &Case) -> Remedy {
    let is_function = case.relay().is_some_and(|relay| relay.worker.is_none());
    let timeout = if is_function { ", and the function's `timeout` with it" } else { "" };
    let attempts = case.relay().map_or(3, |relay| relay.retry.attempts) + 3;
    in_yaml(
        format!("Retry for longer before dead-lettering: raise `retry.attempts`{timeout}."),
        [on_relay(case, "retry.attempts", attempts)],
    )
}
