use dlq_drill_core::scenario::tree::Location;
use dlq_drill_import::Broken;

use super::{Check, Level, Place, Rule, RuleFinding};

pub(super) const RULE: Rule = Rule::new(
    Level::Warning,
    Check::File(check),
    "A file could not be read.",
    "It looks like a template, and is not valid. Nothing in it was judged, so the scan ends with status 2. Fix the \
     line that the finding names, or if a tool fills the file in, scan what that writes.",
);

fn check(Broken { file, line, cause }: &Broken) -> RuleFinding {
    let at = Location { file: file.clone(), line: *line };
    RuleFinding::new(Place { resource: file.clone(), at }, cause)
}
