use dlq_drill_core::facts::Cause;
use dlq_drill_core::time::spell;
use dlq_drill_import::graph::{Field, Kind, Node, State};
use dlq_drill_import::path::Shape;

use super::{Check, Evidence, Level, Loss, Place, Rule, RuleFinding};

pub(super) const RULE: Rule = Rule::new(
    Level::Error,
    Check::Path(check),
    "An outage of the consumer's dependency loses events.",
    "The scan drills each path with a stand-in for its code, whose one dependency is down for `--survive`. Some \
     events were gone before that was over: their retries ran out with nowhere to put them, or the place that kept \
     them expired them. The finding names the setting, and `--patch` has a change with which the drill was seen to \
     pass.",
);

/// The seconds for which every table's stream keeps its records.
const TABLE_RETENTION: u64 = 86_400;

fn check(evidence: &Evidence) -> Vec<RuleFinding> {
    // If its dead letters are denied, that is the finding.
    let Some(loss) = evidence.loss.as_ref().filter(|_| evidence.path.hops.cut.is_empty()) else { return Vec::new() };
    let is_schedule = *evidence.path.source().settings.state(Field::Schedule) != State::Absent;
    let what = if is_schedule { "ticks" } else { "events" };
    let survive = spell(evidence.survive);
    let headline = match loss.keeps.as_deref() {
        Some("0s") => format!("any outage loses {what}"),
        Some(keeps) if keeps != survive => format!("an outage of over {keeps} loses {what}"),
        _ => format!("an outage of {survive} loses {what}"),
    };
    let run = evidence.path.edge().and_then(|edge| edge.run.as_ref()).map(|run| (evidence.connection(), run.why.clone()));
    let (place, cause) = run.or_else(|| expired(evidence, loss)).or_else(|| given_up(evidence, loss)).unwrap_or_else(|| {
        let cause = loss.cause.map_or("see its drill", Cause::meaning);
        (evidence.connection(), cause.trim_end_matches('.').into())
    });
    let brief = match (loss.cause, evidence.path.shape) {
        (_, Shape::Execution) => "nothing keeps a failed run's event",
        (Some(Cause::PointerParked | Cause::PointerExpired), _) => "only pointers are kept",
        (Some(Cause::RetentionExpired), _) if loss.was_dead_lettered => "its dead letters expire",
        (Some(Cause::RetentionExpired), _) => "they expire in the queue",
        (Some(Cause::StreamExpired), _) => "they expire in the stream",
        _ if !evidence.path.failure_ends().is_empty() => "its failures are not kept",
        (_, Shape::Stream) => "no failure destination",
        _ => "no dead-letter queue",
    };
    vec![RuleFinding { brief: Some(brief), ..RuleFinding::new(place, headline).because(cause) }]
}

fn retention(node: &Node) -> Option<u64> {
    (node.kind == Kind::Table).then_some(TABLE_RETENTION).or(node.settings.number(Field::RetentionS))
}

/// "Orders keeps them for 4d".
fn keeps(node: &Node, what: &str) -> String {
    let length = retention(node).map_or("less than that".into(), |seconds| spell(seconds * 1000));
    let whose = if node.kind == Kind::Table { "the stream of " } else { "" };
    format!("{whose}{} keeps {what} for {length}", node.title())
}

/// The line and the words for events that a queue or a stream has dropped.
fn expired(evidence: &Evidence, loss: &Loss) -> Option<(Place, String)> {
    let (path, source) = (evidence.path, evidence.path.source());
    let setting = Place::of_retention;
    let queue = path.dead_letter_queues().into_iter().max_by_key(|queue| retention(queue));
    Some(match (loss.cause?, queue) {
        (Cause::PointerParked | Cause::PointerExpired, Some(queue)) => {
            let shorter = match retention(queue) < retention(source).or(Some(TABLE_RETENTION)) {
                true => keeps(queue, "them"),
                false => keeps(source, "the records"),
            };
            (evidence.connection(), format!("{} holds only pointers, and {shorter}", queue.title()))
        }
        (Cause::RetentionExpired, Some(queue)) if loss.was_dead_lettered => {
            let is_moved = source.kind == Kind::Queue && source.settings.is_off(Field::Fifo);
            let since = if is_moved { ", counted from when they were first sent" } else { "" };
            (setting(queue), format!("the dead-letter queue {}{since}", keeps(queue, "them")))
        }
        (Cause::RetentionExpired, Some(_)) => (
            setting(source),
            keeps(source, "them") + ", which is over before they have used up their receives",
        ),
        (Cause::StreamExpired, _) if source.kind == Kind::Table => (
            evidence.connection(),
            keeps(source, "them") + ", and they expire while they are retried",
        ),
        (Cause::RetentionExpired | Cause::StreamExpired, _) => {
            (setting(source), keeps(source, "them"))
        }
        _ => return None,
    })
}

/// The same, for events that AWS stopped retrying with nowhere to put them.
fn given_up(evidence: &Evidence, loss: &Loss) -> Option<(Place, String)> {
    let (path, source) = (evidence.path, evidence.path.source());
    let is_too_old = match loss.cause.filter(|_| path.dead_letter_queues().is_empty())? {
        Cause::MaxAgeExceeded => true,
        Cause::RetriesExhausted => false,
        _ => return None,
    };
    let retries = |count| match count {
        None => "after its retries".into(),
        Some(1) => "after 1 retry".into(),
        Some(count) => format!("after {count} retries"),
    };
    let (edge, name) = (path.edge()?, path.consumer_title());
    Some(match path.shape {
        Shape::Invocation => {
            let function = path.consumer()?;
            let what = match is_too_old {
                true => "drops them at their maximum age".into(),
                false => format!("gives up {}", retries(function.settings.number(Field::AsyncMaxRetries))),
            };
            // A rule's or a subscription's dead-letter queue looks as if it would help.
            let decoy = edge.settings.link(Field::DeadLetter).and_then(|end| path.graph.node(end));
            let decoy = decoy.map(|it| format!("; {} gets only what cannot be handed to Lambda", it.title()));
            let cause = format!(
                "Lambda {what}, and {name} has no dead-letter queue or failure destination{}",
                decoy.unwrap_or_default()
            );
            (Place::of(function, &function.resource.at), cause)
        }
        Shape::Stream => {
            let when = match is_too_old {
                true => "at its maximum age".into(),
                false => retries(edge.settings.number(Field::MaxRetries)),
            };
            let cause = format!("a batch is dropped {when}, and there is no failure destination");
            (evidence.connection(), cause)
        }
        Shape::Delivery => {
            let cause = format!(
                "{} stops retrying while {name} is down, and has no dead-letter queue for it",
                source.title()
            );
            (Place::of(source, &path.place()), cause)
        }
        Shape::Queue | Shape::UnreadQueue | Shape::Execution => return None,
    })
}
