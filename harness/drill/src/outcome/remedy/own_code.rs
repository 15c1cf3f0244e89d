//! Fixes that have to suit the user's own code, which reads none of the built-in code's settings.

use dlq_drill_core::facts::Ending;
use dlq_drill_core::faults::Fault;
use dlq_drill_core::ledger::Tries;
use dlq_drill_core::scenario::spec::{Handler, Stream};
use dlq_drill_core::text::counted;

use super::change::on_relay;
use super::{Case, Change, IDEMPOTENT, Remedy, in_code, in_yaml, repeats};
use crate::Cause;

/// What `change`, which is to a setting of the built-in code, comes to in a program.
pub(super) fn in_its_terms(case: &Case, change: &Change) -> Remedy {
    let sets = |key: &str| change.path.ends_with(key);
    let what = if sets(".dead_letter_to") {
        "catch what fails, and send each such event whole to a queue that outlasts its source, so that the rest get through. Then drain that queue"
    } else if sets(".rejects_to") {
        "send an event that is rejected for good to a queue that nothing reads, and finish with it. Then alarm on that queue"
    } else if sets(".retry.timeout") {
        "give the client a time-out above the target's slowest reply"
    } else if sets(".heartbeat") {
        "keep the messages that it holds hidden, with `ChangeMessageVisibility`"
    } else if sets(".rate") {
        "pace the sends, and leave room for live traffic"
    } else if sets(".spool") {
        "write each event down before sending it, and send it again from there until it is taken"
    } else {
        "retry for longer before giving an event up"
    };
    let actor = case.owner_of(change);
    let repeats = if sets(".retry.timeout") { format!(" {IDEMPOTENT}") } else { String::new() };
    in_code(format!("In `{actor}`, {what}.{repeats}"))
}

/// For an event that ran out of tries or time because every try ended alike, with no call refused.
/// More tries would then end the same way.
pub(super) fn failed_by_itself(case: &Case, cause: Cause) -> Option<Remedy> {
    use Cause::*;
    let ran_out = matches!(
        cause,
        MaxReceives
            | RetriesExhausted
            | MaxAgeExceeded
            | RetentionExpired
            | StreamExpired
            | StillFailing
            | NeverRecovered
            | NoRedrive
            | PointerParked
            | PointerExpired
            | PublishFailed
    );
    let actor = case.pipeline.actor(case.clues.last_reader?);
    let is_unprovoked =
        |tries: &&Tries| !tries.was_hindered && case.spec.poisons().next().is_none();
    let Tries { how, count, error, .. } = case
        .clues
        .tries
        .as_ref()
        .filter(|_| ran_out && case.is_own_code(actor))
        .filter(is_unprovoked)?;
    let tries = if *count == 1 {
        "its one try".into()
    } else {
        format!("all {}", counted((*count).into(), "invocation"))
    };
    match (how, error) {
        (Ending::TimedOut, _) => {
            let remedy = repeats::longer_timeout(case);
            Some(Remedy {
                fix: format!(
                    "`{actor}` timed out in {tries}, with no call refused. {}",
                    remedy.fix
                ),
                ..remedy
            })
        }
        (Ending::Failed, Some(error)) => Some(in_code(format!(
            "`{actor}` failed in {tries}, with no call refused, so more tries would not help. Fix this error: {error}."
        ))),
        _ => None,
    }
}

/// Lambda stopped an event that the function kept sending round.
pub(super) fn recursive_loop(case: &Case) -> Remedy {
    let actor = case.relay().map_or("the code", |relay| &relay.name);
    in_yaml(
        format!(
            "`{actor}` retries an event by sending it round again, and Lambda stops that after 16 trips. Fail the event so that its source retries it, or if the loop is meant, allow it."
        ),
        [on_relay(case, "lambda.recursive_loop", "allow")],
    )
}

/// For a mistake that the event's story shows, whichever limit the event then ran into.
pub(super) fn evident_mistake(case: &Case, cause: Cause) -> Option<Remedy> {
    let relay = case.relay().filter(|relay| case.is_own_code(&relay.name))?;
    let (actor, stream) = (&relay.name, case.spec.streams.get(relay.source()));
    let (is_worker, faults) = (relay.worker.is_some(), &case.spec.faults);
    let has_only_reshards = faults.iter().all(|fault| matches!(fault, Fault::Reshard(_)));
    let only_timed_out =
        case.clues.tries.as_ref().is_some_and(|it| it.how == Ending::TimedOut && !it.was_hindered);
    Some(in_code(match cause {
        _ if case.clues.has_void_report => {
            let id = if stream.is_some() { "sequence number" } else { "`messageId`" };
            format!(
                "In `{actor}`, report each failure as `{{\"itemIdentifier\": ID}}`, with the record's {id}. Lambda takes anything else for a failure of the whole batch."
            )
        }
        Cause::ErrorSwallowed if stream.is_some() && case.clues.has_failed_neighbour => format!(
            "In `{actor}`, stop at the first record that fails, and report that one: Lambda takes all before the earliest that is reported for done."
        ),
        Cause::NeverPublished
            if stream.is_some_and(Stream::has_changes) && case.spec.awkward().next().is_some() =>
        {
            format!(
                "In `{actor}`, skip a `REMOVE` and carry on with the rest of the batch: returning there has Lambda take all of it for done."
            )
        }
        Cause::PositionLost if is_worker && has_only_reshards => format!(
            "In `{actor}`, open a shard that a reshard has made at `TRIM_HORIZON`: `LATEST` skips what it already has."
        ),
        Cause::StreamExpired
            if is_worker && has_only_reshards && case.clues.last_reader.is_none() =>
        {
            format!(
                "`{actor}` never read this record, though no call failed. Have it read every shard of `{}`.",
                relay.source()
            )
        }
        Cause::InvocationTimedOut
            if only_timed_out && matches!(relay.handler, Some(Handler::Node(_))) =>
        {
            format!(
                "`{actor}` timed out each time, with no call refused. If it answers by its callback, an open timer or connection keeps it running: set `context.callbackWaitsForEmptyEventLoop = false`. Otherwise raise `lambda.timeout`."
            )
        }
        Cause::NotDeleted if !is_worker => format!(
            "Lambda deletes a message once `{actor}` succeeds and does not report it. Its story shows why that never happened."
        ),
        _ => return None,
    }))
}
