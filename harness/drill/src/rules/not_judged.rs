use dlq_drill_core::scenario::tree::Location;
use dlq_drill_import::Skipped;

use super::{Check, Level, Place, Rule, RuleFinding};

pub(super) const RULE: Rule = Rule::new(
    Level::Warning,
    Check::Skipped(check),
    "Something that may carry events was not judged.",
    "It is a module, a stack or a file that was not read, a connection to something outside the files, or a resource of \
     a type that is not modelled. Status 0 would say that all is well there, so the scan ends with 1. Make it readable \
     as the finding says, accept it, or leave its folder out with `exclude`.",
);

fn check(Skipped { file, line, resource, why, .. }: &Skipped) -> RuleFinding {
    let place = Place { resource: resource.clone(), at: Location { file: file.clone(), line: *line } };
    // What follows a colon or a semicolon may have a line's number in it.
    let fingerprint = format!(": {}", why.replace("; ", ": ").split(": ").next().unwrap_or_default());
    RuleFinding { fingerprint, ..RuleFinding::new(place, why) }
}
