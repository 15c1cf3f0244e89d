//! An entry of `code` in `dlq-drill.yaml`: the keys of a scenario that could not be found out for one consumer.

use dlq_drill_core::scenario::spec::{Events, Relay, Spec, kinds};
use dlq_drill_core::yaml::{Node, Value};
use dlq_drill_text::problem::{Problem, suggest};
use serde::Deserialize;

const OF_RELAY: &str = "handler run workdir env to parks_in lambda worker";
const OF_EVENTS: &str =
    "samples id_at key_at body id encode attributes source detail_type object_key";
/// The keys of a scenario that it takes beside those of places.
const OF_SCENARIO: &str = "bus network setup redrive expect clock patience seed";

/// Its keys, by where in a scenario they belong. Each part is a map.
#[derive(Clone, Debug)]
pub struct CodeEntry {
    pub relay: Node,
    pub events: Node,
    pub scenario: Node,
}

impl CodeEntry {
    pub(crate) fn read(node: &Node) -> Result<Self, Problem> {
        let places = kinds::ALL.iter().map(|it| it.key).filter(|it| *it != "relay");
        let of_scenario = places.chain([OF_SCENARIO]).collect::<Vec<_>>().join(" ");
        let known =
            || [OF_RELAY, OF_EVENTS, &of_scenario].into_iter().flat_map(str::split_whitespace);
        if !matches!(node.value, Value::Map(_) | Value::Empty) {
            let help = "write it like { samples: tests/orders.jsonl, id_at: /order_id }";
            return Err(Problem::new(node.mark, "an entry of `code` has keys of a scenario", help));
        } else if let Some((key, _)) =
            node.pairs().iter().find(|(key, _)| known().all(|it| it != key.text))
        {
            return Err(Problem::new(
                key.mark,
                format!("unknown key `{}`", key.text),
                suggest(&key.text, known()),
            ));
        }
        let part = |keys: &str| {
            let own = node
                .pairs()
                .iter()
                .filter(|(key, _)| keys.split_whitespace().any(|it| it == key.text));
            Node::new(Value::Map(own.cloned().collect()), node.mark)
        };
        let entry =
            Self { relay: part(OF_RELAY), events: part(OF_EVENTS), scenario: part(&of_scenario) };
        Relay::deserialize(&entry.relay)?;
        Events::deserialize(&entry.events)?;
        Spec::deserialize(&entry.scenario)?;
        Ok(entry)
    }

    /// The text that it gives for `key`.
    pub fn text(&self, key: &str) -> Option<&str> {
        match &[&self.relay, &self.events]
            .into_iter()
            .find_map(|part| part.items(key).first())?
            .value
        {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }
}

/// `map` without these `keys`.
pub(crate) fn without(map: &Node, keys: &[&str]) -> Node {
    let kept = map.pairs().iter().filter(|(key, _)| !keys.contains(&&*key.text));
    Node::new(Value::Map(kept.cloned().collect()), map.mark)
}
