//! From a write to a sink to its [`Mark`] for each event in it.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::Workload;
use super::leaves::{Leaf, leaves};
use crate::facts::{Aspect, EventId, ID_WORD, Mark, Trait};

/// A value of this length is not in a write by chance.
const DISTINCTIVE: usize = 6;
const LONGEST_WORD: usize = 24;
/// The digits of a number that may be a status or a user, and is no time.
const LONGEST_NUMBER: usize = 6;
/// How much of a long value is read for words.
const LONGEST_READ: usize = 500;
const ERROR_WORDS: [&str; 14] = [
    "error",
    "errors",
    "exception",
    "traceback",
    "stacktrace",
    "failed",
    "failure",
    "failures",
    "dead",
    "deadletter",
    "dlq",
    "invalid",
    "rejected",
    "quarantine",
];
const CALENDAR: &str = "january february march april may june july august september october november \
                        december monday tuesday wednesday thursday friday saturday sunday";

/// One write to a sink, read once for all the events in it.
pub struct Written<'a> {
    workload: &'a Workload,
    key: &'a str,
    is_stored: bool,
    is_empty: bool,
    leaves: Vec<Leaf>,
    /// The key and each value, one to a line.
    text: String,
    /// For each name of a field, the events whose ids it holds.
    ids: BTreeMap<String, FxHashSet<EventId>>,
}

/// Runs of letters and digits.
fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric()).filter(|token| !token.is_empty())
}

/// The words of the start of `text` in lower case, with those of `camelCase` apart.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    // The drill puts its own name and domain in envelopes, where "dlq" and "invalid" tell of no error.
    let text = text.replace("dlq-drill.invalid", "drill").replace("dlq-drill", "drill");
    for letter in text.chars().take(LONGEST_READ) {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    tokens(&spaced).map(str::to_lowercase).collect()
}

fn is_of_the_calendar(word: &str) -> bool {
    CALENDAR.split_whitespace().any(|name| word == name || word == &name[..3])
}

/// `text` with a zero for each UUID, since a group of one may be all letters.
fn without_uuids(text: &str) -> String {
    let (mut rest, mut kept) = (text, String::new());
    while let Some(first) = rest.chars().next() {
        let is_uuid = rest.get(..36).is_some_and(|start| uuid::Uuid::try_parse(start).is_ok());
        kept.push(if is_uuid { '0' } else { first });
        rest = &rest[if is_uuid { 36 } else { first.len_utf8() }..];
    }
    kept
}

impl Workload {
    /// Reads `payload`, which was written to the item, the object or the path `key`. The `labels`
    /// came with it: a query, or a message's attributes as JSON.
    pub fn written<'a>(
        &'a self,
        key: &'a str,
        payload: &[u8],
        labels: &str,
        is_stored: bool,
    ) -> Written<'a> {
        let (mut leaves, labels) = (leaves(payload), leaves(labels.as_bytes()));
        let is_empty = leaves.iter().all(|leaf| leaf.text.is_empty());
        leaves.extend(labels);
        let (mut text, mut ids) = (key.to_string(), BTreeMap::<_, FxHashSet<_>>::new());
        for leaf in &leaves {
            text.extend(["\n", &leaf.text]);
            // An id may be the name of a field.
            let last = leaf.path.rsplit('/').next().unwrap_or_default();
            let found = self.ids_in(&leaf.text).map(|event| (&*leaf.name, event));
            for (name, event) in found.chain(self.ids_in(last).map(|event| ("*", event))) {
                ids.entry(name.to_string()).or_default().insert(event);
            }
        }
        Written { workload: self, key, is_stored, is_empty, leaves, text, ids }
    }

    /// The values of `event` but its id, each with whether other events of its kind have another there.
    fn own_values(&self, event: EventId) -> Vec<(Leaf, bool)> {
        let (id, template) = (self.id(event), &self.template(event).template);
        let size = self.padded_size(event);
        let sibling = template.render(&id, self.key(event) ^ 1, event ^ 1, size);
        let own = leaves(self.produced(event).to_text().as_bytes());
        let compared = own.into_iter().zip(leaves(sibling.as_bytes())).map(|(own, sibling)| {
            let varies = own.text != sibling.text;
            (own, varies)
        });
        compared.filter(|(own, _)| !own.text.contains(&id)).collect()
    }
}

impl Written<'_> {
    pub fn mark(&self, event: EventId) -> Mark {
        let own = self.workload.own_values(event);
        let own_names: FxHashSet<&str> = own.iter().map(|(leaf, _)| &*leaf.name).collect();
        let own_words: FxHashSet<String> = own.iter().flat_map(|(it, _)| words(&it.text)).collect();
        let added = || self.leaves.iter().filter(|leaf| !own_names.contains(&*leaf.name));
        let is_error = |word: &String| ERROR_WORDS.contains(&&**word) && !own_words.contains(word);
        let tells_of_error = |leaf: &Leaf| {
            let name = leaf.path.rsplit('/').find(|step| step.parse::<usize>().is_err());
            let says_something = !leaf.is_number && !["", "false"].contains(&&*leaf.text);
            says_something
                && [name.unwrap_or(&leaf.name), &leaf.text].map(words).concat().iter().any(is_error)
        };
        let places = |holds: &dyn Fn(&FxHashSet<EventId>) -> bool| {
            self.ids
                .iter()
                .filter(|(_, events)| holds(events))
                .map(|(name, _)| name.clone())
                .collect()
        };
        let (form, has_own_key) = self.read_key(event, &own);
        // A store tells numbered keys apart by itself, but `/users/1` and `/users/2` have one form.
        let path = without_uuids(if self.is_stored { "" } else { self.key });
        let numbers = tokens(&path).filter(|it| is_short_number(it));
        let numbers = numbers.map(|it| ("path".into(), Aspect::Number(it.into())));
        Mark {
            has_error_key: form.iter().any(is_error),
            has_error_body: added().any(tells_of_error),
            form,
            id_at: places(&|events| events.contains(&event)),
            others_at: places(&|events| events.iter().any(|other| *other != event)),
            values: own
                .iter()
                .filter(|it| self.carries(it))
                .map(|(it, _)| it.path.clone())
                .collect(),
            traits: added().flat_map(|leaf| traits(leaf, &own_words)).chain(numbers).collect(),
            is_empty: self.is_empty,
            has_own_key,
            is_stored: self.is_stored,
        }
    }

    /// A short value counts only under its own name, and if it is not the same in every event.
    fn carries(&self, (own, varies): &(Leaf, bool)) -> bool {
        if own.text.len() >= DISTINCTIVE {
            return memchr::memmem::find(self.text.as_bytes(), own.text.as_bytes()).is_some();
        }
        *varies && self.leaves.iter().any(|leaf| leaf.name == own.name && leaf.text == own.text)
    }

    /// The form of the key, and whether the event's own values are all that varies in it.
    fn read_key(&self, event: EventId, own: &[(Leaf, bool)]) -> (Vec<String>, bool) {
        const OWN_ID: &str = "dlqdrillownid";
        let key = percent_encoding::percent_decode_str(self.key).decode_utf8_lossy();
        let key = without_uuids(&key.replace(&self.workload.id(event), &format!(" {OWN_ID} ")));
        let present: FxHashSet<&str> = tokens(&key).collect();
        let values = own.iter().map(|(leaf, _)| without_uuids(&leaf.text));
        let values: Vec<String> =
            values.filter(|it| tokens(it).all(|it| present.contains(it))).collect();
        let own_tokens: FxHashSet<&str> = values.iter().flat_map(|value| tokens(value)).collect();
        let rest = || tokens(&key).filter(|token| !own_tokens.contains(token));
        let is_variable = |token: &str| token.chars().filter(char::is_ascii_digit).count() > 1;
        let form = rest()
            .filter(|token| token.chars().all(char::is_alphabetic))
            .map(|word| if word == OWN_ID { ID_WORD.into() } else { word.to_lowercase() })
            .filter(|word| !is_of_the_calendar(word));
        (form.collect(), !own_tokens.is_empty() && !rest().any(is_variable))
    }
}

fn is_short_number(text: &str) -> bool {
    (1..=LONGEST_NUMBER).contains(&text.len()) && text.bytes().all(|it| it.is_ascii_digit())
}

fn traits(leaf: &Leaf, own_words: &FxHashSet<String>) -> BTreeSet<Trait> {
    let is_letters = |text: &str| text.chars().all(|it| it.is_alphabetic() || "_-. ".contains(it));
    if !is_letters(&leaf.name) && !leaf.name.starts_with('#') {
        return BTreeSet::new();
    }
    let text = leaf.text.to_lowercase();
    let mut aspects = vec![Aspect::Exists];
    aspects.extend((!["", "0"].contains(&&*text)).then_some(Aspect::IsFilled));
    aspects.extend(is_short_number(&text).then(|| Aspect::Number(text.clone())));
    let said = match (1..=LONGEST_WORD).contains(&text.len()) && is_letters(&text) {
        true => vec![text],
        false if text.contains(' ') => words(&without_uuids(&text)),
        false => Vec::new(),
    };
    let is_word =
        |it: &String| is_letters(it) && !own_words.contains(it) && !is_of_the_calendar(it);
    aspects.extend(said.into_iter().filter(is_word).map(Aspect::Word));
    aspects.into_iter().map(|aspect| (leaf.name.clone(), aspect)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::tests::workload;
    use super::*;

    const ORDERS: &str = r#"events: { count: 9, body: '{"id": "{{id}}", "customer": "c{{key}}", "item": "teapot", "qty": 1}' }"#;

    #[test]
    fn what_differs_between_runs_is_not_in_a_mark() {
        let mark = |seed: u32, date: &str, token: &str, time: u32| {
            let events = workload(&format!("{ORDERS}\nseed: {seed}"));
            let key = format!("orders/{date}/{}-{token}.json", events.id(3));
            let body = json!({"order": events.json(3), "time": time, "state": "DONE", "at": date});
            events.written(&key, body.to_string().as_bytes(), "", true).mark(3)
        };
        let first = mark(1, "2026/Jan/05", "6ba7b810-abcd-11d1-80b4-00c04fd430c8", 1_767_571_200);
        assert_eq!(first, mark(2, "2026/Feb/28", "x9k2", 1_772_236_800));
        assert_eq!(first.form, ["orders", ID_WORD, "json"]);
        // `qty` is short, and the same in every event.
        assert_eq!(Vec::from_iter(first.values.iter()), ["/customer", "/item"]);
        assert!(
            first.traits.contains(&("state".into(), Aspect::Word("done".into())))
                && !first.tells_of_error()
        );
    }

    #[test]
    fn a_key_is_the_events_own_only_if_nothing_else_in_it_varies() {
        let events = workload(ORDERS);
        let keys = ["v2/customers/c3", "c3/1767571200", "1767571200", "latest", "customers/c4"];
        let is_own = |key| events.written(key, b"", "", true).mark(3).has_own_key;
        assert_eq!(keys.map(is_own), [true, false, false, false, false]);
    }

    #[test]
    fn an_error_is_told_by_a_word_that_says_something() {
        let events = workload(ORDERS);
        let tells =
            |body: &str| events.written("", body.as_bytes(), "", true).mark(0).tells_of_error();
        let errors = [r#"{"errorMessage": "x"}"#, "KeyError: 'a'"];
        let others = [
            r#"{"error": null, "failed": 0}"#,
            r#"{"source": "dlq-drill", "url": "https://sns.dlq-drill.invalid/"}"#,
        ];
        assert_eq!([errors.map(tells), others.map(tells)], [[true; 2], [false; 2]]);
    }
}
