//! Text for people: numbers and lists in words, and users' text kept from being anything but text.
//!
//! Names, bodies and error messages come from scenarios and from the code under test, and end up on
//! terminals and in reports. [`printable`] and [`quote`] are how such text gets there.

use std::borrow::Cow;

/// `text` on one line, with nothing in it that a terminal would obey or that reverses its reading.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |letter: char| {
        letter.is_control()
            || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let replace = |letter: char| match letter {
        '\n' | '\t' | '\r' => ' ',
        _ if is_unsafe(letter) => '\u{fffd}',
        _ => letter,
    };
    text.chars().map(replace).collect::<String>().into()
}

/// "1 event", "12,000 events".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", spell_count(count as f64), if count == 1 { "" } else { "s" })
}

/// "a", "a and b", "a, b and c".
pub fn listed(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<String> = items.into_iter().collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

/// A number with its thousands set apart: `12,000`, `0.5`.
pub fn spell_count(value: f64) -> String {
    let text = ((value * 1e6).round() / 1e6).to_string();
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let groups = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",") + fraction
}

/// The user's text in backticks, cut to a length that can be read.
pub fn quote(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}
