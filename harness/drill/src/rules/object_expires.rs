use dlq_drill_core::time::spell;

use super::{Check, Evidence, Level, Place, Rule, RuleFinding};

pub(super) const RULE: Rule = Rule::new(
    Level::Error,
    Check::Path(check),
    "A bucket deletes an object while its notification is still waiting.",
    "A notification only names its object, so a dead letter is of no use once a lifecycle rule has deleted that. Keep \
     the objects for `--survive` or more.",
);

fn check(evidence: &Evidence) -> Vec<RuleFinding> {
    let finding = evidence.short_life.map(|life| {
        let ([id, bucket], length) = (&life.bucket, spell(life.length));
        let finding = RuleFinding::new(Place::at(id, &life.at), format!("an outage of over {length} loses the objects"));
        let fix = Some(format!("keep the objects of {bucket} for {} or more", spell(evidence.survive)));
        let cause = format!("an event only names its object, which {bucket} deletes after {length}");
        RuleFinding { fix, ..finding.because(cause).also_at(evidence.connection()) }
    });
    Vec::from_iter(finding)
}
