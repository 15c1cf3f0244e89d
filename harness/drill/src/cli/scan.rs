//! `dlq-drill scan`. The scanning is in [`crate::scan`].

use std::path::{Path, PathBuf};

use dlq_drill_core::text::{counted, printable};
use dlq_drill_core::time::DAY;
use dlq_drill_core::units::Span;
use dlq_drill_import::settings::Outage;
use dlq_drill_sim::interrupt;

use super::reporting::{progress_bar, shown};
use super::templates::Templates;
use super::{Exit, Stop, console};
use crate::batch::parallel;
use crate::batch::shard::Shard;
use crate::handlers;
use crate::report::{Folder, scan as report};
use crate::rewrite::{self, Rewrite};
use crate::rules::{Level, RuleFinding};
use crate::scan::{Baseline, BaselineError, CodeOptions, Scan, Scanner};

#[derive(clap::Args)]
pub(super) struct Options {
    #[command(flatten)]
    templates: Templates,
    /// The outage that every path must keep its events through [default: 3d]
    #[arg(long, value_name = "DURATION", value_parser = outage)]
    survive: Option<Outage>,
    /// Also run each real consumer in a closed network, and fail each of its calls in turn
    #[arg(long)]
    code: bool,
    /// With --code: the most faults in one drill
    #[arg(long, requires = "code", default_value = "1", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=3))]
    depth: u32,
    /// With --code: drill only the Ith of N shares of the consumers
    #[arg(long, requires = "code", value_name = "I/N", conflicts_with = "accept_all")]
    shard: Option<Shard>,
    /// With --code: the wall-clock limit for each drill; a consumer that reaches it is unsure
    #[arg(long, requires = "code", default_value = "3m", value_parser = super::setup::positive_span, value_name = "DURATION")]
    timeout: Span,
    /// Treat minor losses, such as a missed tick, as failures
    #[arg(long)]
    strict: bool,
    /// What to print on standard output
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// Print only the proven fixes, as a diff for `git apply`
    #[arg(long, conflicts_with = "format")]
    patch: bool,
    /// Apply the proven fixes to the files, and scan them again
    #[arg(long, conflicts_with = "patch")]
    write: bool,
    /// Record today's findings in the baseline, so that only new ones count
    #[arg(long, conflicts_with_all = ["patch", "write"])]
    accept_all: bool,
    /// End with status 0 if there is nothing to scan
    #[arg(long)]
    allow_empty: bool,
    /// The file of accepted findings [default: dlq-drill.baseline.json, if it is there]
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// The folder for the map, each path's drills, and the JSON, SARIF and JUnit files
    #[arg(long, default_value = "reports", value_name = "DIR")]
    out: PathBuf,
    /// How many drills to run at once, which changes no result [default: one for each core]
    #[arg(long, short, value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Print every path with its figures, the advice, and all that was skipped
    #[arg(long, short)]
    verbose: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// For people
    Text,
    /// One JSON object
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

fn outage(text: &str) -> Result<Outage, String> {
    text.parse().map_err(|error: String| error.replace('\n', "; "))
}

impl From<BaselineError> for Stop {
    fn from(error: BaselineError) -> Self {
        Exit::BadInput.because(error)
    }
}

pub(super) fn scan(options: &Options) -> Result<Exit, Stop> {
    let imported = options.templates.read(options.code)?;
    let stacks = imported.environments[0].stacks.len();
    let usual = imported.base.join(Baseline::FILE);
    let baseline_file =
        options.baseline.clone().or((usual.exists() || options.accept_all).then_some(usual));
    let baseline = baseline_file
        .as_deref()
        .filter(|_| !options.accept_all)
        .map(Baseline::read)
        .transpose()?
        .unwrap_or_default();
    let survive = options.survive.or(imported.settings.survive).map_or(3 * DAY, |it| it.0);
    let inputs: Vec<_> = options.templates.inputs().chain(baseline_file.as_deref()).collect();
    let folder = Folder::open_for_scan(&options.out, &inputs)?;
    interrupt::watch();

    let jobs = options
        .jobs
        .and_then(|jobs| usize::from(jobs).try_into().ok())
        .unwrap_or_else(parallel::cores);
    let request = options.templates.request(options.code);
    let each =
        handlers::Options { depth: options.depth, timeout: options.timeout.duration(), jobs };
    let code =
        options.code.then(|| CodeOptions { each, shard: options.shard.unwrap_or(Shard::WHOLE) });
    let scanner = Scanner { request: &request, survive, is_strict: options.strict, jobs, code };
    let drill = |imported| {
        let bar = progress_bar(0);
        scanner.scan(imported, &baseline, |done, all| {
            bar.set_length(all as u64);
            bar.set_position(done as u64);
        })
    };
    let is_for_people = options.format == Format::Text && !options.patch;
    let tell = if is_for_people { console::print } else { console::note };
    let mut scan = drill(imported)?;
    if options.write {
        tell(&write(&scan)?);
        // The reports and the status are those of the files as they now are.
        if scan.fixed().next().is_some() {
            scan = drill(request.read()?)?;
        }
    }
    if let Some(file) = baseline_file.filter(|_| options.accept_all) {
        tell(&accept_all(&mut scan, &file)?);
    }
    scan.warnings
        .iter()
        .for_each(|it| console::note(&report::terminal::wrapped(it, "warning: ", "  ")));
    let is_empty = scan.paths.is_empty() && scan.findings.is_empty();
    if is_empty && options.allow_empty && is_for_people {
        console::print("there is nothing to scan\n");
        return Ok(Exit::Passed);
    }
    let unwritten = folder.store_scan(&scan, &options.out);

    let worst = |finding: &RuleFinding| match finding.level {
        Level::Note => Exit::Passed,
        _ if finding.rule == "unreadable_file" => Exit::BadInput,
        _ => Exit::Failed,
    };
    let exit = scan.findings.iter().map(worst).max().unwrap_or(Exit::Passed);
    match options.format {
        _ if options.patch => console::print_exactly(&scan.diff),
        Format::Text if is_empty => {
            console::print(&report::terminal::skipped(&scan.skipped, options.verbose))
        }
        Format::Text => {
            console::print(&report::terminal::text(&scan, &options.out, options.verbose))
        }
        Format::Json => console::print(&report::json(&scan, &options.out)),
        Format::Sarif => console::print(&report::sarif(&scan)),
    }
    if options.patch {
        if scan.diff.is_empty() {
            console::note("the patch is empty\n");
        }
        for finding in scan.findings.iter().filter(|finding| {
            finding.level != Level::Note && finding.path.is_some() && !finding.in_patch
        }) {
            console::note(&format!(
                "not in the patch: {}\n",
                printable(&format!("{}: {}", finding.place.at, finding.message))
            ));
        }
    }
    let unwritten = unwritten.into_iter().map(|error| console::complain(&error.into())).max();
    if is_empty && !options.allow_empty {
        return Err(options.templates.no_path(stacks));
    }
    let mut closing =
        if is_for_people { String::new() } else { format!("\n{}\n", printable(&scan.tally())) };
    if is_for_people && !scan.diff.is_empty() {
        closing += &format!("patch: git apply {}\n", shown(&options.out.join(report::PATCH)));
    }
    if let left_out @ 1.. = scan.fixed().filter(|(_, fix)| !fix.is_in_diff).count() {
        closing += &format!(
            "left out of the patch, since a diff would show a secret: {}; `--write` applies all\n",
            counted(left_out as u64, "change")
        );
    }
    tell(&format!("{closing}report: {}\n", shown(&folder.index_path())));
    Ok(exit.max(unwritten.unwrap_or(exit)))
}

/// Saves the findings of `scan` that count as the baseline in `file`, and accepts them.
fn accept_all(scan: &mut Scan, file: &Path) -> Result<String, Stop> {
    let count = scan.findings.iter().filter(|it| it.level != Level::Note).count();
    // The name may be that of some other file, by a slip.
    if file.exists() && !file.ends_with(Baseline::FILE) {
        Baseline::read(file)?;
    }
    std::fs::write(file, Baseline::of(scan)).map_err(|error| {
        Exit::CouldNotRun.because(format!("cannot write {}: {error}", shown(file)))
    })?;
    Baseline::read(file)?.accept(&mut scan.findings, &scan.paths);
    Ok(format!(
        "wrote {}, which accepts {}; commit it\n\n",
        shown(file),
        counted(count as u64, "finding")
    ))
}

/// Makes the changes of `scan` in the user's files, and says which they were.
fn write(scan: &Scan) -> Result<String, Stop> {
    if interrupt::is_raised() {
        return Err(Exit::Interrupted.because("interrupted, and nothing was written"));
    }
    let versions = scan.patch.versions();
    let rewrites: Vec<_> = versions
        .iter()
        .map(|(old, new)| Rewrite { path: old.path.clone(), old: old.saved(), new: new.saved() })
        .collect();
    rewrite::all(&rewrites).map_err(|error| Exit::CouldNotRun.because(error))?;
    let files = versions.iter().map(|(file, _)| format!("wrote {}", file.name));
    let changes =
        scan.fixed().map(|(judged, fix)| format!("  {}: {}", judged.path.title(), fix.words));
    let lines: String =
        files.chain(changes).map(|line| format!("{}\n", printable(&line))).collect();
    Ok(if lines.is_empty() { "there is no change to write\n\n".into() } else { lines + "\n" })
}
