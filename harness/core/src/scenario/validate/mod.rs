//! Errors of meaning: names that are not defined, values that AWS refuses, keys with no effect.
//!
//! The checks read the typed scenario, and name a key by its path, like `relay/0/lambda/batch`. The
//! tree turns that path into a place in the file. Checking goes on after a mistake so that all are
//! shown at once, which means that no check may assume that an earlier one has passed.
//!
//! A key with no effect is an error and not a warning. Whoever wrote it believes that it is being
//! drilled, and a pass would confirm them in that.

mod actors;
mod events;
mod expect;
mod faults;
mod network;
mod places;
mod processes;

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::RangeInclusive;

use indexmap::IndexMap;

use super::kinds::{self, FUNCTION, QUEUE, TOPIC};
use super::spec::Spec;
use crate::text::quote;
use crate::units::{Name, Span};
use crate::yaml::Node;
use crate::yaml::problem::{Problem, suggest};

/// The most places of one kind, relays, redrives, alarms or entries of `events`.
const MOST_PARTS: usize = 100;
const MOST_FORWARDERS: usize = 200;
const MOST_FAULTS: usize = 1000;

/// What the scenario is read for. One that is only served needs no events.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Drill,
    Serve,
}

/// A path is the keys and list indexes down to a value, parted by `/`.
pub struct Checker<'a> {
    pub(crate) spec: &'a Spec,
    pub(crate) tree: &'a Node,
    problems: Vec<Problem>,
}

/// Every mistake, in the order of the file. Sizes come first, as some checks compare all pairs.
pub(super) fn problems(spec: &Spec, tree: &Node, purpose: Purpose) -> Vec<Problem> {
    let mut checker = Checker { spec, tree, problems: Vec::new() };
    checker.sizes();
    if checker.problems.is_empty() {
        checker.names();
        checker.places();
        checker.actors();
        checker.processes();
        checker.network();
        let events_are_sound = purpose == Purpose::Drill && checker.events();
        checker.faults(events_are_sound);
        checker.expect();
        checker.search();
    }
    checker.problems.sort_by_key(|problem| problem.mark.map(|mark| (mark.source, mark.start)));
    checker.problems
}

/// The key that a message should name: the last step of `path` that is not an index.
fn last_key(path: &str) -> &str {
    path.rsplit('/').find(|step| step.parse::<usize>().is_err()).unwrap_or(path)
}

impl Checker<'_> {
    /// Records a mistake at `path`. `help` says what to write instead.
    pub(crate) fn refuse(
        &mut self,
        path: &str,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.problems.push(Problem::new(self.tree.locate(path), message, help));
    }

    /// Refuses a value outside `range`. `whose` says who sets that limit, such as SQS or the drill.
    pub(crate) fn within<T: PartialOrd + Display>(
        &mut self,
        path: &str,
        value: T,
        range: RangeInclusive<T>,
        whose: &str,
    ) {
        if !range.contains(&value) {
            let help = format!("{whose} allows from {} to {}", range.start(), range.end());
            self.refuse(path, format!("`{}` cannot be {value}", last_key(path)), help);
        }
    }

    pub(crate) fn positive(&mut self, path: &str, is_zero: bool) {
        if is_zero {
            let help = "write a larger value";
            self.refuse(path, format!("`{}` cannot be zero", last_key(path)), help);
        }
    }

    pub(crate) fn whole_seconds(&mut self, path: &str, span: Span, whose: &str) {
        if !span.0.is_multiple_of(1000) {
            let help = format!("did you mean `{}`?", Span(span.0.next_multiple_of(1000)));
            self.refuse(path, format!("{whose} takes whole seconds only"), help);
        }
    }

    /// Refuses a key that was written where it can do nothing.
    pub(crate) fn useless(&mut self, path: &str, why: &str) {
        if self.tree.has(path) {
            let help = format!("{why}; remove it");
            self.refuse(path, format!("`{}` has no meaning here", last_key(path)), help);
        }
    }

    /// Whether `name` is one of `choices`, which are all the things that `what` describes.
    pub(crate) fn one_of<'n>(
        &mut self,
        path: &str,
        name: &str,
        what: &str,
        choices: impl IntoIterator<Item = &'n str>,
    ) -> bool {
        let choices: Vec<&str> = choices.into_iter().collect();
        let known = choices.contains(&name);
        if !known {
            self.refuse(path, format!("{} is not {what}", quote(name)), suggest(name, choices));
        }
        known
    }

    /// Whether `name` was given and is a queue. One that was given and is not is refused.
    pub(crate) fn queue(&mut self, path: &str, name: Option<&Name>) -> bool {
        let queues = self.spec.queues.keys().map(|name| &**name);
        name.is_some_and(|name| self.one_of(path, name, "one of the `queues`", queues))
    }

    fn sizes(&mut self) {
        let spec = self.spec;
        // The bus is not written among the endpoints, and relays are counted as such.
        let places = kinds::ALL.iter().map(|kind| kind.key).filter(|key| *key != FUNCTION.key);
        let declared = |key| spec.kinds().skip(1).filter(|(_, kind)| kind.key == key).count();
        let mut lists = IndexMap::from([
            ("events", spec.events.len()),
            ("relay", spec.relay.len()),
            ("redrive", spec.redrive.len()),
            ("alarms", spec.alarms.len()),
            ("faults", spec.faults.len()),
        ]);
        lists.extend(places.map(|key| (key, declared(key))));
        if let Some(excess) = spec.forwarders().get(MOST_FORWARDERS) {
            let message = "there are too many subscriptions, targets and notifications";
            let help = format!("the limit is {MOST_FORWARDERS} in all");
            self.refuse(&excess.path, message, help);
        }
        for (key, count) in lists {
            let most = if key == "faults" { MOST_FAULTS } else { MOST_PARTS };
            if count > most {
                let help = format!("the limit is {most}");
                self.refuse(key, format!("`{key}` has {count} entries"), help);
            }
        }
    }

    /// All parts share one set of names, so that a fault's `target` can mean only one of them. The
    /// spelling is what SQS allows for a queue.
    fn names(&mut self) {
        let Self { spec, tree, .. } = *self;
        // The bus comes first, and is among the endpoints without having been written there.
        let keyed = spec
            .places()
            .skip(usize::from(!tree.has("endpoints/bus")))
            .map(|(name, place)| (name, place.kind()));
        let keyed = keyed
            .filter(|(_, kind)| **kind != FUNCTION)
            .map(|(name, kind)| (format!("{}/{name}", kind.key), name, kind));
        let relays = spec
            .relay
            .iter()
            .enumerate()
            .map(|(index, it)| (format!("relay/{index}/name"), &it.name, &FUNCTION));
        let redrives = spec
            .redrive
            .iter()
            .enumerate()
            .map(|(index, it)| (format!("redrive/{index}/name"), &it.name, &FUNCTION));
        let mut taken = HashSet::new();
        for (path, name, kind) in keyed.chain(relays).chain(redrives) {
            let may_be_fifo = [&QUEUE, &TOPIC].contains(&kind);
            let stem = name.strip_suffix(".fifo").filter(|_| may_be_fifo).unwrap_or(name);
            let longest =
                if spec.queues.get(name).is_some_and(|queue| queue.fifo) { 75 } else { 80 };
            let is_plain = stem.bytes().all(|byte| {
                byte.is_ascii_alphanumeric()
                    || b"_-".contains(&byte)
                    || (kind.allows_dots && byte == b'.')
            });
            if Name::RESERVED.contains(&stem) {
                self.refuse(&path, format!("the name `{name}` is reserved"), "choose another");
            } else if !is_plain || !(1..=longest).contains(&stem.len()) {
                let help = format!("use up to {longest} letters, digits, hyphens and underscores");
                self.refuse(&path, format!("{} cannot be a name", quote(name)), help);
            } else if !taken.insert(stem.to_string()) {
                let help = "places, relays and redrives each need a `name` of their own";
                self.refuse(&path, format!("the name `{stem}` is taken"), help);
            }
        }
    }
}
