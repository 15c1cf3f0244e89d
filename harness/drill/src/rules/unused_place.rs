use super::{Check, Level, Rule, RuleFinding, Subject};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Scenario(check),
    "A relay has no `from`, and nothing writes to or reads one of the queues or streams.",
    "A relay with no `from` is invoked asynchronously. Beside an unused queue, that most likely means that the `from` \
     was forgotten, and that another pipeline is being drilled than the one that was meant. The drill cannot pass \
     until one of the two is changed.",
);

fn check(subject: &Subject) -> Vec<RuleFinding> {
    let Some((relay, place)) = subject.spec.forgotten_source() else { return Vec::new() };
    let list = if subject.spec.queues.contains_key(place) { "queues" } else { "streams" };
    let reason = format!(
        "nothing writes to or reads `{place}`, and `{}` has no `from`, so it is invoked asynchronously",
        relay.name
    );
    let fix = format!("add `from: {place}` to `{}`, or remove `{place}`", relay.name);
    vec![subject.finding(&format!("{list}/{place}"), reason, fix)]
}
