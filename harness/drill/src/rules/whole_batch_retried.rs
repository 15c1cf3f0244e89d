use super::{Check, Evidence, Level, Rule, RuleFinding};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Path(check),
    "One failure makes a function retry its whole batch.",
    "The other events of the batch are handled again, and spend their tries. `ReportBatchItemFailures` spares them, \
     but only if the code returns `batchItemFailures`. Code that catches errors and does not return them then loses \
     events, so this is never in a patch.",
);

fn check(evidence: &Evidence) -> Vec<RuleFinding> {
    let path = evidence.path;
    let findings = path.batching_function().map(|function| {
        let reason = format!(
            "one failure makes {} retry its whole batch; `ReportBatchItemFailures` would spare the rest, but only if the code returns `batchItemFailures`, and loses events if it catches errors and does not",
            function.title()
        );
        RuleFinding::new(evidence.connection(), reason)
    });
    Vec::from_iter(findings)
}
