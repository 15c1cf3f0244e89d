use dlq_drill_core::scenario::spec::StreamKind;

use super::{Check, Level, Rule, RuleFinding, Subject};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Scenario(check),
    "A queue stands between a stream and its function.",
    "The queue refuses a record that is over its size limit, and unless it is FIFO it loses the stream's order. \
     Publish straight from the stream, and use a queue for failures only.",
);

fn check(subject: &Subject) -> Vec<RuleFinding> {
    let spec = subject.spec;
    let findings = subject.relays().filter_map(|(path, relay)| {
        let stream = spec.streams.get(relay.source()).filter(|_| relay.worker.is_none())?;
        let [to] = &relay.to[..] else { return None };
        let is_read = spec.relay.iter().any(|next| *next.source() == to.place);
        let queue = spec.queues.get(&to.place).filter(|_| is_read)?;
        let kind = if stream.kind == StreamKind::Kinesis { "Kinesis" } else { "DynamoDB" };
        let order = if queue.fifo { "" } else { ", and does not keep their order" };
        let reason = format!(
            "a queue between {kind} and its function refuses records over {}{order}",
            queue.max_size
        );
        let fix = "publish straight from the stream, and use a queue for failures only";
        Some(subject.finding(&format!("{path}/to"), reason, fix))
    });
    findings.collect()
}
