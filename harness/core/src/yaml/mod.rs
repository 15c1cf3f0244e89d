//! YAML, read into a tree that remembers where each node was written.
//!
//! Owning the tree is what lets errors of meaning point at a line, `--set` edit a scenario before
//! it is typed, and limits stop an alias bomb before it grows.
//!
//! Scalars stay text until a type asks for them. A queue may thus be called `no` or `007`, and what
//! a value means never depends on how YAML would have guessed its type.

mod de;
mod edit;
mod parse;
pub mod problem;
mod set;
pub mod write;

pub(crate) use de::as_json;
pub(crate) use edit::edited;
pub(crate) use parse::parse;
pub(crate) use set::apply;

use problem::Mark;

/// A value, and where it was written.
#[derive(Clone, Debug)]
pub struct Node {
    pub mark: Mark,
    pub value: Value,
    /// Whether a scalar had quotes, which only a pattern minds: `5` is a number there, and `"5"` text.
    pub is_quoted: bool,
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
}

impl Node {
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
                    let is_step = |key: &Key| de::same_word(&key.text, step);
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
