//! `--set PATH=VALUE`: one edit to the tree, checked afterwards like anything in the file.
//!
//! The value is YAML, and the setting is a source of its own. An error in it therefore underlines
//! the command line's text, and not some line of the file.

use dlq_drill_text::edit;

use super::{Key, Node, Value, parse};
use crate::yaml::problem::{Mark, Position, Problem, suggest};

/// Deeper than any key of a scenario. It bounds the recursion.
const MAX_STEPS: usize = 16;

const LISTS: [&str; 5] = ["events", "relay", "redrive", "alarms", "faults"];

/// Applies `setting`, which is source number `source`, to `root`.
pub fn apply(root: &mut Node, setting: &str, source: usize) -> Result<(), Problem> {
    let whole = Mark {
        source,
        start: Position::FIRST,
        end: Position { line: 1, column: setting.chars().count() },
    };
    let malformed =
        || Problem::new(whole, "this is not PATH=VALUE", "write it like faults.0.outage.for=2h");
    let (path, text) = setting.split_once('=').ok_or_else(malformed)?;
    let steps: Vec<&str> = path.trim().split('.').collect();
    if steps.contains(&"") || steps.len() > MAX_STEPS {
        return Err(malformed());
    }
    // Spaces in place of the path keep the value's columns true.
    let value = parse(&format!("{}{text}", " ".repeat(path.chars().count() + 1)), source)?;
    let mark = Mark { end: Position { line: 1, column: path.chars().count() }, ..whole };
    // A slip in a name would otherwise add a queue, and leave the one that was meant as it is.
    if let [list @ ("queues" | "streams"), name, _, ..] = steps[..]
        && let Value::Map(places) = &descend(root, &[list], mark, false)?.value
    {
        let names = places.iter().map(|(key, _)| key.text.as_str());
        if !names.clone().any(|known| known.trim_end_matches(".fifo") == name) {
            return Err(Problem::new(
                mark,
                format!("`{name}` is not one of the `{list}`"),
                suggest(name, names),
            ));
        }
    }
    *descend(root, &steps, mark, false)? = value;
    Ok(())
}

/// `text` with `setting` written into it, and the rest as it was. None if that cannot be done.
///
/// The result is read back, and must be what [`apply`] makes of the tree. If it is not, as when the
/// value is shared through an alias, that section alone is written anew.
pub(crate) fn edited(text: &str, setting: &str) -> Option<String> {
    let text = &format!("{}\n", text.strip_suffix('\n').unwrap_or(text));
    let tree = parse(text, 0).ok()?;
    let mut wanted = tree.clone();
    apply(&mut wanted, setting, 1).ok()?;
    let (path, value) = setting.split_once('=')?;
    let steps: Vec<&str> = path.split('.').collect();
    [edit::set(text, &tree, &steps, value), edit::rewrite(text, &tree, &wanted, steps[0])]
        .into_iter()
        .filter_map(|change| Some(edit::applied(text, vec![change?])))
        .find(|new| parse(new, 0).is_ok_and(|read| read.to_yaml() == wanted.to_yaml()))
}

/// The node at `steps`, with any keys that are missing on the way added. `node` `is_list` if one
/// entry there stands for a list of one.
fn descend<'a>(
    node: &'a mut Node,
    steps: &[&str],
    mark: Mark,
    is_list: bool,
) -> Result<&'a mut Node, Problem> {
    let [step, rest @ ..] = steps else { return Ok(node) };
    if matches!(node.value, Value::Empty) {
        node.value = Value::Map(Vec::new());
    }
    // One entry may stand for a list of one, and the other way round.
    let has_key =
        |entries: &[(Key, Node)], text: &str| entries.iter().position(|(key, _)| key.text == text);
    if *step == "0" && matches!(&node.value, Value::Map(entries) if has_key(entries, "0").is_none())
    {
        return descend(node, rest, mark, false);
    }
    // The number after the last adds an entry.
    let blank = || Node::new(Value::Empty, mark);
    match &mut node.value {
        Value::List(items) if rest.is_empty() && *step == items.len().to_string() => {
            items.push(blank())
        }
        Value::Map(entries) if rest.is_empty() && *step == "1" && is_list => {
            let only = Node::new(Value::Map(std::mem::take(entries)), node.mark);
            node.value = Value::List(vec![only, blank()]);
        }
        _ => {}
    }
    match &mut node.value {
        Value::List(items) => match step.parse::<usize>() {
            Ok(index) if index < items.len() => descend(&mut items[index], rest, mark, false),
            Err(_) if items.len() == 1 => descend(&mut items[0], steps, mark, false),
            _ => {
                let help = format!("it has {} entries, numbered from 0", items.len());
                Err(Problem::new(mark, format!("`{step}` is not an entry of this list"), help))
            }
        },
        Value::Map(entries) => {
            // The name of a FIFO queue may hold a dot.
            let dotted = rest.first().and_then(|next| has_key(entries, &format!("{step}.{next}")));
            if let Some(index) = dotted {
                return descend(&mut entries[index].1, &rest[1..], mark, false);
            }
            let index = has_key(entries, step).unwrap_or_else(|| {
                entries.push((Key::new(*step, mark), blank()));
                entries.len() - 1
            });
            descend(&mut entries[index].1, rest, mark, LISTS.contains(step))
        }
        _ => Err(Problem::new(
            mark,
            format!("there is a value where `{step}` would go"),
            "set that value whole",
        )),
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
            ("a: [b: { c: 1 } ] # one\n", "a.1=d", "a: [b: { c: 1 }, d ] # one\n"),
            ("a: {\n  b: 1 # one\n }\n", "a.c=2", "a: {\n  b: 1, c: 2 # one\n }\n"),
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
