//! The values of every kind of template, before and after their expressions are evaluated.
//!
//! A value remembers where it was written, through any parameter or variable that passes it on, so
//! that a finding can point there and a patch can change it. It may be unknown in whole or in part.
//! Lists and maps are shared, and know their size, so that no template can make one without bound.

mod secrecy;

use std::sync::Arc;

use dlq_drill_text::parse::{MAX_DEPTH, MAX_PARTS};
use indexmap::IndexMap;
use serde_json::Value as Json;

pub use secrecy::Secrecy;

use crate::files::{File, Origin};
use crate::unknown::{self, Blank, Key, Unknown};

/// The key that an entry of a list gets if an unknown condition may leave it out. Its value is that condition.
const ONLY_IF: &str = "only if";

pub type Map = IndexMap<String, Value>;

#[derive(Clone, Debug, Default)]
pub enum Data {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    /// It may have [blanks](crate::unknown).
    Text(Arc<str>),
    List(Arc<[Value]>),
    /// Terraform's: sorted, with no value twice.
    Set(Arc<[Value]>),
    Map(Arc<Map>),
    /// Of any type, or null.
    Unknown(Arc<Unknown>),
}

#[derive(Clone, Debug, Default)]
pub struct Value {
    pub data: Data,
    /// The text to replace, to give it another value.
    pub origin: Option<Origin>,
    /// Where the key that it is written under starts, in the file of `origin`.
    pub key_at: Option<usize>,
    /// The Terraform resource that it stands for, as `aws_sqs_queue.q` and `aws_sqs_queue.q.name` do.
    pub source: Option<Arc<Key>>,
    pub family: Family,
    /// How many parts it has, with 16 bytes of text counting as one.
    weight: usize,
    depth: usize,
    /// Whether any part of it is unknown.
    has_blanks: bool,
    /// For a list or a map, the highest of what is in it.
    secrecy: Secrecy,
}

/// Which of Terraform's two families of collection a list or a map is of. One never equals the other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Family {
    /// A tuple or an object, as brackets and braces make.
    Literal,
    /// A list or a map, whose items have one type.
    Typed,
    #[default]
    Either,
}

impl Value {
    /// A value with no place. It is unknown if it would be too large or too deep.
    pub fn new(data: Data) -> Self {
        let mut value = Self { weight: 1, ..Self::default() };
        let mut add = |child: &Value, key: &str| {
            value.weight += child.weight() + key.len() / 16;
            value.depth = value.depth.max(child.depth + 1);
            value.has_blanks |= child.has_blanks;
            value.secrecy = value.secrecy.max(child.secrecy);
        };
        match &data {
            Data::List(items) | Data::Set(items) => items.iter().for_each(|item| add(item, "")),
            Data::Map(map) => map.iter().for_each(|(key, item)| add(item, key)),
            Data::Text(text) => {
                value.weight += text.len() / 16;
                value.has_blanks = unknown::has_blanks(text);
            }
            Data::Unknown(_) => value.has_blanks = true,
            Data::Null | Data::Bool(_) | Data::Number(_) => {}
        }
        if value.weight > MAX_PARTS || value.depth > MAX_DEPTH {
            return Self::unknown(format!(
                "a value has more than {MAX_PARTS} parts, or is nested more than {MAX_DEPTH} deep"
            ));
        }
        Self { data, ..value }
    }

    pub fn unknown(why: impl Into<String>) -> Self {
        Unknown::new(why).into()
    }

    /// A value from the command line.
    pub fn of_var(text: &str) -> Self {
        Self::from(text).at(Some(File::of_var(text).at(0..text.len())))
    }

    /// An attribute of a resource, like its ARN, which only a deployment knows.
    pub fn attribute(key: &Key, name: &str) -> Self {
        Blank::Attribute(key.clone(), name.into()).token().into()
    }

    pub fn list(items: impl IntoIterator<Item = Value>) -> Self {
        Self::new(Data::List(items.into_iter().collect()))
    }

    pub fn map<K: Into<String>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::new(Data::Map(Arc::new(
            entries.into_iter().map(|(key, value)| (key.into(), value)).collect(),
        )))
    }

    pub fn at(self, origin: Option<Origin>) -> Self {
        Self { origin, key_at: None, ..self }
    }

    /// The same value, as if it were written where `other` is.
    pub fn written_as(self, other: &Value) -> Self {
        Self { origin: other.origin.clone(), key_at: other.key_at, ..self }
    }

    /// Where to point a reader: at its key, if it has one.
    pub fn place(&self) -> Option<Origin> {
        let origin = self.origin.as_ref()?;
        Some(self.key_at.map_or_else(|| origin.clone(), |at| origin.file.at(at..at)))
    }

    /// The same, if it has a place already, and otherwise at `origin`.
    pub fn or_at(self, origin: Option<Origin>) -> Self {
        if self.origin.is_some() { self } else { self.at(origin) }
    }

    pub fn weight(&self) -> usize {
        self.weight.max(1)
    }

    /// Other content for the same place, which is as secret as this was.
    pub fn with_data(&self, data: Data) -> Self {
        let new = Self::new(data);
        let secrecy = if self.spelt().is_some() { self.secrecy } else { new.secrecy };
        Self { source: self.source.clone(), secrecy, family: self.family, ..new }.written_as(self)
    }

    /// The same, with `change` made to each single value in it.
    pub fn with_leaves(&self, change: &impl Fn(&Value) -> Value) -> Self {
        let each = |items: &[Value]| items.iter().map(|item| item.with_leaves(change)).collect();
        self.with_data(match &self.data {
            Data::List(items) => Data::List(each(items)),
            Data::Set(items) => Data::Set(each(items)),
            Data::Map(map) => Data::Map(Arc::new(
                map.iter().map(|(key, item)| (key.clone(), item.with_leaves(change))).collect(),
            )),
            _ => return change(self),
        })
    }

    /// Calls `visit` with each single value in it.
    pub fn visit_leaves(&self, visit: &mut impl FnMut(&Value)) {
        match &self.data {
            Data::List(items) | Data::Set(items) => {
                items.iter().for_each(|it| it.visit_leaves(visit))
            }
            Data::Map(map) => map.values().for_each(|item| item.visit_leaves(visit)),
            _ => visit(self),
        }
    }

    /// The resources that any part of it refers to.
    pub fn referred(&self) -> Vec<Key> {
        let mut keys = Vec::new();
        self.visit_leaves(&mut |leaf| {
            keys.extend(leaf.source.as_deref().cloned());
            if let Data::Text(text) = &leaf.data {
                keys.extend(unknown::blanks(text).filter_map(Blank::into_key));
            }
        });
        keys
    }

    /// The same map, as an entry of a list that is there only if the unknown `condition` allows.
    pub fn only_if(&self, condition: Value) -> Self {
        self.with([(ONLY_IF, condition)])
    }

    /// Why this entry of a list may be left out.
    pub fn why_left_out(&self) -> Option<Unknown> {
        self.entry(ONLY_IF)?.first_unknown()
    }

    pub fn of_family(self, family: Family) -> Self {
        Self { family, ..self }
    }

    /// The map that it is, or that it holds as a string of JSON.
    pub fn document(&self) -> Value {
        match &self.data {
            Data::Text(text) if text.trim_start().starts_with('{') => Self::from_json_text(text)
                .unwrap_or_else(|| Self::unknown("its JSON cannot be read"))
                .with_leaves(&|leaf| leaf.as_secret(self.secrecy))
                .at(self.origin.as_ref().map(Origin::start)),
            _ => self.clone(),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null)
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.data, Data::Unknown(_))
    }

    /// Whether it is a list or a set.
    pub fn is_list(&self) -> bool {
        matches!(self.data, Data::List(_) | Data::Set(_))
    }

    /// Whether it is text that cannot turn out to be empty: some of it is known, or it holds a
    /// resource's attribute, like an ARN.
    pub fn is_never_empty(&self) -> bool {
        let has_content = |(known, blank): (&str, Option<Blank>)| {
            !known.is_empty()
                || blank.is_some_and(|it: Blank| match it {
                    Blank::Attribute(..) => true,
                    Blank::Unknown(it) => it.is_never_empty(),
                })
        };
        self.spelt().is_some_and(|text| unknown::pieces(&text).any(has_content))
    }

    /// Whether it is neither null nor empty. A map counts as empty if all its values do.
    pub fn is_given(&self) -> bool {
        match &self.data {
            Data::Null => false,
            Data::Text(text) => !text.is_empty(),
            Data::List(items) | Data::Set(items) => !items.is_empty(),
            Data::Map(map) => map.values().any(Value::is_given),
            _ => true,
        }
    }

    /// `other` if this is null.
    pub fn or(self, other: Value) -> Self {
        if self.is_null() { other } else { self }
    }

    /// Why it is unknown as a whole, so that not even its type is known.
    pub fn why_unknown(&self) -> Option<Unknown> {
        self.first_unknown().filter(|_| self.is_unknown())
    }

    /// Why some part of it is not known.
    pub fn first_unknown(&self) -> Option<Unknown> {
        match &self.data {
            _ if !self.has_blanks => None,
            Data::Unknown(reason) => Some((**reason).clone()),
            Data::Text(text) => unknown::blanks(text).next().map(Blank::first_unknown),
            Data::Map(map) => map.values().find_map(Value::first_unknown),
            _ => self.items().iter().find_map(Value::first_unknown),
        }
    }

    /// A single value as text, with a token for each part that is unknown.
    pub fn spelt(&self) -> Option<String> {
        match &self.data {
            Data::Bool(flag) => Some(flag.to_string()),
            Data::Number(number) => Some((number + 0.0).to_string()),
            Data::Text(text) => Some(text.to_string()),
            Data::Unknown(reason) => Some(Blank::Unknown((**reason).clone()).token()),
            _ => None,
        }
    }

    /// A single value as text, if all of it is known.
    pub fn text(&self) -> Option<String> {
        self.spelt().filter(|_| !self.has_blanks)
    }

    /// Whether it is this word, in any letter case.
    pub fn is(&self, word: &str) -> bool {
        matches!(&self.data, Data::Text(text) if text.eq_ignore_ascii_case(word))
    }

    pub fn number(&self) -> Option<f64> {
        match &self.data {
            Data::Number(number) => Some(*number),
            Data::Text(text) => text.parse().ok().filter(|number: &f64| number.is_finite()),
            _ => None,
        }
    }

    /// As a boolean. CloudFormation reads YAML 1.1, which also takes `yes`, `no`, `on` and `off`.
    pub fn flag(&self) -> Option<bool> {
        match &self.data {
            Data::Bool(flag) => Some(*flag),
            _ if ["true", "yes", "on"].iter().any(|word| self.is(word)) => Some(true),
            _ if ["false", "no", "off"].iter().any(|word| self.is(word)) => Some(false),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Value] {
        if let Data::List(items) | Data::Set(items) = &self.data { items } else { &[] }
    }

    /// The entries of a list, or else the value itself.
    pub fn each(&self) -> &[Value] {
        match &self.data {
            Data::Null | Data::List(_) | Data::Set(_) => self.items(),
            _ => std::slice::from_ref(self),
        }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Data::Map(map) = &self.data { Some(map) } else { None }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_map().into_iter().flatten()
    }

    /// The entry with exactly this key.
    pub fn entry(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    /// The entry with exactly this key, or the item with this number.
    pub fn child(&self, step: &str) -> Option<&Value> {
        self.entry(step).or_else(|| self.items().get(step.parse::<usize>().ok()?))
    }

    /// The property at a path like `RedrivePolicy.maxReceiveCount`, or null.
    ///
    /// It is found in each tool's own spelling: in any case and with any underscores, inside a list of
    /// one, which is how Terraform holds a block, and inside a string of JSON.
    pub fn get(&self, path: &str) -> Value {
        path.split('.').fold(self.clone(), |value, step| value.step(step))
    }

    fn step(&self, key: &str) -> Value {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase())
        }
        match &self.data {
            Data::Map(map) => {
                let alike = || map.iter().find(|(name, _)| letters(name).eq(letters(key)));
                map.get(key).or_else(|| Some(alike()?.1)).cloned().unwrap_or_default()
            }
            Data::List(items) if items.len() == 1 => items[0].step(key),
            Data::Text(text) if text.trim_start().starts_with('{') => {
                let json = Self::from_json_text(text);
                json.map_or_else(|| Self::unknown("its JSON cannot be read"), |json| json.step(key))
                    .with_leaves(&|leaf| leaf.as_secret(self.secrecy))
                    .at(self.origin.as_ref().map(Origin::start))
            }
            _ if self.has_blanks && self.spelt().is_some() => {
                self.first_unknown().map(Value::from).unwrap_or_default().written_as(self)
            }
            _ => Value::default(),
        }
    }

    /// The same map with `entries` set. A null among them leaves what was there.
    pub fn with<'a>(&self, entries: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
        if self.is_unknown() {
            return self.clone();
        }
        let mut map = self.as_map().cloned().unwrap_or_default();
        map.extend(
            entries
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, value)| (key.into(), value)),
        );
        Self::map(map).written_as(self)
    }

    /// `over` on top of it: maps are merged at any depth, and anything else is replaced.
    pub fn merged(&self, over: &Value) -> Value {
        match (&self.data, &over.data) {
            (_, Data::Null) => self.clone(),
            (Data::Map(under), Data::Map(above)) => {
                let merge = |(key, value): (&String, &Value)| {
                    (
                        key.clone(),
                        under.get(key).map_or_else(|| value.clone(), |old| old.merged(value)),
                    )
                };
                Self::map((**under).clone().into_iter().chain(above.iter().map(merge)))
                    .written_as(over)
            }
            _ => over.clone(),
        }
    }

    /// Reads JSON that may have tokens for unknown parts, like a policy with an ARN in it.
    pub fn from_json_text(text: &str) -> Option<Self> {
        serde_json::from_str(&unknown::quoted_in_json(text)).ok().as_ref().map(Self::from_json)
    }

    fn from_json(json: &Json) -> Self {
        match json {
            Json::Null => Self::default(),
            Json::Bool(flag) => (*flag).into(),
            Json::Number(number) => number.as_f64().unwrap_or_default().into(),
            Json::String(text) => match unknown::pieces(text).collect::<Vec<_>>()[..] {
                [("", Some(Blank::Unknown(ref reason)))] => reason.clone().into(),
                _ => text.as_str().into(),
            },
            Json::Array(items) => Self::list(items.iter().map(Self::from_json)),
            Json::Object(map) => {
                Self::map(map.iter().map(|(key, value)| (key, Self::from_json(value))))
            }
        }
    }

    /// With sorted keys, and with tokens for what is unknown.
    pub fn to_json(&self) -> Json {
        match &self.data {
            Data::Null => Json::Null,
            Data::Bool(flag) => (*flag).into(),
            Data::Number(number) if number.fract() == 0.0 && number.abs() < 1e18 => {
                (*number as i64).into()
            }
            Data::Number(number) => (*number).into(),
            Data::Text(_) | Data::Unknown(_) => self.spelt().into(),
            Data::List(items) | Data::Set(items) => items.iter().map(Self::to_json).collect(),
            Data::Map(map) => {
                let sorted: std::collections::BTreeMap<_, _> = map.iter().collect();
                sorted.into_iter().map(|(key, value)| (key, value.to_json())).collect()
            }
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (&self.data, &other.data) {
            (Data::Null, Data::Null) => true,
            (Data::Bool(one), Data::Bool(other)) => one == other,
            (Data::Number(one), Data::Number(other)) => one == other,
            (Data::Text(one), Data::Text(other)) => one == other,
            (Data::List(one), Data::List(other)) | (Data::Set(one), Data::Set(other)) => {
                one == other
            }
            (Data::Map(one), Data::Map(other)) => one == other,
            (Data::Unknown(one), Data::Unknown(other)) => one == other,
            _ => false,
        }
    }
}

impl From<Unknown> for Value {
    fn from(reason: Unknown) -> Self {
        Self::new(Data::Unknown(Arc::new(reason)))
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::new(Data::Bool(flag))
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::new(Data::Number(number))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::new(Data::Text(text.into()))
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}
