//! The command line.
//!
//! Each subcommand has a module with its options and one function, which gives an [`Exit`] if it
//! ran to its end and a [`Stop`] if it did not. A failed drill is an `Exit`: it is an answer, not
//! an error. Only [`main`] turns either into the status of the process.

mod check;
mod console;
mod explain;
mod fix;
mod import;
mod init;
mod limit;
mod modules;
mod report;
mod reporting;
mod rule;
mod run;
mod scan;
mod search;
mod serve;
mod setup;
mod templates;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use dlq_drill_core::scenario::Scenario;
use tracing_subscriber::EnvFilter;

use crate::RunError;
use crate::batch::catalogue::FindError;
use crate::report::WriteError;

/// Find where an AWS event pipeline loses events, from its templates, its code or a scenario
#[derive(Parser)]
#[command(name = "dlq-drill", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Examples:
  dlq-drill scan                     drill the templates in this folder
  dlq-drill scan --code              also run the real handlers under faults
  dlq-drill init                     write a scenario to start from
  dlq-drill run                      run everything in scenarios/
  dlq-drill run outage.yaml --set faults.0.outage.for=5d
  dlq-drill fix outage.yaml --write  find settings that pass, and write them
  dlq-drill explain outage.yaml 42   what happened to event 42
  dlq-drill search outage.yaml       look for other faults that break it

Exit status: 0 all passed, 1 a fail or inconclusive, 2 a bad scenario or usage, 3 could not run, 130 interrupted.";

#[derive(Subcommand)]
enum Command {
    /// Find where a repository's templates or code lose events, and propose a patch
    #[command(after_help = "\
Examples:
  dlq-drill scan                                  all of this folder
  dlq-drill scan template.yaml --var Stage=prod --survive 1d
  dlq-drill scan --patch | git apply --allow-empty
  dlq-drill scan --write                          make the changes in the files
  dlq-drill scan --accept-all                     accept today's findings, so that only new ones fail")]
    Scan(scan::Options),
    /// Write a scenario for each pipeline in a repository's templates
    Import(import::Options),
    /// Write a commented starter scenario and the editor schema
    Init {
        /// The folder to write them to
        #[arg(default_value = "scenarios")]
        dir: PathBuf,
    },
    /// Validate scenarios, and advise on risky settings, without running them
    Check(check::Options),
    /// Run scenarios and write their reports
    #[command(after_help = "\
Examples:
  dlq-drill run                                 everything in scenarios/
  dlq-drill run outage.yaml --set faults.0.outage.for=5d
  dlq-drill run short.yaml --world containers   on LocalStack, in real time")]
    Run(run::Options),
    /// Find a smallest set of changes with which a scenario passes
    Fix(fix::Options),
    /// Show what happened to one event, step by step
    Explain(explain::Options),
    /// Find faults that break a scenario, and shrink them to a small example
    #[command(after_help = "\
Examples:
  dlq-drill search pipeline.yaml --depth 2      every failure of every call, up to two at once
  dlq-drill search pipeline.yaml --runs 10000
  dlq-drill search pipeline.yaml --set search.longest=3d
  dlq-drill search pipeline.yaml --shard 2/4    on each of four machines; then `dlq-drill report`")]
    Search(search::Options),
    /// Find the value of one setting at which the verdict changes
    #[command(after_help = "\
Examples:
  dlq-drill limit outage.yaml --vary faults.0.outage.for=1h..30d
  dlq-drill limit outage.yaml --vary redrive.rate=1/s..500/s")]
    Limit(limit::Options),
    /// Rebuild reports from stored results, and merge them into one index
    Report(report::Options),
    /// Serve the simulated AWS services and endpoints on loopback, in real time
    Serve(serve::Options),
    /// Explain a rule of `check` or `scan`, with an example and its fix
    Rule {
        /// Like short_visibility. With none, every rule is listed
        id: Option<String>,
    },
    /// Print the JSON Schema of scenario files
    Schema {
        /// Print the schema of dlq-drill.yaml instead
        #[arg(long)]
        settings: bool,
    },
    /// Print a script that completes commands and options in your shell
    #[command(after_help = "Example:\n  source <(dlq-drill completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// The exit statuses. When a run has several reasons, the greatest stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    /// Every drill passed, or the command runs none.
    Passed = 0,
    /// A drill failed or was inconclusive, or part of a sharded run is missing.
    Failed = 1,
    /// A scenario, an option or a stored result is wrong. Clap exits with 2 as well.
    BadInput = 2,
    /// The surroundings failed: a world, a process or the output folder.
    CouldNotRun = 3,
    /// What a shell gives for a command that Ctrl-C ended.
    Interrupted = 130,
}

/// What ends a command or one of its scenarios early.
#[derive(Clone)]
struct Stop {
    exit: Exit,
    /// With colour codes.
    message: String,
}

impl Exit {
    /// `reason` may quote the user's text, so its control characters are made harmless.
    fn because(self, reason: impl std::fmt::Display) -> Stop {
        use crate::report::terminal::RED;
        Stop {
            exit: self,
            message: format!(
                "{RED}error{RED:#}: {}",
                dlq_drill_core::text::printable(&reason.to_string())
            ),
        }
    }
}

impl From<crate::ScenarioError> for Stop {
    fn from(error: crate::ScenarioError) -> Self {
        Self { exit: Exit::BadInput, message: error.styled() }
    }
}

impl From<FindError> for Stop {
    fn from(error: FindError) -> Self {
        Exit::BadInput.because(error)
    }
}

impl From<WriteError> for Stop {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Edited { .. } | WriteError::Input { .. } => Exit::BadInput.because(error),
            _ => Exit::CouldNotRun.because(error),
        }
    }
}

impl From<RunError> for Stop {
    fn from(error: RunError) -> Self {
        let exit = match error {
            RunError::Refused(_) => Exit::BadInput,
            RunError::Broken(_) => Exit::CouldNotRun,
            RunError::Interrupted => Exit::Interrupted,
        };
        // After its first line come the last lines of a process.
        let text = error.to_string();
        let mut lines = text.lines();
        let mut stop = exit.because(lines.next().unwrap_or_default());
        for line in lines {
            stop.message += &format!("\n{}", dlq_drill_core::text::printable(line));
        }
        stop
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// For people
    Text,
    /// One JSON object a line
    Json,
}

/// Runs the `dlq-drill` command on this process's arguments.
pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    // Logs are off unless `RUST_LOG` asks for them: a drill provokes errors on purpose.
    let filter = EnvFilter::builder()
        .with_default_directive(tracing::level_filters::LevelFilter::OFF.into());
    let _ = tracing_subscriber::fmt()
        .with_env_filter(filter.from_env_lossy())
        .with_writer(std::io::stderr)
        .try_init();
    let result = match command {
        Command::Scan(options) => scan::scan(&options),
        Command::Import(options) => import::import(&options),
        Command::Init { dir } => init::init(&dir),
        Command::Check(options) => check::check(&options),
        Command::Run(options) => run::run(&options),
        Command::Fix(options) => fix::fix(&options),
        Command::Explain(options) => explain::explain(&options),
        Command::Search(options) => search::search(&options),
        Command::Limit(options) => limit::limit(&options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "dlq-drill", &mut script);
            console::print(&String::from_utf8_lossy(&script));
            Ok(Exit::Passed)
        }
        Command::Report(options) => report::report(&options),
        Command::Serve(options) => serve::serve(&options),
        Command::Rule { id } => rule::rule(id.as_deref()),
        Command::Schema { settings } => {
            console::print(&if settings {
                dlq_drill_import::settings::Settings::schema()
            } else {
                Scenario::schema()
            });
            Ok(Exit::Passed)
        }
    };
    let exit = result.unwrap_or_else(|stop| console::complain(&stop));
    ExitCode::from(exit.max(console::exit()) as u8)
}
