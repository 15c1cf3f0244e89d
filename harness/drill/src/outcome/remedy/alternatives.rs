//! What else is worth a try, when a cause's first remedy does not work.
//!
//! These need not be right, since reruns choose among them. Each is worded to stand alone.

use dlq_drill_core::scenario::spec::StreamKind;
use dlq_drill_core::scenario::{Forwarding, Trigger};
use dlq_drill_core::time::{DAY, SECOND};
use dlq_drill_core::units::Span;

use super::change::{Change, free_name, round_down, round_up};
use super::change::{longest_retention, on_actor, on_redrive, on_relay, ticks};
use super::dead_letters::{dead_letter_target, drained, longest_fault, parking_lot, way_on};
use super::load::{drainer, slower_redrive};
use super::loss::add_redrive;
use super::repeats::report_items;
use super::routing::redrive_to_every_branch;
use super::{Case, Remedy, in_yaml};
use crate::{Cause, Measure};

/// Empty for a cause that lies in the code, where a setting could only hide it.
pub(super) fn alternatives(case: &Case, cause: Cause) -> Vec<Remedy> {
    use Cause::*;
    let kinds: &[fn(&Case) -> Vec<Remedy>] = match cause {
        RetriesExhausted
        | MaxAgeExceeded
        | DeadLetterWriteFailed
        | RetentionExpired
        | NearExpiry
        | PoisonLooped
        | Rejected
        | StreamExpired
        | PointerExpired
        | PointerParked
        | NeverDrained
        | NoRedrive
        | StillFailing
        | NeverRecovered
        | MaxReceives
        | PublishFailed
        | ConcurrencyThrottled => {
            &[to_wait_longer, to_single_out, to_go_elsewhere, to_be_quicker, to_allow_more_time]
        }
        BatchRetried => &[to_single_out, to_go_elsewhere, to_allow_more_time],
        PublishTimedOut | InvocationTimedOut | VisibilityExpired => {
            &[to_allow_more_time, to_single_out]
        }
        WaitedForRedrive | Backlog | WaitedInSource => {
            &[to_be_quicker, to_call_less, to_go_elsewhere]
        }
        AlarmLate => &[to_wait_longer, to_go_elsewhere],
        SentElsewhere if !case.is_own_code(case.actor()) => &[to_go_elsewhere],
        FilterSpoiled => &[to_unwrap],
        SentTwice => &[to_redrive_one_branch],
        OvertakenInDeadLetterQueue | Overtaken => &[to_keep_order],
        AboveBound if case.measure != Measure::Duplicates => &[to_call_less, to_go_elsewhere],
        BelowBound if case.measure == Measure::DeadLettered => &[to_go_elsewhere],
        _ => &[],
    };
    kinds.iter().flat_map(|kind| kind(case)).collect()
}

/// How Lambda gets the relay's events. None for a worker.
fn trigger(case: &Case) -> Option<Trigger> {
    case.relay().map(|relay| case.spec.trigger(relay)).filter(|trigger| *trigger != Trigger::Worker)
}

fn queues_on_the_way<'a>(case: &'a Case) -> impl Iterator<Item = &'a str> {
    case.way().filter(|name| case.spec.queues.contains_key(*name))
}

fn to_wait_longer(case: &Case) -> Vec<Remedy> {
    let mut all = Vec::new();
    let outage = 2 * longest_fault(case);
    for name in queues_on_the_way(case) {
        all.push(in_yaml(format!("Raise the `retention` of `{name}`."), [longest_retention(name)]));
        let queue = &case.spec.queues[name];
        let Some(policy) = &queue.dead_letter else { continue };
        let needed = outage / queue.visibility_timeout.0.max(SECOND);
        let enough = [10, 20, 50, 100, 200, 500, 1000]
            .into_iter()
            .find(|count| *count > needed.max(policy.max_receives.into()));
        let change = |count| Change::of_place("queues", name, "dead_letter.max_receives", count);
        let words = format!("Raise `max_receives` on `{name}`, to outlast the failures.");
        all.extend(enough.map(|count| in_yaml(words, [change(count)])));
    }
    for (name, stream) in case.way().filter_map(|name| case.spec.streams.get_key_value(name)) {
        let most = if stream.kind == StreamKind::Kinesis { 365 } else { 1 };
        let days = [1, 7, 30, 365]
            .into_iter()
            .find(|days| days * DAY > outage.max(stream.retention.0))
            .unwrap_or(365)
            .min(most);
        all.push(in_yaml(
            format!("Raise the `retention` of `{name}`."),
            [Change::of_place("streams", name, "retention", Span(days * DAY))],
        ));
    }
    if trigger(case) == Some(Trigger::Stream) && case.clues.poison.is_none() {
        all.push(in_yaml(
            "Let Lambda retry for as long as the stream keeps a record.",
            [
                on_relay(case, "lambda.max_retries", "unlimited"),
                on_relay(case, "lambda.max_age", "none"),
            ],
        ));
    }
    all
}

fn to_single_out(case: &Case) -> Vec<Remedy> {
    let is_single = case.relay().is_some_and(|relay| relay.lambda.batch == Some(1));
    if is_single || !matches!(trigger(case), Some(Trigger::Queue | Trigger::Stream)) {
        return Vec::new();
    }
    vec![
        report_items(case, "Turn on `report_item_failures`, so that only what failed comes back."),
        in_yaml(
            "Use a `batch` of 1, so that no event shares another's failure or time.",
            [on_relay(case, "lambda.batch", 1)],
        ),
    ]
}

fn to_go_elsewhere(case: &Case) -> Vec<Remedy> {
    let mut all = Vec::new();
    let is_poison = case.clues.poison.is_some();
    let resting =
        queues_on_the_way(case).last().filter(|name| case.spec.is_resting(&(*name).into()));
    all.extend(resting.filter(|_| !is_poison).map(|name| add_redrive(case, name)));
    if let Some(redrive) = drainer(case)
        .filter(|redrive| redrive.rejects_to.is_none() && case.spec.poisons().next().is_some())
    {
        let changes =
            parking_lot(case, false).by(|queue| on_redrive(case, redrive, "rejects_to", queue));
        all.push(in_yaml(
            format!("Give poison a way out of `{}`, with `rejects_to`.", redrive.from),
            changes,
        ));
    }
    for name in queues_on_the_way(case).filter(|name| !case.spec.is_resting(&(*name).into())) {
        let queue = &case.spec.queues[name];
        if queue.dead_letter.is_none() {
            all.push(in_yaml(
                format!(
                    "Give `{name}` a `dead_letter` policy, so that SQS moves what keeps failing."
                ),
                dead_letter_target(case, queue.fifo).by_policy_of(name),
            ));
        }
    }
    let Some(relay) = case.relay() else { return all };
    if relay.rejects_to.is_none() && case.spec.poisons().next().is_some() {
        let changes = parking_lot(case, false).by(|queue| on_relay(case, "rejects_to", queue));
        all.push(in_yaml(
            "Set `rejects_to`, so that poison is put aside at once and holds nothing up.",
            changes,
        ));
    }
    let drained = || drained(case, false, way_on(case).as_deref());
    let words =
        "Set `dead_letter_to` to a queue that is drained, so that the relay gets past what fails.";
    all.push(in_yaml(words, drained().by(|queue| on_relay(case, "dead_letter_to", queue))));
    match trigger(case) {
        Some(Trigger::Async) => {
            for key in ["dead_letter_queue", "on_failure"] {
                let changes = dead_letter_target(case, false)
                    .by(|queue| on_relay(case, &format!("lambda.{key}"), queue));
                all.push(in_yaml(
                    format!("Set `{key}` to a queue, where Lambda puts what it gives up on."),
                    changes,
                ));
            }
        }
        Some(Trigger::Stream) if case.spec.poisons().next().is_some() => {
            let bucket = free_name(case.spec, "failures");
            let settings = [("on_failure", &*bucket), ("max_retries", "10"), ("bisect", "true")];
            let changes =
                settings.map(|(key, value)| on_relay(case, &format!("lambda.{key}"), value));
            let words = "Have Lambda single the record out, and write it to a bucket: unlike a queue, that gets it whole.";
            all.push(in_yaml(
                words,
                changes.into_iter().chain([Change::new_place("buckets", &bucket, "{}")]),
            ));
        }
        _ => {}
    }
    all
}

fn to_allow_more_time(case: &Case) -> Vec<Remedy> {
    let delays = case
        .spec
        .faults
        .iter()
        .filter_map(|fault| fault.try_as_delay_ref())
        .map(|delay| delay.add.0);
    let reply =
        round_up(2 * (delays.sum::<u64>() + case.spec.bus().latency.0).max(case.retry_timeout()));
    let batch = round_up(12 * reply.0).0.max(case.lambda_timeout()).min(case.longest_timeout());
    let hidden = round_up(6 * batch);
    let mut changes = vec![on_actor(case, "retry.timeout", reply)];
    changes.retain(|change| !change.is_unread);
    changes.extend(
        trigger(case)
            .filter(|_| case.redrive().is_none())
            .map(|_| on_relay(case, "lambda.timeout", Span(batch))),
    );
    let source =
        case.redrive().map(|redrive| &redrive.from).or(case.relay().map(|relay| relay.source()));
    let short = source.filter(|name| {
        case.spec.queues.get(*name).is_some_and(|queue| queue.visibility_timeout.0 < hidden.0)
    });
    let visibility =
        short.map(|name| Change::of_place("queues", name, "visibility_timeout", hidden));
    let words = "Give the slowest reply room in each time-out around it.";
    let mut all = vec![
        in_yaml(words, changes.clone()),
        in_yaml(words, changes.into_iter().chain(visibility.clone())),
    ];
    all.push(in_yaml(
        "Set `visibility_timeout` well above the time that a batch can take.",
        visibility,
    ));
    if let Some(redrive) = drainer(case) {
        let changes = [("overlap", "forbid"), ("deadline", "none")]
            .map(|(key, value)| on_redrive(case, redrive, &format!("cron.{key}"), value));
        all.push(in_yaml(
            format!("Let each pass of `{}` finish before the next starts.", redrive.name),
            changes,
        ));
    }
    all
}

fn to_be_quicker(case: &Case) -> Vec<Remedy> {
    let mut all = Vec::new();
    if let Some(redrive) = drainer(case) {
        for factor in [4, 12] {
            let change = ticks(case, redrive, round_down(redrive.cron.longest_gap() / factor));
            all.push(in_yaml(format!("Run `{}` more often.", redrive.name), [change]));
        }
        all.push(in_yaml(
            format!("Lift the `rate` of `{}`.", redrive.name),
            [on_redrive(case, redrive, "rate", "unlimited")],
        ));
    }
    for name in queues_on_the_way(case) {
        let shorter = round_down(case.spec.queues[name].visibility_timeout.0 / 4);
        if shorter.0 >= 6 * case.lambda_timeout() {
            let change = Change::of_place("queues", name, "visibility_timeout", shorter);
            let words = format!("Shorten the `visibility_timeout` of `{name}`.");
            all.push(in_yaml(words, [change]));
        }
    }
    if case.relay().is_some_and(|relay| relay.lambda.window.0 > 0) {
        all.push(in_yaml(
            "Do not wait for batches to fill.",
            [on_relay(case, "lambda.window", "0s")],
        ));
    }
    all
}

fn to_call_less(case: &Case) -> Vec<Remedy> {
    let mut all = Vec::from_iter(slower_redrive(case));
    if let Some(redrive) = drainer(case) {
        for factor in [3, 30] {
            let change = ticks(case, redrive, round_up(redrive.cron.longest_gap() * factor));
            all.push(in_yaml(format!("Run `{}` less often.", redrive.name), [change]));
        }
    }
    if matches!(trigger(case), Some(Trigger::Queue | Trigger::Stream)) {
        all.push(in_yaml(
            "Lower the mapping's `concurrency`.",
            [on_relay(case, "lambda.concurrency", 2)],
        ));
        all.push(in_yaml(
            "Use larger batches.",
            [on_relay(case, "lambda.batch", 100), on_relay(case, "lambda.window", "5s")],
        ));
    }
    all
}

fn to_unwrap(case: &Case) -> Vec<Remedy> {
    let subscriptions = case.spec.forwarders().into_iter().filter(|it| {
        matches!(it.settings, Forwarding::Subscription(_)) && **it.settings.to() == *case.place()
    });
    let words = "Set `raw` on the subscription: the filter is written for the bare event, and gets it in an envelope.";
    subscriptions
        .map(|it| in_yaml(words, [Change::of_forwarder(&it.path, it.settings.to(), "raw", true)]))
        .collect()
}

fn to_redrive_one_branch(case: &Case) -> Vec<Remedy> {
    let Some(redrive) = redrive_to_every_branch(case) else { return Vec::new() };
    let branches = case
        .spec
        .forwarders()
        .into_iter()
        .filter(|it| it.settings.dead_letter() == Some(&redrive.from));
    let words = |to| {
        format!(
            "Redrive `{}` to `{to}` alone: where the branches part, those that had the event get it again.",
            redrive.from
        )
    };
    branches
        .map(|it| {
            in_yaml(
                words(it.settings.to().to_string()),
                [on_redrive(case, redrive, "to", it.settings.to())],
            )
        })
        .collect()
}

fn to_keep_order(case: &Case) -> Vec<Remedy> {
    let standard = queues_on_the_way(case).filter(|name| !case.spec.queues[*name].fifo);
    let with_its_policy = standard.flat_map(|name| {
        [Some(name), case.spec.queues[name].dead_letter.as_ref().map(|policy| &*policy.queue)]
    });
    let changes =
        with_its_policy.flatten().map(|name| Change::of_place("queues", name, "fifo", true));
    vec![in_yaml("Make the queues on its way `fifo`: a standard queue keeps no order.", changes)]
}
