use dlq_drill_import::graph::Field;
use dlq_drill_import::path::Shape;

use super::{Check, Evidence, Level, Place, Rule, RuleFinding};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Path(check),
    "An event that always fails stays in its queue until it expires.",
    "It comes back with each batch that it lands in, and fails that batch. The verdict takes it that the function \
     tries the rest of a batch after a failure. If it stops at the first, healthy events can expire too. Give the \
     queue a redrive policy.",
);

fn check(evidence: &Evidence) -> Vec<RuleFinding> {
    let (path, source) = (evidence.path, evidence.path.source());
    let is_standard = path.shape == Shape::Queue && source.settings.is_off(Field::Fifo);
    let function = path.batching_function().filter(|_| is_standard && path.failure_ends().is_empty());
    let findings = function.map(|function| {
        let reason = format!(
            "{} has no dead-letter queue, so an event that always fails comes back until it expires: the verdict takes it that {} does not stop there, but tries the rest of the batch",
            source.title(),
            function.title()
        );
        RuleFinding::new(Place::of(source, &source.resource.at), reason)
    });
    Vec::from_iter(findings)
}
