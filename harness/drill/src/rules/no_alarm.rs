use super::{Check, Evidence, Level, Place, Rule, RuleFinding, Subject};

pub(super) const RULE: Rule = Rule { id_in_scans: Some("no_alarm_seen"), ..Rule::new(
    Level::Note,
    Check::Pipeline(check),
    "No alarm watches a dead-letter queue.",
    "Its messages expire without anyone being told. Alarm on a depth of 1: the age of the oldest message is a poor \
     sign, since it leaves out messages that were received three times. A scan cannot see an alarm in another \
     repository.",
) };

fn check(subject: &Subject) -> Vec<RuleFinding> {
    let spec = subject.spec;
    let Some(&Evidence { path, graph, .. }) = subject.template else {
        let unwatched = spec.queues.keys().filter(|name| {
            spec.dead_letter_queues().any(|queue| queue == *name)
                && spec.alarms.iter().all(|alarm| alarm.queue != **name)
        });
        let findings = unwatched.map(|name| {
            let reason =
                format!("no alarm watches `{name}`: its messages expire without anyone being told");
            let fix = format!("add `{{ queue: {name}, depth: 1 }}` to `alarms`");
            subject.finding(&format!("queues/{name}"), reason, fix)
        });
        return findings.collect();
    };
    let declared = path.dead_letter_queues().into_iter();
    let declared = declared.filter(|queue| graph.nodes.contains_key(&queue.resource.key));
    let findings = declared.filter(|queue| queue.alarms.is_empty()).map(|queue| {
        let reason =
            format!("these files have no alarm on {}; it may be in another stack", queue.title());
        RuleFinding::new(Place::of(queue, &queue.resource.at), reason)
    });
    findings.collect()
}
