//! From values back to text.
//!
//! In files of our own, `serde_yaml` does the layout and the quoting. What it writes is read by
//! another parser, ours, and has to come back letter for letter. Where the two could disagree the
//! value is written as JSON, which is YAML too and has only one reading.
//!
//! An [`entry`] goes into a file that was written for another tool. It needs tags and indented
//! lists, which `serde_yaml` does not lay out as people do.

pub use serde_yaml::{Mapping, Value as Yaml};

use serde_json::Value as Json;

use crate::{Node, Value};

/// Line breaks to YAML 1.1, which `serde_yaml` writes, and plain letters to YAML 1.2, which we read.
const OLD_LINE_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

impl Node {
    /// The node without its marks, and with its aliases expanded.
    pub fn to_yaml(&self) -> Yaml {
        match &self.value {
            Value::Empty => Yaml::Null,
            Value::Text(text) if self.is_quoted => text.as_str().into(),
            Value::Text(text) => scalar(text),
            Value::List(items) => items.iter().map(Self::to_yaml).collect(),
            Value::Map(_) => self.to_mapping().into(),
        }
    }

    /// The keys and values of a map, and none for anything else.
    pub fn to_mapping(&self) -> Mapping {
        self.pairs()
            .iter()
            .map(|(key, value)| (key.text.as_str().into(), value.to_yaml()))
            .collect()
    }
}

/// `text` as a value that reads back as exactly that text.
///
/// Our tree keeps every scalar as text, and `serde_yaml` would put quotes around one that looks like
/// a number. So `12` becomes a number, while `007` and `1e3`, which would be respelt, stay text.
pub fn scalar(text: &str) -> Yaml {
    if let Ok(flag) = text.parse() {
        return Yaml::Bool(flag);
    }
    match text.parse::<serde_yaml::Number>() {
        Ok(number) if number.is_finite() && number.to_string() == text => Yaml::Number(number),
        _ => text.into(),
    }
}

/// A top-level `key` with its value, in block style. Sections can be joined into one document.
pub fn section(key: &str, value: &Yaml) -> String {
    let block = serialise(&std::collections::BTreeMap::from([(key, value)]));
    // After text that ends in blank lines, the writer closes the whole document with `...`.
    if block.contains(OLD_LINE_BREAKS) || block.ends_with("\n...\n") {
        format!("{key}: {}\n", json(value))
    } else {
        block
    }
}

/// `value` on one line, to quote in a message. `serde_yaml` has no flow style of its own.
pub fn inline(value: &Yaml) -> String {
    match value {
        Yaml::Sequence(items) => {
            format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", "))
        }
        Yaml::Mapping(pairs) if !pairs.is_empty() => {
            let pair = |(key, value)| format!("{}: {}", inline(key), inline(value));
            format!("{{ {} }}", pairs.iter().map(pair).collect::<Vec<_>>().join(", "))
        }
        // These need no quotes in block style, but do between brackets.
        Yaml::String(text)
            if text.contains([',', '[', ']', '{', '}', '\n'])
                || text.contains(OLD_LINE_BREAKS)
                || text.ends_with('-') =>
        {
            json(value)
        }
        _ => serialise(value).trim_end_matches('\n').into(),
    }
}

/// Gives the one-line form of a value that has one, which every scalar must.
type OneLine = fn(&Json) -> Option<String>;

/// `key: value` in block style, with no line break at its end.
pub fn entry(key: &str, value: &Json, one_line: OneLine) -> String {
    match one_line(value) {
        Some(value) => format!("{key}: {value}"),
        None => format!("{key}:\n  {}", block(value, one_line)),
    }
}

/// The entries of a list or a map, with all lines but the first indented by one level.
fn block(value: &Json, one_line: OneLine) -> String {
    let item = |item| format!("- {}", one_line(item).unwrap_or_else(|| block(item, one_line)));
    let lines: Vec<_> = match value {
        Json::Object(map) => map.iter().map(|(key, value)| entry(key, value, one_line)).collect(),
        _ => value.as_array().into_iter().flatten().map(item).collect(),
    };
    lines.join("\n").replace('\n', "\n  ")
}

fn serialise(value: &impl serde::Serialize) -> String {
    serde_yaml::to_string(value).expect("a value with no tags can be written")
}

/// `text` in double quotes, on one line.
pub fn quoted(text: &str) -> String {
    json(&text.into())
}

/// JSON allows a few characters as they are that YAML wants escaped.
fn json(value: &Yaml) -> String {
    let escaped = |letter: char| match letter {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(letter))
        }
        _ => letter.into(),
    };
    serde_json::to_string(value).expect("every key is text").chars().map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::parse::strict as parse;

    fn documents() -> impl Strategy<Value = Json> {
        let text = || {
            prop_oneof![
                "(?s)[ -~]{0,6}|.{0,12}|[a-z ]{140}",
                "[a \t\r\n#:.'\\-\u{85}\u{a0}\u{2028}\u{feff}]{0,6}",
                "[-+]?[0-9]{1,45}|[-+0-9.ex_]{1,5}",
                r"null|~|true|True|no|007|1e3|1\.50|\.inf|---|\.\.\.|\{\{id\}\}",
            ]
        };
        let leaf = prop_oneof![Just(Json::Null), text().prop_map(Json::from)];
        leaf.prop_recursive(4, 30, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Json::from),
                prop::collection::vec((text(), inner), 0..4).prop_map(Json::from_iter),
            ]
        })
    }

    fn read(node: &Node) -> Json {
        match &node.value {
            Value::Empty => Json::Null,
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(read).collect(),
            Value::Map(entries) => {
                entries.iter().map(|(key, value)| (&key.text, read(value))).collect()
            }
        }
    }

    #[test]
    fn only_text_that_would_be_respelt_gets_quotes() {
        let tree =
            parse("{ count: 12, factor: 1.5, fifo: true, for: 1m 5s, code: 007 }", 0).unwrap();
        let expected =
            "a:\n  count: 12\n  factor: 1.5\n  fifo: true\n  for: 1m 5s\n  code: '007'\n";
        assert_eq!(section("a", &tree.to_yaml()), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, ..crate::seeded() })]

        #[test]
        fn what_is_written_reads_back(document in documents()) {
            let value = crate::parse::json(&document.to_string()).unwrap().to_yaml();
            let text = format!("{}b: {}\n{}", section("a", &value), inline(&value), section("c", &value));
            let expected = serde_json::json!({"a": document, "b": document, "c": document});
            prop_assert_eq!(parse(&text, 0).map(|tree| read(&tree)).ok(), Some(expected), "{}", text);
        }
    }
}
