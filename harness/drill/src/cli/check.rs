//! `dlq-drill check`: errors and advice, with nothing run.

use std::path::PathBuf;

use dlq_drill_core::text::{counted, printable};
use dlq_drill_core::time::{MINUTE, SECOND, seconds, spell};
use serde_json::json;

use super::{Exit, Format, Stop, console};
use crate::Scenario;
use crate::batch::catalogue;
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
            exit = console::complain(&Exit::BadInput.because(error));
            Vec::new()
        });
        for it in listed {
            let file = it.path.to_string_lossy();
            match Scenario::load(&it.path, &options.settings)
                .map(|it| (it.advice(), it.spec.wall_estimate()))
            {
                Err(error) => exit = console::complain(&error.into()),
                Ok((advice, estimate)) if options.format == Format::Json => {
                    let estimate = estimate.map(|(length, _)| seconds(length));
                    console::print(&format!(
                        "{}\n",
                        json!({"file": file, "advice": advice, "wall_estimate_s": estimate})
                    ))
                }
                Ok((advice, estimate)) => {
                    advice
                        .iter()
                        .for_each(|advice| console::print(&format!("{}\n\n", advice.styled)));
                    let note = if advice.is_empty() {
                        String::new()
                    } else {
                        format!(", with {} of advice", counted(advice.len() as u64, "piece"))
                    };
                    console::print(&format!("{GREEN}ok{GREEN:#} {}{note}\n", printable(&file)));
                    if let Some((length, reason)) = estimate {
                        let unit = if length < 2 * MINUTE { SECOND } else { MINUTE };
                        let (limit, length) =
                            (length >= 10 * MINUTE, spell(length.next_multiple_of(unit)));
                        let limit =
                            if limit { "; that is past the default `--timeout`" } else { "" };
                        console::print(&format!(
                            "   wall time: up to about {length} ({reason}){limit}\n"
                        ));
                    }
                }
            }
        }
    }
    Ok(exit)
}
