
use dlq_drill_core::scenario::spec::places::queue::MAX_RETENTION;
use super::{Check, Level, Rule, RuleFinding, Subject};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Pipeline(check),
    "A standard dead-letter queue keeps messages no longer than its source.",
    "When SQS moves a message to a standard dead-letter queue, its age is still counted from when it was first sent. \
     One that has waited in its source has that much less time left, and may expire as it arrives. Give the \
     dead-letter queue 14 days, and its source less.",
);

fn check(subject: &Subject) -> Vec<RuleFinding> {
    let spec = subject.spec;
    let findings = spec.queues.iter().filter_map(|(name, queue)| {
        let dlq = &queue.dead_letter.as_ref()?.queue;
        let kept = spec.queues[dlq].retention;
        let [path, source_path] = [dlq, name].map(|it| format!("queues/{it}/retention"));
        let is_short = kept <= queue.retention && kept.0 < MAX_RETENTION;
        (!queue.fifo && is_short && subject.knows(&[&path, &source_path])).then(|| {
            let reason = format!(
                "{} keeps messages for {kept}, no longer than {}, and a message's clock does not \
                 restart at the move: it can expire as it arrives",
                subject.title(&path, dlq),
                subject.title(&source_path, name),
            );
            let fix = format!("give `{dlq}` a `retention` of 14d, and `{name}` a shorter one");
            subject.finding(&path, reason, fix).also_at(subject.place(&source_path))
        })
    });
    findings.collect()
}
