//! A file's changes as a diff for `git apply`, with no secret in it.
//!
//! A hunk's context stops short of any line with a secret. Git needs no context before a change, but
//! takes a hunk with none after it to be at the end of its file. `similar` finds the changed lines,
//! but its own hunks always have the same context.

use std::ops::Range;

use similar::{ChangeTag, TextDiff};

use crate::files::File;
use crate::secret::Hider;

/// The lines of context on each side of a change, as `diff -u` has.
const CONTEXT: usize = 3;

struct Line<'a> {
    tag: ChangeTag,
    text: &'a str,
    is_secret: bool,
}

/// None if no diff that applies could do without a line that has a secret.
pub(super) fn of(old: &File, new: &File, secrets: &Hider) -> Option<String> {
    let [old_text, new_text] = [old, new].map(File::saved);
    let diff = TextDiff::from_lines(&old_text, &new_text);
    let lines: Vec<_> = diff
        .iter_all_changes()
        .map(|change| Line {
            tag: change.tag(),
            text: change.value(),
            is_secret: change.old_index().is_some_and(|index| secrets.is_on_line(old, index + 1))
                || secrets.is_in(change.value()),
        })
        .collect();
    // Git ends a name that has a space in it with a tab.
    let name = |side: &str| {
        format!("{side}/{}{}", old.name, if old.name.contains(' ') { "\t" } else { "" })
    };
    let mut text = String::new();
    for hunk in hunks(&lines)? {
        if text.is_empty() {
            text = format!("--- {}\n+++ {}\n", name("a"), name("b"));
        }
        let [before, after] = [ChangeTag::Insert, ChangeTag::Delete].map(|absent| {
            let count = |lines: &[Line]| lines.iter().filter(|line| line.tag != absent).count();
            match (count(&lines[..hunk.start]), count(&lines[hunk.clone()])) {
                (skipped, 0) => format!("{skipped},0"),
                (skipped, 1) => format!("{}", skipped + 1),
                (skipped, length) => format!("{},{length}", skipped + 1),
            }
        });
        text += &format!("@@ -{before} +{after} @@\n");
        for line in &lines[hunk] {
            let is_ended = line.text.ends_with(['\n', '\r']);
            let end = if is_ended { "" } else { "\n\\ No newline at end of file\n" };
            text += &format!("{}{}{end}", line.tag, line.text);
        }
    }
    Some(text)
}

/// The stretches of `lines` to show.
fn hunks(lines: &[Line]) -> Option<Vec<Range<usize>>> {
    let mut hunks: Vec<Range<usize>> = Vec::new();
    let is_shown = |line: &&Line| !line.is_secret;
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| line.tag != ChangeTag::Equal) {
        let before = lines[..at].iter().rev().take(CONTEXT).take_while(is_shown).count();
        let after = lines[at + 1..].iter().take(CONTEXT).take_while(is_shown).count();
        if line.is_secret || (after == 0 && at + 1 < lines.len()) {
            return None;
        }
        match hunks.last_mut().filter(|last| at - before <= last.end) {
            Some(last) => last.end = at + 1 + after,
            None => hunks.push(at - before..at + 1 + after),
        }
    }
    // Lines that are only added, with no context at all, have nothing to be placed by.
    let has_old_line =
        |hunk: &Range<usize>| lines[hunk.clone()].iter().any(|line| line.tag != ChangeTag::Insert);
    hunks.iter().all(has_old_line).then_some(hunks)
}
