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
mod routing;
mod stores;

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::RangeInclusive;

use super::Sort;
use super::spec::Spec;
use crate::text::{listed, quote};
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
struct Checker<'a> {
    spec: &'a Spec,
    tree: &'a Node,
    problems: Vec<Problem>,
}

/// Every mistake, in the order of the file. Sizes come first, as some checks compare all pairs.
pub(super) fn problems(spec: &Spec, tree: &Node, purpose: Purpose) -> Vec<Problem> {
    let mut checker = Checker { spec, tree, problems: Vec::new() };
    checker.sizes();
    if checker.problems.is_empty() {
        checker.names();
        checker.places();
        checker.routing();
        checker.stores();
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
    fn refuse(&mut self, path: &str, message: impl Into<String>, help: impl Into<String>) {
        self.problems.push(Problem::new(self.tree.locate(path), message, help));
    }

    /// Refuses a value outside `range`. `whose` says who sets that limit, such as SQS or the drill.
    fn within<T: PartialOrd + Display>(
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

    fn positive(&mut self, path: &str, is_zero: bool) {
        if is_zero {
            self.refuse(
                path,
                format!("`{}` cannot be zero", last_key(path)),
                "write a larger value",
            );
        }
    }

    fn whole_seconds(&mut self, path: &str, span: Span, whose: &str) {
        if !span.0.is_multiple_of(1000) {
            let help = format!("did you mean `{}`?", Span(span.0.next_multiple_of(1000)));
            self.refuse(path, format!("{whose} takes whole seconds only"), help);
        }
    }

    /// Refuses a key that was written where it can do nothing.
    fn useless(&mut self, path: &str, why: &str) {
        if self.tree.has(path) {
            self.refuse(
                path,
                format!("`{}` has no meaning here", last_key(path)),
                format!("{why}; remove it"),
            );
        }
    }

    /// Whether `name` is one of `choices`, which are all the things that `what` describes.
    fn one_of<'n>(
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
    fn queue(&mut self, path: &str, name: Option<&Name>) -> bool {
        let queues = self.spec.queues.keys().map(|name| &**name);
        name.is_some_and(|name| self.one_of(path, name, "one of the `queues`", queues))
    }

    /// Whether `name` is a place of one of the `allowed` sorts. Any other is refused.
    fn place(&mut self, path: &str, name: &str, allowed: &[Sort]) -> bool {
        let spec = self.spec;
        let fitting = || spec.sorts().filter(|(_, sort)| allowed.contains(sort));
        match spec.sort(name) {
            Some(sort) if allowed.contains(&sort) => return true,
            Some(sort) => {
                let sorts = listed(allowed.iter().map(Sort::to_string)).replace(" and ", " or ");
                self.refuse(
                    path,
                    format!("`{name}` is {sort}, which `{}` cannot name here", last_key(path)),
                    format!("name {sorts}"),
                );
            }
            None => {
                // Only the sorts that this scenario has are worth naming.
                let present = allowed.iter().filter(|sort| {
                    **sort == Sort::Queue || fitting().any(|(_, known)| known == **sort)
                });
                let what = listed(present.map(Sort::to_string)).replace(" and ", " or ");
                self.one_of(path, name, &what, fitting().map(|(name, _)| name));
            }
        }
        false
    }

    fn sizes(&mut self) {
        let spec = self.spec;
        let lists = [
            ("events", spec.events.len(), MOST_PARTS),
            ("queues", spec.queues.len(), MOST_PARTS),
            ("streams", spec.streams.len(), MOST_PARTS),
            ("relay", spec.relay.len(), MOST_PARTS),
            ("redrive", spec.redrive.len(), MOST_PARTS),
            ("alarms", spec.alarms.len(), MOST_PARTS),
            ("topics", spec.topics.len(), MOST_PARTS),
            ("event_buses", spec.event_buses.len(), MOST_PARTS),
            ("tables", spec.tables.len(), MOST_PARTS),
            ("buckets", spec.buckets.len(), MOST_PARTS),
            ("firehoses", spec.firehoses.len(), MOST_PARTS),
            ("endpoints", spec.endpoints.len() - 1, MOST_PARTS),
            ("services", spec.services.len(), MOST_PARTS),
            ("faults", spec.faults.len(), MOST_FAULTS),
        ];
        if let Some(excess) = spec.forwarders().get(MOST_FORWARDERS) {
            self.refuse(
                &excess.path,
                "there are too many subscriptions, targets and notifications",
                format!("the limit is {MOST_FORWARDERS} in all"),
            );
        }
        for (key, count, most) in lists.into_iter().filter(|(_, count, most)| count > most) {
            self.refuse(
                key,
                format!("`{key}` has {count} entries"),
                format!("the limit is {most}"),
            );
        }
    }

    /// All parts share one set of names, so that a fault's `target` can mean only one of them. The
    /// spelling is what SQS allows for a queue.
    fn names(&mut self) {
        let Self { spec, tree, .. } = *self;
        // The bus is among the endpoints without having been written there.
        let is_implied =
            |name, sort| (name, sort) == (Name::BUS, Sort::Endpoint) && !tree.has("endpoints/bus");
        let keyed =
            spec.sorts().filter(|&(name, sort)| sort != Sort::Function && !is_implied(name, sort));
        let listed =
            |list: &str, index: usize, name: &Name| (format!("{list}/{index}/name"), name.clone());
        let names = keyed
            .map(|(name, sort)| (format!("{}/{name}", sort.key()), Name::from(name)))
            .chain(
                spec.relay
                    .iter()
                    .enumerate()
                    .map(|(index, relay)| listed("relay", index, &relay.name)),
            )
            .chain(
                spec.redrive
                    .iter()
                    .enumerate()
                    .map(|(index, redrive)| listed("redrive", index, &redrive.name)),
            );
        let mut taken = HashSet::new();
        for (path, name) in names {
            let is_queue = path.starts_with("queues") || path.starts_with("topics");
            let takes_dots = ["streams", "event_buses", "tables", "buckets", "firehoses"]
                .iter()
                .any(|list| path.starts_with(list));
            let stem = name.strip_suffix(".fifo").filter(|_| is_queue).unwrap_or(&name);
            let longest =
                if spec.queues.get(&name).is_some_and(|queue| queue.fifo) { 75 } else { 80 };
            let is_plain = stem.bytes().all(|byte| {
                byte.is_ascii_alphanumeric()
                    || b"_-".contains(&byte)
                    || (takes_dots && byte == b'.')
            });
            if Name::RESERVED.contains(&stem) {
                self.refuse(&path, format!("the name `{name}` is reserved"), "choose another");
            } else if !is_plain || !(1..=longest).contains(&stem.len()) {
                let help = format!("use up to {longest} letters, digits, hyphens and underscores");
                self.refuse(&path, format!("{} cannot be a name", quote(&name)), help);
            } else if !taken.insert(stem.to_string()) {
                let help = "places, relays and redrives each need a `name` of their own";
                self.refuse(&path, format!("the name `{stem}` is taken"), help);
            }
        }
    }
}
