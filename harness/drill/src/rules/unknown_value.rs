use super::{Check, Evidence, Level, Rule, RuleFinding};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Path(check),
    "A setting is unknown, and the verdict does not turn on it.",
    "The path was drilled with the kindest value that AWS allows and with the harshest, and the verdict was the same. \
     Give the value with `--var` to make the note go.",
);

fn check(evidence: &Evidence) -> Vec<RuleFinding> {
    if evidence.is_inconclusive || evidence.doubts.is_empty() {
        return Vec::new();
    }
    let headline = format!("the verdict stands, although {}", evidence.doubts.join("; and "));
    vec![RuleFinding::new(evidence.connection(), headline)]
}
