//! A function's real handler, and the places that it writes to.

use std::path::{Path, PathBuf};

use dlq_drill_core::scenario::kinds;
use dlq_drill_core::scenario::tree::{Tree, map, text, word};

use super::languages::{LANGUAGES, Language};
use super::location::{Location, Sources};
use super::{Draft, Learnt, Project, settings};
use crate::code_entry::{CodeEntry, without};
use crate::files::relative;
use crate::graph::{End, Field, Kind, Node, RefusedWrite};
use crate::value::Value;

/// What it takes for a scenario to run the real consumers.
#[derive(Clone, Copy)]
pub struct WithCode<'a> {
    pub project: &'a Project,
    /// Where the scenario will lie.
    pub folder: &'a Path,
    pub learnt: &'a Learnt,
}

/// One real consumer in a scenario.
#[derive(Clone)]
pub struct Code {
    pub relay: String,
    /// None for a program.
    pub language: Option<&'static Language>,
    pub folder: PathBuf,
    /// That of its handler.
    pub file: Option<PathBuf>,
    /// The places that its role may not write to.
    pub refused: Vec<(String, RefusedWrite)>,
}

pub(super) fn section_of(node: &Node) -> &'static str {
    match node.kind {
        Kind::Queue => "queues",
        Kind::Topic => "topics",
        Kind::Stream => "streams",
        Kind::Table => "tables",
        Kind::Bucket => "buckets",
        _ => "event_buses",
    }
}

fn way(to: &Path, from: &Path) -> String {
    format!("./{}", relative(to, from).to_string_lossy())
}

pub(super) fn table(node: &Node) -> Tree {
    let definitions = node.resource.get("AttributeDefinitions");
    let typed = |name: Value| {
        let definition = definitions.items().iter().find(|it| it.get("AttributeName") == name);
        let name = name.public_text()?;
        Some(match definition.and_then(|it| it.get("AttributeType").text()).as_deref() {
            Some("N") => map([(&*name, word("number"))]),
            Some("B") => map([(&*name, word("binary"))]),
            _ => text(&name),
        })
    };
    let key = |schema: Value| {
        let mut parts = schema.items().to_vec();
        parts.sort_by_key(|part| part.get("KeyType").is("RANGE"));
        let names: Vec<_> =
            parts.iter().filter_map(|part| typed(part.get("AttributeName"))).collect();
        (!names.is_empty()).then(|| Tree::from_iter(names))
    };
    let simple =
        || Some(Tree::from_iter([text(&node.resource.get("PrimaryKey.Name").public_text()?)]));
    let (mut keys, mut indexes) = (Tree::default(), Tree::default());
    if let Some(key) = key(node.resource.get("KeySchema")).or_else(simple) {
        keys.put("key", key, "");
    }
    for index in node.resource.get("GlobalSecondaryIndexes").items() {
        let named = index.get("IndexName").public_text().zip(key(index.get("KeySchema")));
        named.into_iter().for_each(|(name, key)| indexes.put(&name, key, ""));
    }
    if !indexes.is_empty() {
        keys.put("indexes", indexes, "");
    }
    keys
}

impl<'a> Draft<'a> {
    /// The code of the relay `name`: that of `node` if it is wanted and can run, or else a stand-in. `node` is a
    /// function, or the queue of a worker.
    pub fn code(&mut self, node: &'a Node, name: &str, relay: &mut Tree) {
        let Some(with_code @ WithCode { project, folder: from, learnt }) = self.with_code else {
            return self.stand_in(name, relay);
        };
        let (sources, entry) = (Sources::new(project, self.graph), project.entry(node));
        let location = match self.location(node, &sources, project) {
            Ok(location) => location,
            Err(why) => {
                self.not_run.push((node.title().into(), why));
                return self.stand_in(name, relay);
            }
        };
        let Location { language, handler, folder, guessed_by } = location.clone();
        match language {
            Some(language) => relay.put("handler", map([(language.key, text(&handler))]), ""),
            None => relay.put("run", Tree::from_iter([text(&handler)]), ""),
        }
        relay.put("workdir", text(&way(&folder, from)), "");
        self.guesses.extend(guessed_by.map(|by| {
            format!(
                "the `workdir` of {name} was found by {by}, and may be other code than is deployed"
            )
        }));

        let known = self.dependencies.len();
        let mut env = self.environment(node, name);
        let layers = language
            .map(|it| [sources.layers(&node.resource, it), learnt.folders.clone()].concat());
        if let Some((language, folders)) = language.zip(layers).filter(|(_, it)| !it.is_empty()) {
            let ways: Vec<_> = folders.iter().map(|it| way(it, &folder)).collect();
            env.put(language.packages.0, text(&ways.join(":")), "its layers and shared modules");
        }
        if let Some(own) = sources.own_interpreter(&location) {
            env.put(
                "PATH",
                text(&format!("{}:/usr/bin:/bin", way(&own, &folder))),
                "the project's own interpreter",
            );
        }
        if !env.is_empty() {
            relay.put("env", env, "");
        }
        let mut named = self.dependencies[known..].to_vec();
        let more = [
            self.declare_lacks(learnt),
            entry.map(|it| self.declare_given(it)).unwrap_or_default(),
        ]
        .concat();
        named.extend(more.into_iter().filter(|it| !named.contains(it)).collect::<Vec<_>>());
        self.destinations(name, named, with_code, relay);
        if let Some(entry) = entry {
            // Its `to` may have a place that exists only once the code has named it.
            let later = if learnt.survey.is_some() { "" } else { "to" };
            relay.overlay(&without(&entry.relay, &["workdir", "lambda", later]));
            self.entries.push(entry);
        }
        let file = language.and_then(|it| it.file_of(&handler, &folder));
        let refused = self.refused(node, learnt);
        self.code.push(Code { relay: name.into(), language, folder, file, refused });
    }

    /// Where the code of `node` is, by what its entry of `code` says and else by its template.
    fn location(
        &self,
        node: &Node,
        sources: &Sources,
        project: &Project,
    ) -> Result<Location, &'static str> {
        let entry = project.entry(node);
        let named = entry.and_then(|it| it.text("workdir")).map(|it| project.of_settings.join(it));
        let named = named.map(|it| it.canonicalize().unwrap_or(it));
        let found = match node.kind {
            Kind::Function => sources.locate(node, named.as_deref()),
            _ => Err("it triggers nothing in the files, so give it the `run` of its worker"),
        };
        let given = |language: &'static Language| {
            let handler = entry?.relay.items(&format!("handler/{}", language.key)).first()?;
            Some((Some(language), <String as serde::Deserialize>::deserialize(handler).ok()?))
        };
        let program = || Some((None, entry?.text("run")?.to_string()));
        let Some((language, handler)) = LANGUAGES.into_iter().find_map(given).or_else(program)
        else {
            return found.map(|it| match named {
                Some(folder) => Location { folder, guessed_by: None, ..it },
                None => it,
            });
        };
        let usual = found
            .ok()
            .filter(|_| language.is_some())
            .map_or(project.of_settings.clone(), |it| it.folder);
        Ok(Location { language, handler, folder: named.unwrap_or(usual), guessed_by: None })
    }

    /// Takes the places that `entry` adds for dependencies, and gives their names. Its own keys for them come later.
    fn declare_given(&mut self, entry: &CodeEntry) -> Vec<String> {
        let mut names = Vec::new();
        for (list, places) in entry.scenario.pairs() {
            let Some(list) =
                kinds::ALL.iter().map(|it| it.key).find(|it| *it == list.text && *it != "services")
            else {
                continue;
            };
            for (name, keys) in places.pairs() {
                let is_known = self.places.get(list).is_some_and(|it| it.root.has(&name.text));
                // Nothing can be owed to a server whose rows cannot be listed.
                if !is_known && (!keys.has("forward") || keys.has("list")) {
                    let sink = (list == "queues" && self.may_be_a_sink(&name.text))
                        .then(|| ("sink", word(true)));
                    self.declare(list, &name.text, map(sink), "");
                    self.dependencies.push(name.text.clone());
                    names.push(name.text.clone());
                }
            }
        }
        names
    }

    /// The `to` of the relay `name`, among the places that are `named` for it, and where else it may park events.
    fn destinations(
        &mut self,
        name: &str,
        named: Vec<String>,
        with_code: WithCode,
        relay: &mut Tree,
    ) {
        let survey = with_code.learnt.survey.as_ref();
        let written = survey.iter().flat_map(|it| &it.writes).filter(|(by, _)| by == name);
        let mut targets: Vec<_> = written.map(|(_, it)| it.clone()).collect();
        match survey.filter(|_| !targets.is_empty()) {
            Some(survey) => {
                relay.put(
                    "to",
                    targets.iter().map(word).collect(),
                    "where it writes when nothing fails",
                );
                let can_park = |it: &&String| {
                    let is_in = |list: &str| {
                        self.places.get(list).is_some_and(|places| places.root.has(it))
                    };
                    let is_other = |key| {
                        self.places
                            .get("endpoints")
                            .is_some_and(|places| places.root.has(&format!("{it}/{key}")))
                    };
                    // A table of states gets only the id while all is well, and may get the whole event after a failure.
                    !survey.is_written(it)
                        && (!survey.aside.contains(*it) || survey.id_only.contains(*it))
                        && !is_in("queues")
                        && !is_in("streams")
                        && !is_other("values")
                };
                let parking: Vec<_> = named.iter().filter(can_park).map(word).collect();
                if !parking.is_empty() {
                    relay.put(
                        "parks_in",
                        parking.into_iter().collect(),
                        "where it writes only after a failure, if at all",
                    );
                }
            }
            None => {
                targets = self.guessed_targets(name, named);
                relay.put(
                    "to",
                    targets.iter().map(word).collect(),
                    "a guess, from its environment",
                );
            }
        }
        self.writes.extend(targets.into_iter().map(|it| (name.to_string(), it)));
    }

    /// The places that the environment of `function` names, and that its role may not write to.
    fn refused(&self, function: &Node, learnt: &Learnt) -> Vec<(String, RefusedWrite)> {
        let takes_another_role =
            learnt.lacks.contains(&dlq_drill_core::scenario::Lack::Service("sts".into()));
        if learnt.survey.is_none() || takes_another_role {
            return Vec::new();
        }
        let keys = self
            .graph
            .environments
            .get(&function.resource.key)
            .into_iter()
            .flatten()
            .map(|(_, key)| key);
        let keys: std::collections::BTreeSet<_> = keys
            .filter(|it| self.names.contains_key(it) && self.flows_from(it).is_empty())
            .collect();
        let places: Vec<_> = keys.iter().map(|it| &self.graph.nodes[*it]).collect();
        let refusals = keys.into_iter().zip(self.graph.refused_writes(function, &places));
        refusals.filter_map(|(key, refused)| Some((self.names[key].clone(), refused?))).collect()
    }

    fn guessed_targets(&mut self, name: &str, mut named: Vec<String>) -> Vec<String> {
        if named.is_empty() {
            named.push(self.dependency(&format!("{name}-dependency")));
            self.to_do.push(format!("say where {name} writes: its environment names no place of its own, so `to` is a placeholder; for the default event bus, write `to: bus` and `bus: {{ dialect: eventbridge }}`"));
        } else if named.len() > 1 {
            self.to_do.push(format!(
                "check the `to` of {name}: keep only the places that it writes every event to"
            ));
        }
        named
    }

    /// The section and the name of a place that code refers to. Unless it is in the pipeline, it is a sink.
    pub(super) fn written_to(&mut self, node: &'a Node) -> (&'static str, String) {
        let key = &node.resource.key;
        let section = section_of(node);
        if !self.flows_from(key).is_empty() {
            return (section, self.place(node));
        } else if node.kind == Kind::Queue && self.graph.takes_failures(key) {
            let is_fifo = node.settings.is_on(Field::Fifo);
            return (section, self.dead_letter_target(&End::Node(key.clone()), is_fifo, false));
        } else if let Some(name) = self.names.get(key) {
            return (section, name.clone());
        }
        let name = self.new_name(node);
        let keys = self.keys_of_sink(node, &name);
        self.declare(section, &name, keys, node);
        self.dependencies.push(name.clone());
        self.titles.insert(name.clone(), node.title().into());
        (section, name)
    }

    pub(super) fn keys_of_sink(&mut self, node: &'a Node, name: &str) -> Tree {
        let mut keys = Tree::default();
        match node.kind {
            Kind::Queue => {
                keys = self.queue(node, false);
                if self.may_be_a_sink(name) {
                    keys.put("sink", word(true), "");
                }
            }
            Kind::Topic => settings::put(&mut keys, node, &[("fifo", Field::Fifo)]),
            Kind::Stream => keys.put("kind", word("kinesis"), ""),
            Kind::Table => keys = table(node),
            Kind::Bucket => {}
            _ => self.buses.push(name.into()),
        }
        keys
    }

    /// A queue that the code writes to only when something fails is where it parks events.
    pub(super) fn may_be_a_sink(&self, queue: &str) -> bool {
        self.with_code
            .and_then(|it| it.learnt.survey.as_ref())
            .is_none_or(|it| it.is_written(queue))
    }
}
