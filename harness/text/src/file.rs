//! From a user's file to its text. All decoding happens here.

use std::io::{self, Read};
use std::path::Path;

/// A file's bytes as text.
pub struct Decoded {
    /// With the file's own line ends, and without a byte order mark.
    pub text: String,
    /// The byte order mark to write before `text`, which may be empty. None if the file is UTF-16.
    pub prefix: Option<&'static str>,
    /// Where in `text` the first malformed byte or NUL is. A parser may take a NUL for the end of
    /// the file, and drop the rest in silence.
    pub first_bad: Option<usize>,
}

/// Decodes UTF-8, or UTF-16 that starts with a byte order mark.
pub fn decode(bytes: &[u8]) -> Decoded {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let mark = if bytes.starts_with("\u{feff}".as_bytes()) { "\u{feff}" } else { "" };
    let is_bad = |letter| letter == '\0' || (is_malformed && letter == char::REPLACEMENT_CHARACTER);
    Decoded {
        prefix: (encoding == encoding_rs::UTF_8).then_some(mark),
        first_bad: text.find(is_bad),
        text: text.into(),
    }
}

/// Reads at most one byte past `limit`, since the path may name something endless.
pub fn read_past(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// `text` with `\n` at the end of each line, whichever system saved it.
pub fn with_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}
