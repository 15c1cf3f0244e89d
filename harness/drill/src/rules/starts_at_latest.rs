use dlq_drill_core::scenario::spec::StartingPosition;

use super::{Check, Level, Rule, RuleFinding, Subject};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Scenario(check),
    "A stream's mapping starts at the latest record.",
    "Some changes make a deployment replace the mapping. The new one then skips all that was written while there was \
     none, and all that the old one had not got through. Start at the oldest record, and drop repeats by id.",
);

fn check(subject: &Subject) -> Vec<RuleFinding> {
    let latest =
        subject.relays().filter(|(_, it)| it.lambda.starting_position == StartingPosition::Latest);
    let findings = latest.map(|(path, relay)| {
        let reason = "a mapping that is made anew, as some deployments do, skips all that was written meanwhile";
        let path = format!("{path}/{}/starting_position", relay.platform_key());
        subject.finding(&path, reason.into(), "use `trim_horizon`, and drop repeats by id")
    });
    findings.collect()
}
