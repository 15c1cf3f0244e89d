//! A template's names as names that a scenario allows.

use std::collections::HashSet;

/// The names that have been given out, in lower case.
#[derive(Default)]
pub(super) struct Names(HashSet<String>);

/// `id` in letters, digits, hyphens and underscores, without Terraform's types.
pub(super) fn plain(id: &str) -> String {
    let words = id.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let words: Vec<_> = words
        .filter(|word| !word.is_empty() && *word != "module" && !word.starts_with("aws_"))
        .collect();
    let name = words.join("-");
    let name = name[name.len().saturating_sub(56)..].trim_start_matches('-');
    if name.is_empty() || name.eq_ignore_ascii_case("null") {
        "unnamed".into()
    } else {
        name.into()
    }
}

impl Names {
    /// A name like `wanted` that nothing else has.
    pub fn take(&mut self, wanted: &str) -> String {
        let stem = plain(wanted);
        let is_reserved = |name: &str| ["bus", "sqs", "producer"].contains(&&*name.to_lowercase());
        let mut names =
            [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
        names
            .find(|name| !is_reserved(name) && self.0.insert(name.to_lowercase()))
            .expect("numbers do not run out")
    }
}
