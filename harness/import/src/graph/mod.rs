//! Places and functions, and the ways in which events pass between them, with AWS's defaults filled in.

mod edges;
mod hiding;
mod json;
mod links;
mod nodes;
mod setting;
mod sharing;

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;

pub use setting::{Field, Setting, Settings, State};

use crate::files::Origin;
use crate::stack::{Resource, Skipped};
use crate::unknown::{Key, Unknown};
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Queue,
    Topic,
    Stream,
    Table,
    Function,
    Bus,
    Rule,
    Schedule,
    Bucket,
    Pipe,
    StateMachine,
    Other,
}

#[derive(Clone, Debug)]
pub struct Node {
    /// Its logical id or address, after its stack's name if another stack has the same.
    pub id: String,
    pub kind: Kind,
    pub settings: Settings,
    /// The metrics that alarms watch on it.
    pub alarms: Vec<String>,
    /// Whether the files have a policy for a queue, which a topic, a rule or a bucket needs to write to it.
    pub has_policy: bool,
    /// The fewest days after which a lifecycle rule deletes a bucket's objects. 0 if that is unknown.
    pub expiry_days: Option<u64>,
    /// Why what the files say of it may not be all.
    pub doubts: Vec<Unknown>,
    /// The resource with a function's settings for asynchronous invocation, and the alias that they are for.
    pub invoke_config: Option<(Arc<Resource>, Option<String>)>,
    pub resource: Arc<Resource>,
}

/// Where an edge starts or ends.
#[derive(Clone, Debug, PartialEq)]
pub enum End {
    Node(Key),
    /// Outside the files, or not known.
    External(Unknown),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Relation {
    Poll,
    Redrive,
    Subscription,
    Match,
    Target,
    PipeTarget,
    Notification,
    DeadLetter,
    OnFailure,
    OnSuccess,
    Env,
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub from: End,
    pub to: End,
    pub relation: Relation,
    pub settings: Settings,
    /// The alias or version of the function that it leads to.
    pub qualifier: Option<String>,
    /// The resource that declares it, and the part of its properties that does.
    pub resource: Arc<Resource>,
    pub part: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: IndexMap<Key, Node>,
    pub edges: Vec<Edge>,
    pub skipped: Vec<Skipped>,
    /// The Terraform roles with an `inline_policy`, which removes any policy that is added beside it.
    pub sealed_roles: Arc<Vec<Key>>,
    /// What each variable of a function's environment refers to.
    pub environments: HashMap<Key, Vec<(String, Key)>>,
}

impl End {
    pub fn key(&self) -> Option<&Key> {
        if let Self::Node(key) = self { Some(key) } else { None }
    }
}

impl Edge {
    /// Whether a pipe hands events to its function and does not wait for the answer.
    pub fn is_fire_and_forget(&self) -> bool {
        let kind = self.resource.get("TargetParameters.LambdaFunctionParameters.InvocationType");
        self.relation == Relation::PipeTarget && (kind.is("FIRE_AND_FORGET") || kind.is_unknown())
    }

    /// What to call its target, if that is outside the files and only takes events: an HTTP subscriber, or
    /// a service that no pipeline goes on from.
    pub fn plain_sink(&self) -> Option<String> {
        if matches!(self.settings.state(Field::Protocol), State::Text(protocol) if protocol.starts_with("http"))
        {
            return Some("an HTTP subscriber".into());
        }
        let arn = crate::unknown::shown(
            &self.part.get("Arn").spelt().filter(|_| self.relation == Relation::Target)?,
        );
        let goes_on = |name: &str| {
            ["lambda", "sqs", "sns", "events", "eventbridge", "kinesis", "…"].contains(&name)
        };
        match arn.splitn(6, ':').collect::<Vec<_>>()[..] {
            ["arn", _, "scheduler", _, _, call] => Some(call.trim_start_matches("aws-sdk:").into())
                .filter(|call: &String| !call.starts_with("lambda")),
            ["arn", _, service, _, _, name] if !goes_on(service) => {
                Some(format!("{service}:{name}"))
            }
            _ => None,
        }
    }

    pub fn place(&self) -> Origin {
        let is_part = self.part != self.resource.properties;
        self.part
            .place()
            .filter(|part| is_part && Arc::ptr_eq(&part.file, &self.resource.at.file))
            .unwrap_or_else(|| self.resource.at.clone())
    }
}

impl Node {
    /// What stands for the source of `edge`, which is outside the files.
    pub(crate) fn outside(edge: &Edge) -> Self {
        let kind = match edge.relation {
            Relation::Subscription => "SNS::Topic",
            Relation::Notification => "S3::Bucket",
            _ => "Events::Rule",
        };
        let key = Key { stack: edge.resource.key.stack.clone(), id: "external".into() };
        nodes::node(&Arc::new(Resource {
            key,
            doubt: None,
            ..edge.resource.beside("", kind, Value::default())
        }))
    }

    /// What stands for the function that polls along `edge`, if that was not found in the files.
    fn unseen_reader(edge: &Edge) -> Option<Self> {
        let (Relation::Poll, End::External(reason)) = (edge.relation, &edge.to) else {
            return None;
        };
        let properties = Value::map([("Timeout", reason.clone().into())]);
        let mut reader =
            Self::beside(&edge.resource, "'s function", "Lambda::Function", properties);
        reader.doubts.push(Unknown::new(format!("it was not found in these files: {reason}")));
        Some(reader)
    }

    /// A place that a fix would add beside `owner`, named after it.
    pub(crate) fn beside(owner: &Resource, suffix: &str, kind: &str, properties: Value) -> Self {
        nodes::node(&Arc::new(Resource { doubt: None, ..owner.beside(suffix, kind, properties) }))
    }

    /// Its title, after its stack's folder if another stack has the same id.
    pub fn distinct_title(&self) -> String {
        let Key { stack, id } = &self.resource.key;
        let mut folders = stack.rsplit('/').filter(|step| !step.starts_with("template."));
        let folder = folders
            .next()
            .filter(|_| self.id != *id)
            .map(|step| step.split('.').next().unwrap_or(step));
        folder.map_or_else(|| self.title().into(), |folder| format!("{folder} {}", self.title()))
    }

    /// What people call it: a construct's path or a function's name, or else its id.
    pub fn title(&self) -> &str {
        self.resource
            .construct
            .as_deref()
            .map_or(&self.resource.key.id, |path| path.strip_suffix("/Resource").unwrap_or(path))
    }
}

impl Graph {
    /// `account` is the stacks' own, if that is known.
    pub(crate) fn new(resources: Vec<Resource>, account: Option<&str>) -> Self {
        let resources: Vec<_> = resources.into_iter().map(Arc::new).collect();
        let mut graph = Self::default();
        for resource in &resources {
            let default_bus = || nodes::default_bus(resource);
            graph.nodes.entry(nodes::default_bus_key(&resource.key)).or_insert_with(default_bus);
            graph.nodes.insert(resource.key.clone(), nodes::node(resource));
        }
        let links = links::Links::new(&graph.nodes, account);
        let mut builder = edges::Builder { graph, links };
        resources.iter().for_each(|resource| builder.add(resource));
        let mut graph = builder.graph;
        graph.keep_what_matters();
        let is_sealed = |role: &&Arc<Resource>| {
            role.kind == "aws_iam_role" && role.get("inline_policy").is_given()
        };
        graph.sealed_roles =
            Arc::new(resources.iter().filter(is_sealed).map(|role| role.key.clone()).collect());
        sharing::mark(&mut graph, &resources);
        graph
    }

    /// Drops the resources that no event can pass through, and tells apart those that share an id.
    fn keep_what_matters(&mut self) {
        let links =
            self.edges.iter().flat_map(|edge| edge.settings.links().chain([&edge.from, &edge.to]));
        let mut named: std::collections::HashSet<_> = links.filter_map(End::key).cloned().collect();
        named.extend(self.environments.values().flatten().map(|(_, key)| key.clone()));
        self.nodes.retain(|key, node| {
            matches!(node.kind, Kind::Queue | Kind::Topic | Kind::Stream) || named.contains(key)
        });
        let mut counts = HashMap::<String, usize>::new();
        self.nodes.keys().for_each(|key| *counts.entry(key.id.clone()).or_default() += 1);
        for (key, node) in self
            .nodes
            .iter_mut()
            .filter(|(key, _)| counts[&key.id] > 1 && key.id != nodes::DEFAULT_BUS)
        {
            node.id = format!("{}:{}", key.stack, key.id);
        }
    }

    /// Gives a stand-in to each queue or stream whose function was not found. The source is there to
    /// be judged, and to skip it would let a scan pass without it.
    pub(crate) fn add_unseen_readers(&mut self) {
        for edge in &mut self.edges {
            if let Some(reader) = Node::unseen_reader(edge) {
                edge.to = End::Node(reader.resource.key.clone());
                self.nodes.insert(reader.resource.key.clone(), reader);
            }
        }
    }

    pub fn node(&self, end: &End) -> Option<&Node> {
        self.nodes.get(end.key()?)
    }

    pub fn kind(&self, end: &End) -> Option<Kind> {
        self.node(end).map(|node| node.kind)
    }

    pub fn id(&self, end: &End) -> &str {
        self.node(end).map_or("external", |node| &node.id)
    }

    pub fn edges_from(&self, key: &Key, relation: Relation) -> impl Iterator<Item = &Edge> {
        self.edges
            .iter()
            .filter(move |edge| edge.relation == relation && edge.from.key() == Some(key))
    }
}
