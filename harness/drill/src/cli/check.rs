//! `dlq-drill check`: errors and advice, with nothing run.
//!
//! It goes on after a bad path or file, so that one call shows every mistake. Advice never changes
//! the exit status, since a risky setting may be the very thing that a scenario is about.

use std::collections::BTreeMap;
use std::path::PathBuf;

use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::scenario::spec::World;
use dlq_drill_core::text::{counted, printable};
use dlq_drill_core::time::{MINUTE, SECOND, seconds, spell};
use dlq_drill_sim::{clock_obstacle, locate};
use serde_json::json;

use super::{Exit, Format, Stop, console};
use crate::batch::catalogue::{self, Listed};
use crate::report::terminal::GREEN;

#[derive(clap::Args)]
pub(super) struct Options {
    /// Scenario files, or folders of them
    #[arg(default_value = "scenarios")]
    paths: Vec<PathBuf>,
    /// Change a value of each scenario, like queues.dlq.retention=14d
    #[arg(long = "set", value_name = "PATH=VALUE")]
    settings: Vec<String>,
    /// What to print on standard output
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
}

pub(super) fn check(options: &Options) -> Result<Exit, Stop> {
    let mut exit = Exit::Passed;
    for path in &options.paths {
        let listed = catalogue::find(std::slice::from_ref(path)).unwrap_or_else(|error| {
            exit = console::complain(&error.into());
            Vec::new()
        });
        for Listed { path, .. } in listed {
            match Scenario::load(&path, &options.settings) {
                Ok(scenario) => print(&path.to_string_lossy(), &scenario, options.format),
                Err(error) => exit = console::complain(&error.into()),
            }
        }
    }
    Ok(exit)
}

/// Prints the advice on a valid scenario, and how long it may take in wall time.
fn print(file: &str, scenario: &Scenario, format: Format) {
    let advice = crate::rules::advice(scenario);
    let real_clocks = real_clocks(scenario);
    let estimate = scenario.spec.wall_estimate(|actor| real_clocks.contains_key(actor));
    if format == Format::Json {
        let estimate = estimate.and_then(|(length, _)| length).map(seconds);
        let line = json!({"file": file, "advice": advice, "wall_estimate_s": estimate, "real_clocks": real_clocks});
        console::print(&format!("{line}\n"));
        return;
    }
    for piece in &advice {
        console::print(&format!("{}\n\n", piece.styled));
    }
    let note = if advice.is_empty() {
        String::new()
    } else {
        format!(", with {} of advice", counted(advice.len() as u64, "piece"))
    };
    console::print(&format!("{GREEN}ok{GREEN:#} {}{note}\n", printable(file)));
    for (actor, why) in real_clocks {
        console::print(&format!("   `{actor}` has no virtual clock, since {why}\n"));
    }
    if let Some((None, reason)) = &estimate {
        console::print(&format!("   wall time: cannot tell ({reason})\n"));
    } else if let Some((Some(length), reason)) = estimate {
        let unit = if length < 2 * MINUTE { SECOND } else { MINUTE };
        let limit =
            if length >= 10 * MINUTE { "; that is past the default `--timeout`" } else { "" };
        let length = spell(length.next_multiple_of(unit));
        console::print(&format!("   wall time: about {length} ({reason}){limit}\n"));
    }
}

/// The actors whose programs are seen to have no virtual clock, each with the reason.
fn real_clocks(scenario: &Scenario) -> BTreeMap<&str, &'static str> {
    let (spec, folder) = (&scenario.spec, scenario.workdir());
    let commands = spec.commands().filter(|_| spec.world == World::Embedded);
    let obstacle =
        |actor, command| clock_obstacle(spec, &locate(actor, command, &folder).unwrap_or_default());
    commands.filter_map(|(actor, command)| Some((actor, obstacle(actor, command)?))).collect()
}
