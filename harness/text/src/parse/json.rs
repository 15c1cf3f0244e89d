//! JSON, with the comments and trailing commas that editors allow in it and YAML does not.

use indexmap::IndexMap;
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;

use super::check_depth;
use crate::problem::{Mark, Position, Problem};
use crate::{Key, Node, Value};

/// Reads the one JSON value in `text`. Of a key that is given twice the last stands.
pub fn json(text: &str) -> Result<Node, Problem> {
    let mut reader = Reader { text, offset: 0, position: Position::FIRST };
    match jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default()) {
        Ok(parsed) => match parsed.value {
            Some(root) => reader.node(&root, 0),
            None => Ok(Node::new(Value::Empty, Mark::start(0))),
        },
        Err(error) => Err(Problem::new(
            Mark::point(0, reader.advance(error.range().start)),
            format!("this is not valid JSON: {}", error.kind()),
            "check the brackets, commas and quotes up to here",
        )),
    }
}

/// Counts lines and columns as it moves through the text, since the parser gives only offsets.
struct Reader<'a> {
    text: &'a str,
    offset: usize,
    position: Position,
}

impl Reader<'_> {
    fn advance(&mut self, offset: usize) -> Position {
        self.position = self.position.after(self.text.get(self.offset..offset).unwrap_or_default());
        self.offset = offset;
        self.position
    }

    fn node(&mut self, node: &ast::Value, depth: usize) -> Result<Node, Problem> {
        let start = self.advance(node.start());
        check_depth(depth, Mark::point(0, start))?;
        let value = match node {
            ast::Value::NullKeyword(_) => Value::Empty,
            ast::Value::BooleanLit(flag) => Value::Text(flag.value.to_string()),
            ast::Value::NumberLit(number) => Value::Text(number.value.into()),
            ast::Value::StringLit(text) => Value::Text(text.value.to_string()),
            ast::Value::Array(list) => {
                let items = list.elements.iter().map(|item| self.node(item, depth + 1));
                Value::List(items.collect::<Result<_, _>>()?)
            }
            ast::Value::Object(object) => {
                let mut entries = IndexMap::new();
                for ast::ObjectProp { name, value, .. } in &object.properties {
                    let [start, end] = [name.start(), name.end()].map(|at| self.advance(at));
                    let key = Key::new(name.as_str(), Mark { source: 0, start, end });
                    let key = Key { offset: name.start(), is_quoted: true, ..key };
                    entries.insert(name.as_str(), (key, self.node(value, depth + 1)?));
                }
                Value::Map(entries.into_values().collect())
            }
        };
        let mark = Mark { source: 0, start, end: self.advance(node.end()) };
        let is_quoted = matches!(node, ast::Value::StringLit(_));
        Ok(Node { mark, value, is_quoted, span: node.start()..node.end() })
    }
}
