//! Fixes for duplicates and for events out of order.
//!
//! Delivery is at least once, so a setting can make repeats rarer but never rule them out. Most
//! come from a time-out that ends while the work is still succeeding. The remedy is then a multiple
//! of the present value, within AWS's limit.

use dlq_drill_core::pipeline::Node;
use dlq_drill_core::scenario::Trigger;
use dlq_drill_core::scenario::spec::Relay;
use dlq_drill_core::scenario::spec::places::queue::MAX_VISIBILITY_TIMEOUT;
use dlq_drill_core::units::Span;

use super::change::round_up;
use super::change::{on_actor, on_redrive, on_relay};
use super::dead_letters::dead_letter_to;
use super::{Case, Change, IDEMPOTENT, Remedy, in_code, in_yaml};
use crate::{Cause, Measure};

/// The bus took the event after the caller had stopped waiting.
pub(super) fn publish_timed_out(case: &Case) -> Remedy {
    let is_function =
        case.redrive().is_none() && case.relay().is_some_and(|relay| relay.worker.is_none());
    let room = if is_function { ", and leave time for it in the function" } else { "" };
    in_yaml(
        format!("Set `retry.timeout` above the bus's slowest reply{room}. {IDEMPOTENT}"),
        [on_actor(case, "retry.timeout", round_up(case.retry_timeout() * 4))],
    )
}

/// The function ran out of time.
pub(super) fn longer_timeout(case: &Case) -> Remedy {
    let longer = round_up(case.lambda_timeout() * 4).0.min(case.longest_timeout());
    let has_batches =
        case.relay().is_some_and(|relay| relay.from.is_some() && relay.lambda.batch != Some(1));
    if longer <= case.lambda_timeout() {
        return in_code(format!(
            "Make the function stop before its time-out, and report what it has not done. {IDEMPOTENT}"
        ));
    }
    in_yaml(
        format!(
            "Raise `lambda.timeout`{}.",
            if has_batches { ", or lower `lambda.batch`" } else { "" }
        ),
        [on_relay(case, "lambda.timeout", Span(longer))],
    )
}

/// `words`, and what the user's code must do for them to come true.
pub(super) fn report_items(case: &Case, words: &str) -> Remedy {
    let own = case.relay().map(|relay| &relay.name).filter(|name| case.is_own_code(name));
    let own_part = own.map(|name| format!(" `{name}` must then return the failed items in `batchItemFailures`, and not raise an error."));
    let change = on_relay(case, "lambda.report_item_failures", true);
    Remedy {
        needs_code: own.is_some(),
        ..in_yaml(format!("{words}{}", own_part.unwrap_or_default()), [change])
    }
}

/// The event came back with a batch that failed. What helps depends on the kind of source.
pub(super) fn batch_retried(case: &Case) -> Remedy {
    let actor = case.actor();
    let relay = case.relay().filter(|_| case.redrive().is_none());
    // Lambda's own errors are about the reply, and with no fault nothing but the code can have failed.
    let is_unprovoked = |error: &&str| {
        let is_of_reply =
            error.starts_with("Function.") || error.starts_with("Runtime.MarshalError");
        case.is_own_code(actor) && (is_of_reply || case.spec.faults.is_empty())
    };
    let error = case.clues.tries.as_ref().and_then(|tries| tries.error.as_deref());
    if let Some(error) = error.filter(is_unprovoked) {
        return in_code(format!(
            "`{actor}` failed after it had delivered the event. Fix this error: {}.",
            error.trim_end_matches('.')
        ));
    }
    match relay.map(|relay| (case.spec.trigger(relay), relay.lambda.report_item_failures)) {
        Some((Trigger::Queue, false)) => report_items(
            case,
            "Turn on `report_item_failures`, so that only the failed messages come back.",
        ),
        Some((Trigger::Queue, true)) => in_code(format!(
            "In `{actor}`, return only the failed items in `batchItemFailures`: an error, or an id that is not of the batch, brings all of it back."
        )),
        Some((Trigger::Stream, _)) => match dead_letter_to(case) {
            Some(yaml) => in_yaml(
                "A stream repeats everything after a failed record. Set `dead_letter_to`, so that the batch can succeed.",
                yaml,
            ),
            None => in_code(format!(
                "A stream repeats everything after a failed record, and this one could not be put aside. {IDEMPOTENT}"
            )),
        },
        _ => in_code(format!(
            "`{actor}` failed after it had published the event. Let it finish with each event before it can fail on another. {IDEMPOTENT}"
        )),
    }
}

/// The message became visible again while it was still being worked on.
pub(super) fn visibility(case: &Case) -> Remedy {
    if let Some(redrive) = case.redrive().filter(|redrive| !redrive.heartbeat) {
        return in_yaml(
            "Turn on `heartbeat`, so that held messages stay hidden.",
            [on_redrive(case, redrive, "heartbeat", true)],
        );
    }
    let source = case.redrive().map(|redrive| &redrive.from).or(case.relay().map(Relay::source));
    let queue = source.and_then(|name| case.spec.queues.get_key_value(name));
    let Some((name, queue)) =
        queue.filter(|(_, queue)| queue.visibility_timeout.0 < MAX_VISIBILITY_TIMEOUT)
    else {
        return in_code(format!(
            "In `{}`, finish with a message before its visibility timeout runs out.",
            case.actor()
        ));
    };
    let longer = round_up(6 * queue.visibility_timeout.0.max(case.lambda_timeout()));
    in_yaml(
        format!(
            "Set the `visibility_timeout` of `{name}` well above the time that a batch can take."
        ),
        [Change::of_place("queues", name, "visibility_timeout", longer)],
    )
}

/// Blames the first thing that keeps no order: a standard queue, an asynchronous invocation, or
/// else the code.
pub(super) fn overtaken(case: &Case) -> Remedy {
    let or_else = "or let consumers reorder within `reorder_gap`";
    let is_standard = |name: &&str| case.spec.queues.get(*name).is_some_and(|queue| !queue.fifo);
    let is_invoked = |name: &str| case.spec.relay.iter().any(|relay| *relay.name == *name);
    in_code(if let Some(queue) = case.way().find(is_standard) {
        format!(
            "`{queue}` is a standard queue, which keeps no order. Give it `fifo: true`, {or_else}."
        )
    } else if case.way().any(is_invoked) {
        format!("Asynchronous invocation keeps no order. Read from a FIFO queue, {or_else}.")
    } else {
        format!(
            "Its source keeps a key in order, so the code lost that. In `{}`, publish a key's events one at a time and stop at its first failure, {or_else}.",
            case.actor()
        )
    })
}

/// The event was put in one place twice. What helps depends on why its sender did that.
pub(super) fn sent_twice(case: &Case) -> Remedy {
    let Some((sender, place, why)) = case.clues.resent else {
        return in_code(format!(
            "The event came by two ways, as its story shows. {IDEMPOTENT} {}",
            allow(case.measure)
        ));
    };
    let (sender, place) = (
        case.pipeline.actor(sender),
        case.pipeline.name_of_node(case.pipeline.shown(Node::Place(place))),
    );
    let lead = format!("`{sender}` sent the event to `{place}` again");
    match why {
        Some(Cause::LostAck | Cause::Crash) => at_least_once(case),
        Some(Cause::PublishTimedOut) => in_code(format!(
            "{lead} after it had stopped waiting for the reply. Let it wait longer. {IDEMPOTENT}"
        )),
        Some(_) => in_code(format!(
            "{lead}, since it was given the event again. Let it finish with each event that it has sent, as its story shows it did not. {IDEMPOTENT}"
        )),
        None if case.is_own_code(sender) => in_code(format!(
            "{lead}, though that had taken it and no reply was lost. Send each event once."
        )),
        None => in_code(format!("{lead}, as any source may. {IDEMPOTENT} {}", allow(case.measure))),
    }
}

/// For a repeat that a lost reply or a crash explains.
pub(super) fn at_least_once(case: &Case) -> Remedy {
    in_code(format!(
        "No setting prevents this: delivery is at least once. {IDEMPOTENT} {}",
        allow(case.measure)
    ))
}

pub(super) fn allow(measure: Measure) -> String {
    format!("Then allow for it in `expect.{measure}`.")
}
