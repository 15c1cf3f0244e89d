//! What one write to a sink shows of one event, with all that may differ between runs left out.

use std::collections::BTreeSet;

/// Stands for the event's own id among the words of a key.
pub const ID_WORD: &str = "{id}";

/// The name of a field that the code has added, and one thing that is true of it.
pub type Trait = (String, Aspect);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Aspect {
    Exists,
    /// It is not empty, null or zero.
    IsFilled,
    /// Its value is this word, or is a sentence that has it.
    Word(String),
    /// Its value is this short whole number. That may tell two writes apart, and may be a count of tries.
    Number(String),
}

/// Times, random values and the id itself are not in it, so that marks of two runs compare.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mark {
    /// The words of the key or the path, in lower case: `orders`, `{id}`, `json`.
    pub form: Vec<String>,
    /// The names of the fields that hold the event's id, and of those that hold other events'.
    pub id_at: BTreeSet<String>,
    pub others_at: BTreeSet<String>,
    /// Pointers to those of the event's values that it carries, and could not carry by chance.
    pub values: BTreeSet<String>,
    pub traits: BTreeSet<Trait>,
    pub is_empty: bool,
    /// Whether a word such as "error", which the event does not have, is in its key; or in its body.
    pub has_error_key: bool,
    pub has_error_body: bool,
    /// Whether its key is made of the event's own values, as in an upsert by customer.
    pub has_own_key: bool,
    /// Whether a later write to the same key takes its place, as in a table and not at an endpoint.
    pub is_stored: bool,
}

impl Mark {
    pub fn tells_of_error(&self) -> bool {
        self.has_error_key || self.has_error_body
    }
}
