//! The parts of a variable that holds several values, as JSON or as a list.

use dlq_drill_core::scenario::plausible;
use dlq_drill_core::secret::is_plain;
use serde_json::Value as Json;

use crate::unknown::{has_blanks, pieces, quoted_in_json};

/// The last words of the keys that a login has.
const OF_LOGINS: &str = "user username login password passwd pass pwd secret token key id pin host port dbname database engine";

/// Gives the text for a part that has a blank, from the part's name and its own text.
type Filling<'a> = &'a mut dyn FnMut(&str, &str) -> String;

/// Whether `letter` stands between the items of a list.
pub(super) fn is_separator(letter: char) -> bool {
    ",;|".contains(letter) || letter.is_whitespace()
}

fn as_json(text: &str) -> Option<Json> {
    quoted_in_json(text).parse().ok().filter(|it: &Json| it.is_object() || it.is_array())
}

/// Calls `visit` with each single value in `json`, and the key that it is under.
fn visit_leaves(name: &str, json: &mut Json, visit: &mut impl FnMut(&str, &mut Json)) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(|it| visit_leaves(name, it, visit)),
        Json::Object(map) => map.iter_mut().for_each(|(key, it)| visit_leaves(key, it, visit)),
        _ => visit(name, json),
    }
}

/// The `text` of the variable `name`, with each part that has a blank filled. None if it is neither JSON nor a list.
pub(super) fn filled(name: &str, text: &str, fill: Filling) -> Option<String> {
    let Some(mut json) = as_json(text) else { return filled_list(name, text, fill) };
    visit_leaves(name, &mut json, &mut |name, leaf| {
        let Some(part) = leaf.as_str().filter(|it| has_blanks(it)) else { return };
        let filled = filled_list(name, part, fill).unwrap_or_else(|| fill(name, part));
        let is_after_its_key = |at: usize| text[..at].trim_end().ends_with(&format!("\"{name}\":"));
        let had_no_quotes = text.match_indices(part).any(|(at, _)| is_after_its_key(at));
        *leaf = if had_no_quotes { filled.parse().unwrap_or(1.into()) } else { filled.into() };
    });
    Some(json.to_string())
}

/// None unless `text` has several items, and each blank is a whole item or is in an ARN or a URL.
fn filled_list(name: &str, text: &str, fill: Filling) -> Option<String> {
    let is_an_item = |item: &str| {
        !has_blanks(item)
            || item.starts_with("arn:")
            || item.starts_with("http")
            || pieces(item).all(|(known, _)| known.is_empty())
    };
    let items: Vec<_> = text.split(is_separator).filter(|it| !it.is_empty()).collect();
    let with_separator = |piece: &str| {
        let item = piece.trim_end_matches(is_separator);
        if has_blanks(item) { fill(name, item) + &piece[item.len()..] } else { piece.into() }
    };
    (items.len() > 1 && items.into_iter().all(is_an_item))
        .then(|| text.split_inclusive(is_separator).map(with_separator).collect())
}

/// Whether `text` is JSON with more in it than a login: a word, a number or a reference that may steer the code.
pub(super) fn has_settings(text: &str) -> bool {
    let mut has_any = false;
    visit_leaves("", &mut as_json(text).unwrap_or_default(), &mut |name, leaf| {
        let is_of_a_login = plausible::words(name)
            .last()
            .is_none_or(|last| OF_LOGINS.split_whitespace().any(|it| it == last));
        let is_a_setting = leaf.as_str().is_none_or(|it| is_plain(it) || has_blanks(it));
        has_any |= is_a_setting && !is_of_a_login;
    });
    has_any
}
