//! Builds the tree from the events of a YAML parser.
//!
//! Files that were written for other tools rely on what libyaml allows and YAML 1.2 does not. The
//! parser allows most of it, such as a closing bracket with too little indentation, and
//! [`as_yaml_1_2`] covers the rest.
//!
//! An alias is expanded by copying, so a few lines of aliases to aliases could ask for gigabytes.
//! Each copy is therefore charged against a limit before it is made.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Span, StrInput};
use indexmap::IndexMap;

use super::{MAX_PARTS, check_depth};
use crate::problem::{Mark, Position, Problem};
use crate::{Key, Node, Value};

/// How much text [`as_yaml_1_2`] may parse, since it starts again after each change.
const MAX_REPARSED_BYTES: usize = 32 << 20;

/// The key for a value with this tag. Only a [lenient](super::lenient) reading has one.
type LongForm = Option<fn(&str) -> String>;

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    source: usize,
    long_form: LongForm,
    /// By the parser's number for each anchor.
    anchors: HashMap<usize, Node>,
    /// The parts that have been copied so far.
    copied: usize,
}

pub(super) fn document(text: &str, source: usize, long_form: LongForm) -> Result<Node, Problem> {
    // To libyaml these end a line. Each replacement has as many bytes, so that no offset moves.
    let parsed = match long_form {
        Some(_) => &text.replace(['\u{2028}', '\u{2029}'], "  \n").replace('\u{85}', " \n"),
        None => text,
    };
    read(text, parsed, source, long_form)
        .or_else(|_| read(text, &as_yaml_1_2(parsed), source, long_form))
}

fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! {
        emit_anchor_events: true,
        bom_inside_document_as_content: true,
    };
    Parser::new_from_str_with_options(text, options)
}

/// `text` without two things that libyaml allows, and with every offset unchanged. A comment with
/// no space before it, as in `"a"# why`, becomes spaces. The dash in `[-, a]` becomes a letter.
fn as_yaml_1_2(text: &str) -> String {
    let mut text = text.to_string();
    for _ in 0..MAX_REPARSED_BYTES / (text.len() + 1) {
        let Some(error) = parser(&text).find_map(Result::err) else { break };
        let at = offset(*error.marker());
        let (length, filler) = match error.kind() {
            ErrorKind::PlainScalarStartsWithDashFlowIndicator => (1, "x"),
            ErrorKind::CommentNotSeparated => {
                (text[at..].find(['\r', '\n']).unwrap_or(text.len() - at), " ")
            }
            _ => break,
        };
        text.replace_range(at..at + length, &filler.repeat(length));
    }
    text
}

/// Builds the tree of `text` from `parsed`, which is the same text as the parser is to see it.
fn read(text: &str, parsed: &str, source: usize, long_form: LongForm) -> Result<Node, Problem> {
    let parser = parser(parsed);
    let mut reader = Reader { parser, text, source, long_form, anchors: HashMap::new(), copied: 0 };
    let mut root = Node::new(Value::Empty, Mark::start(source));
    while let Some((event, span)) = reader.next()? {
        if !event.is_node() {
            continue;
        }
        match (reader.node(&event, span, 0)?, &root.value) {
            (Node { value: Value::Empty, .. }, _) => {}
            (node, Value::Empty) => root = node,
            (node, _) => {
                let help = "give each a file of its own";
                return Err(Problem::new(node.mark, "a second YAML document", help));
            }
        }
    }
    Ok(root)
}

fn offset(marker: Marker) -> usize {
    marker.byte_offset().expect("the parser counts the bytes of a string")
}

/// How many parts `node` has, and how many levels lie below it.
fn size(node: &Node) -> (usize, usize) {
    let add = |(parts, depth): (usize, usize), child: &Node| {
        let (more, below) = size(child);
        (parts + more, depth.max(below + 1))
    };
    match &node.value {
        Value::Empty => (1, 0),
        Value::Text(text) => (1 + text.len() / 16, 0),
        Value::List(items) => items.iter().fold((1, 0), add),
        Value::Map(entries) => entries.iter().fold((1, 0), |(parts, depth), (key, value)| {
            add((parts + 1 + key.text.len() / 16, depth), value)
        }),
    }
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Option<(Event<'a>, Span)>, Problem> {
        self.parser.next_event().transpose().map_err(|error| self.syntax_error(&error))
    }

    fn mark(&self, span: Span) -> Mark {
        let [start, end] =
            [span.start, span.end].map(|at| Position { line: at.line(), column: at.col() });
        Mark { source: self.source, start, end }
    }

    /// The parser's error, with help for its likeliest cause, which the parser does not name.
    fn syntax_error(&self, error: &ScanError) -> Problem {
        let mut mark = self.mark(Span::empty(*error.marker()));
        let mut cause = error.info().to_string();
        // The parser may point at the value before the line that a tab indents.
        let lines = self.text.lines().zip(1..).skip(mark.start.line.saturating_sub(1));
        let reach = if cause.contains("tab") { usize::MAX } else { 1 };
        let tab = lines.take(reach).find_map(|(text, line)| Some((line, text.split_once('\t')?.0)));
        let help = if let Some((line, before)) = tab {
            mark = Mark::point(self.source, Position { line, column: before.chars().count() });
            if before.trim().is_empty() {
                cause = "a tab indents this line".into();
            }
            "indent with spaces, since YAML does not allow tabs there"
        } else if matches!(error.kind(), ErrorKind::UnexpectedCharacter { character } if character.is_control())
        {
            "remove the control character, or write it like \"\\x1b\", between double quotes"
        } else if self.text.contains('\u{a0}') {
            "the file has a no-break space (U+00A0), which YAML takes for a letter; type a plain space in its place"
        } else {
            "check the indentation and the brackets up to here, and put quotes around text that \
             holds `: ` or starts with one of * & % @ { ["
        };
        Problem::new(mark, format!("this is not valid YAML: {cause}"), help)
    }

    /// Charges for a copy of `(parts, levels)` that is put at `depth`.
    fn charge(&mut self, size: (usize, usize), depth: usize, mark: Mark) -> Result<(), Problem> {
        self.copied += size.0;
        if self.copied > MAX_PARTS {
            let message = format!("the file has more than {MAX_PARTS} parts, aliases expanded");
            return Err(Problem::new(mark, message, "simplify it"));
        }
        check_depth(depth + size.1, mark)
    }

    /// The node that `event` begins.
    fn node(&mut self, event: &Event<'a>, span: Span, depth: usize) -> Result<Node, Problem> {
        let mark = self.mark(span);
        check_depth(depth, mark)?;
        if let Some(anchor) = event.alias_id() {
            let looped = || Problem::new(mark, "this alias is inside its own anchor", "remove it");
            self.charge(size(self.anchors.get(&anchor).ok_or_else(looped)?), depth, mark)?;
            return Ok(self.anchors[&anchor].clone());
        }
        let mut node = Node { span: self.whole(event, span)?, ..Node::new(Value::Empty, mark) };
        node.value = match event.scalar() {
            Some((text, style)) => {
                let text = match self.text.get(offset(span.start)..offset(span.end)) {
                    _ if style.is_omitted() => "",
                    // The parser was given a letter in its place.
                    Some("-") if text == "x" => "-",
                    _ => text,
                };
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                let is_typed =
                    |name| event.tag().is_some_and(|it| it.is_yaml_core_schema_tag(name));
                node.is_quoted =
                    !is_plain || is_typed("str") || event.tag().is_some_and(|it| it.is_custom());
                let is_null = !node.is_quoted && ["", "~", "null", "Null", "NULL"].contains(&text);
                if is_null { Value::Empty } else { Value::Text(text.into()) }
            }
            None => {
                let children = self.children(&mut node.span, depth)?;
                match event {
                    Event::MappingStart { .. } => Value::Map(self.entries(children)?),
                    _ => Value::List(children),
                }
            }
        };
        if let Some(tag) = event.tag().filter(|tag| tag.is_custom()) {
            node = self.tagged(node, &tag.original())?;
        }
        if let Some(anchor) = event.anchor_id() {
            // The copy that is kept for aliases takes memory too.
            self.charge(size(&node), depth, mark)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    /// The bytes of `event`, with the tag, the anchor and the `|` or `>` that the parser leaves out.
    fn whole(&mut self, event: &Event<'a>, span: Span) -> Result<Range<usize>, Problem> {
        // An anchor is an event of its own, which follows its node's.
        let anchor = if event.anchor_id().is_some() { self.next()? } else { None };
        let anchor = anchor.map(|(_, span)| offset(span.start));
        let (mut start, mut end) = (offset(span.start), offset(span.end));
        if let Some((_, style)) = event.scalar() {
            if let Some(header) = style.block_syntax().and_then(|it| it.header_byte_range(&span)) {
                // The parser also takes in the next line's indentation.
                (start, end) = (header.start, self.text[..end].trim_end_matches(' ').len());
            } else if style.is_omitted() && self.text[start..].starts_with(':') {
                (start, end) = (start + 1, start + 1);
            }
        }
        let before = anchor.into_iter().chain(span.tag_start().map(offset));
        Ok(before.fold(start, usize::min)..end)
    }

    /// The nodes up to the end of a list or a map, to which `whole` is extended.
    fn children(&mut self, whole: &mut Range<usize>, depth: usize) -> Result<Vec<Node>, Problem> {
        let mut children = Vec::new();
        while let Some((event, span)) = self.next()? {
            if !event.is_node() {
                whole.end = whole.end.max(offset(span.end));
                break;
            }
            children.push(self.node(&event, span, depth + 1)?);
        }
        Ok(children)
    }

    /// What `node` becomes by a `tag` that is not one of YAML's own.
    fn tagged(&self, node: Node, tag: &str) -> Result<Node, Problem> {
        let Some(long_form) = self.long_form else {
            let message = format!("the tag `{tag}` means nothing here");
            return Err(Problem::new(node.mark, message, "write the value without it"));
        };
        // YAML 1.2 reads `[!Name, a]` as two entries, but YAML 1.1 does not.
        if self.text[node.span.start..].strip_prefix(tag).is_some_and(|it| it.starts_with(',')) {
            let message = format!("this is not valid YAML: a comma follows the tag `{tag}`");
            return Err(Problem::new(node.mark, message, "put the tag's value before the comma"));
        }
        let Some(name) = tag.strip_prefix('!').filter(|it| it.starts_with(char::is_alphanumeric))
        else {
            return Ok(node);
        };
        let (mark, span) = (node.mark, node.span.clone());
        let key = Key { offset: span.start, ..Key::new(long_form(name), mark) };
        Ok(Node { span, ..Node::new(Value::Map(vec![(key, node)]), mark) })
    }

    /// Pairs keys with values, and merges in what `<<` names.
    fn entries(&self, children: Vec<Node>) -> Result<Vec<(Key, Node)>, Problem> {
        let is_strict = self.long_form.is_none();
        let mut entries = IndexMap::<String, (Key, Node)>::new();
        let mut children = children.into_iter();
        while let Some((key, mut value)) = children.next().zip(children.next()) {
            let Node { mark, is_quoted, span, .. } = key;
            let text = match key.value {
                Value::Text(text) => text,
                Value::Empty if !is_strict => "null".into(),
                _ => {
                    let help = "put quotes around a value that starts with `{{`, or if a tool \
                                fills this file in, use what it writes";
                    return Err(Problem::new(mark, "a key must be a word", help));
                }
            };
            if let Some((first, _)) = entries.get(&text).filter(|_| is_strict) {
                let help =
                    format!("it is on line {} already; keep one of them", first.mark.start.line);
                return Err(Problem::new(mark, format!("`{text}` is given twice"), help));
            }
            if matches!(value.value, Value::Empty) {
                value.mark = mark;
            }
            entries
                .insert(text.clone(), (Key { mark, text, is_quoted, offset: span.start }, value));
        }
        let merged = match entries.shift_remove("<<") {
            None => Vec::new(),
            Some((_, Node { value: Value::List(maps), .. })) => maps,
            Some((key, map)) => vec![Node { mark: key.mark, ..map }],
        };
        for Node { mark, value, .. } in merged {
            if let Value::Map(more) = value {
                for (key, value) in more {
                    entries.entry(key.text.clone()).or_insert((key, value));
                }
            } else if is_strict {
                return Err(Problem::new(
                    mark,
                    "`<<` merges maps only",
                    "give it an alias of a map",
                ));
            }
        }
        Ok(entries.into_values().collect())
    }
}
