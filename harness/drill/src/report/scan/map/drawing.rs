//! A pipeline as the boxes, lines and labels of an SVG. Lengths are in pixels.

use std::collections::BTreeMap;

use dlq_drill_core::text::printable;
use dlq_drill_import::graph::{EXTERNAL, Kind, Node};
use serde_json::{Value, json};

use super::layout::{Arrow, Slot, lay_out};
use super::pipeline::{Link, Pipeline};
use super::route::{Mark, Stop, What};
use crate::report::scan::status;
use crate::scan::{Scan, Standing};

/// The text is monospaced, so its width is known without a browser.
const LETTER_WIDTH: f64 = 7.0;
const LETTERS_IN_A_LINE: usize = 23;
const BOX_WIDTH: f64 = LETTER_WIDTH * LETTERS_IN_A_LINE as f64 + 17.0;

/// The short name of each resource, by its title.
pub(super) type Names<'a> = BTreeMap<&'a str, String>;

pub(super) fn short_name<'a>(stop: &'a Stop, names: &'a Names) -> &'a str {
    match stop.what {
        What::Resource(node) => &names[node.title()],
        _ => stop.title(),
    }
}

pub(super) fn draw(scan: &Scan, pipeline: &Pipeline, names: &Names) -> Value {
    let lines: Vec<_> =
        pipeline.stops.values().map(|(stop, _)| wrapped(short_name(stop, names))).collect();
    let sizes: Vec<_> =
        lines.iter().map(|it| Slot::sized(BOX_WIDTH, 22.0 + 14.0 * it.len() as f64)).collect();
    // Hops for failures come last, so that in a cycle it is one of them that points back.
    let mut links: Vec<_> = pipeline.links.iter().collect();
    links.sort_by_key(|link| link.is_for_failures);
    let arrow = |link: &&Link| {
        let label = link.mark.as_ref().map_or_else(Slot::default, |(mark, _)| {
            Slot::sized(LETTER_WIDTH * label(mark).chars().count().max(13) as f64 + 16.0, 20.0)
        });
        Arrow { ends: [link.from, link.to], label }
    };
    let layout = lay_out(&sizes, &links.iter().map(arrow).collect::<Vec<_>>());

    let boxes = pipeline.stops.values().enumerate().map(|(index, (stop, paths))| {
        let takes_failures = links.iter().any(|it| it.to == index && it.is_for_failures);
        let (class, kind) = match &stop.what {
            What::Dropped(how) => {
                let is_loss = paths.iter().any(|it| scan.standing(*it) == Standing::Fail);
                (if is_loss { "dropped fail" } else { "dropped" }, how.to_string())
            }
            What::Outside { kind, .. } => ("outside", kind.to_string()),
            What::Resource(node) if node.id == EXTERNAL => ("outside", "outside source".into()),
            What::Resource(node) if takes_failures => {
                ("dead", format!("dead-letter {}", kind(node)))
            }
            What::Resource(node) => match node.kind {
                Kind::Function | Kind::Pipe | Kind::StateMachine => ("code", kind(node)),
                _ => ("store", kind(node)),
            },
        };
        json!({
            "class": class, "kind": kind, "title": stop.title(), "lines": lines[index],
            "paths": paths, "at": rectangle(layout.boxes[index]),
        })
    });
    let hops = links.iter().zip(&layout.arrows).map(|(link, (slot, points))| {
        let mark = link.mark.as_ref().map(|(mark, path)| {
            json!({
                "class": status(mark.standing).to_string(), "label": label(mark), "path": path,
                "at": rectangle(*slot),
            })
        });
        let [from, to] = [link.from, link.to].map(|it| short_name(&pipeline.stops[it].0, names));
        json!({
            "from": from, "to": to, "is_for_failures": link.is_for_failures, "paths": link.paths,
            "mark": mark, "line": line(points),
        })
    });
    json!({
        "width": layout.width as i64, "height": layout.height as i64,
        "boxes": boxes.collect::<Vec<_>>(), "hops": hops.collect::<Vec<_>>(),
    })
}

/// Like "state machine", or the resource's type if it is of no kind that is modelled.
fn kind(node: &Node) -> String {
    match node.kind {
        // The importer lets the first alarm that notifies a topic stand for them all.
        Kind::Other if node.resource.kind == "CloudWatch::Alarm" => "alarms, such as".into(),
        Kind::Other => node.resource.kind.to_string(),
        kind => kind.to_string().replace('_', " "),
    }
}

/// A mark's words after a symbol, so that colour is not all that tells marks apart.
fn label(mark: &Mark) -> String {
    let symbol = match mark.standing {
        Standing::Fail => '✕',
        Standing::Unsure => '?',
        Standing::Minor | Standing::Accepted => '~',
        Standing::Ok => '✓',
    };
    format!("{symbol} {}", mark.words)
}

fn rectangle(slot: Slot) -> Value {
    let [x, y, width, height] =
        [slot.x, slot.y - slot.height / 2.0, slot.width, slot.height].map(|it| it as i64);
    json!({"x": x, "y": y, "width": width, "height": height})
}

/// The SVG path through `points`, which curves between the two of each pair.
fn line(points: &[(f64, f64)]) -> String {
    let curves = points.chunks(2).enumerate().map(|(index, pair)| {
        let [(x, y), (to_x, to_y)] = [pair[0], pair[1]];
        let (verb, middle) = (if index == 0 { 'M' } else { 'L' }, (x + to_x) / 2.0);
        format!("{verb}{x} {y}C{middle} {y} {middle} {to_y} {to_x} {to_y}")
    });
    curves.collect()
}

/// `name` on one line or two, broken between words if it can be. One that is too long for two loses
/// its middle, since names that are alike mostly differ at their ends.
fn wrapped(name: &str) -> Vec<String> {
    let letters: Vec<char> = printable(name).chars().collect();
    let (count, most) = (letters.len(), LETTERS_IN_A_LINE);
    if count <= most {
        return vec![String::from_iter(letters)];
    }
    if count > 2 * most {
        let end = String::from_iter(&letters[count - most + 1..]);
        return vec![String::from_iter(&letters[..most]), format!("…{end}")];
    }
    let starts_a_word = |at: &usize| {
        let (before, own) = (letters[at - 1], letters[*at]);
        " ./_-:".contains(before) || before.is_lowercase() && own.is_uppercase()
    };
    let (first, second) =
        letters.split_at((count - most..=most).rfind(starts_a_word).unwrap_or(most));
    vec![String::from_iter(first), String::from_iter(second)]
}

#[cfg(test)]
mod tests {
    use super::wrapped;

    #[test]
    fn a_long_name_breaks_between_words_and_a_longer_one_loses_its_middle() {
        assert_eq!(wrapped("Orders"), ["Orders"]);
        assert_eq!(wrapped("OrdersFromTheShopDeadletters"), ["OrdersFromTheShop", "Deadletters"]);
        let long = format!("a{}z", "é".repeat(60));
        assert_eq!(
            wrapped(&long),
            [format!("a{}", "é".repeat(22)), format!("…{}z", "é".repeat(21))]
        );
    }
}
