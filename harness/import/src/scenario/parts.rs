//! The parts of a variable that holds several values, as JSON or as a list with commas.

use serde_json::Value as Json;

use crate::unknown::{has_blanks, quoted_in_json};

/// Gives the text for a part that has a blank, from the part's name and its own text.
type Filling<'a> = &'a mut dyn FnMut(&str, &str) -> String;

/// The JSON in the variable `name`, with each value that has a blank filled. None if `text` is no object or array.
pub(super) fn of_json(name: &str, text: &str, fill: Filling) -> Option<String> {
    fn walk(name: &str, json: &mut Json, whole: &str, fill: Filling) {
        match json {
            Json::Array(items) => items.iter_mut().for_each(|it| walk(name, it, whole, fill)),
            Json::Object(map) => map.iter_mut().for_each(|(key, it)| walk(key, it, whole, fill)),
            Json::String(part) if has_blanks(part) => {
                let filled = fill(name, part);
                let is_after = |before: &str| before.trim_end().ends_with(&format!("\"{name}\":"));
                let had_no_quotes =
                    whole.match_indices(&**part).any(|(at, _)| is_after(&whole[..at]));
                *json = match had_no_quotes {
                    true => filled.parse().unwrap_or(1.into()),
                    false => filled.into(),
                };
            }
            _ => {}
        }
    }
    let mut json: Json = quoted_in_json(text).parse().ok()?;
    (json.is_object() || json.is_array()).then(|| {
        walk(name, &mut json, text, fill);
        json.to_string()
    })
}

/// The same for a list. None if `text` has no comma.
pub(super) fn of_list(name: &str, text: &str, fill: Filling) -> Option<String> {
    let part = |it: &str| if has_blanks(it) { fill(name, it.trim()) } else { it.into() };
    text.contains(',').then(|| text.split(',').map(part).collect::<Vec<_>>().join(","))
}
