//! `dlq-drill import`: a scenario for each pipeline of the templates, or their graph.

use std::path::{Path, PathBuf};

use std::time::Duration;

use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::text::{listed, printable};
use dlq_drill_import::scenario::{Pipeline, Survey, WithCode, pipelines};
use serde_json::json;

use super::reporting::shown;
use super::templates::Templates;
use super::{Exit, Format, Stop, console};
use crate::Drill;
use crate::report::scan::terminal;

/// A handler that hangs still gets its scenario.
const LONGEST_SURVEY: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub(super) struct Options {
    #[command(flatten)]
    templates: Templates,
    /// The folder for the scenarios
    #[arg(long, default_value = "scenarios", value_name = "DIR")]
    out: PathBuf,
    /// Use the real Python and Node handlers, which run once now to show where they write
    #[arg(long)]
    code: bool,
    /// With json, print the graph of resources and write nothing
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
}

pub(super) fn import(options: &Options) -> Result<Exit, Stop> {
    let imported = options.templates.read()?;
    let (graph, first) = (imported.graph(), &imported.environments[0]);
    if let (Some(name), [_, others @ ..]) = (&first.name, &imported.environments[..])
        && !others.is_empty()
    {
        let others = listed(others.iter().filter_map(|it| it.name.clone()));
        console::note(&printable(&format!(
            "this is {name}; `--env` chooses among the others: {others}"
        )));
        console::note("\n");
    }
    let (paths, mut skipped) = graph.paths();
    skipped.extend(graph.skipped.iter().cloned());
    let mut exit = if imported.broken.is_empty() { Exit::Passed } else { Exit::BadInput };
    if options.format == Format::Json {
        let skipped: Vec<_> =
            skipped.iter().map(|it| json!({"resource": it.resource, "why": it.why})).collect();
        let format = first.stacks.first().map(|it| it.format.to_string());
        console::print(&format!(
            "{}\n",
            json!({"format": format, "nodes": graph.nodes_as_json(), "edges": graph.edges_as_json(), "skipped": skipped})
        ));
        return if graph.nodes.is_empty() {
            Err(options.templates.no_path(first.stacks.len()))
        } else {
            Ok(exit)
        };
    }
    if !paths.is_empty() {
        let cannot_write = |error| {
            Exit::CouldNotRun.because(format!("cannot write to {}: {error}", options.out.display()))
        };
        let folder = std::fs::create_dir_all(&options.out)
            .and_then(|()| options.out.canonicalize())
            .map_err(cannot_write)?;
        let with_code = WithCode {
            folder: &folder,
            repository: &imported.base,
            survey: &|text| survey(text, &folder),
        };
        for pipeline in pipelines(graph, &paths, options.code.then_some(with_code)) {
            let written = write(&options.out.join(format!("{}.yaml", pipeline.name)), &pipeline);
            exit =
                exit.max(written.map_or_else(|stop| console::complain(&stop), |()| Exit::Passed));
        }
    }
    console::print(&terminal::skipped(&skipped, false));
    if paths.is_empty() { Err(options.templates.no_path(first.stacks.len())) } else { Ok(exit) }
}

/// What the handlers of the scenario `text` do, when it lies in `folder`.
fn survey(text: &str, folder: &Path) -> Option<Survey> {
    let file = tempfile::Builder::new().prefix(".survey").tempfile_in(folder).ok()?;
    std::fs::write(&file, text).ok()?;
    let scenario = Scenario::from_file(&file).ok()?;
    Drill::of(scenario).timeout(LONGEST_SURVEY).survey()
}

fn write(path: &Path, pipeline: &Pipeline) -> Result<(), Stop> {
    crate::report::write_signed(path, &pipeline.text)?;
    console::print(&format!("wrote {}\n", shown(path)));
    for what in &pipeline.to_do {
        console::print(&format!("  to do: {}\n", printable(what)));
    }
    // What AWS would refuse, a drill does too.
    Scenario::from_file(path).map(drop).map_err(Stop::from)
}
