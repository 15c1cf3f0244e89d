//! From YAML or JSON text to a [`Value`]. CloudFormation's short forms, like `!Ref`, become the long ones.
//!
//! The YAML parser is a port of libyaml, which AWS's own tools use. Real templates rely on what it
//! allows and YAML 1.2 does not, such as a closing bracket with too little indentation.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::{Chain, Read};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use libyaml_safer::{EventData as Event, Parser, ScalarStyle};

use crate::files::{Broken, File};
use crate::value::{MAX_DEPTH, Map, Value};

pub fn parse(file: &Arc<File>) -> Result<Value, Broken> {
    let is_json = file
        .text
        .trim_start()
        .strip_prefix('{')
        .is_some_and(|rest| rest.trim_start().starts_with(['"', '}']));
    if is_json || file.name.ends_with(".json") { json(file) } else { yaml(file) }
}

/// A value that is over the limits comes out as unknown.
fn within_limits(value: Value, file: &Arc<File>, span: Range<usize>) -> Result<Value, Broken> {
    match value.gap().filter(|_| value.is_unknown()) {
        Some(gap) => Err(file.broken(span.start, gap.why)),
        None => Ok(value.at(Some(file.at(span)))),
    }
}

fn json(file: &Arc<File>) -> Result<Value, Broken> {
    let parsed = jsonc_parser::parse_to_ast(&file.text, &Default::default(), &Default::default())
        .map_err(|error| {
        file.broken(error.range().start, format!("this is not valid JSON: {}", error.kind()))
    })?;
    parsed.value.map_or(Ok(Value::default()), |value| json_value(&value, file))
}

fn json_value(node: &ast::Value, file: &Arc<File>) -> Result<Value, Broken> {
    let value = match node {
        ast::Value::StringLit(text) => (*text.value).into(),
        ast::Value::NumberLit(number) => scalar(number.value),
        ast::Value::BooleanLit(flag) => flag.value.into(),
        ast::Value::NullKeyword(_) => Value::default(),
        ast::Value::Array(list) => Value::list(
            list.elements
                .iter()
                .map(|item| json_value(item, file))
                .collect::<Result<Vec<_>, _>>()?,
        ),
        ast::Value::Object(object) => {
            let mut map = Map::new();
            for property in &object.properties {
                let mut value = json_value(&property.value, file)?;
                value.key_at = Some(property.start());
                map.insert(property.name.as_str().into(), value);
            }
            Value::map(map)
        }
    };
    within_limits(value, file, node.start()..node.end())
}

/// A scalar with no quotes. A number that would be respelt, like an account's, stays text.
fn scalar(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::default(),
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => text
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_finite() && number.to_string() == text)
            .map_or_else(|| text.into(), Value::from),
    }
}

struct Yaml<'a> {
    parser: Parser<Chain<&'a [u8], &'a [u8]>>,
    file: &'a Arc<File>,
    anchors: HashMap<String, Value>,
    /// Entries that `<<` has copied.
    merged: usize,
    /// Where the last event ended.
    reached: usize,
}

fn yaml(file: &Arc<File>) -> Result<Value, Broken> {
    let mut parser = Parser::new();
    // The parser panics at a block of text that ends with the file.
    parser.set_input(file.text.as_bytes().chain(&b"\n"[..]));
    let mut reader = Yaml { parser, file, anchors: HashMap::new(), merged: 0, reached: 0 };
    let mut root = Value::default();
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(root),
            (
                Event::StreamStart { .. } | Event::DocumentStart { .. } | Event::DocumentEnd { .. },
                _,
            ) => {}
            (event, span) => match reader.node(event, span.clone(), 0)? {
                value if value.is_null() => {}
                value if root.is_null() => root = value,
                _ => {
                    return Err(file.broken(
                        span.start,
                        "a second YAML document; give each a file of its own",
                    ));
                }
            },
        }
    }
}

/// The parser panics at some malformed text, such as a tag before a comma. That is caught, and not printed.
fn without_panic<T>(parse: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static IS_PARSING: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_PARSING.get() {
                earlier(info)
            }
        }));
    });
    IS_PARSING.set(true);
    let parsed = panic::catch_unwind(AssertUnwindSafe(parse));
    IS_PARSING.set(false);
    parsed.ok()
}

impl Yaml<'_> {
    fn next(&mut self) -> Result<(Event, Range<usize>), Broken> {
        let parsed = without_panic(|| self.parser.parse());
        let parsed = parsed.ok_or_else(|| {
            self.file.broken(self.reached, "this is not valid YAML, here or just after")
        })?;
        let event = parsed.map_err(|error| {
            let at = error.problem_mark().map_or(0, |mark| mark.index as usize);
            let has_tab = self.file.text.get(at..).is_some_and(|rest| rest.starts_with('\t'));
            let problem =
                if has_tab { "a tab indents this line; use spaces" } else { error.problem() };
            self.file.broken(at, format!("this is not valid YAML: {problem}"))
        })?;
        let [start, end] = [event.start_mark, event.end_mark]
            .map(|mark| (mark.index as usize).min(self.file.text.len()));
        self.reached = end;
        Ok((event.data, start..end))
    }

    fn node(
        &mut self,
        event: Event,
        mut span: Range<usize>,
        depth: usize,
    ) -> Result<Value, Broken> {
        if depth > MAX_DEPTH {
            return Err(self
                .file
                .broken(span.start, format!("the file is nested more than {MAX_DEPTH} deep")));
        }
        let (value, anchor, tag) = match event {
            Event::Alias { anchor } => {
                return self.anchors.get(&anchor).cloned().ok_or_else(|| {
                    self.file.broken(span.start, "this alias has no anchor before it")
                });
            }
            Event::Scalar { value, style: ScalarStyle::Plain, anchor, tag: None, .. } => {
                (scalar(&value), anchor, None)
            }
            Event::Scalar { value, anchor, tag, .. } => (value.into(), anchor, tag),
            Event::SequenceStart { anchor, tag, .. } => {
                (Value::list(self.children(&mut span, depth)?), anchor, tag)
            }
            Event::MappingStart { anchor, tag, .. } => {
                let children = self.children(&mut span, depth)?;
                (self.entries(children, span.start)?, anchor, tag)
            }
            _ => return Err(self.file.broken(span.start, "the file ends too early")),
        };
        let mut value = within_limits(value, self.file, span.clone())?;
        if let Some(name) =
            tag.as_ref().and_then(|tag| tag.strip_prefix('!')).filter(|name| !name.is_empty())
        {
            let name = if ["Ref", "Condition"].contains(&name) {
                name.into()
            } else {
                format!("Fn::{name}")
            };
            value = within_limits(Value::map([(name, value)]), self.file, span)?;
        }
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn children(&mut self, span: &mut Range<usize>, depth: usize) -> Result<Vec<Value>, Broken> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd | Event::MappingEnd, end) => {
                    span.end = end.end.max(span.start);
                    return Ok(items);
                }
                (event, span) => items.push(self.node(event, span, depth + 1)?),
            }
        }
    }

    /// Of a key that is given twice the last stands, as it does for the tools that deploy.
    fn entries(&mut self, children: Vec<Value>, at: usize) -> Result<Value, Broken> {
        let mut own = Map::new();
        let mut children = children.into_iter();
        while let Some((key, mut value)) = children.next().zip(children.next()) {
            value.key_at = key.origin.as_ref().map(|origin| origin.span.start);
            let Some(key) = key.spelt().or_else(|| key.is_null().then(|| "null".into())) else {
                let cause =
                    "a key must be a word; if a tool fills this file in, scan what it writes";
                return Err(self.file.broken(value.key_at.unwrap_or(at), cause));
            };
            own.insert(key, value);
        }
        let merged = own.shift_remove("<<").unwrap_or_default();
        for (key, value) in merged.each().iter().flat_map(Value::entries) {
            self.merged += 1;
            if self.merged > crate::value::MAX_WEIGHT {
                return Err(self.file.broken(at, "`<<` copies too many entries"));
            }
            own.entry(key.clone()).or_insert_with(|| value.clone());
        }
        Ok(Value::map(own))
    }
}
