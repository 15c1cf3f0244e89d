//! A part of the graph as the text of a scenario, with each setting's file and line in a comment.

mod actors;
mod code;
mod disarm;
mod environment;
mod hosts;
mod made_up;
mod pipelines;
mod places;
mod sheet;

pub use pipelines::{Pipeline, pipelines};

use std::collections::HashMap;
use std::path::Path as FilePath;

use dlq_drill_core::time::{Millis, SECOND, spell};

use crate::graph::{Edge, Field, Graph, Kind};
use crate::hole::Key;
use crate::path::{Path, Shape};
use sheet::{Sheet, quoted};

/// The healthy events that are sent behind a poisonous one.
pub const NEIGHBOURS: u32 = 4;

/// A scenario while it is being written.
struct Draft<'a> {
    graph: &'a Graph,
    /// The edges that events travel.
    flows: Vec<&'a Edge>,
    sheet: Sheet,
    /// The name of each node that has been declared.
    names: HashMap<Key, String>,
    /// The places that events are sent to, each with the node that it stands for.
    entrances: Vec<(String, Key)>,
    /// The places whose outage is drilled.
    dependencies: Vec<String>,
    /// The relays that poll.
    pollers: Vec<String>,
    /// The folder that the scenario will lie in, if it is to run the real handlers.
    with_code: Option<&'a FilePath>,
    /// What the user must look at before running it.
    to_do: Vec<String>,
    /// Each handler that was asked for and cannot run.
    stand_ins: Vec<String>,
}

impl<'a> Draft<'a> {
    fn new(graph: &'a Graph, flows: Vec<&'a Edge>, with_code: Option<&'a FilePath>) -> Self {
        Self {
            graph,
            flows,
            sheet: Sheet::default(),
            names: HashMap::new(),
            entrances: Vec::new(),
            dependencies: Vec::new(),
            pollers: Vec::new(),
            with_code,
            to_do: Vec::new(),
            stand_ins: Vec::new(),
        }
    }
}

fn unsettled(reasons: impl IntoIterator<Item = String>) -> String {
    let lines: String =
        reasons.into_iter().map(|reason| format!("  - {}\n", quoted(&reason))).collect();
    if lines.is_empty() {
        lines
    } else {
        format!("unsettled:  # the drill cannot pass until these are settled, and removed\n{lines}")
    }
}

/// What a path's scenario puts it through.
#[derive(Clone, Copy, Debug)]
pub enum Trial {
    /// No fault.
    Calm,
    Outage {
        at: Millis,
        length: Millis,
    },
    /// One event that is always rejected, and its neighbours.
    Poison,
}

impl Path {
    /// The scenario of `trial`, up to its bounds.
    pub fn scenario(&self, trial: Trial) -> String {
        let mut shortened = None;
        let source = self.source();
        // Healthy events in a batch with poison are published again at each try, so no try can be assumed.
        if matches!(trial, Trial::Poison)
            && source.kind == Kind::Queue
            && source.settings.is_off(Field::Fifo)
            && self.failure_ends().is_empty()
        {
            let seconds = |field| source.settings.number(field).unwrap_or(0);
            let enough = 1200 + 50 * seconds(Field::VisibilityS);
            shortened = (enough < seconds(Field::RetentionS)).then(|| {
                let mut graph = self.graph.clone();
                graph.nodes[&source.resource.key]
                    .settings
                    .set(Field::RetentionS, crate::graph::State::Number(enough));
                graph
            });
        }
        let graph = shortened.as_ref().unwrap_or(&self.graph);
        let mut draft = Draft::new(
            graph,
            graph.edges.iter().take(usize::from(self.shape != Shape::UnreadQueue)).collect(),
            None,
        );
        draft.write_from(&source.resource.key);
        let entrance = &draft.entrances[0].0;
        let dependency = &draft.dependencies[0];
        let (what, events, faults) = match trial {
            Trial::Calm => ("with no fault".into(), "count: 3".into(), String::new()),
            Trial::Outage { at, length } => {
                let outage = format!(
                    "  - outage: {{ target: {dependency}, at: {}, for: {} }}  # from the first try on\n",
                    spell(at),
                    spell(length)
                );
                (format!("through an outage of {}", spell(length)), "count: 3".into(), outage)
            }
            Trial::Poison => {
                let seconds = |field| source.settings.number(field).unwrap_or(0) * SECOND;
                let mut faults =
                    "  - poison: { count: 1, for: 1ms }  # the first event\n".to_string();
                for relay in &draft.pollers {
                    faults += &format!(
                        "  - pause: {{ target: {relay}, for: {} }}  # so that they are read together\n",
                        spell(seconds(Field::DelayS) + 2 * SECOND)
                    );
                    if source.settings.is_on(Field::Fifo) && self.failure_ends().is_empty() {
                        let at = spell(seconds(Field::RetentionS).saturating_sub(SECOND));
                        faults += &format!(
                            "  - pause: {{ target: {relay}, at: {at}, for: 2s }}  # and expire together, not 1ms apart\n"
                        );
                    }
                }
                (
                    "with an event that always fails".into(),
                    format!("count: {0}, for: {0}ms", NEIGHBOURS + 1),
                    faults,
                )
            }
        };
        let note = if shortened.is_some() {
            "# The queue's retention is cut to some 50 tries, which changes no fate.\n"
        } else {
            ""
        };
        let faults = if faults.is_empty() { faults } else { format!("faults:\n{faults}") };
        format!(
            "name: {}\n{note}events: {{ {events}, keys: 1, to: {entrance} }}\n{}{faults}max_time: 400d\n",
            quoted(&format!("{}, {what}", self.title())),
            draft.sheet.text()
        )
    }

    /// The lines that keep its scenario from passing, for the `reasons` that keep it from a verdict.
    pub fn unsettled(reasons: &[String]) -> String {
        unsettled(reasons.iter().cloned())
    }

    /// A name for its files.
    pub fn file_name(&self) -> String {
        format!(
            "{}-to-{}",
            sheet::plain(&self.source().distinct_title()),
            sheet::plain(&self.consumer_title())
        )
    }
}
