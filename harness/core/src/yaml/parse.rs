//! From text to a tree, within limits on nesting and on what aliases expand to.
//!
//! An alias is expanded by copying, so a few lines of aliases to aliases could ask for gigabytes.
//! Each anchor's [`Weight`] is therefore remembered, and charged before the copy is made.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser, ScalarStyle, Span, StrInput};

use super::{Key, Node, Value};
use crate::yaml::problem::{Mark, Position, Problem};

const MAX_DEPTH: usize = 32;
const MAX_NODES: usize = 100_000;
const MAX_TEXT_BYTES: usize = 8 << 20;

/// How much a tree holds with its aliases expanded.
#[derive(Clone, Copy, Default)]
struct Weight {
    nodes: usize,
    bytes: usize,
    depth: usize,
}

/// Builds the tree from the parser's events.
struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    source: usize,
    /// By the parser's number for each anchor.
    anchors: HashMap<usize, (Node, Weight)>,
    /// What has been charged so far.
    total: Weight,
}

/// The one document in `text`. Its marks refer to source number `source`.
pub(crate) fn parse(text: &str, source: usize) -> Result<Node, Problem> {
    let parser = Parser::new_from_str(text);
    let mut reader =
        Reader { parser, text, source, anchors: HashMap::new(), total: Weight::default() };
    let mut root = Node { mark: Mark::start(source), value: Value::Empty, is_quoted: false };
    loop {
        let (event, mark) = reader.next()?;
        match event {
            Event::StreamEnd => return Ok(root),
            Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd => {}
            event => match (reader.node(event, mark, 0)?.0, &root.value) {
                (Node { value: Value::Empty, .. }, _) => {}
                (node, Value::Empty) => root = node,
                _ => {
                    let help = "a file holds one scenario; move this one to a file of its own";
                    return Err(Problem::new(mark, "a second YAML document", help));
                }
            },
        }
    }
}

impl<'a> Reader<'a> {
    /// The next event. A syntax error gets help for its likeliest cause, which the parser does not
    /// name.
    fn next(&mut self) -> Result<(Event<'a>, Mark), Problem> {
        let source = self.source;
        let mark = |span: Span| Mark {
            source,
            start: Position { line: span.start.line(), column: span.start.col() },
            end: Position { line: span.end.line(), column: span.end.col() },
        };
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, mark(span))),
            None => Ok((Event::StreamEnd, Mark::start(source))),
            Some(Err(error)) => {
                let mut marked = mark(Span::empty(*error.marker()));
                // The parser may point at the value before the line that a tab indents.
                let lines = self.text.lines().zip(1..).skip(marked.start.line.saturating_sub(1));
                let reach = if error.info().contains("tab") { usize::MAX } else { 1 };
                let tab = lines.take(reach).find_map(|(line, number)| {
                    Some(Position {
                        line: number,
                        column: line.chars().position(|letter| letter == '\t')?,
                    })
                });
                let help = if let Some(start) = tab {
                    marked = Mark { source, start, end: start };
                    "indent with spaces; YAML does not allow tabs there"
                } else if self.text.contains('\u{a0}') {
                    "the file has a no-break space (U+00A0), which YAML takes for a letter; type a plain space in its place"
                } else {
                    "check the indentation and the brackets up to here, and put quotes around text \
                     that holds `: ` or starts with one of * & % @ { ["
                };
                let message = format!("this is not valid YAML: {}", error.info());
                Err(Problem::new(marked, message, help))
            }
        }
    }

    /// Charges `weight` at `depth`, and refuses the file once any limit is passed.
    fn spend(&mut self, weight: Weight, depth: usize, mark: Mark) -> Result<(), Problem> {
        self.total.nodes += weight.nodes;
        self.total.bytes += weight.bytes;
        let limit = if depth + weight.depth > MAX_DEPTH {
            format!("is nested more than {MAX_DEPTH} deep")
        } else if self.total.nodes > MAX_NODES {
            format!("has more than {MAX_NODES} values, aliases expanded")
        } else if self.total.bytes > MAX_TEXT_BYTES {
            format!("has more than {} MiB of text, aliases expanded", MAX_TEXT_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(Problem::new(mark, format!("the file {limit}"), "no scenario needs that; simplify it"))
    }

    /// The node that `event` begins, and how deep it goes.
    fn node(
        &mut self,
        event: Event<'a>,
        mark: Mark,
        depth: usize,
    ) -> Result<(Node, usize), Problem> {
        if let Event::Alias(anchor) = event {
            let looped = || Problem::new(mark, "this alias is inside its own anchor", "remove it");
            let weight = self.anchors.get(&anchor).ok_or_else(looped)?.1;
            self.spend(weight, depth, mark)?;
            return Ok((self.anchors[&anchor].0.clone(), weight.depth));
        }
        let before = self.total;
        let bytes = if let Event::Scalar(text, ..) = &event { text.len() } else { 0 };
        self.spend(Weight { nodes: 1, bytes, depth: 1 }, depth, mark)?;
        let is_quoted =
            matches!(&event, Event::Scalar(_, style, ..) if *style != ScalarStyle::Plain);
        let (value, below, anchor, tag) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let is_null = style == ScalarStyle::Plain
                    && ["", "~", "null", "Null", "NULL"].contains(&&*text);
                (if is_null { Value::Empty } else { Value::Text(text.into()) }, 0, anchor, tag)
            }
            Event::SequenceStart(anchor, tag) => {
                let (items, below) = self.children(depth)?;
                (Value::List(items), below, anchor, tag)
            }
            Event::MappingStart(anchor, tag) => {
                let (items, below) = self.children(depth)?;
                (Value::Map(entries(items)?), below, anchor, tag)
            }
            _ => return Err(Problem::new(mark, "the file ends too early", "complete this value")),
        };
        if let Some(tag) = tag.filter(|tag| !tag.is_yaml_core_schema()) {
            let message = format!("the tag `!{}` means nothing in a scenario", tag.suffix);
            return Err(Problem::new(mark, message, "write the value without it"));
        }
        let node = Node { mark, value, is_quoted };
        if anchor != 0 {
            let nodes = self.total.nodes - before.nodes;
            let bytes = self.total.bytes - before.bytes;
            let weight = Weight { nodes, bytes, depth: below + 1 };
            // The copy that is kept for aliases takes memory too.
            self.spend(weight, depth, mark)?;
            self.anchors.insert(anchor, (node.clone(), weight));
        }
        Ok((node, below + 1))
    }

    /// The nodes up to the end of a list or a map, and how deep the deepest goes.
    fn children(&mut self, depth: usize) -> Result<(Vec<Node>, usize), Problem> {
        let mut items = Vec::new();
        let mut deepest = 0;
        loop {
            let (event, mark) = self.next()?;
            if matches!(event, Event::SequenceEnd | Event::MappingEnd) {
                return Ok((items, deepest));
            }
            let (item, below) = self.node(event, mark, depth + 1)?;
            items.push(item);
            deepest = deepest.max(below);
        }
    }
}

/// Pairs keys with values, refuses a repeated key, and merges in what `<<` names.
fn entries(items: Vec<Node>) -> Result<Vec<(Key, Node)>, Problem> {
    let mut lines = HashMap::new();
    let mut own = Vec::new();
    let mut merged = Vec::new();
    let mut items = items.into_iter();
    while let Some((Node { mark, value: key, .. }, mut value)) = items.next().zip(items.next()) {
        let Value::Text(text) = key else {
            let help = "put quotes around a value that starts with `{{`";
            return Err(Problem::new(mark, "a key must be a word", help));
        };
        if let Some(line) = lines.insert(text.clone(), mark.start.line) {
            let help = format!("it is on line {line} already; keep one of them");
            return Err(Problem::new(mark, format!("`{text}` is given twice"), help));
        }
        if matches!(value.value, Value::Empty) {
            value.mark = mark;
        }
        if text != "<<" {
            own.push((Key { mark, text }, value));
        } else if let Value::List(maps) = value.value {
            merged = maps;
        } else {
            merged = vec![Node { mark, ..value }];
        }
    }
    let mut seen: HashSet<String> = lines.into_keys().collect();
    for Node { mark, value, .. } in merged {
        let Value::Map(more) = value else {
            return Err(Problem::new(mark, "`<<` merges maps only", "give it an alias of a map"));
        };
        own.extend(more.into_iter().filter(|(key, _)| seen.insert(key.text.clone())));
    }
    Ok(own)
}
