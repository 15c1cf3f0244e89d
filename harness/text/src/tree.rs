//! YAML or JSON as a tree that remembers where each node was written.
//!
//! Owning the tree is what lets errors of meaning point at a line, `--set` edit a file before
//! it is typed, and limits stop an alias bomb before it grows.
//!
//! Scalars stay text until a type asks for them. A name may thus be `no` or `007`, and what
//! a value means never depends on how YAML would have guessed its type.

use std::ops::Range;

use crate::problem::Mark;

/// A value, and where it was written.
#[derive(Clone, Debug)]
pub struct Node {
    /// What an error underlines. For an empty value, that is its key.
    pub mark: Mark,
    pub value: Value,
    /// Whether a scalar is text whatever it looks like: `"5"` is, and `5` may be a number.
    pub is_quoted: bool,
    /// Its bytes in the source, with any tag and anchor. An alias has those of its anchor's node.
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// Nothing was written, or `~` or `null`.
    Empty,
    Text(String),
    List(Vec<Node>),
    /// In the order of the file, with no key twice.
    Map(Vec<(Key, Node)>),
}

#[derive(Clone, Debug)]
pub struct Key {
    pub mark: Mark,
    pub text: String,
    pub is_quoted: bool,
    /// The byte of the source at which it starts.
    pub offset: usize,
}

impl Key {
    /// A key that no parser read, and that errors show at `mark`.
    pub fn new(text: impl Into<String>, mark: Mark) -> Self {
        Self { mark, text: text.into(), is_quoted: false, offset: 0 }
    }
}

/// Whether two spellings are one word: `Forbid` and `forbid`, `lost-ack` and `lost_ack`.
pub(crate) fn same_word(a: &str, b: &str) -> bool {
    let letters = |word: &str| word.to_lowercase().replace(['_', '-', ' '], "");
    letters(a) == letters(b)
}

impl Node {
    /// A node that no parser read, and that errors show at `mark`.
    pub fn new(value: Value, mark: Mark) -> Self {
        Self { mark, value, is_quoted: false, span: 0..0 }
    }

    /// Where to point for `path`, whose steps are parted by `/`: at its value, or at the nearest
    /// key above it if it was left to a default.
    pub fn locate(&self, path: &str) -> Mark {
        self.walk(path).0
    }

    /// Whether `path` was written.
    pub fn has(&self, path: &str) -> bool {
        self.walk(path).1.is_some()
    }

    /// Whether `path` was written as a key with nothing after it.
    pub fn is_blank(&self, path: &str) -> bool {
        self.walk(path).1.is_some_and(|node| matches!(node.value, Value::Empty))
    }

    /// Whether `path` was written as a list, and not as one entry that stands for one.
    pub fn is_list(&self, path: &str) -> bool {
        self.walk(path).1.is_some_and(|node| matches!(node.value, Value::List(_)))
    }

    /// The entries of the list at `path`, for which one entry may stand.
    pub fn items(&self, path: &str) -> &[Node] {
        match self.walk(path).1 {
            None | Some(Node { value: Value::Empty, .. }) => &[],
            Some(Node { value: Value::List(items), .. }) => items,
            Some(one) => std::slice::from_ref(one),
        }
    }

    /// The keys and values of a map, and none for anything else.
    pub fn pairs(&self) -> &[(Key, Node)] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    /// Follows `path` as far as it was written. Gives the place to point at, and the node if it is
    /// there.
    fn walk(&self, path: &str) -> (Mark, Option<&Node>) {
        let mut node = self;
        let mut mark = self.mark;
        for step in path.split('/') {
            let next = match (&node.value, step.parse::<usize>()) {
                (Value::List(items), Ok(index)) => items.get(index).map(|item| (item.mark, item)),
                (Value::Map(entries), _) => {
                    let is_step = |key: &Key| same_word(&key.text, step);
                    let exact = entries.iter().find(|(key, _)| key.text == step);
                    let entry = exact.or_else(|| entries.iter().find(|(key, _)| is_step(key)));
                    entry.map(|(key, value)| (key.mark, value))
                }
                _ => None,
            };
            match next {
                Some(found) => (mark, node) = found,
                // One entry may stand for a list of one.
                None if step == "0" => {}
                None => return (mark, None),
            }
        }
        (if matches!(node.value, Value::Text(_)) { node.mark } else { mark }, Some(node))
    }
}
