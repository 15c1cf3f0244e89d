use super::{Check, Evidence, Level, Rule, RuleFinding};

pub(super) const RULE: Rule = Rule::new(
    Level::Warning,
    Check::Path(check),
    "The files do not settle whether a path keeps its events.",
    "A setting that decides it is unknown, its failures go somewhere that the scan cannot follow, a hop turns on a key or \
     a role outside the files, AWS would not deploy it, or `--code` could not drill its consumer. The finding says which. Give the value with `--var`, `trust` \
     the key or the role, or scan a folder that holds the rest too.",
);

fn check(evidence: &Evidence) -> Vec<RuleFinding> {
    let finding = || RuleFinding::new(evidence.connection(), evidence.doubts.join("; and "));
    Vec::from_iter(evidence.is_inconclusive.then(finding))
}
