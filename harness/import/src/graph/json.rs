//! The graph as `import --format json` prints it.

use std::collections::HashSet;

use serde_json::{Value as Json, json};

use super::{End, Graph, Kind, Settings, State};

impl Graph {
    /// Every queue, topic and stream, and each other resource that an edge names.
    pub fn nodes_as_json(&self) -> Vec<Json> {
        let ends =
            self.edges.iter().flat_map(|edge| edge.settings.links().chain([&edge.from, &edge.to]));
        let named: HashSet<_> = ends.filter_map(End::key).collect();
        let shown = self.nodes.iter().filter(|(key, node)| {
            matches!(node.kind, Kind::Queue | Kind::Topic | Kind::Stream) || named.contains(key)
        });
        let mut nodes: Vec<_> = shown.map(|(_, node)| node).collect();
        nodes.sort_by_key(|node| &node.id);
        // Each stack has the one default bus.
        nodes.dedup_by_key(|node| &node.id);
        let entry = |node: &super::Node| {
            let mut entry =
                self.with(json!({"id": node.id, "kind": node.kind.to_string()}), &node.settings);
            if node.kind == Kind::Queue {
                entry["alarms"] = json!(node.alarms);
            }
            entry
        };
        nodes.into_iter().map(entry).collect()
    }

    pub fn edges_as_json(&self) -> Vec<Json> {
        let mut edges: Vec<_> = self.edges.iter().collect();
        edges.sort_by_key(|edge| (self.id(&edge.from), self.id(&edge.to)));
        let entry = |edge: &super::Edge| {
            self.with(json!({"from": self.id(&edge.from), "to": self.id(&edge.to), "kind": edge.relation.to_string()}), &edge.settings)
        };
        edges.into_iter().map(entry).collect()
    }

    fn with(&self, mut entry: Json, settings: &Settings) -> Json {
        for (field, setting) in &settings.0 {
            entry[field.to_string()] = match &setting.state {
                State::Absent => Json::Null,
                State::Flag(flag) => json!(flag),
                State::Number(number) => json!(number),
                State::Text(text) => json!(text),
                State::Link(end) => json!(self.id(end)),
                State::Unknown(_) | State::Uncertain => json!("unknown"),
            };
        }
        entry
    }
}
