//! The placeholders in `run` and `env`, and the variables that keep a process away from AWS.
//!
//! The drill's servers get their ports only when it runs, so a scenario writes `{{bus.url}}` and
//! the like. [`fill`] serves twice: validation calls it to check the names, and the launcher to put
//! the addresses in.
//!
//! The user's program is real code with a real SDK, often on a machine with real credentials. It is
//! given dummy ones, and a scenario that would override them is refused.

use indexmap::IndexSet;

use super::kinds;
use super::template::PlaceholderError;

/// An address, or another value, that only the running drill knows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Address<'a> {
    /// The one address of every AWS service.
    Sqs,
    /// The variable of this name in the shell that started the drill.
    Shell(&'a str),
    /// Something about one place, like `endpoints.mail.port`.
    Place { list: &'a str, name: &'a str, part: &'a str },
}

impl<'a> Address<'a> {
    fn parse(text: &'a str) -> Result<Self, PlaceholderError> {
        if let Some(name) = text.strip_prefix("env.").filter(|name| !name.is_empty()) {
            return Ok(Self::Shell(name));
        }
        let place =
            text.split_once('.').and_then(|(list, rest)| Some((list, rest.rsplit_once('.')?)));
        let is_known = |list, part| {
            kinds::ALL.iter().any(|kind| kind.key == list && kind.placeholders.contains(&part))
        };
        match (text, place) {
            ("bus.url", _) => Ok(Self::Place { list: "endpoints", name: "bus", part: "url" }),
            ("aws.url", _) => Ok(Self::Sqs),
            (_, Some((list, (name, part)))) if is_known(list, part) => {
                Ok(Self::Place { list, name, part })
            }
            _ => {
                let name = place.map_or("NAME", |(_, (name, _))| name);
                let all = kinds::ALL.iter().flat_map(|kind| {
                    kind.placeholders.iter().map(move |part| format!("{}.{name}.{part}", kind.key))
                });
                let all: IndexSet<String> = all.collect();
                Err(PlaceholderError::unknown(
                    text,
                    ["bus.url", "aws.url", "env.NAME"]
                        .into_iter()
                        .chain(all.iter().map(String::as_str)),
                ))
            }
        }
    }
}

/// Set for every process, whatever the user's own environment holds.
pub const SAFEGUARDS: [(&str, &str); 6] = [
    ("AWS_ACCESS_KEY_ID", "test"),
    ("AWS_SECRET_ACCESS_KEY", "test"),
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("AWS_CONFIG_FILE", "/dev/null"),
    ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
    ("BOTO_CONFIG", "/dev/null"),
];

/// Whether setting `name` to `value` could lead an SDK to real credentials or a real endpoint.
pub fn leads_to_an_account(name: &str, value: &str) -> bool {
    const PREFIXES: [&str; 10] = [
        "AWS_PROFILE",
        "AWS_DEFAULT_PROFILE",
        "AWS_SESSION_TOKEN",
        "AWS_SECURITY_TOKEN",
        "AWS_CREDENTIAL",
        "AWS_CONTAINER_",
        "AWS_WEB_IDENTITY",
        "AWS_ROLE_",
        "AWS_IGNORE_CONFIGURED",
        "AWS_LAMBDA_RUNTIME_API",
    ];
    SAFEGUARDS.iter().any(|(key, safe)| name == *key && value != *safe)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || (name.starts_with("AWS_ENDPOINT_URL")
            && (!value.starts_with("{{") || !shell_variables(value).is_empty()))
}

/// The names that `text` takes from the shell, with `{{env.NAME}}`.
pub fn shell_variables(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    // A mistake in a placeholder is for validation to report.
    let _ = fill_reply(text, |address| {
        if let Address::Shell(name) = address {
            names.push(name.into());
        }
        String::new()
    });
    names
}

/// `text` with each placeholder replaced, or what is wrong with one and the fix. Braces around
/// anything that is not a name, as in a line of code, are left as they are.
pub fn fill(
    text: &str,
    url: impl FnMut(Address<'_>) -> String,
) -> Result<String, PlaceholderError> {
    fill_those(text, |_| true, url)
}

/// As [`fill`], for the body of a reply. That may be a template of the user's own, so only a name
/// that starts as an address does is a placeholder.
pub fn fill_reply(
    text: &str,
    url: impl FnMut(Address<'_>) -> String,
) -> Result<String, PlaceholderError> {
    let is_ours = |name: &str| {
        let starts = kinds::ALL.iter().map(|kind| kind.key).chain(["bus", "aws", "env"]);
        name.split_once('.').is_some_and(|(start, _)| starts.into_iter().any(|it| it == start))
    };
    fill_those(text, is_ours, url)
}

fn fill_those(
    text: &str,
    is_ours: impl Fn(&str) -> bool,
    mut url: impl FnMut(Address<'_>) -> String,
) -> Result<String, PlaceholderError> {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("{{") {
        filled += before;
        let is_name = |name: &str| {
            !name.is_empty()
                && is_ours(name.trim())
                && name.chars().all(|letter| letter.is_alphanumeric() || "_-. ".contains(letter))
        };
        let Some((name, after)) = after.split_once("}}").filter(|(name, _)| is_name(name)) else {
            filled.push('{');
            rest = &rest[before.len() + 1..];
            continue;
        };
        filled += &url(Address::parse(name.trim())?);
        rest = after;
    }
    Ok(filled + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_filled_and_other_braces_are_kept() {
        let filled = fill("{{ bus.url }}/e {{{queues.a.fifo.url}}} {{'k': 1}} {{", |address| {
            format!("<{address:?}>")
        });
        assert_eq!(
            filled.unwrap(),
            r#"<Place { list: "endpoints", name: "bus", part: "url" }>/e {<Place { list: "queues", name: "a.fifo", part: "url" }>} {{'k': 1}} {{"#
        );
        assert_eq!(
            fill("{{bus_url}}", |_| String::new()).unwrap_err().help,
            "did you mean `bus.url`?"
        );
    }
}
