//! `--set PATH=VALUE`: one edit to the tree, checked afterwards like anything in the file.
//!
//! The value is YAML, and the setting is a source of its own. An error in it therefore underlines
//! the command line's text, and not some line of the file.

use super::{Key, Node, Value, parse};
use crate::yaml::problem::{Mark, Position, Problem, suggest};

/// Deeper than any key of a scenario. It bounds the recursion.
const MAX_STEPS: usize = 16;

const LISTS: [&str; 5] = ["events", "relay", "redrive", "alarms", "faults"];

/// Applies `setting`, which is source number `source`, to `root`.
pub(crate) fn apply(root: &mut Node, setting: &str, source: usize) -> Result<(), Problem> {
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
    let blank = || Node { mark, value: Value::Empty, is_quoted: false };
    match &mut node.value {
        Value::List(items) if rest.is_empty() && *step == items.len().to_string() => {
            items.push(blank())
        }
        Value::Map(entries) if rest.is_empty() && *step == "1" && is_list => {
            let only = Node { value: Value::Map(std::mem::take(entries)), ..*node };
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
                entries.push((
                    Key { mark, text: step.to_string() },
                    Node { mark, value: Value::Empty, is_quoted: false },
                ));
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
