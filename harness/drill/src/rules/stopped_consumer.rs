use dlq_drill_core::time::spell;
use dlq_drill_import::graph::Field;

use super::{Check, Evidence, Level, Place, Rule, RuleFinding};

pub(super) const RULE: Rule = Rule::new(
    Level::Error,
    Check::Path(check),
    "Events expire in their source if its consumer does not run.",
    "Only a consumer that runs and fails sends events to its dead letters. One that is turned off, throttled or far \
     behind leaves them in the queue or the stream, whose own retention then decides. Raise that to `--survive` or more.",
);

fn check(evidence: &Evidence) -> Vec<RuleFinding> {
    let source = evidence.path.source();
    let finding = source.settings.number(Field::RetentionS).filter(|_| evidence.losses.stop).map(|seconds| {
        let kept = spell(seconds * 1000);
        let cause = format!("nothing is dead-lettered while it does not run, and {} keeps them for {kept}", source.title());
        let finding = RuleFinding::new(Place::of_retention(source), format!("a consumer that stops for over {kept} loses events"));
        RuleFinding { brief: Some("they expire if the consumer stops"), ..finding.because(cause) }
    });
    Vec::from_iter(finding)
}
