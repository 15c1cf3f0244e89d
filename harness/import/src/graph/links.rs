//! Which resource a value means: by a reference, or by a name or an ARN that is spelt out.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::nodes::DEFAULT_BUS;
use super::{End, Kind, Node};
use crate::stack::Written;
use crate::unknown::{self, Blank, Key, Unknown};
use crate::value::Value;

const NAMES: [&str; 7] = [
    "QueueName",
    "TopicName",
    "FunctionName",
    "TableName",
    "BucketName",
    "StateMachineName",
    "Name",
];
/// What a state or a later plan knows a resource by.
const ADDRESSES: [&str; 5] = ["arn", "url", "id", "stream_arn", "qualified_arn"];

/// A resource, and the alias or version by which it was named.
pub(super) type Linked = (End, Option<String>);

pub(super) struct Links {
    account: Option<String>,
    kinds: HashMap<Key, Kind>,
    /// By name or ARN.
    named: HashMap<String, Vec<Key>>,
    /// What an alias, a version or a stream's consumer stands for.
    fronts: HashMap<Key, (Value, Option<String>)>,
    /// The alias that SAM keeps for a function.
    aliases: HashMap<Key, String>,
}

impl Links {
    pub fn new(nodes: &IndexMap<Key, Node>, account: Option<&str>) -> Self {
        let mut links = Self {
            account: account.map(Into::into),
            kinds: HashMap::new(),
            named: HashMap::new(),
            fronts: HashMap::new(),
            aliases: HashMap::new(),
        };
        for (key, Node { kind, resource, .. }) in nodes {
            links.kinds.insert(key.clone(), *kind);
            links.aliases.extend(
                resource
                    .properties
                    .entry("AutoPublishAlias")
                    .and_then(|it| Some((key.clone(), it.spelt()?))),
            );
            let front = match &*resource.kind {
                "Lambda::Alias" | "Lambda::Version" => Some((
                    resource.get("FunctionName"),
                    resource.get("Name").spelt().or(Some(key.id.clone())),
                )),
                "Kinesis::StreamConsumer" => Some((resource.get("StreamARN"), None)),
                _ => None,
            };
            links.fronts.extend(front.map(|front| (key.clone(), front)));
            let names = NAMES
                .iter()
                .filter(|_| *kind != Kind::Other)
                .filter_map(|name| resource.get(name).spelt())
                .take(1);
            // The `arn` of a target, or of an event in `serverless.yml`, is another's.
            let addresses = ADDRESSES
                .iter()
                .filter(|_| !["Events::Target", "SNS::TopicPolicy"].contains(&&*resource.kind))
                .filter(|_| !matches!(resource.written, Written::Serverless { .. }))
                .filter_map(|name| resource.properties.entry(name)?.text());
            for name in names
                .chain(addresses)
                .filter(|name| unknown::pieces(name).any(|(known, _)| !known.is_empty()))
            {
                let keys = links.named.entry(name).or_default();
                keys.extend((!keys.contains(key)).then(|| key.clone()));
            }
        }
        links
    }

    /// What `value` means in `stack`. A bare name is looked for among the resources of `kinds`.
    pub fn resolve(&self, value: &Value, stack: &str, kinds: &[Kind]) -> Linked {
        let linked = self.directly(value, stack, kinds);
        match linked.0.key().and_then(|key| Some((key, self.fronts.get(key)?))) {
            Some((key, (behind, alias))) => {
                (self.directly(behind, &key.stack, &[Kind::Function]).0, alias.clone())
            }
            None => linked,
        }
    }

    fn directly(&self, value: &Value, stack: &str, kinds: &[Kind]) -> Linked {
        let text = value.spelt().unwrap_or_default();
        if let Some(key) = value.source.as_deref().filter(|key| self.kinds.contains_key(key)) {
            return (End::Node(key.clone()), None);
        }
        let pieces: Vec<_> = unknown::pieces(&text).collect();
        let last = pieces.iter().rposition(|(_, blank)| matches!(blank, Some(Blank::Attribute(key, _)) if self.kinds.contains_key(key)));
        let referred = last.and_then(|last| {
            let (before, Some(Blank::Attribute(key, attribute))) = &pieces[last] else {
                return None;
            };
            let after = pieces.get(last + 1).map_or("", |(known, _)| known);
            // In `NAME-dlq` it is only part of another's name.
            let is_whole = (before.is_empty() || before.ends_with([':', '/']))
                && (after.is_empty() || after.starts_with([':', '/']));
            let is_version = ["Alias", "Version", "qualified_arn"]
                .iter()
                .any(|word| attribute.starts_with(word));
            let own = self.aliases.get(key).filter(|_| attribute == "Alias").unwrap_or(attribute);
            let qualifier = after.strip_prefix(':').or(is_version.then_some(own)).map(String::from);
            is_whole.then(|| (End::Node(key.clone()), qualifier))
        });
        // An alias after its function's ARN is found first, as the last reference.
        self.by_name(&text, stack, kinds)
            .filter(|_| referred.is_none())
            .or(referred)
            .unwrap_or_else(|| {
                let outside = || {
                    Unknown::new(if text.is_empty() {
                        "it is not one that these files declare".into()
                    } else {
                        format!("{} is not declared in these files", unknown::shown(&text))
                    })
                };
                let unknown =
                    unknown::blanks(&text).find(|_| unknown::shown(&text) == "…").map(|blank| {
                        match blank {
                            Blank::Attribute(key, _) => {
                                Unknown::new(format!("{} is not declared in these files", key.id))
                            }
                            Blank::Unknown(reason) => reason,
                        }
                    });
                let is_named_here = text
                    .split([':', '/'])
                    .skip(5)
                    .any(|it| it != DEFAULT_BUS && self.named.contains_key(it));
                let var = (self.is_of_another_account(&text) && is_named_here)
                    .then(|| "AWS::AccountId".into());
                (End::External(unknown.unwrap_or_else(|| Unknown { var, ..outside() })), None)
            })
    }

    fn is_of_another_account(&self, arn: &str) -> bool {
        let account = arn
            .split(':')
            .nth(4)
            .filter(|account| !account.is_empty() && !unknown::has_blanks(account));
        arn.starts_with("arn:") && account.is_some() && account != self.account.as_deref()
    }

    fn by_name(&self, text: &str, stack: &str, kinds: &[Kind]) -> Option<Linked> {
        let only = |name: &str, kinds: Option<&[Kind]>| {
            let is_of_kind =
                |key: &&Key| kinds.is_none_or(|kinds| kinds.contains(&self.kinds[*key]));
            let (own, others): (Vec<_>, Vec<_>) =
                self.named.get(name)?.iter().filter(is_of_kind).partition(|key| key.stack == stack);
            // A name is unique in an account and a region, so one that just one other stack declares is that one's.
            match (&own[..], &others[..]) {
                // A stack would refer to its own resource, so one that it spells with an account is a namesake there.
                ([_, ..], _) if self.is_of_another_account(text) && name != text => None,
                ([key], _) => Some(End::Node((*key).clone())),
                ([], [key])
                    if unknown::is_same_everywhere(name)
                        && name != DEFAULT_BUS
                        && !key.is_an_example() =>
                {
                    Some(End::Node((*key).clone()))
                }
                _ => None,
            }
        };
        let parts: Vec<_> = text.splitn(6, ':').collect();
        let (kind, name, qualifier) = match parts[..] {
            ["arn", ..] if let Some(end) = only(text, None) => return Some((end, None)),
            _ if self.is_of_another_account(text) && self.account.is_some() => return None,
            ["arn", _, "sqs", _, _, name] => (Kind::Queue, name, None),
            ["arn", _, "sns", _, _, name] => (Kind::Topic, name, None),
            ["arn", _, "s3", _, _, name] => (Kind::Bucket, name, None),
            ["arn", _, service, _, _, path] => {
                let mut steps = path.split([':', '/']);
                let kind = match (service, steps.next()?) {
                    ("lambda", "function") => Kind::Function,
                    ("kinesis", "stream") => Kind::Stream,
                    ("dynamodb", "table") => Kind::Table,
                    ("events", "event-bus") => Kind::Bus,
                    ("states", "stateMachine") => Kind::StateMachine,
                    _ => return None,
                };
                (kind, steps.next()?, steps.next().filter(|_| kind == Kind::Function))
            }
            _ if text.starts_with("https://sqs.") => (Kind::Queue, text.rsplit('/').next()?, None),
            _ => return Some((only(text, Some(kinds))?, None)),
        };
        Some((only(name, Some(&[kind]))?, qualifier.map(String::from)))
    }

    /// The resources that text refers to, wherever in it.
    pub fn mentioned(&self, value: &Value, stack: &str, kinds: &[Kind]) -> Vec<Key> {
        let text = value.spelt().unwrap_or_default();
        let referred = unknown::blanks(&text).filter_map(|blank| {
            if let Blank::Attribute(key, _) = blank { Some(key) } else { None }
        });
        // A bare name may be the same by chance.
        let whole = self.directly(value, stack, &[]).0.key().cloned();
        let mut keys: Vec<_> = referred
            .chain(whole)
            .filter(|key| self.kinds.get(key).is_some_and(|kind| kinds.contains(kind)))
            .collect();
        keys.sort();
        keys.dedup();
        keys
    }
}
