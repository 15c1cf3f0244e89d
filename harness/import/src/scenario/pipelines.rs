//! A sketch as a scenario: whole, for `import` to write, or with one event and no faults, for its code to be tried on.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use dlq_drill_core::scenario::tree::{Tree, map, text, word};
use dlq_drill_core::text::printable;

use serde::Deserialize;

use super::survey::Rounds;
use super::{Code, Draft, Sketch, Survey, WithCode, unsettle};
use crate::code_entry::without;
use crate::files::relative;
use crate::graph::{Field, State};

/// The bounds that say nothing of whether an event is kept.
const LIFTED: [&str; 7] =
    ["healthy_parked", "stuck", "duplicates", "repeats", "undeleted", "stripped", "exits"];

pub struct Pipeline {
    pub text: String,
    /// What the user must look at before running it.
    pub to_do: Vec<String>,
}

/// A scenario with the real consumers, one event at each entrance, and no faults but what their roles refuse.
pub struct Calm {
    pub tree: Tree,
    pub code: Vec<Code>,
    /// The title of each consumer that cannot be run, and why.
    pub not_run: Vec<(String, &'static str)>,
    /// What people call each dependency.
    pub titles: HashMap<String, String>,
    /// The variable that names each dependency, but for queues.
    pub variables: HashMap<String, String>,
    /// Each variable that the files leave unknown, with the value that it was given.
    pub made_up: Vec<(String, String)>,
    /// The variables whose settings were made up along with a secret that stands among them.
    pub lost_settings: Vec<String>,
    /// The places that the code names and the files do not declare.
    pub assumed: Vec<String>,
    /// What `dlq-drill.yaml` gives: a file of samples and the place of their ids, or else a body.
    pub samples: Option<(PathBuf, Option<String>)>,
    pub has_body: bool,
    /// The places that it says the events must get to.
    pub to: Vec<String>,
}

impl Calm {
    /// Whether the user has said which events to try.
    pub fn has_given_events(&self) -> bool {
        self.samples.is_some() || self.has_body
    }
}

impl Sketch {
    pub fn calm(&self, with_code: WithCode) -> Calm {
        let mut draft = self.draft(Some(with_code), false);
        let events = draft
            .entrances
            .iter()
            .map(|(to, _)| draft.events(vec![("count", word(1))], to))
            .collect();
        let mut tree = draft.scenario(&self.name, events);
        let denials = draft.denials();
        if !denials.is_empty() {
            tree.put("faults", denials.into_iter().collect(), "");
        }
        draft.put_bounds(&mut tree, &LIFTED);
        let Draft {
            code,
            not_run,
            titles,
            variables,
            made_up,
            lost_settings,
            assumed,
            entries,
            ..
        } = draft;
        let given = |key| entries.iter().find_map(|it| it.text(key));
        let samples = given("samples")
            .map(|it| (with_code.project.of_settings.join(it), given("id_at").map(Into::into)));
        let to = entries.iter().flat_map(|it| it.relay.items("to"));
        let to = to
            .filter_map(|it| String::deserialize(it.items("place").first().unwrap_or(it)).ok())
            .collect();
        let has_body = given("body").is_some();
        Calm {
            tree,
            code,
            not_run,
            titles,
            variables,
            made_up,
            lost_settings,
            assumed,
            samples,
            has_body,
            to,
        }
    }

    /// `doubts` are what running its code has left open.
    pub fn pipeline(&self, with_code: Option<WithCode>, doubts: &[String]) -> Pipeline {
        self.draft(with_code, true).finish(&self.name, [doubts, &self.unsettled].concat())
    }
}

impl Draft<'_> {
    /// An entry of `events` with these `keys` for the entrance `to`, and all that is known of what the code accepts.
    fn events(&self, mut keys: Vec<(&str, Tree)>, to: &str) -> Tree {
        keys.push(("to", word(to)));
        // Nothing would say which of several entrances that is for.
        let Some(WithCode { learnt, folder, .. }) =
            self.with_code.filter(|_| self.entrances.len() == 1)
        else {
            return map(keys).on_own_line();
        };
        keys.extend(
            learnt
                .samples
                .iter()
                .map(|it| ("samples", text(&relative(it, folder).to_string_lossy()))),
        );
        keys.extend(learnt.events.iter().cloned());
        let mut events = map(keys);
        let left_out = if learnt.samples.is_some() {
            &["samples"][..]
        } else {
            &["samples", "id_at", "key_at"]
        };
        self.entries.iter().for_each(|it| events.overlay(&without(&it.events, left_out)));
        events.on_own_line()
    }

    /// A fault for each write that a role refuses.
    fn denials(&self) -> Vec<Tree> {
        let of_code = |code: &Code| {
            let fault = |(place, refused): &(String, crate::graph::RefusedWrite)| {
                let keys = [
                    ("target", word(place)),
                    ("by", word(&code.relay)),
                    ("calls", word("send")),
                    ("as", word("denied")),
                ];
                let mut fault = Tree::default();
                fault.put("outage", map(keys), &*refused.why);
                fault
            };
            code.refused.iter().map(fault).collect::<Vec<_>>()
        };
        self.code.iter().flat_map(of_code).collect()
    }

    fn put_bounds(&self, tree: &mut Tree, lifted: &[&str]) {
        let mut bounds = map(lifted.iter().map(|measure| (*measure, word("any"))));
        self.entries
            .iter()
            .flat_map(|it| it.scenario.items("expect"))
            .for_each(|it| bounds.overlay(it));
        tree.put("expect", bounds, "kept is enough");
    }

    /// The faults for real handlers, from their calls as they were seen, or else as they are guessed.
    fn rounds(&self) -> Option<Rounds> {
        let seen = self.with_code.filter(|_| !self.writes.is_empty())?.learnt.survey.as_ref();
        let guessed = Survey { batched: self.buses.iter().cloned().collect(), ..Survey::default() };
        let calls = Survey { writes: self.writes.clone(), ..seen.cloned().unwrap_or(guessed) };
        let is_a_sink =
            |place: &&String| calls.is_written(place) || seen.is_none_or(|it| it.is_written(place));
        Some(calls.rounds(&self.dependencies, self.dependencies.iter().filter(is_a_sink).collect()))
    }

    fn finish(mut self, name: &str, unsettled: Vec<String>) -> Pipeline {
        let rounds = self.rounds();
        let mut events = Vec::new();
        for (entrance, key) in &self.entrances {
            let plain = || vec![vec![("count", word(10)), ("for", word("1m"))]];
            let entries = rounds.as_ref().map_or_else(plain, |it| it.events.clone());
            events.extend(entries.into_iter().map(|keys| self.events(keys, entrance)));
            let node = &self.graph.nodes[key];
            if self.with_code.is_some_and(|it| it.learnt.samples.is_none())
                && *node.settings.state(Field::Schedule) == State::Absent
            {
                self.to_do.push(format!("give samples of the events that {} gets: put `samples: {entrance}.jsonl` and `id_at` in each of its entries of `events`, in place of any `body`", node.title()));
            }
        }
        let mut tree = self.scenario(name, events.into_iter().collect());
        let stand_ins =
            self.not_run.iter().map(|(title, why)| format!("a stand-in plays {title}: {why}"));
        let refused = self
            .code
            .iter()
            .flat_map(|it| &it.refused)
            .filter(|(place, _)| self.writes.iter().any(|(_, it)| it == place));
        let refused =
            refused.map(|(place, it)| format!("the code writes to {place}, and {}", it.why));
        let mut reasons: Vec<_> =
            stand_ins.chain(refused).chain(self.guesses.clone()).chain(unsettled).collect();
        let mut seen = BTreeSet::new();
        reasons.retain(|reason| seen.insert(reason.clone()));
        let outage = |name| {
            let mut fault = Tree::default();
            fault.put("outage", map([("target", word(name)), ("for", word("3d"))]), "");
            fault
        };
        let faults: Vec<_> =
            rounds.map_or_else(|| self.dependencies.iter().map(outage).collect(), |it| it.faults);
        tree.put("faults", faults.into_iter().collect(), "");
        self.put_bounds(&mut tree, &["healthy_parked", "duplicates"]);
        unsettle(&mut tree, &reasons);
        let to_do = self.to_do.iter().map(|what| format!("# To do: {}.\n", printable(what)));
        let text = to_do.chain([tree.printed()]).collect();
        let to_do =
            reasons.into_iter().map(|reason| format!("settle this: {reason}")).chain(self.to_do);
        Pipeline { text, to_do: to_do.collect() }
    }
}
