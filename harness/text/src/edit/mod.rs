//! Changes to a YAML or JSON file that leave every other byte as it was written.
//!
//! The functions here lay a new entry out as its neighbours are. [`set`] builds on them, to write a
//! value at a path. All offsets are in bytes.

mod set;

use std::ops::Range;

pub use set::{rewrite, set};

/// New text for a stretch of a file. Its lines end in `\n`, whatever the file's own do.
pub struct Edit {
    pub span: Range<usize>,
    pub text: String,
}

impl Edit {
    pub fn new(span: Range<usize>, text: impl Into<String>) -> Self {
        Self { span, text: text.into() }
    }
}

/// `text` with `edits` made in it. Of two that overlap, only the first is.
pub fn applied(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|edit| (edit.span.start, edit.span.end));
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut new = String::new();
    let mut done = 0;
    for edit in edits.iter().filter(|edit| text.is_char_boundary(edit.span.end)) {
        if let Some(kept) = text.get(done..edit.span.start) {
            new += kept;
            new += &edit.text.replace("\r\n", "\n").replace('\n', line_end);
            done = edit.span.end;
        }
    }
    new + &text[done..]
}

/// What comes before `at` on its line.
pub fn line_before(text: &str, at: usize) -> &str {
    text[..at].rsplit('\n').next().unwrap_or_default()
}

/// `lines` with all but the first moved right by `column` spaces.
pub fn indented(lines: &str, column: usize) -> String {
    lines.replace('\n', &format!("\n{}", " ".repeat(column)))
}

/// Whether `written`, the whole text of a list or a map, is in brackets and not in block style.
pub fn is_in_brackets(written: &str) -> bool {
    let first = written.split_whitespace().find(|word| !word.starts_with('&'));
    written.ends_with(['}', ']']) && first.is_some_and(|word| word.starts_with(['{', '[']))
}

/// Adds `entry` to a list or a map in brackets, whose content ends at `end`. With an `indent` it
/// gets a line of its own.
pub fn add_in_brackets(text: &str, end: usize, indent: Option<&str>, entry: &str) -> Edit {
    let comma = if text[..end].ends_with([',', '{', '[']) { "" } else { "," };
    let space = indent.map_or(" ".into(), |indent| format!("\n{indent}"));
    Edit::new(end..end, format!("{comma}{space}{entry}"))
}

/// Adds `entry` to a list or a map in block style, below the entry that starts at `last`.
pub fn add_below(text: &str, last: usize, entry: &str) -> Edit {
    let end = end_of_entry(text, last);
    Edit::new(end..end, indented(&format!("\n{entry}"), line_before(text, last).len()))
}

/// Writes `entry` in place of the one in block style that starts at `at`.
pub fn replace_entry(text: &str, at: usize, entry: &str) -> Edit {
    Edit::new(at..end_of_entry(text, at), indented(entry, line_before(text, at).len()))
}

/// The end of the last line of the entry whose key or dash is at `at`. A comment below the entry
/// belongs to it only if it is indented further.
fn end_of_entry(text: &str, at: usize) -> usize {
    let column = line_before(text, at).len();
    let is_key = !text[at..].starts_with("- ");
    let (mut start, mut end) = (at, at);
    for line in text[at..].split_inclusive('\n') {
        let content = line.trim_start_matches(' ');
        let indent = line.len() - content.len();
        // A key's list, and a closing bracket, need be no further in than the key.
        let is_item = is_key && content.starts_with('-') && !content.starts_with("---");
        let continues = indent == column && (is_item || content.starts_with([']', '}']));
        let is_blank = content.trim().is_empty();
        if !is_blank && (start == at || indent > column || continues) {
            end = start + line.trim_end_matches(['\r', '\n']).len();
        } else if !is_blank && !content.starts_with('#') {
            break;
        }
        start += line.len();
    }
    end
}
