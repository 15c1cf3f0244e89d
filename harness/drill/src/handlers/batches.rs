//! Batches of mixed events. The first record may be owed nothing, and still cost the events behind it.

use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::scenario::tree::{Tree, map, text, word};
use dlq_drill_core::time::{MINUTE, SECOND, spell};
use serde_json::Value;

use super::faults::{Fault, with_faults};
use super::learn::first_try;

/// The field that sets an event of another kind apart from those that are followed.
const STRANGER: &str = "dlq-drill-stranger";
/// How a made-up value differs from one event to the next.
const VARYING: &str = "-{{seq}}";
const NEIGHBOURS: u32 = 4;

/// Whether its code is handed several events at once.
pub(super) fn has_batches(scenario: &Scenario) -> bool {
    scenario
        .spec
        .relay
        .iter()
        .any(|it| it.from.is_some() && it.worker.is_none() && it.lambda.batch != Some(1))
}

/// `calm` with a `first` event and then others like its own, which are all read together, and with one more `fault`.
fn behind(calm: &Scenario, first: Tree, own: Option<Fault>) -> Tree {
    let like_its_own = |keys: Tree| {
        let mut events = Tree::from(calm.tree.root.items("events")[0].clone());
        events.overlay(&keys.root);
        events.overlay(&map([("keys", word(1))]).root);
        events.on_own_line()
    };
    let others = map([
        ("count", word(NEIGHBOURS)),
        ("at", word("1s")),
        ("for", word(format!("{NEIGHBOURS}ms"))),
    ]);
    let events = [like_its_own(first), like_its_own(others)];
    let pause = map([
        ("target", word(&calm.spec.relay[0].name)),
        ("for", word(spell(first_try(calm) + 5 * SECOND))),
    ]);
    let mut tree = with_faults(calm, [("pause", pause)].into_iter().chain(own));
    tree.put("events", events.into_iter().collect(), "");
    tree
}

/// One that is rejected for good. It may be dropped, or be retried for ever, so the drill is short.
pub(super) fn with_poison(calm: &Scenario) -> Tree {
    let poison = ("poison", map([("count", word(1)), ("for", word("1ms"))]));
    let mut tree = behind(calm, Tree::default(), Some(poison));
    tree.overlay(
        &map([
            ("expect", map([("lost", word(1))])),
            ("max_time", word(spell(first_try(calm) + 2 * MINUTE))),
        ])
        .root,
    );
    tree
}

/// The first write to the first sink is denied.
pub(super) fn denied_once(calm: &Scenario) -> Option<Fault> {
    let target = calm.spec.relay.first()?.targets().next()?;
    Some((
        "outage",
        map([
            ("target", word(target)),
            ("calls", word("send")),
            ("as", word("denied")),
            ("times", word(1)),
        ]),
    ))
}

/// One with this `body`, which is of another kind. Where that goes is no matter.
pub(super) fn with_stranger(calm: &Scenario, body: &str, fault: Option<Fault>) -> Tree {
    let marked = format!("{{\"{STRANGER}\":true,{}", &body[1..]);
    let mut tree = behind(calm, map([("body", text(&marked))]), fault);
    let unless_strange = |place| {
        map([
            ("place", word(place)),
            ("when", text(&format!(r#"{{"{STRANGER}": [{{"exists": false}}]}}"#))),
        ])
    };
    let mut relay = Tree::from(tree.root.items("relay")[0].clone());
    relay.overlay(&map([("to", calm.spec.relay[0].targets().map(unless_strange).collect())]).root);
    tree.overlay(
        &map([
            ("relay", relay),
            ("expect", map([("filtered", word("any")), ("unexpected", word("any"))])),
        ])
        .root,
    );
    tree
}

/// Events that share each made-up value but their ids and their notes, for code that groups a batch by one.
pub(super) fn sharing_values(calm: &Scenario, fault: Option<Fault>) -> Option<Tree> {
    let body = calm.spec.events[0].body.as_deref().filter(|_| has_batches(calm))?;
    let shared = body.replace(VARYING, "-shared").replace("note-shared", &format!("note{VARYING}"));
    (shared != body).then(|| behind(&with_body(calm, &shared), Tree::default(), fault))
}

/// An event with two items in each of its lists, for code that makes a call for each.
pub(super) fn with_longer_lists(calm: &Scenario, fault: Option<Fault>) -> Option<Tree> {
    fn lengthen(value: &mut Value) {
        match value {
            Value::Object(fields) => fields.values_mut().for_each(lengthen),
            Value::Array(items) => {
                let varying = items.first().map(Value::to_string).filter(|it| it.contains(VARYING));
                let second = varying.map(|it| it.replace(VARYING, &format!("-second{VARYING}")));
                items.extend(second.and_then(|it| serde_json::from_str(&it).ok()));
            }
            _ => {}
        }
    }
    let body: Value = serde_json::from_str(calm.spec.events[0].body.as_deref()?).ok()?;
    let mut longer = body.clone();
    lengthen(&mut longer);
    (longer != body).then(|| with_faults(&with_body(calm, &longer.to_string()), fault))
}

/// `calm` with another `body` in its text.
fn with_body(calm: &Scenario, body: &str) -> Scenario {
    let mut events = Tree::from(calm.tree.root.items("events")[0].clone());
    events.overlay(&map([("body", text(body))]).root);
    let mut scenario = calm.clone();
    scenario.tree.put("events", Tree::from_iter([events.on_own_line()]), "");
    scenario
}
