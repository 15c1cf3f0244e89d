//! Fixes for bounds on time and on load.
//!
//! Nothing is lost here: events are late, or a service is called too often. A remedy scales the
//! scenario's own value, so that it is a step in the right direction, and no promise that the bound
//! will then hold.

use dlq_drill_core::scenario::spec::Redrive;
use dlq_drill_core::time::SECOND;

use super::change::round_down;
use super::change::{on_redrive, ticks};
use super::dead_letters::dead_letter_to;
use super::loss::add_redrive;
use super::{Case, Change, Remedy, in_code, in_yaml};
use crate::{Cause, Measure};

/// The redrive that the finding is about, or else the one that drains the event, or else the first.
pub(super) fn drainer<'a>(case: &'a Case) -> Option<&'a Redrive> {
    let draining = |place: &str| case.spec.redrive.iter().find(|redrive| *redrive.from == *place);
    case.redrive().or_else(|| case.way().find_map(draining)).or(case.spec.redrive.first())
}

/// The last queue that the event lay in.
fn last_queue<'a>(case: &'a Case) -> Option<&'a str> {
    case.place.into_iter().chain(case.way().rev()).find(|name| case.spec.queues.contains_key(*name))
}

/// The event waited for a redrive's next tick, or behind its backlog.
pub(super) fn faster_redrive(case: &Case) -> Remedy {
    let Some(redrive) = drainer(case) else {
        let queue = last_queue(case).filter(|name| case.spec.is_resting(&(*name).into()));
        return queue.map_or_else(|| waited_in_source(case), |name| add_redrive(case, name));
    };
    let gap = redrive.cron.longest_gap();

    // More ticks would not have helped if the pause was the longer wait.
    if case.clues.paused.is_some() && case.clues.paused_for > gap {
        return waited_in_source(case);
    }
    let every = round_down(gap / 5);
    let more = match (case.is_own_code(&redrive.name), redrive.rate.0) {
        (true, _) => "make each pass drain more",
        (false, Some(_)) => "raise its `rate`",
        (false, None) => "raise its `concurrency`",
    };
    if every.0 >= gap {
        return in_code(format!("`{}` runs as often as it can, so {more}.", redrive.name));
    }
    in_yaml(
        format!("Run the redrive's `cron` more often, or {more}."),
        [ticks(case, redrive, every)],
    )
}

/// The event waited for its relay. Only the waits that this relay has are named.
pub(super) fn waited_in_source(case: &Case) -> Remedy {
    if let Some(reader) = case.clues.paused {
        return in_code(format!(
            "`{}` was paused while the event waited. Allow for that in the bound.",
            case.pipeline.actor(reader)
        ));
    }
    let Some(relay) = case.relay() else { return other_bound(case, Cause::AboveBound) };
    let is_built_in = !case.is_own_code(&relay.name);
    let waits = [
        ("`visibility_timeout`", case.spec.queues.contains_key(relay.source())),
        ("`lambda.window`", relay.lambda.window.0 > 0),
        (if is_built_in { "`retry.backoff`" } else { "the code's own back-off" }, true),
    ];
    let waits = waits.into_iter().filter(|(_, applies)| *applies).map(|(name, _)| name.into());
    let past = match (&relay.dead_letter_to, is_built_in) {
        (None, true) => ", or let the relay get past failures with `dead_letter_to`",
        _ => "",
    };
    in_code(format!("Shorten {}{past}.", dlq_drill_core::text::listed(waits)))
}

/// No alarm fired early enough before the event was gone.
pub(super) fn alarm(case: &Case) -> Remedy {
    let Some(queue) = last_queue(case) else {
        return in_code(
            "The event was never in a queue, so no alarm on one could warn of its loss. Dead-letter it to a queue, and alarm on that.",
        );
    };
    let mut alarms = case.spec.alarms.iter().filter(|alarm| *alarm.queue == *queue);
    let reason = match alarms.clone().next() {
        None => "an alarm on another queue says nothing of these events",
        Some(_) if alarms.clone().any(|alarm| alarm.depth == Some(1)) => {
            return in_code(format!(
                "No alarm on `{queue}` could fire sooner. Keep the events for longer, so that there is time to act."
            ));
        }
        Some(_) if alarms.any(|alarm| alarm.age.is_some()) => {
            "the age metric restarts at a move and skips messages received three times"
        }
        Some(_) => "the first message is reason enough",
    };
    in_yaml(
        format!("Alarm on a `depth` of 1 in `{queue}`: {reason}."),
        [Change::new_entry(
            "alarms",
            case.spec.alarms.len(),
            format!("{{ queue: {queue}, depth: 1 }}"),
        )],
    )
}

/// Half of the bound on `peak_bus_rate`, if the redrive is faster than that.
pub(super) fn slower_redrive(case: &Case) -> Option<Remedy> {
    let redrive = drainer(case)?;
    let own = case.spec.sink_bounds().filter(|(sink, ..)| Some(&***sink) == case.sink);
    let mut bounds = own.map(|(_, measure, range)| (measure, range)).chain(case.spec.bounds());
    let (_, range) = bounds.find(|(measure, _)| *measure == Measure::PeakBusRate)?;
    let rate = (range.max?.value(case.spec.event_count()) / 2.0).floor().max(1.0);
    let is_faster = redrive.rate.0.is_none_or(|own| own.millionths_in(SECOND) as f64 > rate * 1e6);
    is_faster.then(|| {
        in_yaml(
            "Pace the redrive with `rate`, and leave room for live traffic.",
            [on_redrive(case, redrive, "rate", format!("{rate}/s"))],
        )
    })
}

/// Names whichever setting lets this relay do several things at once.
fn fewer_at_once(case: &Case) -> Remedy {
    in_code(match case.relay().map(|relay| (&relay.worker, relay.lambda.concurrency)) {
        Some((None, 2..)) => "Lower the relay's `lambda.concurrency`.",
        Some((Some(worker), _)) if worker.replicas > 1 => "Lower the relay's `worker.replicas`.",
        _ => "Publish fewer events at once, or spread them out.",
    })
}

/// A bound broke with no event to blame, so the remedy goes by the measure.
pub(super) fn other_bound(case: &Case, cause: Cause) -> Remedy {
    let has_batches = case.relay().is_some_and(|relay| relay.from.is_some());
    match (cause, case.measure) {
        (Cause::AboveBound, Measure::PeakBusRate) => {
            slower_redrive(case).unwrap_or_else(|| fewer_at_once(case))
        }
        (Cause::AboveBound, Measure::PeakConcurrency) => fewer_at_once(case),
        (Cause::AboveBound, Measure::SqsRequests) if !case.spec.redrive.is_empty() => {
            in_code("Run the redrive's `cron` less often, or use larger batches.")
        }
        (Cause::AboveBound, Measure::SqsRequests) => {
            in_code("Use larger batches, or wait longer between tries.")
        }
        (Cause::AboveBound, Measure::Invocations) if has_batches => {
            in_code("Use a larger `lambda.batch` and a longer `lambda.window`, or retry less.")
        }
        (Cause::AboveBound, Measure::InvocationErrors) if let Some(yaml) = dead_letter_to(case) => {
            in_yaml(
                "Handle failures in the code with `dead_letter_to`, so that invocations succeed.",
                yaml,
            )
        }
        (Cause::BelowBound, Measure::Delivered) => {
            in_code("Find where the other events went: the story shows one of them.")
        }
        (_, measure) => in_code(format!(
            "Check that the faults do what you meant, and then the bound in `expect.{measure}`."
        )),
    }
}
