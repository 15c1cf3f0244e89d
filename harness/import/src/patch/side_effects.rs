//! Whether a patch has changed anything that it was not meant to.

use std::collections::{HashMap, HashSet};

use crate::graph::Graph;
use crate::path::Path;
use crate::stack::{Resource, Written};
use crate::unknown::{self, Blank};
use crate::value::Value;

/// How the properties start that a patch sets, in lower case and without underscores.
#[rustfmt::skip]
const PATCHED: [&str; 10] = [
    "messageretention", "retentionperiod", "maximumrecordage", "redrivepolicy", "deadletter", "destinationconfig", "sourceparameters",
    "target", "event", "destinations",
];

/// `value` with no reasons for what is unknown, since those have line numbers in them.
fn without_reasons(value: &Value) -> Value {
    let piece = |(known, blank): (&str, Option<Blank>)| {
        known.to_string()
            + &blank
                .filter(|it| matches!(it, Blank::Attribute(..)))
                .map(|it| it.token())
                .unwrap_or_default()
    };
    value.with_leaves(&|leaf| {
        leaf.spelt()
            .map(|it| unknown::pieces(&it).map(piece).collect::<String>().into())
            .unwrap_or_default()
    })
}

/// Whether any resource of `before` is gone from `after` or differs there, but for the settings of the `patched` paths.
pub fn has_side_effects(before: &Graph, after: &Graph, patched: &[&Path]) -> bool {
    let own = patched.iter().flat_map(|path| {
        let configs =
            path.graph.nodes.values().flat_map(|it| &it.invoke_configs).map(|it| &it.resource.key);
        path.graph
            .nodes
            .keys()
            .chain(path.graph.edges.iter().map(|it| &it.resource.key))
            .chain(configs)
    });
    let own: HashSet<_> = own.collect();
    let after: HashMap<_, _> = after.resources.iter().map(|it| (&it.key, it)).collect();
    let others = |resource: &Resource| {
        let is_patched = |key: &str| {
            own.contains(&resource.key)
                && PATCHED.iter().any(|it| key.replace('_', "").to_lowercase().starts_with(it))
        };
        let entries =
            resource.properties.entries().filter(|(key, it)| !is_patched(key) && it.is_given());
        without_reasons(&Value::map(entries.map(|(key, it)| (key, it.clone()))))
    };
    // The roles that a tool makes follow what the patch adds.
    let is_made = |it: &Resource| {
        it.kind.starts_with("IAM::")
            && matches!(it.written, Written::Generated(_) | Written::Serverless { .. })
    };
    let differs = |old: &Resource| {
        after
            .get(&old.key)
            .is_none_or(|new| new.properties != old.properties && others(new) != others(old))
    };
    before.resources.iter().any(|old| !is_made(old) && differs(old))
}
