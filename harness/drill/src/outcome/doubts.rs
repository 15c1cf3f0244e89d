//! The reasons why a run in which every bound held may still have proved nothing.
//!
//! A drill passes easily if its outage came after the last event, or if the user's code never ran.
//! Such a pass would be trusted and mean nothing, so each doubt turns it into an inconclusive
//! verdict. A doubt never rescues a run that failed.

use dlq_drill_core::doubt::{Doubt, Reason};
use dlq_drill_core::facts::Ending;
use dlq_drill_core::pipeline::Place;
use dlq_drill_core::scenario::spec::{Bound, Clock, Spec};
use dlq_drill_core::time::spell;
use dlq_drill_core::units::Name;
use dlq_drill_sim::{Anomaly, Finished};

use super::Check;
use crate::Measure;

/// Every doubt about `run`. The first is the one that the summary quotes.
pub(super) fn of(spec: &Spec, run: &Finished, checks: &[Check]) -> Vec<Doubt> {
    let no_events = (run.account.measures[&Measure::Produced] == 0.0)
        .then(|| Doubt::new(Reason::NoEvents, "there were no events"));
    let forgotten = spec.forgotten_source().map(|(relay, place)| Doubt::new(Reason::ForgottenSource, format!("nothing writes to or reads `{place}`, and `{}` has no `from`; add `from: {place}`, or remove `{place}`", relay.name)));
    let unsettled = spec.unsettled.iter().map(|what| {
        Doubt::new(Reason::Unsettled, format!("the scenario has this under `unsettled`: {what}"))
    });
    let cut_short = run.is_cut_short.then(|| Doubt::new(Reason::CutShort, format!("`max_time` cut it off at {} with copies still in play, so more may yet be lost or repeated; raise `max_time`", spell(spec.end_of_time()))));
    anomalies(run)
        .chain(time_not_lived(spec, run))
        .chain(super::outliving::doubt(run))
        .chain(run.review.doubts.iter().cloned())
        .chain(no_events)
        .chain(forgotten)
        .chain(unproven_sinks(spec, run))
        .chain(checks.iter().filter_map(|check| untested_bound(spec, run, check)))
        .chain(untested_code(run))
        .chain(unsettled)
        .chain(idle_faults(spec, run))
        .chain(cut_short)
        .collect()
}

fn anomalies(run: &Finished) -> impl Iterator<Item = Doubt> {
    // What was put aside late would not have expired, even from the start of the leap.
    let headroom = run.account.measures.get(&Measure::Headroom);
    let is_harmless = move |anomaly: &Anomaly| matches!(anomaly, Anomaly::ActedLate(length) if headroom.is_some_and(|left| left * 1000.0 > *length as f64));
    let anomalies = run.anomalies.iter().filter(move |(_, anomaly)| !is_harmless(anomaly));
    anomalies.map(|(actor, anomaly)| in_words(run.pipeline.actor(*actor), anomaly))
}

/// A program with no virtual clock has not seen its token expire, nor its timers fire.
fn time_not_lived(spec: &Spec, run: &Finished) -> Option<Doubt> {
    let skipped = run.skipped.filter(|it| it.as_secs() > 0 && spec.clock != Clock::Real)?;
    let (actor, why) = run.real_clocks.first_key_value()?;
    let words = format!(
        "`{}` has no virtual clock, since {why}, and did not live through the {} that were skipped; run with `--no-skip`, or write `clock: real` if nothing in it depends on time",
        run.pipeline.actor(*actor),
        spell(skipped.as_secs() * 1000),
    );
    Some(Doubt::new(Reason::NoVirtualClock, words))
}

/// Why `measure` may be out of bounds only because retries were assumed, or events could not be followed.
pub(super) fn of_breach(run: &Finished, measure: Measure) -> Option<Doubt> {
    use Measure::*;
    let is_of_arrival =
        matches!(measure, Lost | AgedOut | Stuck | HealthyParked | Delivered | Recovery | Exits);
    if let Some(doubt) = run.review.doubt_of_losses.as_ref().filter(|_| is_of_arrival) {
        return Some(doubt.clone());
    }
    let could_cause = |anomaly: &Anomaly| match anomaly {
        Anomaly::ActedLate(_) => matches!(measure, AgedOut | Stuck) || measure.is_duration(),
        Anomaly::ChangedPace => !matches!(measure, Lost | Unexpected | Exits | Stripped | Filtered),
        _ => false,
    };
    let (actor, anomaly) = run.anomalies.iter().find(|(_, anomaly)| could_cause(anomaly))?;
    Some(in_words(run.pipeline.actor(*actor), anomaly))
}

fn in_words(name: &str, anomaly: &Anomaly) -> Doubt {
    let assumed = |reason, what: &str| {
        Doubt::new(reason, format!("`{name}` {what}; run with `--every-retry` to tell"))
    };
    match anomaly {
        Anomaly::DidNotLoad(_) => {
            Doubt::new(Reason::HandlerNotLoaded, format!("the handler of `{name}` never ran"))
        }
        Anomaly::ActedLate(length) => assumed(
            Reason::ActedDuringAssumedRetries,
            &format!(
                "may have put events aside up to {} sooner, during retries that were assumed, which changes what expires",
                spell(*length)
            ),
        ),
        Anomaly::ChangedPace => assumed(
            Reason::ChangedBackOff,
            "changed its back-off during retries that were assumed, so their count is not known",
        ),
    }
}

/// The sinks that were not put to the test, or of which the drill cannot tell what they should hold.
fn unproven_sinks(spec: &Spec, run: &Finished) -> Vec<Doubt> {
    let has_events = run.account.measures[&Measure::Produced] > 0.0;
    let mut doubts = Vec::new();
    for (sink, account) in run.account.by_sink().filter(|_| has_events) {
        let name = run.pipeline.name_of(sink);
        let is_stated = |measure| {
            spec.expect.overall.contains_key(&measure)
                || spec.expect.sinks.get(name).is_some_and(|bounds| bounds.contains_key(&measure))
        };
        if account.may_have_totalled_twice() && !is_stated(Measure::Repeats) {
            doubts.push(Doubt::new(Reason::MayCountTwice, format!("code that wrote an event to `{name}` again also added to an item there without naming an event, so it may have counted one twice; put the id in that update, or write `expect: {{ repeats: any }}`")));
        }
        if account.owed() == 0 && spec.is_on_a_route(&name.into()) {
            doubts.push(Doubt::new(Reason::NothingOwed, format!("no event was owed to `{name}`, since a filter on its way rejected them all; make some that match")));
        } else if account.owed() == 0 {
            doubts.push(Doubt::new(Reason::NothingOwed, format!("no event was owed to `{name}`, since no route leads there from where events are made; check each `to`, whose default is `bus`")));
        } else if account.has_collisions() && !is_stated(Measure::Overwritten) {
            doubts.push(Doubt::new(Reason::Overwritten, format!("events were written over each other in `{name}`, under a key that is not made of their own values, or that holds them side by side when nothing fails; if that loses them write `expect: {{ overwritten: 0 }}`, and if it is meant, `any`")));
        }
    }
    doubts
}

/// Why `check` says nothing: its measure has no value, or could not have broken the bound.
fn untested_bound(spec: &Spec, run: &Finished, check: &Check) -> Option<Doubt> {
    let measure = check.measure;
    if check.held.is_none() {
        let reason = match measure {
            Measure::Recovery => "no outage or pause that touched an event has an end",
            Measure::PeakDepth | Measure::Headroom => "no message entered a dead-letter queue",
            Measure::PeakIteratorAge => "nothing was read from a stream",
            Measure::AlarmLead => "no event was lost or aged out",
            _ => "no event was delivered",
        };
        let words = format!("`{measure}` is bounded but has no value, since {reason}");
        return Some(Doubt::new(Reason::NoValue, words));
    }
    // A default bound is a safety net and no question, and a minimum above zero was really met.
    let is_asked = (check.sink.is_some() || spec.expect.overall.contains_key(&measure))
        && check.held == Some(true);
    let reason = why_unbreakable(spec, run, check)
        .filter(|_| is_asked && check.min.is_none_or(|min| min == 0.0))?;
    let words = format!("the bound on `{measure}` could not have broken, since {reason}");
    Some(Doubt::new(Reason::UnbreakableBound, words))
}

/// Why no code and no luck could have taken the measure past its maximum.
fn why_unbreakable(spec: &Spec, run: &Finished, check: &Check) -> Option<&'static str> {
    use Measure::*;
    let account = check
        .sink
        .as_ref()
        .map_or(&run.account, |name| super::verdict::account_of(&run.account, name));
    let is_zero = |measure| account.measures[&measure] == 0.0;
    let lacks = |is_kind: fn(&Place) -> bool| !run.pipeline.places.iter().any(is_kind);
    // For a measure with a default, a bound that allows everything is one more way to write `any`.
    let has_default = Bound::default_for(check.measure) != Bound::Any;
    let Some(max) = check.max else {
        return (!has_default).then_some("it has only a minimum of zero");
    };
    let counts_events = matches!(
        check.measure,
        Delivered | Parked | DeadLettered | HealthyDeadLettered | OutOfOrder
    );
    let strict_sinks: Vec<&str> = run
        .pipeline
        .routes
        .sinks
        .iter()
        .map(|sink| run.pipeline.name_of(*sink))
        .filter(|name| check.sink.as_ref().is_none_or(|sink| sink == name))
        .filter(|name| spec.strictness(name).is_some())
        .collect();
    let rated = check.sink.as_deref().unwrap_or(Name::BUS);
    let is_uncalled = |name| run.account.requests(run.pipeline.target(name)) == 0;
    let nothing_called = |name| {
        if name == Name::BUS { "nothing called the bus" } else { "nothing called the endpoint" }
    };
    let reason = match check.measure {
        _ if counts_events && max >= account.measures[&Produced] => "it allows every event",
        OutOfOrder | ReorderGap if !account.has_tested_order() => {
            "no key has two delivered events; set `events.keys` below their number"
        }
        Duplicates | MaxCopies | DuplicateGap | Repeats | Overwritten if is_zero(MaxCopies) => {
            "no event was delivered"
        }
        Unexpected if strict_sinks.is_empty() => {
            "only ids are checked there; set `unchanged` or `event_at`"
        }
        Unexpected
            if strict_sinks.iter().all(|name| spec.has_dialect(name) && is_uncalled(name)) =>
        {
            nothing_called(strict_sinks[0])
        }
        PeakBusRate if is_uncalled(rated) => nothing_called(rated),
        Parked if lacks(Place::is_resting) => "every queue has a reader",
        DeadLettered | HealthyDeadLettered if lacks(Place::is_dead_letter) => {
            "there is no dead-letter queue"
        }
        Stripped | SqsRequests if lacks(|place| place.queue().is_some()) => "there is no queue",
        Stripped if !account.has_seen_attributes() => {
            "no message had an attribute; set `events.attributes`"
        }
        Stripped if !account.has_compared_attributes() => {
            "no event came back to a queue in which it had had attributes"
        }
        DeadLettered | HealthyDeadLettered
            if run.pipeline.own_code.is_empty()
                && !run
                    .pipeline
                    .places
                    .iter()
                    .any(|place| place.is_dead_letter() && spec.can_reach(&place.name)) =>
        {
            "nothing sends or moves events to a dead-letter queue"
        }

        PeakConcurrency | Invocations | InvocationErrors if is_zero(Invocations) => {
            "no function was invoked"
        }
        Exits
            if spec.producer.run.is_none()
                && spec.relay.iter().all(|relay| relay.worker.is_none()) =>
        {
            "there is no worker, and the producer has no `run`"
        }
        _ => return None,
    };
    Some(reason)
}

/// A pass would seem to be about the user's code, though it says nothing of it.
fn untested_code(run: &Finished) -> impl Iterator<Item = Doubt> {
    run.pipeline.own_code.iter().filter_map(|&actor| {
        let (reason, what) =
            match (run.account.has_started(actor), run.account.has_met_event(actor)) {
                (false, _) => (Reason::CodeNotStarted, "was never started"),
                (true, false) => (Reason::CodeMetNoEvent, "never met an event"),
                (true, true) => return None,
            };
        let name = run.pipeline.actor(actor);
        let advice = always_failing(run)
            .unwrap_or("add or lengthen a fault, so that events reach it".into());
        Some(Doubt::new(reason, format!("your code for `{name}` {what}; {advice}")))
    })
}

/// What is wrong, if a function of the user's never once succeeded. No fault can then be of any use.
fn always_failing(run: &Finished) -> Option<String> {
    run.pipeline.own_code.iter().find_map(|&actor| {
        let ending = match run.account.only_failed(actor)? {
            (Ending::TimedOut, _) => "timed out, so raise its `timeout`".into(),
            (_, Some(error)) => format!("failed, so fix that first: {error}"),
            (_, None) => "failed, so fix that first".into(),
        };
        Some(format!("every invocation of `{}` {ending}", run.pipeline.actor(actor)))
    })
}

/// The faults that did nothing, and so tested nothing.
fn idle_faults(spec: &Spec, run: &Finished) -> impl Iterator<Item = Doubt> {
    let account = &run.account;
    spec.faults.iter().enumerate().filter_map(|(index, fault)| {
        let start = fault.window().start;
        let what = match (account.has_hit()[index], account.has_poisoned(index)) {
            (true, true) => return None,
            (true, false) => {
                "poisoned nothing (its events were never refused for being poison)".into()
            }
            (false, _) if start >= account.stopped_at => format!(
                "touched no event (it starts at {}, and the run was over at {})",
                spell(start),
                spell(account.stopped_at)
            ),
            (false, _) => {
                let advice = always_failing(run)
                    .unwrap_or("widen it, or move it to where events pass".into());
                format!("touched no event ({advice})")
            }
        };
        let reason = if account.has_hit()[index] { Reason::IdlePoison } else { Reason::IdleFault };
        let words = format!("faults.{index}, the {}, {what}", fault.label());
        Some(Doubt { reason, words, idle_fault: Some(index) })
    })
}
