use dlq_drill_core::time::DAY;
use dlq_drill_core::units::Span;

use super::{Check, Level, Rule, RuleFinding, Subject};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Scenario(check),
    "A redrive's ticks are more than a quarter of its queue's retention apart.",
    "A message then gets only a few chances. If those passes fail, or meet the same outage, it expires. Run the \
     redrive at least ten times within the retention, and at least daily.",
);

fn check(subject: &Subject) -> Vec<RuleFinding> {
    let findings = subject.spec.redrive.iter().enumerate().filter_map(|(index, redrive)| {
        let (from, gap) = (&redrive.from, Span(redrive.cron.longest_gap()));
        let retention = subject.spec.queues[from].retention;
        (gap.0 * 4 > retention.0).then(|| {
            let reason = format!(
                "ticks are up to {gap} apart and `{from}` keeps messages for {retention}: a few failed passes lose them"
            );
            let fix = format!("run it at least every {}", Span((retention.0 / 10).min(DAY)));
            subject.finding(&format!("redrive/{index}/cron"), reason, fix)
        })
    });
    findings.collect()
}
