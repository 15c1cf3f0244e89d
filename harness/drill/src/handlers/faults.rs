//! Adding faults to a scenario's text.

use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::scenario::tree::{Tree, map};

/// A fault by its kind, like `outage`, and its keys.
pub(super) type Fault = (&'static str, Tree);

/// `scenario` with `more` faults after its own.
pub(super) fn with_faults(scenario: &Scenario, more: impl IntoIterator<Item = Fault>) -> Tree {
    let mut tree = scenario.tree.clone();
    let written = scenario.tree.root.items("faults").iter().map(|it| Tree::from(it.clone()));
    tree.put("faults", written.chain(more.into_iter().map(|it| map([it]))).collect(), "");
    tree
}
