use dlq_drill_core::facts::Measure;
use dlq_drill_import::graph::Field;
use dlq_drill_import::path::Shape;

use super::{Check, Evidence, Level, Rule, RuleFinding};

pub(super) const RULE: Rule = Rule::new(
    Level::Error,
    Check::Path(check),
    "An event that always fails costs healthy events their last copy.",
    "The scan sends one event that the stand-in always rejects, with healthy ones right behind it. On a stream or a \
     FIFO queue, it holds those up until they expire with it, or its batch is dropped whole. Give it a way out before \
     then: a redrive policy for a queue, and for a stream a limit on age and a bucket for what fails.",
);

fn check(evidence: &Evidence) -> Vec<RuleFinding> {
    let Some(fate) = evidence.neighbours else { return Vec::new() };
    let cause = match (evidence.path.shape, fate) {
        (Shape::Stream, Measure::Lost) => "its batch is dropped whole when the retries run out",
        (Shape::Stream, _) => {
            "it blocks its shard until it expires or is too old, and so do those right behind it"
        }
        _ if evidence.path.source().settings.is_on(Field::Fifo) => {
            "it blocks its message group until it expires, and so do those right behind it"
        }
        _ => "those in its batch share its fate",
    };
    let headline = "one event that always fails takes healthy ones with it";
    vec![RuleFinding::new(evidence.connection(), headline).because(cause)]
}
