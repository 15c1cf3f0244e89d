//! Kinds of event: those that code is likely to treat alike, so that one can stand for the others.

use std::collections::BTreeSet;

use crate::json::Json;

/// Up to this many samples in one entry, each is a kind of its own.
const FEW_SAMPLES: usize = 16;
/// The endings of the names of fields that say what an event is.
const TELLING: [&str; 8] =
    ["type", "kind", "event", "eventname", "action", "operation", "status", "source"];

/// For each of an entry's bodies, the index of the first that is of the same kind. Among many samples,
/// those are the ones with the same fields, and the same words in the fields that tell a type.
pub(super) fn first_of_its_kind(bodies: impl ExactSizeIterator<Item = String>) -> Vec<u32> {
    if bodies.len() <= FEW_SAMPLES {
        return (0..bodies.len() as u32).collect();
    }
    let mut firsts = rustc_hash::FxHashMap::default();
    let first = |(index, body): (u32, String)| {
        let mut outline = BTreeSet::new();
        Json::parse(&body).iter().for_each(|body| trace(body, "", &mut outline));
        *firsts.entry(outline).or_insert(index)
    };
    (0..).zip(bodies).map(first).collect()
}

fn trace(value: &Json, path: &str, outline: &mut BTreeSet<String>) {
    match &*value.opened() {
        Json::Object(fields) => {
            fields.iter().for_each(|(name, field)| trace(field, &format!("{path}/{name}"), outline))
        }
        Json::List(items) => items.iter().for_each(|item| trace(item, path, outline)),
        _ => {
            let is_telling = TELLING.iter().any(|ending| path.to_lowercase().ends_with(ending));
            let word = value.as_text().filter(|_| is_telling);
            outline.insert(format!("{path}={}", word.unwrap_or_default()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_samples_differ_by_their_fields_and_types_and_few_by_themselves() {
        let body = |n: u32| match n % 3 {
            0 => format!(r#"{{"eventType": "paid", "name": "n{n}"}}"#),
            1 => format!(r#"{{"eventType": "refunded", "name": "n{n}"}}"#),
            _ => format!(r#"{{"eventType": "paid", "name": "n{n}", "lines": [{n}]}}"#),
        };
        assert_eq!(first_of_its_kind((0..18).map(body)), [0, 1, 2].repeat(6));
        assert_eq!(first_of_its_kind((0..4).map(body)), [0, 1, 2, 3]);
    }
}
