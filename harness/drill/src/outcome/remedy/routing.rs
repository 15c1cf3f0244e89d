//! Fixes for what only a pipeline with topics, filters, stores or several sinks can get wrong.

use dlq_drill_core::facts::Flaw;
use dlq_drill_core::faults::AwkwardKind;
use dlq_drill_core::ledger::filter_name;
use dlq_drill_core::pipeline::{Node, Target};
use dlq_drill_core::scenario::spec::places::bucket::encoded_filter;
use dlq_drill_core::scenario::spec::{Redrive, StartingPosition, View};
use dlq_drill_core::scenario::{Declared, Forwarding, Trigger};

use super::change::on_relay;
use super::dead_letters::dead_letter_target_before;
use super::{Case, Change, IDEMPOTENT, Remedy, in_code, in_yaml};
use crate::{Cause, Measure};

/// For a cause that lies with a subscription, a rule's target or a notification.
pub(super) fn forwarder_remedy(case: &Case, cause: Cause) -> Option<Remedy> {
    use Cause::*;
    let index = case.forwarder_index()?;
    let Declared { owner, settings, path } = case.spec.forwarders().swap_remove(index);
    let to = settings.to();
    let answer = case.answer();
    let is_fifo = case.spec.topics.get(owner).is_some_and(|topic| topic.fifo);
    let dead_letter = || {
        let target = dead_letter_target_before(case, is_fifo, Some(to));
        target.by(|queue| Change::of_forwarder(&path, to, "dead_letter", queue))
    };
    let lead = format!("`{owner}` drops what it cannot deliver to `{to}`.{answer}");
    let is_over_ten = answer.contains("Number of message attributes");
    Some(match (cause, settings) {
        (InvalidRequest | DeadLetterWriteFailed, Forwarding::Subscription(_)) if is_over_ten => {
            in_code(format!(
                "SQS takes ten attributes at most, so a dead-letter queue refuses it too. Send no more than that, or turn `raw` off for `{to}` and have its reader open the envelope."
            ))
        }
        (InvalidRequest, Forwarding::Target(..))
            if case.spec.queues.get(to).is_some_and(|it| it.fifo && !it.content_deduplication) =>
        {
            in_yaml(
                format!(
                    "A rule sends no deduplication id, so `{to}` refuses every event until it has `content_deduplication`."
                ),
                [Change::of_place("queues", to, "content_deduplication", true)],
            )
        }
        (RetriesExhausted | MaxAgeExceeded | InvalidRequest | TooLarge, _)
            if case.measure != Measure::DeadLettered && settings.dead_letter().is_none() =>
        {
            match settings {
                Forwarding::Subscription(_) => in_yaml(
                    format!("{lead} Give the subscription a `dead_letter` queue, and drain that."),
                    dead_letter(),
                ),
                Forwarding::Target(..) => in_yaml(
                    format!("{lead} Give the target a `dead_letter` queue, and drain that."),
                    dead_letter(),
                ),
                Forwarding::Notification(_) => in_code(format!(
                    "{lead} S3 has no dead-letter queue, but the object is still there: notify an event bus whose target has one, or sweep the bucket."
                )),
            }
        }
        (DeadLetterWriteFailed, _) => in_code(format!(
            "`{owner}` tries its dead-letter queue once. Check that the queue lets it in and takes such a message, and alarm on failed writes.{answer}"
        )),
        (PublishFailed, Forwarding::Subscription(_)) if case.spec.endpoints.contains_key(to) => {
            in_code(format!(
                "Lengthen the subscription's `delivery`, up to an hour, or put a queue and a relay between `{owner}` and `{to}`."
            ))
        }
        (PublishFailed, _) => in_code(format!(
            "`{owner}` had tried for as long as it may. Drain its dead-letter queue, or put a queue and a relay before `{to}`."
        )),
        (PublishTimedOut, _) => in_code(format!(
            "`{to}` must answer sooner: EventBridge waits 5s for an endpoint and SNS 15s, and then each tries again. {IDEMPOTENT}"
        )),
        _ => return None,
    })
}

/// For the causes that need a filter, a store or a second place, and for those that read otherwise there.
pub(super) fn branch_remedy(case: &Case, cause: Cause) -> Option<Remedy> {
    use Cause::*;
    let actor = case.actor();
    let sink = case.sink.unwrap_or("the sink");
    let name = |target: Option<Target>| {
        target.map_or("another place", |target| case.pipeline.name_of(target))
    };
    let filter = case.clues.rejected_on.map_or("a filter".into(), |route| {
        filter_name(case.pipeline, case.pipeline.routes.all[route.0 as usize])
    });
    let is_on_stream = case.spec.streams.contains_key(case.place());
    Some(match cause {
        NoRouteMatched if let Some(remedy) = unencoded_filter(case) => remedy,
        NoRouteMatched => in_code(format!(
            "These matched nothing, {filter} included. Widen a pattern or add a route for them, or if they are meant to be dropped, allow for that in `expect.filtered`."
        )),
        FilterSpoiled
            if case
                .clues
                .way
                .iter()
                .any(|place| case.pipeline.forwarder(Node::Place(*place)).is_some())
                && case.spec.queues.contains_key(case.place()) =>
        {
            in_code(format!(
                "The event came in an envelope, and {filter} is written for the bare event. Write it for the envelope, or deliver the event bare, with `raw` or `input_path`."
            ))
        }
        FilterSpoiled => in_code(format!(
            "In `{}`, pass on the attributes and fields that {filter} looks at: it rejected an event that it would have taken as it was made.",
            last_code(case)
        )),
        WrongWrite => in_code(format!(
            "In `{}`, write each event to `{sink}` as you do when it comes alone and nothing fails, or fail the event. Its story says how this write differs.",
            last_code(case)
        )),
        PartlyWritten => in_code(format!(
            "In `{}`, check every write to `{sink}`, and each entry of a batch. Make again what was refused, or fail the event.",
            last_code(case)
        )),
        SentTwice if let Some(redrive) = redrive_to_every_branch(case) => in_code(format!(
            "`{}` sends dead letters back to where the branches part, so those that had the event get it again. Give each branch a dead-letter queue of its own, and redrive that to the branch alone.",
            redrive.name
        )),
        IdMissing if let Some(stream) = stream_without_items(case) => in_yaml(
            format!(
                "The records of `{stream}` do not hold the item as it was written, and so not the event's id."
            ),
            [Change::of_place("streams", stream, "view", "new_and_old_images")],
        ),
        MaxReceives | NoRedrive | RetentionExpired
            if let Some(queue) = queue_with_test_event(case) =>
        {
            in_code(format!(
                "`{}` failed before it sent this event anywhere. S3 also put an `s3:TestEvent` in `{queue}`, which has no `Records`: skip that message, or it fails its whole batch each time.",
                last_code(case)
            ))
        }
        NoSuchBus => in_code(format!(
            "In `{actor}`, correct `EventBusName`, or declare that bus under `event_buses`: EventBridge acknowledges events for a bus that does not exist.{}",
            case.answer()
        )),
        SentElsewhere => {
            let elsewhere = name(case.clues.sent_elsewhere);
            in_code(format!(
                "`{actor}` sent the event to `{elsewhere}`, which does not lead to `{sink}`. Send it on towards `{sink}`, or if `{elsewhere}` is where it belongs, name that in `to`."
            ))
        }
        OtherCallFailed
            if matches!(
                case.measure,
                Measure::Duplicates | Measure::MaxCopies | Measure::DuplicateGap | Measure::Repeats
            ) =>
        {
            in_code(format!(
                "A failure of `{}` made `{actor}` do everything again. Make the write to `{sink}` idempotent, or give each place a queue and a relay of its own.",
                name(case.clues.failed_at),
            ))
        }
        OtherCallFailed => in_code(format!(
            "In `{actor}`, fail the event when a call to `{}` fails: it was never sent to `{sink}`.{}",
            name(case.clues.failed_at),
            case.answer()
        )),
        TakenForRepeat => in_code(format!(
            "In `{actor}`, do not take a failed condition on `{}` for proof that the work is done. Mark an event as done only after `{sink}` has it, and use a key that no other event shares.",
            name(case.clues.failed_at),
        )),
        Erased => in_code(format!(
            "In `{actor}`, leave what it has written to `{sink}`. If that is only a step on the way, name the real destination in `to`."
        )),
        KeyReused => in_code(format!(
            "In `{actor}`, put something of each event's own, such as its id, in the key under which it is written to `{sink}`."
        )),
        PayloadGone if case.measure == crate::Measure::Undeleted => in_code(format!(
            "In `{actor}`, delete the message before the object that it points at, or a failed delete leaves a message that can never be handled."
        )),
        PayloadGone => in_code(format!(
            "In `{actor}`, delete or replace an object in `{}` only when no message points at it any more, or leave that to a lifecycle rule.",
            case.place()
        )),
        NotStored => in_code(format!(
            "In `{actor}`, commit before it finishes with the event, and check each statement's result. If it does, check that `list` prints the ids in `{sink}`."
        )),
        ConcurrencyThrottled => throttled(case),
        PositionLost => position_lost(case),
        IdMissing | PayloadChanged
            if case.sink.is_some_and(|sink| !case.spec.has_dialect(sink)) =>
        {
            unrecognised(case, cause, sink)
        }
        NeverPublished | DeletedBeforePublish if is_rival(case) => in_code(format!(
            "`{actor}` and another relay share `{}`, so each event goes to only one of them. Give each a queue of its own behind a topic.",
            case.place()
        )),
        NeverPublished
            if case.relay().is_some_and(|relay| relay.to.len() > 1)
                && !case.clues.has_failed_neighbour =>
        {
            in_code(format!(
                "In `{actor}`, send every event to `{sink}` too. If only some are meant to go there, say which with `when` in its `to`."
            ))
        }
        DeletedBeforePublish | DeletedAfterFailure if is_on_stream => in_code(format!(
            "In `{actor}`, read on past a record only after its target has accepted the event.{}",
            case.answer()
        )),
        Deduplicated
            if case.spec.endpoints.get(sink).is_some_and(|endpoint| endpoint.dedupe.is_some()) =>
        {
            in_code(format!(
                "In `{actor}`, give each event an idempotency key of its own: `{sink}` took this one for another."
            ))
        }
        PoisonLooped | StreamExpired | RetriesExhausted | MaxAgeExceeded
            if is_on_stream && case.relay()?.is_bare_pipe() =>
        {
            in_code(format!(
                "A pipe cannot keep a stream's records: its `on_failure` gets only a pointer. Pipe `{}` into a queue, and deliver from there.",
                case.place()
            ))
        }
        _ => return None,
    })
}

/// For a bucket's filter that has a character which no encoded key has.
fn unencoded_filter(case: &Case) -> Option<Remedy> {
    let route = case.pipeline.routes.all[case.clues.rejected_on?.0 as usize];
    let index =
        case.pipeline.forwarders.iter().position(|it| {
            Some(it.place) == case.pipeline.forwarder(route.to).map(|it| it.place)
        })?;
    let Declared { settings: Forwarding::Notification(notification), path, .. } =
        case.spec.forwarders().swap_remove(index)
    else {
        return None;
    };
    let filters = [("prefix", &notification.prefix), ("suffix", &notification.suffix)];
    let change = |(key, filter): (&str, &String)| {
        Some(Change::of_forwarder(
            &path,
            &notification.to,
            key,
            format!("'{}'", encoded_filter(filter)?),
        ))
    };
    let changes: Vec<Change> = filters.into_iter().filter_map(change).collect();
    (!changes.is_empty()).then(|| {
        in_yaml(
            "S3 holds a filter against the URL-encoded key, so write the filter encoded too.",
            changes,
        )
    })
}

/// The relay or the redrive that last had the event, or else the producer.
fn last_code<'a>(case: &'a Case) -> &'a str {
    case.clues.last_code.map_or("producer", |actor| case.pipeline.actor(actor))
}

/// A redrive that has had the event, and sends to a place with several ways out.
pub(super) fn redrive_to_every_branch<'a>(case: &'a Case) -> Option<&'a Redrive> {
    let ways_out = |to: &str| {
        case.pipeline.target(to).node().map_or(0, |node| case.pipeline.routes.leaving(node).count())
    };
    let is_a_fork = |to: &str| !case.spec.queues.contains_key(to) && ways_out(to) > 1;
    case.spec.redrive.iter().find(|redrive| {
        case.clues.relayed_by.contains(&case.pipeline.actor_id(&redrive.name))
            && redrive.targets().any(|to| is_a_fork(to))
    })
}

/// A stream on the event's way whose view leaves out the new item.
fn stream_without_items<'a>(case: &'a Case) -> Option<&'a str> {
    case.way().find(|name| {
        case.spec
            .streams
            .get(*name)
            .is_some_and(|stream| matches!(stream.view, View::KeysOnly | View::OldImage))
    })
}

/// The queue in which the event may have shared a failing batch with S3's test event.
fn queue_with_test_event<'a>(case: &'a Case) -> Option<&'a str> {
    let is_tested = |queue: &&str| {
        let mut notifications = case.spec.buckets.values().flat_map(|bucket| &bucket.notify);
        let is_forced = case.spec.awkward().any(|(_, fault)| fault.kind == AwkwardKind::TestEvent);
        notifications.any(|notify| (notify.test_event || is_forced) && *notify.to == **queue)
    };
    let shares_batches = case.relay()?.lambda.batch != Some(1);
    case.way()
        .find(is_tested)
        .filter(|_| case.clues.is_never_sent && shares_batches && case.is_own_code(last_code(case)))
}

/// Whether the relay that had the event leads to other sinks only.
fn is_rival(case: &Case) -> bool {
    let routes = &case.pipeline.routes;
    let sink = case
        .sink
        .and_then(|name| routes.sinks.iter().position(|sink| case.pipeline.name_of(*sink) == name));
    let behind =
        case.actor.and_then(|name| routes.behind(Node::Actor(case.pipeline.actor_id(name))));
    behind.zip(sink).is_some_and(|(behind, sink)| !behind.contains(sink))
}

fn throttled(case: &Case) -> Remedy {
    let polled = case.relay().filter(|relay| case.spec.trigger(relay) == Trigger::Queue);
    match polled
        .and_then(|relay| relay.lambda.reserved_concurrency)
        .filter(|reserved| *reserved > 0)
    {
        Some(reserved) => in_yaml(
            "Hold the mapping's `concurrency` within the reserved concurrency, so that Lambda takes no more than it can run.",
            [on_relay(case, "lambda.concurrency", reserved)],
        ),
        None => in_code(
            "Raise `reserved_concurrency`. To stop a function without spending its tries, disable its trigger.",
        ),
    }
}

fn position_lost(case: &Case) -> Remedy {
    match case
        .relay()
        .filter(|relay| relay.worker.is_none())
        .map(|relay| relay.lambda.starting_position)
    {
        Some(StartingPosition::Latest) => in_yaml(
            format!(
                "Start a new mapping from the oldest record, which repeats what the stream still has. {IDEMPOTENT}"
            ),
            [on_relay(case, "lambda.starting_position", "trim_horizon")],
        ),
        Some(_) => in_code(format!(
            "A new mapping reads again all that the stream still has. Change the mapping in place where you can. {IDEMPOTENT}"
        )),
        None => in_code(format!(
            "In `{}`, keep the last sequence number that is done outside the process, and start after it.",
            case.actor()
        )),
    }
}

/// The sink took something, and the drill could not find the event in it.
fn unrecognised(case: &Case, cause: Cause, sink: &str) -> Remedy {
    let actor = case.actor();
    in_code(match (case.flaw, case.spec.strictness(sink)) {
        (Some(Flaw::Changed { pointer, .. }), _) => format!(
            "In `{actor}`, pass the whole event on: `{pointer}` was missing or changed. If that is meant, list the fields that must arrive in the `unchanged` of `{sink}`."
        ),
        (Some(_), Some(strictness)) => format!(
            "The id arrived, but not in JSON at `{}`. Correct the `event_at` of `{sink}`, or what `{actor}` sends.",
            strictness.event_at
        ),
        _ if cause == Cause::PayloadChanged => {
            format!("In `{actor}`, pass the whole event on, and not only its id.")
        }
        _ => format!(
            "`{actor}` wrote something with no event's id in it, and a drill follows events by id. If that was made of the event, move `{{{{id}}}}` or `id_at` to a field that the code passes on."
        ),
    })
}

/// The `to` of a redrive from `queue`, which puts each event back where it fell off. None for `bus`.
pub(super) fn way_back<'a>(case: &'a Case, queue: &str) -> Option<&'a str> {
    let before =
        case.clues.way.iter().take_while(|place| case.pipeline.place(**place).name != queue).last();
    let forwarded = before
        .and_then(|place| case.pipeline.forwarder(Node::Place(*place)))
        .map(|forwarder| case.pipeline.name_of(forwarder.to));
    let read = before.map(|place| &*case.pipeline.place(*place).name).filter(|name| {
        case.spec.queues.contains_key(*name)
            || case.spec.invoked().any(|function| **function == **name)
    });
    // A redrive straight to the bus would bypass the user's code, and what that does to an event.
    let is_direct = case.spec.is_chain() && case.pipeline.own_code.is_empty();
    forwarded.or(read).or(case.sink).filter(|to| *to != "bus" && !is_direct)
}
