//! Batches in which the first record is owed nothing, and may still cost the events behind it.

use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::scenario::tree::{Tree, map, text, word};
use dlq_drill_core::time::{MINUTE, SECOND, spell};

use super::faults::{Fault, with_faults};
use super::learn::first_try;

/// The field that sets an event which the code skips apart from those that it passes on.
const SKIPPED: &str = "dlq-drill-skipped";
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

/// One with this `body`, which the code skips when it comes alone.
pub(super) fn with_skipped(calm: &Scenario, body: &str) -> Tree {
    let marked = format!("{{\"{SKIPPED}\":true,{}", &body[1..]);
    let mut tree = behind(calm, map([("body", text(&marked))]), None);
    let unless_skipped = |place| {
        map([
            ("place", word(place)),
            ("when", text(&format!(r#"{{"{SKIPPED}": [{{"exists": false}}]}}"#))),
        ])
    };
    let mut relay = Tree::from(tree.root.items("relay")[0].clone());
    relay.overlay(&map([("to", calm.spec.relay[0].targets().map(unless_skipped).collect())]).root);
    tree.overlay(&map([("relay", relay), ("expect", map([("filtered", word("any"))]))]).root);
    tree
}
