use dlq_drill_core::scenario::Trigger;
use dlq_drill_core::scenario::spec::Relay;
use dlq_drill_import::graph::{Kind, Relation};

use super::{Check, Evidence, Level, Place, Rule, RuleFinding, Subject};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Pipeline(check),
    "A function has a failure target or a retry limit that its trigger does not use.",
    "A function's own dead-letter queue and failure destination are for asynchronous invocations. A queue or a stream \
     invokes it synchronously, so they get nothing, and only look like protection. Give a queue a redrive policy. \
     Give a stream's mapping a failure destination, with a limit on retries or on age.",
);

fn check(subject: &Subject) -> Vec<RuleFinding> {
    match subject.template {
        Some(evidence) => Vec::from_iter(of_function(evidence)),
        None => subject.relays().flat_map(|(path, it)| of_relay(subject, &path, it)).collect(),
    }
}

fn of_relay(subject: &Subject, path: &str, relay: &Relay) -> Vec<RuleFinding> {
    let trigger = subject.spec.trigger(relay);
    let (idle, source, fix): (&[&str], _, _) = match trigger {
        Trigger::Queue => (
            &["dead_letter_queue", "on_failure", "max_retries", "max_age"],
            "queue",
            format!("remove it, and give `{}` a `dead_letter` policy", relay.source()),
        ),
        Trigger::Stream => (
            &["dead_letter_queue"],
            "stream",
            "use `dead_letter_to`, or `on_failure` for a pointer".into(),
        ),
        Trigger::Async | Trigger::Worker => return Vec::new(),
    };
    let at = |key: &str| format!("{path}/{}/{key}", relay.platform_key());
    let mut findings = Vec::new();
    for key in idle.iter().filter(|key| subject.has(&at(key))) {
        let reason = format!("`{key}` can never fire: a {source} invokes its function synchronously");
        findings.push(subject.finding(&at(key), reason, &fix));
    }
    let stream = subject.spec.streams.get(relay.source());
    if relay.lambda.on_failure.is_some()
        && stream.is_some_and(|stream| !relay.lambda.gives_up_within(stream.retention))
    {
        let reason = "`on_failure` can never fire: the batch is retried until its records expire";
        let fix = "set `max_retries` or `max_age`";
        findings.push(subject.finding(&at("on_failure"), reason.into(), fix));
    }
    findings
}

/// A template's function may have other triggers, which its path does not show.
fn of_function(&Evidence { path, graph, .. }: &Evidence) -> Option<RuleFinding> {
    let function = path.consumer().filter(|it| it.kind == Kind::Function && path.is_polled())?;
    let key = &function.resource.key;
    let mut triggers = graph.edges.iter().filter(|edge| edge.to.key() == Some(key));
    let has_target = [Relation::DeadLetter, Relation::OnFailure]
        .into_iter()
        .any(|relation| graph.edges_from(key, relation).next().is_some());
    (has_target && triggers.all(|edge| edge.relation == Relation::Poll)).then(|| {
        let reason = format!(
            "the dead-letter queue or failure destination of {} is for asynchronous invocations, and gets nothing that came from {}",
            function.title(),
            path.source().title()
        );
        RuleFinding::new(Place::of(function, &function.resource.at), reason)
    })
}
