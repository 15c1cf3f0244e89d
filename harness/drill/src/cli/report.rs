//! `dlq-drill report`: reports from stored results, with nothing run.

use std::collections::HashSet;
use std::path::PathBuf;

use super::{Exit, Stop, console};
use crate::report::{Entry, Folder, Stored, markdown, tally, terminal};
use crate::text::printable;

#[derive(clap::Args)]
pub(super) struct Options {
    /// Folders that `run` has written to
    #[arg(default_value = "reports", value_name = "DIR")]
    dirs: Vec<PathBuf>,
    /// The folder for the reports [default: DIR if there is one, else reports]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(super) fn report(options: &Options) -> Result<Exit, Stop> {
    let only = Some(&options.dirs[0])
        .filter(|dir| options.dirs.len() == 1 && !dir.join("result.json").exists());
    let out = options.out.as_ref().or(only).cloned().unwrap_or("reports".into());
    let mut found = Vec::new();
    for dir in &options.dirs {
        let stored = Stored::find(dir, &out).map_err(|error| Exit::BadInput.because(error))?;
        if stored.is_empty() {
            return Err(Exit::BadInput.because(format!(
                "{} holds no result.json; give a folder that `run` has written to",
                dir.display()
            )));
        }
        found.extend(stored);
    }
    keep_apart(&mut found, &out);

    let unwritable = |error| Exit::CouldNotRun.because(error);
    let folder = Folder::open(&out).map_err(unwritable)?;
    let mut exit = Exit::Passed;
    for stored in &found {
        folder.restore(stored).map_err(unwritable)?;
        let name = &stored.entry.name;
        exit = exit.max(match &stored.entry.result {
            Err(error) if stored.is_damaged => console::complain(&Exit::BadInput.because(error)),
            Err(error) => console::complain(&Exit::Failed.because(format!(
                "{name} has no verdict: {}",
                error.lines().next().unwrap_or_default()
            ))),
            Ok(outcome) => {
                console::print(&terminal::brief(name, outcome));
                if stored.entry.has_passed() { Exit::Passed } else { Exit::Failed }
            }
        });
    }
    let entries: Vec<Entry> = found.into_iter().map(|stored| stored.entry).collect();
    folder.write_index(|| entries.clone()).map_err(unwritable)?;
    markdown::append_to_step_summary(&entries).map_err(unwritable)?;
    console::print(&format!(
        "\n{}\nreport: {}\n",
        tally(&entries),
        printable(&folder.index_path().to_string_lossy())
    ));
    Ok(exit)
}

/// Two results of one name, say from two worlds, are both kept: the later as `NAME-2`. A result
/// that lies in the output folder already keeps its name, so that no other is written over it.
fn keep_apart(found: &mut [Stored], out: &std::path::Path) {
    let is_in_place =
        |it: &Stored| out.join(&it.entry.name).canonicalize().ok() == it.folder.canonicalize().ok();
    found.sort_by_cached_key(|stored| !is_in_place(stored));
    let mut taken = HashSet::new();
    for stored in found {
        let name = stored.entry.name.clone();
        let mut names =
            (1..).map(|number| if number == 1 { name.clone() } else { format!("{name}-{number}") });
        stored.entry.name = names
            .find(|name| taken.insert(name.to_lowercase()))
            .expect("there are always more numbers");
    }
}
