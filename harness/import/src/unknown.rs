//! What a file does not say: an unknown value, or a resource's attribute that only a deployment has.
//!
//! Templates build text from such things, like an ARN from a region and a queue's name, or a policy
//! in JSON around an ARN. So a blank can stand inside text, as a token of digits between two
//! characters that Unicode reserves for a program's own use. Joining, formatting and encoding then
//! need not know of blanks, and whoever reads the text at last can still tell what it refers to.

use std::fmt;

const OPEN: char = '\u{fdd0}';
const CLOSE: char = '\u{fdd1}';

/// Why a value is unknown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unknown {
    /// Like "the parameter Stage has no default".
    pub why: String,
    /// The name with which `--var` would settle it.
    pub var: Option<String>,
}

const STORED: &str = "is read from Parameter Store";

impl Unknown {
    /// Why the parameter `name`, whose type names one of Parameter Store's, is unknown.
    pub fn stored(name: &str) -> Self {
        Self::new(format!("the parameter {name} {STORED}"))
    }

    /// Parameter Store has no empty values.
    pub fn is_never_empty(&self) -> bool {
        self.why.ends_with(STORED)
    }

    pub fn new(why: impl Into<String>) -> Self {
        Self { why: why.into(), var: None }
    }

    pub fn of_var(name: &str, why: impl Into<String>) -> Self {
        Self { why: why.into(), var: Some(name.into()) }
    }
}

/// Why a pseudo parameter like `AWS::Region` is unknown, in any kind of stack.
pub fn of_deployment(name: &str) -> Unknown {
    Unknown::of_var(name, format!("{name} is known only when it is deployed"))
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.why)?;
        self.var.iter().try_for_each(|var| write!(f, "; give `--var {var}=…`"))
    }
}

/// A resource among all that were read.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    /// The root template's file, or the root module's folder.
    pub stack: String,
    /// The logical id or the address.
    pub id: String,
}

impl Key {
    /// Whether its stack only shows or tests something, so that no other stack means it by its name.
    pub fn is_an_example(&self) -> bool {
        self.stack.split('/').any(|it| {
            ["example", "examples", "sample", "samples", "tests", "fixtures", "testdata"]
                .contains(&it)
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Blank {
    /// An attribute of a resource, by the name that the template uses.
    Attribute(Key, String),
    Unknown(Unknown),
}

impl Blank {
    pub fn token(&self) -> String {
        let parts = match self {
            Self::Attribute(key, name) => ["a", &key.stack, &key.id, name],
            Self::Unknown(reason) => {
                ["u", &reason.why, reason.var.as_deref().unwrap_or_default(), ""]
            }
        };
        let digit = |value: u8| char::from(b'0' + value);
        let joined = parts.join("\0");
        let digits =
            joined.bytes().flat_map(|byte| [byte / 100, byte / 10 % 10, byte % 10]).map(digit);
        [OPEN].into_iter().chain(digits).chain([CLOSE]).collect()
    }

    fn read(digits: &str) -> Option<Self> {
        let byte = |digits: &[u8]| str::from_utf8(digits).ok()?.parse::<u8>().ok();
        let text = String::from_utf8(digits.as_bytes().chunks(3).map(byte).collect::<Option<_>>()?)
            .ok()?;
        match text.split('\0').collect::<Vec<_>>()[..] {
            ["a", stack, id, name] => {
                Some(Self::Attribute(Key { stack: stack.into(), id: id.into() }, name.into()))
            }
            ["u", why, var, _] => Some(Self::Unknown(Unknown {
                why: why.into(),
                var: (!var.is_empty()).then(|| var.into()),
            })),
            _ => None,
        }
    }

    /// The resource whose attribute it is.
    pub fn into_key(self) -> Option<Key> {
        if let Self::Attribute(key, _) = self { Some(key) } else { None }
    }

    pub fn first_unknown(self) -> Unknown {
        match self {
            Self::Unknown(reason) => reason,
            Self::Attribute(key, _) => {
                Unknown::new(format!("it comes from {}, once that is deployed", key.id))
            }
        }
    }
}

pub fn has_blanks(text: &str) -> bool {
    !text.is_ascii() && text.contains(OPEN)
}

/// `text` as stretches that are known, each with the blank after it.
pub fn pieces(text: &str) -> impl Iterator<Item = (&str, Option<Blank>)> {
    text.split_inclusive(CLOSE).map(|piece| match piece.split_once(OPEN) {
        Some((known, token)) => {
            let blank = Blank::read(token.trim_end_matches(CLOSE));
            (
                known,
                blank.or_else(|| {
                    Some(Blank::Unknown(Unknown::new("the text has a reserved character")))
                }),
            )
        }
        None => (piece, None),
    })
}

pub fn blanks(text: &str) -> impl Iterator<Item = Blank> {
    pieces(text).filter_map(|(_, blank)| blank)
}

/// Whether `text` means the same in every stack of one account and region: each blank in it is one of those.
pub fn is_same_everywhere(text: &str) -> bool {
    let is_shared = |it: &str| ["AWS::Region", "AWS::AccountId", "AWS::Partition"].contains(&it);
    blanks(text)
        .all(|it| matches!(it, Blank::Unknown(Unknown { var: Some(var), .. }) if is_shared(&var)))
}

/// `text` for a person, with an ellipsis for each blank.
pub fn shown(text: &str) -> String {
    pieces(text)
        .flat_map(|(known, blank)| [known, if blank.is_some() { "…" } else { "" }])
        .collect()
}

/// JSON text in which each blank that stands for a whole value has been given quotes.
pub fn quoted_in_json(text: &str) -> String {
    let mut json = String::new();
    let mut is_in_string = false;
    let mut is_escaped = false;
    for letter in text.chars() {
        match letter {
            OPEN if !is_in_string => json.extend(['"', OPEN]),
            CLOSE if !is_in_string => json.extend([CLOSE, '"']),
            _ => json.push(letter),
        }
        is_in_string ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
    }
    json
}
