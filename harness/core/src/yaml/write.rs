//! From a tree back to text that a person would have written.

use std::fmt::Write;

use super::{Node, Value};

const WIDTH: usize = 100;

impl Node {
    /// The node on one line.
    pub fn flow(&self) -> String {
        match &self.value {
            Value::Empty => "~".into(),
            Value::Text(text) => scalar(text),
            Value::List(items) => {
                format!("[{}]", items.iter().map(Self::flow).collect::<Vec<_>>().join(", "))
            }
            Value::Map(entries) if entries.is_empty() => "{}".into(),
            Value::Map(entries) => {
                let pair = |(key, value): &(super::Key, Self)| {
                    format!("{}: {}", scalar(&key.text), value.flow())
                };
                format!("{{ {} }}", entries.iter().map(pair).collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// The node over several lines, each indented by `indent`.
    pub fn block(&self, indent: usize) -> String {
        let mut text = String::new();
        let margin = " ".repeat(indent);
        let _ = match &self.value {
            Value::Map(entries) if !entries.is_empty() => {
                entries.iter().try_for_each(|(key, it)| {
                    let key = format!("{margin}{}:", scalar(&key.text));
                    let flow = it.flow();
                    let is_long = key.len() + flow.len() >= WIDTH;
                    match it.children().next() {
                        Some(_) if is_long || (indent == 0 && it.children().all(Self::is_map)) => {
                            write!(text, "{key}\n{}", it.block(indent + 2))
                        }
                        _ => writeln!(text, "{key} {flow}"),
                    }
                })
            }
            Value::List(items) if !items.is_empty() => items.iter().try_for_each(|it| {
                write!(text, "{margin}- {}", &it.entry(indent + 2)[indent + 2..])
            }),
            _ => writeln!(text, "{margin}{}", self.flow()),
        };
        text
    }

    /// A fault reads best as its kind and then a map, and any other entry as one map.
    fn entry(&self, indent: usize) -> String {
        let flow = self.flow();
        match self.is_map() && self.children().count() == 1 || indent + flow.len() > WIDTH {
            true => self.block(indent),
            false => format!("{}{flow}\n", " ".repeat(indent)),
        }
    }

    fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    fn children(&self) -> impl Iterator<Item = &Self> {
        let items = if let Value::List(items) = &self.value { &items[..] } else { &[] };
        items.iter().chain(self.pairs().iter().map(|(_, value)| value))
    }
}

/// `text` in the plainest form that reads back the same.
pub fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|it: char| it.is_alphanumeric() || it == '/')
        && text.chars().all(|it| it.is_alphanumeric() || " _-./%".contains(it))
        && !text.ends_with(' ')
        && !text.eq_ignore_ascii_case("null");
    if is_plain {
        text.into()
    } else if text.contains('"') && !text.contains(char::is_control) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        serde_json::Value::from(text).to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value as Json;

    use super::super::parse;
    use super::*;

    fn documents() -> impl Strategy<Value = Json> {
        let text = || "(?s)[ -~]{0,6}|.{0,12}|null|[a-z ]{90}";
        let leaf = prop_oneof![Just(Json::Null), text().prop_map(Json::from)];
        leaf.prop_recursive(4, 30, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Json::from),
                prop::collection::vec((text(), inner), 0..4).prop_map(Json::from_iter),
            ]
        })
    }

    fn json(node: &Node) -> Json {
        match &node.value {
            Value::Empty => Json::Null,
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(json).collect(),
            Value::Map(entries) => entries.iter().map(|(key, it)| (&key.text, json(it))).collect(),
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_written_reads_back(document in documents()) {
            let tree = parse(&document.to_string(), 0).unwrap();
            for text in [tree.block(0), tree.flow()] {
                prop_assert_eq!(&json(&parse(&text, 0).unwrap()), &document, "{}", text);
            }
        }
    }
}
