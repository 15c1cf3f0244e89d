//! Writing one value at a path, such as `faults.0.outage.for`.
//!
//! A value is replaced where it stands, and a new key or entry is written in the style of its
//! neighbours. As in typed reading, one entry may stand for a list of one. Aliases are not looked
//! at, so the caller should read the result back.

use super::{
    Edit, add_below, add_in_brackets, end_of_entry, indented, is_in_brackets, line_before,
};
use crate::problem::Position;
use crate::{Node, Value, write};

/// Sets the node at `steps` to `value`, which is YAML on one line. `tree` was read from `text`.
/// None if the node's text cannot be changed by itself.
pub fn set(text: &str, tree: &Node, steps: &[&str], value: &str) -> Option<Edit> {
    Setter { text, value }.set(tree, steps)
}

/// Writes the top-level `key` anew from `wanted`, below the comments that it had.
pub fn rewrite(text: &str, tree: &Node, wanted: &Node, key: &str) -> Option<Edit> {
    let (old, _) = tree.pairs().iter().find(|(known, _)| known.text == key)?;
    let (_, new) = wanted.pairs().iter().find(|(known, _)| known.text == key)?;
    let span = old.offset..end_of_entry(text, old.offset);
    let comment = |line: &str| Some(format!("#{}\n", line.split_once(" #")?.1));
    let comments: String = text[span.clone()].lines().filter_map(comment).collect();
    let section = write::section(key, &new.to_yaml());
    Some(Edit::new(span, comments + section.strip_suffix('\n')?))
}

struct Setter<'a> {
    text: &'a str,
    value: &'a str,
}

impl Setter<'_> {
    fn set(&self, node: &Node, steps: &[&str]) -> Option<Edit> {
        match (&node.value, steps) {
            // Its mark is that of its key.
            (Value::Empty, _) => {
                let colon = self.offset(node.mark.end) + 1;
                Some(Edit::new(colon..colon, format!(" {}", self.nested(steps))))
            }
            (Value::List(_) | Value::Map(_), []) if !self.is_in_brackets(node) => None,
            (_, []) => Some(Edit::new(self.offset(node.mark.start)..node.span.end, self.value)),
            (Value::Text(_), _) => None,
            (Value::Map(_), ["0", rest @ ..]) => self.set(node, rest),
            (Value::Map(_), ["1"]) => self.make_list(node),
            (Value::Map(entries), [step, rest @ ..]) => {
                let named = |name: &str| entries.iter().find(|(key, _)| key.text == name);
                // A key may hold a dot.
                let dotted = rest.first().and_then(|next| named(&format!("{step}.{next}")));
                if let Some((_, value)) = dotted {
                    return self.set(value, &rest[1..]);
                } else if let Some((_, value)) = named(step) {
                    return self.set(value, rest);
                }
                let entry = format!("{step}: {}", self.nested(rest));
                // What `<<` has merged in was written earlier.
                let last = entries.iter().max_by_key(|(key, _)| key.offset);
                if self.is_in_brackets(node) {
                    return Some(self.add_in_brackets(node, last.map(|(_, value)| value), &entry));
                }
                Some(add_below(self.text, last?.0.offset, &entry))
            }
            (Value::List(items), [step, rest @ ..]) => {
                let Ok(index) = step.parse::<usize>() else {
                    return self.set(items.first()?, steps);
                };
                if let Some(item) = items.get(index) {
                    return self.set(item, rest);
                } else if self.is_in_brackets(node) {
                    return Some(self.add_in_brackets(node, items.last(), self.value));
                }
                let last = items.last()?.span.start;
                let before = line_before(self.text, last);
                let dash = last - before.len() + before.find("- ")?;
                Some(add_below(self.text, dash, &format!("- {}", self.value)))
            }
        }
    }

    fn offset(&self, position: Position) -> usize {
        let line: usize =
            self.text.split_inclusive('\n').take(position.line - 1).map(str::len).sum();
        line + self.text[line..].chars().take(position.column).map(char::len_utf8).sum::<usize>()
    }

    fn is_in_brackets(&self, node: &Node) -> bool {
        is_in_brackets(&self.text[node.span.clone()])
    }

    /// The value, inside maps with these keys.
    fn nested(&self, steps: &[&str]) -> String {
        let keys = steps.iter().rev().filter(|step| **step != "0");
        keys.fold(self.value.into(), |value, key| format!("{{ {key}: {value} }}"))
    }

    /// Adds `entry` to a list or a map in brackets, after `last`.
    fn add_in_brackets(&self, node: &Node, last: Option<&Node>, entry: &str) -> Edit {
        let Some(last) = last else {
            let space = if matches!(node.value, Value::Map(_)) { " " } else { "" };
            let inside = self.offset(node.mark.start) + 1..node.span.end - 1;
            return Edit::new(inside, format!("{space}{entry}{space}"));
        };
        // The one pair of `[outage: {…}]` has no brackets of its own, so it ends with its value.
        let pair = last.pairs().last().filter(|_| !self.is_in_brackets(last));
        add_in_brackets(self.text, pair.map_or(last, |(_, value)| value).span.end, None, entry)
    }

    /// Makes a list of the map `only`, which stood for one, and the value.
    fn make_list(&self, only: &Node) -> Option<Edit> {
        let Self { text, value } = self;
        if self.is_in_brackets(only) {
            let span = self.offset(only.mark.start)..only.span.end;
            return Some(Edit::new(span.clone(), format!("[{}, {value}]", &text[span])));
        }
        let (first, last) = (only.pairs().first()?.0.offset, only.pairs().last()?.0.offset);
        let span = first..end_of_entry(text, last);
        let lines = indented(text.get(span.clone())?.trim_end(), 2);
        let indent = " ".repeat(line_before(text, first).len());
        Some(Edit::new(span, format!("- {lines}\n{indent}- {value}")))
    }
}
