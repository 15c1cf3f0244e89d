//! Writing settings into a scenario's file: all at once or not at all, and only the lines that change.

use std::io;
use std::path::Path;

use dlq_drill_core::scenario::Scenario;
use similar::{ChangeTag, TextDiff};

use crate::rewrite::{self, Rewrite, RewriteError};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unwritten {
    #[error("the settings cannot be written into the file as it is laid out; make them by hand")]
    Layout,
    #[error("the file has changed since it was read, or is not UTF-8; make the changes by hand")]
    Changed,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Rewrite(#[from] RewriteError),
}

/// Makes `settings` in the file at `path`, which `scenario` was read from.
pub(crate) fn write(
    path: &Path,
    scenario: &Scenario,
    settings: &[String],
) -> Result<(), Unwritten> {
    let new = scenario.text_with(settings).ok_or(Unwritten::Layout)?;
    let old = String::from_utf8(std::fs::read(path)?).map_err(|_| Unwritten::Changed)?;
    let (mark, saved) = old.split_at(if old.starts_with('\u{feff}') { 3 } else { 0 });
    let lines = similar::DiffableStr::tokenize_lines(saved);
    let bare: Vec<&str> = lines.iter().map(|line| line.trim_end_matches(['\r', '\n'])).collect();
    if !bare.iter().copied().eq(scenario.text().lines()) {
        return Err(Unwritten::Changed);
    }
    let ending_of =
        |index: usize| Some(&lines[index][bare[index].len()..]).filter(|ending| !ending.is_empty());
    let usual = ending_of(0).unwrap_or("\n");
    let mut text = mark.to_string();
    let new: Vec<&str> = new.lines().collect();
    for change in TextDiff::from_slices(&bare, &new)
        .iter_all_changes()
        .filter(|change| change.tag() != ChangeTag::Delete)
    {
        text += change.value();
        text += change.old_index().and_then(ending_of).unwrap_or(usual);
    }
    if ending_of(lines.len() - 1).is_none() {
        text.truncate(text.trim_end_matches(['\r', '\n']).len());
    }
    Ok(rewrite::all(&[Rewrite { path: path.into(), old, new: text }])?)
}
