//! From HCL's text to its blocks. The parser refuses two things that Terraform takes, so each is
//! rewritten first, in a way that moves no other byte.

use std::borrow::Cow;
use std::ops::Range;

use hcl_edit::structure::Body;

use crate::files::{Broken, File};

/// The file is parsed again after each.
const MOST_REWRITES: usize = 100;

pub(crate) fn parse(file: &File) -> Result<Body, Broken> {
    let mut text = Cow::Borrowed(&*file.text);
    let mut letters = ('A'..='Z').cycle().take(MOST_REWRITES);
    loop {
        let error = match hcl_edit::parser::parse_body(&text) {
            Ok(body) => return Ok(body),
            Err(error) => error,
        };
        let at = error.location().offset();
        let rewrite = |letter| match error.message().contains("redefined object key") {
            true => renamed_key(&text, at, letter),
            false => joined_lines(&text, at),
        };
        let letter = letters.next();
        match rewrite(letter.unwrap_or('A')) {
            Some((span, new)) if letter.is_some() => text.to_mut().replace_range(span, &new),
            Some(_) => {
                let cause = format!(
                    "the file has more than {MOST_REWRITES} repeated keys and broken lines in `for`; split it"
                );
                return Err(file.broken(at, cause));
            }
            None => {
                return Err(file.broken(at, format!("this is not valid HCL: {}", error.message())));
            }
        }
    }
}

/// An object may repeat a key. The repeat `at` gets another first `letter`, and [`written_key`] gives its own back.
fn renamed_key(text: &str, at: usize, letter: char) -> Option<(Range<usize>, String)> {
    let first = at + usize::from(text.as_bytes().get(at) == Some(&b'"'));
    text.as_bytes()
        .get(first)
        .filter(|it| it.is_ascii_graphic())
        .map(|_| (first..first + 1, letter.into()))
}

/// In `{ for … }`, a line may break at an operator. Such a break `at` becomes spaces.
fn joined_lines(text: &str, at: usize) -> Option<(Range<usize>, String)> {
    let (before, after) = text.split_at_checked(at)?;
    let (before, after) = (before.trim_end(), after.trim_start());
    let span = before.len()..text.len() - after.len();
    let is_at_an_operator =
        before.ends_with(['?', ':', '&', '|']) || after.starts_with(['?', ':', '&', '|']);
    let is_in_a_comment =
        before.lines().last().is_some_and(|it| it.contains('#') || it.contains(" //"));
    (is_at_an_operator && !is_in_a_comment && text[span.clone()].contains('\n'))
        .then(|| (span.clone(), " ".repeat(span.len())))
}

/// The key of an object that was parsed as `parsed`, at `span` of `file`.
pub(super) fn written_key<'a>(
    parsed: &'a str,
    span: Option<Range<usize>>,
    file: &'a File,
) -> &'a str {
    let written = span.and_then(|span| file.text.get(span)).map(|it| it.trim_matches('"'));
    let is_it = |it: &&str| {
        it.len() == parsed.len() && it.get(1..).is_some_and(|rest| Some(rest) == parsed.get(1..))
    };
    written.filter(is_it).unwrap_or(parsed)
}
