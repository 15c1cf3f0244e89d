//! `dlq-drill explain`: runs a scenario again, and tells one event's story.
//!
//! A result keeps only the stories of its findings. In the embedded world a scenario and a seed
//! decide all that happens, so any other event's story can be had by running them again.

use std::collections::BTreeMap;
use std::path::PathBuf;

use dlq_drill_core::time::seconds;
use dlq_drill_core::workload::Workload;
use dlq_drill_sim::interrupt;
use serde_json::json;

use super::setup::Setup;
use super::{Exit, Format, Stop, console};
use crate::Moment;
use crate::report::terminal;
use crate::report::terminal::BOLD;

#[derive(clap::Args)]
pub(super) struct Options {
    /// The scenario
    file: PathBuf,
    /// The event's number, from 0, or its id
    event: String,
    #[command(flatten)]
    setup: Setup,
    /// What to print on standard output
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
}

pub(super) fn explain(options: &Options) -> Result<Exit, Stop> {
    options.setup.check()?;
    let drill = options.setup.drill(&options.file)?;
    let workload = Workload::new(drill.scenario().spec.clone());
    let by_number = options.event.parse().ok().filter(|event| *event < workload.count());
    let event = by_number.or_else(|| workload.ids_in(&options.event).next()).ok_or_else(|| {
        let event = &options.event;
        let count = workload.count();
        Exit::BadInput.because(format!("the scenario has no event `{event}`; give a number below {count}, or an id made with this seed"))
    })?;

    interrupt::watch();
    let (outcome, run) = drill.watch(None, |_| {})?;
    if run.abort.is_some() {
        return Err(Exit::Failed.because(outcome.summary));
    }
    let story: Vec<Moment> = run
        .account
        .story(event)
        .into_iter()
        .map(|(at, what)| Moment { at_s: seconds(at), what })
        .collect();
    let id = workload.id(event);
    let fate = run.account.fate(event);
    let sinks: BTreeMap<_, _> = run
        .account
        .by_sink()
        .map(|(sink, account)| (run.pipeline.name_of(sink), account.fate(event)))
        .collect();
    let at_each: String = sinks
        .iter()
        .filter(|_| sinks.len() > 1)
        .map(|(sink, fate)| format!("  at {sink}: {fate}\n"))
        .collect();
    console::print(&match options.format {
        Format::Json => {
            format!(
                "{}\n",
                json!({"event": event, "id": id, "fate": fate, "sinks": sinks, "story": story})
            )
        }
        Format::Text => format!(
            "{BOLD}event {event}{BOLD:#} ({id}): {BOLD}{fate}{BOLD:#}\n{at_each}{}",
            terminal::story(&story, 2)
        ),
    });
    Ok(Exit::Passed)
}
