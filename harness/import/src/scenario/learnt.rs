//! What has been found out about a consumer by running it, and the places that follow from that.

use std::collections::BTreeMap;
use std::path::PathBuf;

use dlq_drill_core::scenario::tree::{Tree, map, text, word};
use dlq_drill_core::scenario::{Lack, plausible};

use super::{Draft, Survey};
use crate::graph::{Kind, Node};

#[derive(Clone, Debug, Default)]
pub struct Learnt {
    /// Keys for each entry of `events`, and the file of their `samples`.
    pub events: Vec<(&'static str, Tree)>,
    pub samples: Option<PathBuf>,
    /// Whether the events are a bucket's notifications, though the files show no bucket.
    pub is_fed_by_bucket: bool,
    /// What the code names, and the files do not.
    pub lacks: Vec<Lack>,
    /// The body with which each endpoint answers.
    pub replies: BTreeMap<String, String>,
    /// What each table or bucket has under any key, as JSON.
    pub stored: BTreeMap<String, String>,
    /// By their service and their name, the parameters and the secrets.
    pub values: BTreeMap<(String, String), String>,
    /// For those that the files leave unknown.
    pub variables: BTreeMap<String, String>,
    /// Where it imports the repository's other modules from.
    pub folders: Vec<PathBuf>,
    /// None until it has been seen to pass an event on.
    pub survey: Option<Survey>,
}

impl<'a> Draft<'a> {
    /// Declares what the code was seen to lack, and gives those places' names.
    pub(super) fn declare_lacks(&mut self, learnt: &Learnt) -> Vec<String> {
        learnt.lacks.iter().filter_map(|lack| self.declare_lack(lack, learnt)).collect()
    }

    fn declare_lack(&mut self, lack: &Lack, learnt: &Learnt) -> Option<String> {
        if let Some((_, name)) = self.supplied.iter().find(|(known, _)| known == lack) {
            return Some(name.clone());
        }
        let mut keys = Tree::default();
        let name = match lack {
            Lack::Value { .. } => return None,
            Lack::Host { name: host, port } => {
                let address =
                    if [80, 443].contains(port) { host.clone() } else { format!("{host}:{port}") };
                keys.put("hosts", text(&address), "");
                let name = self.dependency_with(host, keys);
                let mut sources = self.made_up.iter().filter(|(_, value)| value.contains(host));
                let title = sources.next().map_or(
                    host.trim_start_matches(plausible::MADE_UP).trim_start_matches('-'),
                    |(variable, _)| variable,
                );
                self.titles.insert(name.clone(), title.trim_end_matches(".test").into());
                name
            }
            Lack::Service(service) => {
                keys.put("service", text(service), "");
                let values = learnt.values.iter().filter(|((own, _), _)| own == service);
                let values = map(values.map(|((_, name), value)| (&**name, text(value))));
                if !values.is_empty() {
                    keys.put("values", values, "made up");
                }
                self.dependency_with(service, keys)
            }
            Lack::Place { list, name: full, key } => {
                let name = full.strip_suffix(".fifo").unwrap_or(full);
                let declared = self.declared_as(list, full);
                match declared {
                    Some(node) => keys = self.keys_of_sink(node, name),
                    None => {
                        let attribute = |it: &_| {
                            let dlq_drill_core::scenario::spec::KeyAttribute { name, kind } = it;
                            map([(&**name, word(if *kind == "N" { "number" } else { "string" }))])
                        };
                        let all = [
                            (!key.is_empty()).then(|| ("key", key.iter().map(attribute).collect())),
                            (name != full).then(|| ("fifo", word(true))),
                            (name != full && *list == "queues")
                                .then(|| ("content_deduplication", word(true))),
                            (*list == "streams").then(|| ("kind", word("kinesis"))),
                            (*list == "queues").then(|| ("retention", word("14d"))),
                            (*list == "queues" && self.may_be_a_sink(name))
                                .then(|| ("sink", word(true))),
                        ];
                        all.into_iter().flatten().for_each(|(key, value)| keys.put(key, value, ""));
                        self.assumed.push(name.into());
                    }
                }
                self.taken.take(name);
                self.declare(
                    list,
                    name,
                    keys,
                    declared.map_or(
                        "the code names it".into(),
                        Into::<dlq_drill_core::scenario::tree::Annotation>::into,
                    ),
                );
                self.dependencies.push(name.into());
                name.into()
            }
        };
        self.supplied.push((lack.clone(), name.clone()));
        Some(name)
    }

    /// The place that the files declare under the scenario's key `list`, and that AWS knows as `name`.
    fn declared_as(&self, list: &str, name: &str) -> Option<&'a Node> {
        let is_named = |node: &Node| {
            ["QueueName", "TableName", "TopicName"].iter().any(|it| node.resource.get(it).is(name))
        };
        let kinds = [Kind::Queue, Kind::Table, Kind::Topic];
        self.graph.nodes.values().find(|it| {
            kinds.contains(&it.kind) && super::code::section_of(it) == list && is_named(it)
        })
    }
}
