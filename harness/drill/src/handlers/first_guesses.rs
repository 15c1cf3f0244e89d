//! The events to start from: those that the user gives, or else the repository's saved ones and a made-up one.

use std::path::PathBuf;

use dlq_drill_core::scenario::{Scenario, samples};
use dlq_drill_import::scenario::Calm;

use super::guess::{Guess, Sample};
use super::shape::Ids;
use super::world::World;

/// The most runs for saved events that nobody has named.
pub(super) const MOST_SAVED_RUNS: usize = 12;
/// Of one file, and of the fields of one event that could be its id.
const MOST_SAMPLES: usize = 3;
const MOST_IDS: usize = 4;
/// Beside JSON, the usual kinds of object.
const OBJECTS: [&str; 10] =
    [".zip", ".csv", ".gz", ".xml", ".txt", ".log", ".pdf", ".png", ".jpg", ".eml"];

pub(super) fn first_guesses(world: &World, calm: &Calm, scenario: &Scenario) -> Vec<Guess> {
    let spec = &scenario.spec;
    let is_for =
        |list: &str| spec.origins().all(|it| spec.kind(it).is_some_and(|kind| kind.key == list));
    let of_file = |file: &PathBuf, id_at: Option<&String>, most: usize| {
        if is_for("buckets") && !samples::is_json(file) {
            return vec![Sample::Object(file.clone())];
        }
        let events =
            samples::likely_ids(file, is_for("event_buses")).into_iter().zip(1..).take(most);
        let ids = |own: Vec<String>| {
            id_at.map_or(own.into_iter().take(MOST_IDS).collect(), |it| vec![it.clone()])
        };
        events
            .map(|(own, number)| (ids(own), number))
            .filter(|(ids, _)| !ids.is_empty())
            .map(|(ids, number)| Sample::Saved { file: file.clone(), number, ids })
            .collect()
    };
    let samples = match &calm.samples {
        // A file with no event gets the error that any scenario would.
        Some((file, id_at)) => Some(of_file(file, id_at.as_ref(), usize::MAX))
            .filter(|it| !it.is_empty())
            .unwrap_or(vec![Sample::Object(file.clone())]),
        None if calm.has_body => vec![Sample::Given],
        None => {
            let saved = |endings: &[&str]| {
                world
                    .project
                    .saved_events(&calm.code[0], endings)
                    .into_iter()
                    .take(4 * MOST_SAVED_RUNS)
            };
            let objects = saved(if is_for("buckets") { &OBJECTS } else { &[] }).take(MOST_SAMPLES);
            let files = objects.chain(saved(&[".json", ".jsonl"]));
            let is_a_template = |it: &Sample| matches!(it, Sample::Saved { ids, .. } if ids[0].starts_with("/Resources/"));
            let saved = files
                .flat_map(|it| of_file(&it, None, MOST_SAMPLES))
                .filter(|it| !is_a_template(it))
                .take(MOST_SAVED_RUNS);
            saved.chain([Sample::MadeUp(Ids::WhereNamed)]).collect()
        }
    };
    let guesses: Vec<_> = samples.into_iter().map(Guess::of).collect();
    let others = guesses.iter().flat_map(|guess| {
        let apply = world
            .alternatives()
            .into_iter()
            .filter(|it| guess.is_made_up() || it.at() == "labels/updates");
        apply.map(|it| guess.with([it]))
    });
    guesses.iter().cloned().chain(others).collect()
}
