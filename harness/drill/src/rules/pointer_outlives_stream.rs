use super::{Check, Level, Rule, RuleFinding, Subject};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Scenario(check),
    "A stream's failure destination keeps a pointer for longer than the stream keeps its records.",
    "A queue or a topic gets only the shard and the sequence numbers of a failed batch. Once the stream has dropped \
     those records, the message is of no use, however long the queue keeps it. Put the events themselves aside: from \
     the code, or with a bucket as the destination.",
);

fn check(subject: &Subject) -> Vec<RuleFinding> {
    let spec = subject.spec;
    let findings = subject.relays().filter_map(|(path, relay)| {
        let stream = spec.streams.get(relay.source()).filter(|_| relay.worker.is_none())?.retention;
        let (name, queue) = spec.queues.get_key_value(relay.lambda.on_failure.as_ref()?)?;
        (relay.lambda.gives_up_within(stream) && queue.retention > stream).then(|| {
            let reason = format!(
                "`on_failure` gets a pointer, not the records: `{name}` keeps it for {}, and it is useless after {stream}",
                queue.retention
            );
            let path = format!("{path}/{}/on_failure", relay.platform_key());
            subject.finding(&path, reason, "dead-letter the events themselves with `dead_letter_to`")
        })
    });
    findings.collect()
}
