//! Any payload as a flat list of named values, with its wrappings taken off.

use base64::Engine;

use super::inflate;
use super::wrapping::{BASE64, MAX_INFLATED, MAX_WRAPPINGS};
use crate::json::{Json, plain_item};

/// Shorter text is often valid base64 by chance.
const SHORTEST_ENCODED: usize = 24;
/// What parts the cells of a row, and the fields of a form.
const SEPARATORS: [char; 5] = [',', '\t', '|', ';', '&'];

#[derive(Debug, PartialEq)]
pub(super) struct Leaf {
    /// As in a JSON pointer, through any wrappings.
    pub path: String,
    /// The nearest field's, in lower case and without `_` and `-`. A row's cell has its number.
    pub name: String,
    /// Empty for null, and for a field that holds others.
    pub text: String,
    pub is_number: bool,
}

pub(super) fn leaves(payload: &[u8]) -> Vec<Leaf> {
    let mut reader = Reader { leaves: Vec::new(), inflatable: MAX_INFLATED };
    let inflated = inflate(payload, &mut reader.inflatable);
    let text = String::from_utf8_lossy(inflated.as_deref().unwrap_or(payload));
    if !reader.open(&text, "", "", MAX_WRAPPINGS) {
        text.lines().for_each(|line| reader.row(line));
    }
    reader.leaves
}

struct Reader {
    leaves: Vec<Leaf>,
    inflatable: usize,
}

fn plain_name(name: &str) -> String {
    name.to_lowercase().replace(['_', '-'], "")
}

impl Reader {
    fn row(&mut self, line: &str) {
        if self.open(line, "", "", MAX_WRAPPINGS) {
            return;
        }
        for (number, cell) in line.split(SEPARATORS).enumerate() {
            let field = cell.split_once('=').filter(|(name, _)| !name.contains(' '));
            let (name, text) =
                field.map_or((format!("#{number}"), cell), |(a, b)| (plain_name(a), b));
            let text = percent_encoding::percent_decode_str(text.trim()).decode_utf8_lossy();
            self.text(text.trim_matches('"'), "", &name, MAX_WRAPPINGS);
        }
    }

    /// Says whether `text` is a wrapping, and if so reads what is inside.
    fn open(&mut self, text: &str, path: &str, name: &str, wrappings: usize) -> bool {
        let Some(inner) = wrappings.checked_sub(1) else { return false };
        if let Some(value @ (Json::Object(_) | Json::List(_))) = Json::parse(text) {
            self.value(&value, path, name, inner);
            return true;
        }
        let encoded = Some(text).filter(|text| text.len() >= SHORTEST_ENCODED);
        let bytes = encoded.and_then(|text| BASE64.iter().find_map(|it| it.decode(text).ok()));
        let bytes = bytes.map(|bytes| inflate(&bytes, &mut self.inflatable).unwrap_or(bytes));
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        text.is_some_and(|text| self.open(&text, path, name, inner))
    }

    fn text(&mut self, text: &str, path: &str, name: &str, wrappings: usize) {
        if !self.open(text, path, name, wrappings) {
            self.push(path, name, text);
        }
    }

    fn push(&mut self, path: &str, name: &str, text: &str) {
        let is_number = text.parse().is_ok_and(f64::is_finite);
        // 1.50 and 1.5 are one number.
        let is_fraction = is_number && text.contains('.') && !text.contains(['e', 'E']);
        let text =
            if is_fraction { text.trim_end_matches('0').trim_end_matches('.') } else { text };
        self.leaves.push(Leaf {
            path: path.into(),
            name: name.into(),
            text: text.into(),
            is_number,
        });
    }

    fn value(&mut self, value: &Json, path: &str, name: &str, wrappings: usize) {
        match value {
            Json::Null => self.push(path, name, ""),
            Json::Bool(flag) => self.push(path, name, &flag.to_string()),
            Json::Number(digits) => self.push(path, name, digits),
            Json::Text(text) => self.text(text, path, name, wrappings),
            Json::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.value(item, &format!("{path}/{index}"), name, wrappings);
                }
            }
            Json::Object(_) => {
                let plain = plain_item(value);
                let Json::Object(fields) = plain.as_ref().unwrap_or(value) else { return };
                self.push(path, name, "");
                for (key, field) in fields {
                    self.value(field, &format!("{path}/{key}"), &plain_name(key), wrappings);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(payload: &str) -> Vec<String> {
        let values = leaves(payload.as_bytes()).into_iter().filter(|leaf| !leaf.text.is_empty());
        values.map(|leaf| format!("{}={}", leaf.name, leaf.text)).collect()
    }

    #[test]
    fn values_keep_their_names_through_each_wrapping() {
        let inner = r#"{"order_id": "a", "Amounts": [1.50, 20]}"#;
        let expected = ["orderid=a", "amounts=1.5", "amounts=20"];
        for payload in [
            inner.to_string(),
            serde_json::json!({"body": inner}).to_string(),
            serde_json::json!([{"data": BASE64[0].encode(inner)}]).to_string(),
            crate::workload::typed::item(inner).to_string(),
            "order_id=%61&amounts=1.50&amounts=20".into(),
        ] {
            assert_eq!(named(&payload), expected, "{payload}");
        }
        assert_eq!(named("a|DONE\n{\"n\": 1}"), ["#0=a", "#1=DONE", "n=1"]);
    }
}
