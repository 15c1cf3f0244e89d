use super::{Check, Evidence, Level, Place, Rule, RuleFinding};

pub(super) const RULE: Rule = Rule::new(
    Level::Error,
    Check::Path(check),
    "The consumer's own code loses an event that its settings would have kept.",
    "`scan --code` runs the real consumer, and fails each of its calls in turn. In one of those drills an event was gone \
     for good, most often because the code caught an error, or did not look at a reply, and so told Lambda that all was \
     well. The finding points at the call if a stack shows it, and `run` replays the drill.",
);

fn check(evidence: &Evidence) -> Vec<RuleFinding> {
    let Some(loss) = evidence.code else { return Vec::new() };
    let function = evidence.path.consumer().unwrap_or(evidence.path.source());
    let declared = Place::of(function, &function.resource.at);
    let lines = loss.stack.iter().map(|at| Place { resource: function.id.clone(), at: at.clone() });
    let mut places = loss.setting.iter().cloned().chain(lines).chain([declared]);
    let finding = RuleFinding::new(places.next().expect("its function is the last"), &loss.headline).because(&loss.cause);
    vec![RuleFinding { fix: Some(loss.fix.clone()), related: places.collect(), ..finding }]
}
