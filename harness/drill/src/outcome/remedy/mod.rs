//! What to change for each cause: a sentence, and where settings can do it, the changes that do.
//!
//! A fix is read by someone who knows their own scenario. One that names a setting which is already
//! so, or a kind of place that is not there, shows that we have not understood it, so each looks at
//! the scenario and at the event's story before it speaks.

mod alternatives;
mod change;
mod dead_letters;
mod load;
mod loss;
mod own_code;
mod payload;
mod repeats;
mod routing;
mod template;

use strum::EnumMessage;

pub(crate) use change::{Change, applied, settings, with_settings};
pub(crate) use template::Hop;

use super::case::Case;
use crate::{Cause, Measure};

/// What to change.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Remedy {
    /// The change in words, which must make sense alone.
    pub fix: String,
    /// All that it takes in the pipeline's settings. Empty if they cannot make it.
    pub changes: Vec<Change>,
    /// Whether those work only if the user's code does its part.
    pub needs_code: bool,
    /// A line that tells the drill where a sink has its events, which is no change to the pipeline.
    pub hint: Option<String>,
}

/// A remedy that no line of the scenario can make.
pub(crate) fn in_code(fix: impl Into<String>) -> Remedy {
    Remedy { fix: fix.into(), ..Remedy::default() }
}

/// A remedy that `changes` make.
fn in_yaml(fix: impl Into<String>, changes: impl IntoIterator<Item = Change>) -> Remedy {
    Remedy { changes: changes.into_iter().collect(), ..in_code(fix) }
}

/// The advice for every duplicate that no setting can rule out.
pub(crate) const IDEMPOTENT: &str =
    "Consumers must drop repeats by id for as long as `duplicate_gap`.";

/// The remedies for `cause`, the likeliest first. Only that one may have no changes: a setting
/// that the user's own code would not read is turned into advice for that code.
pub fn remedies(case: &Case, cause: Cause) -> Vec<Remedy> {
    if let Some(remedies) = of_template(case) {
        return remedies;
    } else if let Some(remedy) = own_code::evident_mistake(case, cause) {
        return vec![remedy];
    }
    let is_read = |remedy: &Remedy| remedy.changes.iter().all(|change| !change.is_unread);
    let first = remedy_if_built_in(case, cause).unwrap_or_else(unfinished);
    let unread = first.changes.iter().find(|change| change.is_unread);
    let mut all = vec![unread.map_or(first.clone(), |change| own_code::in_its_terms(case, change))];
    // With no fault, nothing but the code can have failed, and a setting could only hide that.
    if case.spec.faults.is_empty()
        && own_code::failed_by_itself(case, cause).is_some_and(|it| it.changes.is_empty())
    {
        return all;
    }
    for other in alternatives::alternatives(case, cause).into_iter().filter(is_read) {
        if !other.changes.is_empty() && all.iter().all(|known| known.changes != other.changes) {
            all.push(other);
        }
    }
    all
}

/// The remedies for a loss, if the code is only a stand-in and so cannot help.
fn of_template(case: &Case) -> Option<Vec<Remedy>> {
    let is_loss = matches!(case.measure, Measure::Lost | Measure::AgedOut | Measure::Stuck);
    if !(case.spec.stand_in && is_loss && case.pipeline.own_code.is_empty()) {
        return None;
    }
    let relays = &case.spec.relay;
    let index = match case.forwarder_index() {
        Some(index) => relays.len() + index,
        None => relays.iter().position(|it| case.relay().is_some_and(|own| own.name == it.name))?,
    };
    let mut remedies = Hop::new(case.scenario, index)?.remedies(dead_letters::longest_fault(case));
    remedies.extend(remedies.is_empty().then(|| {
        in_code("No setting of a template keeps these for longer. Have the code store what it cannot pass on.")
    }));
    Some(remedies)
}

/// The remedy, supposing that the code reads every setting. The arms are for the causes
/// whose remedy depends on the scenario; the others carry their own.
fn remedy_if_built_in(case: &Case, cause: Cause) -> Option<Remedy> {
    use Cause::*;
    let actor = case.actor();
    let place = case.place();
    let answer = case.answer();
    if let Some(remedy) = routing::forwarder_remedy(case, cause)
        .or_else(|| routing::branch_remedy(case, cause))
        .or_else(|| own_code::failed_by_itself(case, cause))
    {
        return Some(remedy);
    }
    let remedy = match cause {
        DeletedBeforePublish
            if case.is_own_code(actor)
                && case.relay().is_some_and(|relay| relay.worker.is_some()) =>
        {
            in_code(format!(
                "In `{actor}`, delete a message only after its target has accepted the event. If it does send it from memory over an hour later, a longer `patience` waits for that."
            ))
        }
        DeletedAfterFailure
            if case.is_own_code(actor)
                && case.relay().is_some_and(|relay| relay.worker.is_some()) =>
        {
            in_code(format!(
                "In `{actor}`, leave or dead-letter a message whose publish failed: SQS never moves one that is deleted.{answer} If it does try again from memory over an hour later, a longer `patience` waits for that."
            ))
        }
        NeverPublished => loss::never_published(case),
        ReportIgnored => loss::report_ignored(case),
        PayloadChanged | IdMissing => payload::flaw_remedy(case),
        AttributesDropped => in_code(format!(
            "In `{actor}`, ask for `MessageAttributeNames: [All]` when receiving, and send the attributes on with the body: `{}` was left out.",
            case.dropped_attribute.unwrap_or_default()
        )),
        InvalidRequest if answer.is_empty() => in_code(format!(
            "In `{actor}`, send the event as JSON, in the form that `bus.dialect` says: the bus could not read the request."
        )),
        CallHung if !case.is_own_code(actor) => unfinished(),
        Deduplicated if actor == "producer" => in_code(
            "In `producer`, give each event a deduplication id of its own, such as its id: two that share one within five minutes are one message.",
        ),
        RetriesExhausted | MaxAgeExceeded => loss::given_up(case),
        DeadLetterWriteFailed => loss::unsaved(case),
        ProducerDropped | ProducerCrashed => loss::unsent(case),
        RetentionExpired
            if case.clues.is_never_sent
                && case.is_own_code(actor)
                && case.clues.paused.is_none() =>
        {
            in_code(format!(
                "`{actor}` received the event and never tried to pass it on. Find out why in its output: a longer `retention` would only put off the loss."
            ))
        }
        RetentionExpired | NearExpiry => loss::retention(case),
        PoisonLooped | Rejected => loss::discard_path(case),
        StreamExpired | PointerExpired | PointerParked => loss::outlive_the_stream(case),
        NeverDrained => loss::never_drained(case),
        NoRedrive => loss::add_redrive(case, place),
        StillFailing | NeverRecovered => unfinished(),
        MaxReceives => loss::max_receives(case),
        PublishFailed => loss::longer_ladder(case),
        DeleteFailed if !answer.is_empty() => in_code(format!(
            "In `{actor}`, fix the delete, and check its reply: SQS refused it.{answer}"
        )),
        DeleteFailed
            if case.redrive().is_none() && case.relay().is_some_and(|it| it.worker.is_none()) =>
        {
            in_code(format!(
                "Lambda's own delete failed, which no code can prevent. {IDEMPOTENT} {}",
                repeats::allow(case.measure)
            ))
        }
        DeleteFailed => in_code(format!(
            "Retrying a failed delete, and each failed entry of a batch, makes this rarer. {IDEMPOTENT} {}",
            repeats::allow(case.measure)
        )),
        LostAck | Crash => repeats::at_least_once(case),
        Redelivered => in_code(format!(
            "A standard queue may deliver a message again after its delete, and a FIFO queue never does. {IDEMPOTENT} {}",
            repeats::allow(case.measure)
        )),
        SentTwice => repeats::sent_twice(case),
        BatchResent => {
            let sender =
                case.clues.resent.map_or(actor, |(sender, ..)| case.pipeline.actor(sender));
            in_code(cause.get_message()?.replace("{actor}", sender))
        }
        ShardBlocked => in_code(cause.get_message()?.replace("{actor}", &case.relay()?.name)),
        RecursiveLoop => own_code::recursive_loop(case),
        ReportMisspelt if case.relay().is_some_and(|relay| !relay.lambda.report_item_failures) => {
            let fix = cause.get_message()?.replace("{actor}", actor);
            Remedy {
                needs_code: true,
                ..in_yaml(
                    format!("{fix} Turn on `report_item_failures` too."),
                    loss::report_ignored(case).changes,
                )
            }
        }
        PublishTimedOut => repeats::publish_timed_out(case),
        InvocationTimedOut => repeats::longer_timeout(case),
        BatchRetried => repeats::batch_retried(case),
        VisibilityExpired => repeats::visibility(case),
        Overtaken => repeats::overtaken(case),
        WaitedForRedrive | Backlog => load::faster_redrive(case),
        WaitedInSource => load::waited_in_source(case),
        AlarmLate => load::alarm(case),
        AboveBound | BelowBound => load::other_bound(case, cause),
        // The test below finds a cause that has neither an arm here nor a fix of its own.
        _ => in_code(
            cause
                .get_message()?
                .replace("{actor}", actor)
                .replace("{place}", place)
                .replace("{answer}", &answer),
        ),
    };
    Some(remedy)
}

/// The remedy when nothing more exact is known.
fn unfinished() -> Remedy {
    in_code(
        "The event was never delivered. Fix what its story shows, or raise `max_time` if the drill ended too soon.",
    )
}

#[cfg(test)]
mod tests {
    use dlq_drill_core::ledger::Clues;
    use dlq_drill_core::pipeline::Pipeline;
    use dlq_drill_core::scenario::Scenario;
    use strum::IntoEnumIterator;

    use super::*;

    fn case<'a>(scenario: &'a Scenario, pipeline: &'a Pipeline) -> Case<'a> {
        Case {
            scenario,
            spec: &scenario.spec,
            pipeline,
            measure: Measure::Lost,
            place: None,
            sink: None,
            forwarder: None,
            actor: None,
            flaw: None,
            dropped_attribute: None,
            clues: Clues::default(),
        }
    }

    #[test]
    fn no_remedy_for_a_program_names_a_key_of_the_built_in_code() {
        for source in ["queues: { q: {} }", "streams: { q: { kind: kinesis } }"] {
            let yaml = format!(
                "events: {{ count: 1 }}\n{source}\nrelay: {{ from: q, run: [x] }}\nproducer: {{ run: [x] }}"
            );
            let scenario = Scenario::from_yaml(&yaml).unwrap();
            let pipeline = scenario.spec.pipeline();
            let case = case(&scenario, &pipeline);
            for Remedy { fix, .. } in Cause::iter().flat_map(|cause| remedies(&case, cause)) {
                let keys = ["dead_letter_to", "rejects_to", "`retry.", "`heartbeat`", "`spool`"];
                assert!(keys.iter().all(|key| !fix.contains(key)), "{fix}");
            }
        }
    }

    #[test]
    fn every_cause_has_a_remedy_of_its_own() {
        let scenario = Scenario::from_yaml("events: { count: 1 }\nrelay: {}").unwrap();
        let pipeline = scenario.spec.pipeline();
        let case = case(&scenario, &pipeline);
        let forgotten: Vec<Cause> =
            Cause::iter().filter(|cause| remedy_if_built_in(&case, *cause).is_none()).collect();
        assert_eq!(forgotten, []);
    }
}
