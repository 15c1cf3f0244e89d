//! `.env` files, by the grammar of Node's `dotenv`, with which the Serverless Framework reads them.
//!
//! The `dotenvy` crate has another grammar, fills in variables from the shell, and gives no places.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use dlq_drill_text::file::decode;
use regex::{Captures, Regex};

use crate::files::File;
use crate::value::{Map, Secrecy, Value};

/// A name, and a value that is in one of three kinds of quotes or ends at a comment.
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#"'(?:\\'|[^'])*'|"(?:\\"|[^"])*"|`(?:\\`|[^`])*`|[^#\r\n]*"#;
    let entry = format!(
        r"(?mR)^[ \t]*(?:export[ \t]+)?([\w.-]+)(?:[ \t]*=|:[ \t])[ \t]*({value})[ \t]*(?:#.*)?$"
    );
    Regex::new(&entry).expect("the pattern is valid")
});

/// An escaped dollar sign, `$NAME`, `${NAME}` or `${NAME:-FALLBACK}`.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\\\$|\$(\w+)|\$\{(\w+)(?::?-([^}]*))?\}").expect("the pattern is valid")
});

/// Endings of files like `.env.example`, which hold no real values.
const EXAMPLES: [&str; 4] = ["example", "sample", "template", "dist"];

/// No value grows beyond this by its references to others.
const MAX_EXPANDED_BYTES: usize = 1 << 16;

/// Whether it is named like `.env`, `.env.prod` or `prod.env`.
fn is_dotenv(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(".env") || name.ends_with(".env")
}

/// How secret the content of the file at `path` is taken to be, going by its name.
pub(crate) fn secrecy_of_file(path: &Path) -> Secrecy {
    if is_dotenv(path) { Secrecy::Presumed } else { Secrecy::Public }
}

/// Each name and value in the `.env` files of `folder`, but for those that are only examples.
pub fn dotenv_entries(folder: &Path) -> Vec<(String, String)> {
    let is_real = |path: &PathBuf| {
        is_dotenv(path) && !path.extension().is_some_and(|it| EXAMPLES.iter().any(|end| it == *end))
    };
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let texts = paths.filter(is_real).filter_map(|path| std::fs::read(path).ok());
    let files = texts.map(|bytes| File::of_var(&decode(&bytes).text));
    let entries = files.flat_map(|file| entries(&file));
    entries.filter_map(|(name, value)| Some((name, value.spelt()?))).collect()
}

/// Each entry of the file, in order. A name may come more than once, and then the last stands.
pub(crate) fn entries(file: &Arc<File>) -> Vec<(String, Value)> {
    let mut earlier = Map::new();
    let entry = |entry: Captures| {
        let (name, written) = (&entry[1], entry.get(2)?);
        let text = written.as_str().trim_end();
        let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
        let bare = ['"', '\'', '`'].into_iter().find_map(inside).unwrap_or(text);
        let start = written.start() + (text.len() - bare.len()) / 2;
        let mut value = bare.replace("\r\n", "\n");
        if inside('"').is_some() {
            value = value.replace("\\n", "\n").replace("\\r", "\r");
        }
        let value = expanded(&value, &earlier).at(Some(file.at(start..start + bare.len())));
        earlier.insert(name.into(), value.clone());
        Some((name.into(), value))
    };
    ENTRY.captures_iter(&file.text).filter_map(entry).collect()
}

/// `text` with its references to `earlier` entries filled in. Any other `$NAME` is left as it is
/// written, since a password may have a `$` in it.
fn expanded(text: &str, earlier: &Map) -> Value {
    let mut length = text.len();
    let filled = REFERENCE.replace_all(text, |found: &Captures| {
        let Some(name) = found.get(1).or(found.get(2)) else { return "$".into() };
        let value = earlier.get(name.as_str()).filter(|_| length <= MAX_EXPANDED_BYTES);
        let fallback = found.get(3).map_or(&found[0], |fallback| fallback.as_str());
        let value = value.and_then(Value::spelt).unwrap_or_else(|| fallback.into());
        length += value.len();
        value
    });
    if length > MAX_EXPANDED_BYTES {
        Value::unknown(format!("a value in .env is longer than {MAX_EXPANDED_BYTES} bytes"))
    } else {
        (*filled).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_people_write_them() {
        let text = "# A=no\r\nexport A = two words # why\r\nB=\"a # b\\n\" # why\r\nC='1\r\nD=2'\r\n\
                    E=\r\nF: `it's`\r\n  G=${A}/$A/${NONE:-x}/pa$word/\\$A\r\nH=a=b\r\nI=\"open";
        let read = entries(&File::of_var(text));
        let read: Vec<_> =
            read.iter().map(|(name, value)| format!("{name}={}", value.text().unwrap())).collect();
        let expected = [
            "A=two words",
            "B=a # b\n",
            "C=1\nD=2",
            "E=",
            "F=it's",
            "G=two words/two words/x/pa$word/$A",
            "H=a=b",
            "I=\"open",
        ];
        assert_eq!(read, expected);
    }

    #[test]
    fn a_value_s_place_is_inside_its_quotes() {
        let read = entries(&File::of_var("A = \"60\" # seconds\n"));
        assert_eq!(read[0].1.origin.as_ref().unwrap().text(), "60");
    }
}
