//! Writing a `PATH=VALUE` into a file's text, and leaving the rest as it was written.
//!
//! A value is replaced where it stands, and a new key or entry is written in the style of its
//! neighbours. The result is read back, and must be what the setting would have made of the tree.
//! If it is not, as when the value is shared through an alias, that section alone is written anew.

use super::problem::Position;
use super::{Node, Value, apply, parse, write};

/// `text` with `setting` made in it. None if no text that keeps the other sections would do.
pub(crate) fn edited(text: &str, setting: &str) -> Option<String> {
    let text = &format!("{}\n", text.strip_suffix('\n').unwrap_or(text));
    let tree = parse(text, 0).ok()?;
    let mut wanted = tree.clone();
    apply(&mut wanted, setting, 1).ok()?;
    let (path, value) = setting.split_once('=')?;
    let steps: Vec<&str> = path.split('.').collect();
    let file = File { text, value };
    let is_right =
        |text: &String| parse(text, 0).is_ok_and(|read| read.to_yaml() == wanted.to_yaml());
    file.set(&tree, &steps)
        .filter(is_right)
        .or_else(|| file.rewrite(&tree, &wanted, steps[0]).filter(is_right))
}

struct File<'a> {
    /// It ends in a line break.
    text: &'a str,
    /// The value that is to be written.
    value: &'a str,
}

impl File<'_> {
    fn offset(&self, position: Position) -> usize {
        let line: usize =
            self.text.split_inclusive('\n').take(position.line - 1).map(str::len).sum();
        line + self.text[line..].chars().take(position.column).map(char::len_utf8).sum::<usize>()
    }

    fn splice(&self, from: usize, to: usize, new: &str) -> String {
        [&self.text[..from], new, &self.text[to..]].concat()
    }

    fn is_flow(&self, node: &Node) -> bool {
        self.text[self.offset(node.mark.start)..].starts_with(['{', '['])
    }

    /// The value, inside maps with these keys.
    fn nested(&self, steps: &[&str]) -> String {
        let keys = steps.iter().rev().filter(|step| **step != "0");
        keys.fold(self.value.into(), |value, key| format!("{{ {key}: {value} }}"))
    }

    /// Where a scalar or a collection in brackets ends.
    fn end_of(&self, node: &Node) -> Option<usize> {
        let last = match &node.value {
            Value::List(items) => items.last(),
            Value::Map(entries) => entries.last().map(|(_, value)| value),
            Value::Text(_) | Value::Empty => return Some(self.offset(node.mark.end)),
        };
        let from =
            last.map_or_else(|| Some(self.offset(node.mark.start)), |last| self.end_of(last))?;
        // An entry like `outage: {…}` in a list has no brackets of its own.
        if self.is_flow(node) {
            Some(from + self.text[from..].find(['}', ']'])? + 1)
        } else {
            Some(from)
        }
    }

    /// The end of the last line that belongs to what starts at `start`, less the comments after it.
    fn end_of_block(&self, start: Position) -> usize {
        let first = self.offset(Position { column: 0, ..start });
        let is_entry = self.text[self.offset(start)..].starts_with("- ");
        let (mut end, mut at) = (first, first);
        for line in self.text[first..].split_inclusive('\n') {
            let words = line.trim_start();
            let indent = line.len() - words.len();
            let goes_on = words.starts_with(['}', ']']) || (!is_entry && words.starts_with("- "));
            let is_first = at == first;
            at += line.len();
            if words.is_empty() || words.starts_with('#') {
                continue;
            } else if !is_first && indent < start.column + usize::from(!goes_on) {
                break;
            }
            end = at;
        }
        end
    }

    /// Adds `entry` to a collection in brackets, after `last`.
    fn add_in_brackets(&self, node: &Node, last: Option<&Node>, entry: &str) -> Option<String> {
        let Some(last) = last else {
            let (start, end) = (self.offset(node.mark.start) + 1, self.end_of(node)? - 1);
            let space = if matches!(node.value, Value::Map(_)) { " " } else { "" };
            return Some(self.splice(start, end, &format!("{space}{entry}{space}")));
        };
        let end = self.end_of(last)?;
        Some(self.splice(end, end, &format!(", {entry}")))
    }

    /// Adds `line` below what starts at `last`, and indented as that is.
    fn add_below(&self, last: Position, line: &str) -> String {
        let end = self.end_of_block(last);
        self.splice(end, end, &format!("{}{line}\n", " ".repeat(last.column)))
    }

    fn set(&self, node: &Node, steps: &[&str]) -> Option<String> {
        let start = self.offset(node.mark.start);
        match (&node.value, steps) {
            // Its mark is that of its key.
            (Value::Empty, _) => {
                let colon = self.offset(node.mark.end) + 1;
                Some(self.splice(colon, colon, &format!(" {}", self.nested(steps))))
            }
            (Value::Text(_), []) => Some(self.splice(start, self.end_of(node)?, self.value)),
            (_, []) => Some(self.splice(
                start,
                self.end_of(node).filter(|_| self.is_flow(node))?,
                self.value,
            )),
            (Value::Text(_), _) => None,
            (Value::Map(_), ["0", rest @ ..]) => self.set(node, rest),
            (Value::Map(_), ["1"]) => self.make_list(node),
            (Value::Map(entries), [step, rest @ ..]) => {
                let named = |name: &str| entries.iter().find(|(key, _)| key.text == name);
                if let Some((_, value)) =
                    rest.first().and_then(|next| named(&format!("{step}.{next}")))
                {
                    return self.set(value, &rest[1..]);
                } else if let Some((_, value)) = named(step) {
                    return self.set(value, rest);
                }
                let entry = format!("{step}: {}", self.nested(rest));
                // What `<<` has merged in was written earlier.
                let last = entries.iter().max_by_key(|(key, _)| key.mark.start);
                if self.is_flow(node) {
                    return self.add_in_brackets(node, last.map(|(_, value)| value), &entry);
                }
                Some(self.add_below(last?.0.mark.start, &entry))
            }
            (Value::List(items), [step, rest @ ..]) => match step
                .parse::<usize>()
                .map(|index| items.get(index))
            {
                Ok(Some(item)) => self.set(item, rest),
                Err(_) => self.set(items.first()?, steps),
                Ok(None) if self.is_flow(node) => {
                    self.add_in_brackets(node, items.last(), self.value)
                }
                Ok(None) => {
                    let last = items.last()?.mark.start;
                    let column = self.text.lines().nth(last.line - 1)?.find("- ")?;
                    Some(self.add_below(Position { column, ..last }, &format!("- {}", self.value)))
                }
            },
        }
    }

    /// Makes a list of `only`, which stood for one, and the value.
    fn make_list(&self, only: &Node) -> Option<String> {
        if self.is_flow(only) {
            let (start, end) = (self.offset(only.mark.start), self.end_of(only)?);
            return Some(self.splice(
                start,
                end,
                &format!("[{}, {}]", &self.text[start..end], self.value),
            ));
        }
        let (first, last) = (only.pairs().first()?.0.mark.start, only.pairs().last()?.0.mark.start);
        let (start, end) = (self.offset(first), self.end_of_block(last));
        let lines = self.text[start..end].trim_end().replace('\n', "\n  ");
        Some(self.splice(
            start,
            end,
            &format!("- {lines}\n{}- {}\n", " ".repeat(first.column), self.value),
        ))
    }

    /// Writes the section `key` anew from `wanted`, below the comments that it had.
    fn rewrite(&self, tree: &Node, wanted: &Node, key: &str) -> Option<String> {
        let (old, _) = tree.pairs().iter().find(|(known, _)| known.text == key)?;
        let (_, new) = wanted.pairs().iter().find(|(known, _)| known.text == key)?;
        let (start, end) = (self.offset(old.mark.start), self.end_of_block(old.mark.start));
        let comment = |line: &str| Some(format!("#{}\n", line.split_once(" #")?.1));
        let comments: String = self.text.get(start..end)?.lines().filter_map(comment).collect();
        Some(self.splice(start, end, &(comments + &write::section(key, &new.to_yaml()))))
    }
}

#[cfg(test)]
mod tests {
    use super::edited;

    #[test]
    fn only_what_must_change_does() {
        for (before, setting, after) in [
            ("a: { b: 1d } # é why\n", "a.b=14d", "a: { b: 14d } # é why\n"),
            ("é: { b: '1d', c: 2 }", "é.b=14d", "é: { b: 14d, c: 2 }\n"),
            ("a: { b: {} }\n", "a.b.c=1", "a: { b: { c: 1 } }\n"),
            ("a: { b: { c: [1] } }\n", "a.d.e=2", "a: { b: { c: [1] }, d: { e: 2 } }\n"),
            (
                "a:\n  b: 1 # one\n\n# next\nc: 2\n",
                "a.d=3",
                "a:\n  b: 1 # one\n  d: 3\n\n# next\nc: 2\n",
            ),
            ("a:\n- b: 1\n", "redrive.0={ c: 2 }", "a:\n- b: 1\nredrive: { c: 2 }\n"),
            ("a:\n  - b: 1\n  - b: 2\n", "a.0.c=3", "a:\n  - b: 1\n    c: 3\n  - b: 2\n"),
            (
                "a:\n  - b: 1\n    c: 2\nd: 3\n",
                "a.1={ b: 4 }",
                "a:\n  - b: 1\n    c: 2\n  - { b: 4 }\nd: 3\n",
            ),
            ("a:\nb: 1\n", "a.c=2", "a: { c: 2 }\nb: 1\n"),
            ("redrive: { b: 1 }\n", "redrive.1={ b: 2 }", "redrive: [{ b: 1 }, { b: 2 }]\n"),
            (
                "redrive:\n  b: 1 # one\n  c: 2\n",
                "redrive.1={ b: 3 }",
                "redrive:\n  - b: 1 # one\n    c: 2\n  - { b: 3 }\n",
            ),
        ] {
            assert_eq!(edited(before, setting).as_deref(), Some(after), "{setting}");
        }
    }

    #[test]
    fn a_value_that_is_shared_changes_in_one_place_only() {
        let edit = edited("a:\n  b: &x { c: 1 } # both\n  d: *x\ne: { f: 1 }\n", "a.d.c=2");
        assert_eq!(
            edit.as_deref(),
            Some("# both\na:\n  b:\n    c: 1\n  d:\n    c: 2\ne: { f: 1 }\n")
        );
        assert_eq!(edited("a: &x { c: 1 }\nb: *x\n", "a.c=2"), None);
    }
}
