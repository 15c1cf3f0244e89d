//! `dlq-drill report`: reports from stored results, with nothing run.
//!
//! This is where the folders of several machines become one answer. It reads them all, merges the
//! shards of each search, writes each report afresh, and fails if any shard is missing.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use dlq_drill_core::text::printable;

use super::reporting::{conclude, shown};
use super::{Exit, Format, Stop, console, search};
use crate::batch::shard;
use crate::report::{
    Folder, NoVerdict, ReadError, ScenarioResult, Searched, Stored, StoredSearch, json_line, tally,
    terminal,
};

#[derive(clap::Args)]
pub(super) struct Options {
    /// Folders that `run`, `search` or `limit` have written to
    #[arg(default_value = "reports", value_name = "DIR")]
    dirs: Vec<PathBuf>,
    /// The folder for the reports [default: DIR if there is one, else reports]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What to print on standard output
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
}

pub(super) fn report(options: &Options) -> Result<Exit, Stop> {
    // A single output folder is rebuilt in place. One scenario's own folder is not, since the
    // reports would go inside it.
    let only = Some(&options.dirs[0])
        .filter(|dir| options.dirs.len() == 1 && !dir.join("result.json").exists());
    let out = options.out.as_ref().or(only).cloned().unwrap_or("reports".into());
    let Gathered { mut found, searches } =
        gather(&options.dirs, &out).map_err(|error| Exit::BadInput.because(error))?;
    let searched: Vec<PathBuf> = searches.iter().map(|search| search.folder.clone()).collect();
    let searches = Searched::merge(searches);
    // One machine would have stopped at the earliest failure, so the later ones are left out.
    found.retain(|stored| searches.iter().all(|search| !search.later.contains(&stored.folder)));
    let mut gaps =
        shard::gaps(found.iter().filter_map(|stored| Some((stored.part()?, &*stored.entry.name))));
    keep_apart(&mut found, &out);

    let folder = Folder::open(&out, &[])?;
    let mut exit = Exit::Passed;
    for stored in &found {
        folder.restore(stored)?;
        let is_of_a_search = searched.contains(&stored.folder);
        exit = exit.max(print(stored, options.format, is_of_a_search));
    }
    for merged in searches {
        let stored = found.iter().find(|stored| Some(&stored.folder) == merged.found_in.as_ref());
        let title = format!("the search of {}", merged.whole.scenario);
        if merged.found_in.is_some() {
            exit = exit.max(Exit::Failed);
        } else if merged.missing.is_none() {
            gaps.extend(
                merged
                    .whole
                    .coverage
                    .doubt()
                    .map(|doubt| format!("{title} found nothing in its runs, but {doubt}")),
            );
        }
        if merged.found_in.is_some() || merged.missing.is_none() {
            options.format.tell(&format!("\nFrom {}:\n", printable(&title)));
            let path = stored
                .map(|stored| folder.counterexample_path(&stored.entry.name))
                .or(merged.found_in);
            search::print(&merged.whole, path.as_deref(), options.format);
        }
        gaps.extend(merged.missing.map(|missing| format!("in {title}, {missing}")));
    }

    let mut entries: Vec<ScenarioResult> = found.into_iter().map(|stored| stored.entry).collect();
    for gap in gaps {
        exit = exit.max(console::complain(&Exit::Failed.because(&gap)));
        entries.push(ScenarioResult {
            name: "all together".into(),
            result: Err(NoVerdict::because(gap)),
            earlier: None,
        });
    }
    conclude(&folder, &entries)?;
    if !entries.is_empty() {
        options.format.tell(&format!(
            "\n{}\nreport: {}\n",
            tally(&entries),
            shown(&folder.index_path())
        ));
    }
    Ok(exit)
}

/// All that the given folders hold.
struct Gathered {
    found: Vec<Stored>,
    searches: Vec<StoredSearch>,
}

/// Reads every folder. An empty one is most likely a wrong path, and must not pass for a success.
fn gather(dirs: &[PathBuf], out: &Path) -> Result<Gathered, ReadError> {
    let mut found = Vec::new();
    let mut searches = Vec::new();
    let mut empty = None;
    for dir in dirs {
        let before = found.len() + searches.len();
        found.extend(Stored::find(dir, out)?);
        searches.extend(Searched::find(dir, out)?);
        empty = empty.or((found.len() + searches.len() == before).then_some(dir));
    }
    // With more shards than scenarios, some rightly have nothing.
    let may_be_empty =
        found.iter().filter_map(Stored::part).any(|part| part.total < part.shard.count);
    match empty {
        Some(dir) if !may_be_empty => Err(ReadError::NoResults { folder: dir.clone() }),
        _ => Ok(Gathered { found, searches }),
    }
}

/// Prints one stored result, and gives the status that it earns. In JSON a search has a line of its
/// own, so its result is not printed too.
fn print(stored: &Stored, format: Format, is_of_a_search: bool) -> Exit {
    let name = &stored.entry.name;
    match &stored.entry.result {
        Err(error) if stored.is_damaged => console::complain(&Exit::BadInput.because(error)),
        Err(error) => console::complain(
            &Exit::Failed.because(format!("{name} has no verdict: {}", error.headline())),
        ),
        Ok(outcome) => {
            match format {
                Format::Text => console::print(&terminal::brief(name, outcome)),
                Format::Json if is_of_a_search => {}
                Format::Json => console::print(&json_line(outcome)),
            }
            if stored.entry.has_passed() { Exit::Passed } else { Exit::Failed }
        }
    }
}

/// Two results of one name, say from two worlds, are both kept: the later as `NAME-2`. A result
/// that lies in the output folder already keeps its name, so that no other is written over it.
fn keep_apart(found: &mut [Stored], out: &Path) {
    let is_in_place = |stored: &Stored| {
        out.join(&stored.entry.name).canonicalize().ok() == stored.folder.canonicalize().ok()
    };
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
