//! `dlq-drill import`: a scenario for each pipeline of the templates, or their graph.

use std::path::{Path, PathBuf};

use dlq_drill_core::text::printable;
use dlq_drill_import::scenario::{Pipeline, pipelines};
use serde_json::json;

use super::reporting::shown;
use super::templates::Templates;
use super::{Exit, Format, Stop, console};
use crate::Scenario;
use crate::report::scan::terminal;

#[derive(clap::Args)]
pub(super) struct Options {
    #[command(flatten)]
    templates: Templates,
    /// The folder for the scenarios
    #[arg(long, default_value = "scenarios", value_name = "DIR")]
    out: PathBuf,
    /// Run the real Python and Node handlers, in place of stand-ins
    #[arg(long)]
    code: bool,
    /// With json, print the graph of resources and write nothing
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
}

pub(super) fn import(options: &Options) -> Result<Exit, Stop> {
    let imported = options.templates.read()?;
    let graph = &imported.graph;
    let (paths, mut skipped) = graph.paths();
    skipped.extend(graph.skipped.iter().cloned());
    let mut exit = if imported.broken.is_empty() { Exit::Passed } else { Exit::BadInput };
    if options.format == Format::Json {
        let skipped: Vec<_> =
            skipped.iter().map(|it| json!({"resource": it.resource, "why": it.why})).collect();
        let format = imported.stacks.first().map(|(_, format)| format.to_string());
        console::print(&format!(
            "{}\n",
            json!({"format": format, "nodes": graph.nodes_as_json(), "edges": graph.edges_as_json(), "skipped": skipped})
        ));
        return if graph.nodes.is_empty() {
            Err(options.templates.no_path(imported.stacks.len()))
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
        for pipeline in pipelines(graph, &paths, options.code.then_some(&folder)) {
            let written = write(&options.out.join(format!("{}.yaml", pipeline.name)), &pipeline);
            exit =
                exit.max(written.map_or_else(|stop| console::complain(&stop), |()| Exit::Passed));
        }
    }
    console::print(&terminal::skipped(&skipped, false));
    if paths.is_empty() { Err(options.templates.no_path(imported.stacks.len())) } else { Ok(exit) }
}

/// The first line of a scenario, by which it is known not to have been edited since.
fn heading(body: &str) -> String {
    let sum = xxhash_rust::xxh3::xxh3_64(body.replace("\r\n", "\n").as_bytes()) as u32;
    format!(
        "# From `dlq-drill import`, which replaces this file unless it has been edited ({sum:08x})."
    )
}

fn write(path: &Path, pipeline: &Pipeline) -> Result<(), Stop> {
    let is_ours = |old: String| {
        old.split_once('\n').is_some_and(|(first, body)| first.trim_end() == heading(body))
    };
    if path.symlink_metadata().is_ok() && !std::fs::read_to_string(path).is_ok_and(is_ours) {
        return Err(Exit::BadInput.because(format!(
            "{} has been edited, and is left as it is; remove it, or give another `--out`",
            path.display()
        )));
    }
    crate::report::write_file(path, &format!("{}\n{}", heading(&pipeline.text), pipeline.text))?;
    console::print(&format!("wrote {}\n", shown(path)));
    for what in &pipeline.to_do {
        console::print(&format!("  to do: {}\n", printable(what)));
    }
    // What AWS would refuse, a drill does too.
    Scenario::from_file(path).map(drop).map_err(Stop::from)
}
