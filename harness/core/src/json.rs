//! JSON whose numbers are exact.
//!
//! `serde_json::Value` reads a number as a float, so it takes 0.1 and 0.10000000000000001 for one
//! value, and could not see that code has rounded an amount. Its `arbitrary_precision` feature would
//! change the parser for every crate of a user's build, so this tree keeps each number's text.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::value::RawValue;

/// As deep as `serde_json` itself reads.
pub const MAX_DEPTH: usize = 128;

/// A JSON value, with its fields in the order in which they were written.
#[derive(Clone, Debug)]
pub(crate) enum Json {
    Null,
    Bool(bool),
    /// As it was written.
    Number(String),
    Text(String),
    List(Vec<Json>),
    Object(IndexMap<String, Json>),
}

impl Json {
    /// None for text that is not JSON, or is nested too deep.
    pub fn parse(text: &str) -> Option<Self> {
        Self::read(serde_json::from_str(text).ok()?, MAX_DEPTH)
    }

    /// Reads one level at a time, so that `serde_json` never gets to convert a number.
    fn read(raw: &RawValue, depth: usize) -> Option<Self> {
        let text = raw.get();
        let inner = |raw| Self::read(raw, depth.checked_sub(1)?);
        Some(match text.bytes().next()? {
            b'n' => Self::Null,
            b't' => Self::Bool(true),
            b'f' => Self::Bool(false),
            b'"' => Self::Text(serde_json::from_str(text).ok()?),
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
                Self::List(items.into_iter().map(inner).collect::<Option<_>>()?)
            }
            b'{' => {
                let fields: IndexMap<String, &RawValue> = serde_json::from_str(text).ok()?;
                let fields = fields.into_iter().map(|(key, raw)| Some((key, inner(raw)?)));
                Self::Object(fields.collect::<Option<_>>()?)
            }
            _ => Self::Number(text.into()),
        })
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The value at a JSON pointer.
    pub fn at(&self, pointer: &str) -> Option<&Self> {
        pointer.split('/').skip(1).try_fold(self, |value, step| match value {
            Self::Object(fields) => fields.get(&unescape(step)),
            Self::List(items) => items.get(step.parse::<usize>().ok()?),
            _ => None,
        })
    }

    /// The value as JSON on one line, with its numbers and its order of keys as they were written.
    pub fn to_text(&self) -> String {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        match self {
            Self::Null => "null".into(),
            Self::Bool(flag) => flag.to_string(),
            Self::Number(number) => number.clone(),
            Self::Text(text) => quoted(text),
            Self::List(items) => {
                format!("[{}]", items.iter().map(Self::to_text).collect::<Vec<_>>().join(","))
            }
            Self::Object(fields) => {
                let field =
                    |(key, field): (&String, &Self)| format!("{}:{}", quoted(key), field.to_text());
                format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(","))
            }
        }
    }

    /// The letters of a string or the digits of a number, which are what an id can be.
    pub fn as_scalar(&self) -> Option<&str> {
        if let Self::Text(text) | Self::Number(text) = self { Some(text) } else { None }
    }

    /// Lets `change` at the value at `pointer`, which may lead through strings that hold JSON.
    pub fn edit<T>(
        &mut self,
        pointer: &str,
        change: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let Some(steps) = pointer.strip_prefix('/') else { return change(self) };
        let (step, rest) = steps.split_at(steps.find('/').unwrap_or(steps.len()));
        match self {
            Self::Object(fields) => fields.get_mut(&unescape(step))?.edit(rest, change),
            Self::List(items) => items.get_mut(step.parse::<usize>().ok()?)?.edit(rest, change),
            Self::Text(text) => {
                let mut inner = Self::parse(text)?;
                let result = inner.edit(pointer, change)?;
                *text = inner.to_text();
                Some(result)
            }
            _ => None,
        }
    }

    /// The value itself or, if it is a string that holds JSON, that JSON.
    pub fn opened(&self) -> Cow<'_, Self> {
        self.as_text().and_then(Self::parse).map_or(Cow::Borrowed(self), Cow::Owned)
    }

    /// Its fields or items, each with its step of a JSON pointer.
    pub fn children(&self) -> Vec<(String, &Self)> {
        match self {
            Self::Object(fields) => fields.iter().map(|(key, field)| (step(key), field)).collect(),
            Self::List(items) => {
                items.iter().enumerate().map(|(index, item)| (format!("/{index}"), item)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A pointer to the first part that `is_wanted`, outer parts first.
    pub fn locate(&self, is_wanted: &dyn Fn(&Self) -> bool) -> Option<String> {
        if is_wanted(self) {
            return Some(String::new());
        }
        self.children().into_iter().find_map(|(step, child)| Some(step + &child.locate(is_wanted)?))
    }

    /// A pointer to the first part of this value that `arrived` lacks or has changed. An object may
    /// have gained fields at any depth; a list must have kept its length and its order.
    pub fn first_change(&self, arrived: Option<&Self>) -> Option<String> {
        let is_same = match (self, arrived) {
            (Self::Object(fields), Some(Self::Object(arrived))) => {
                return fields.iter().find_map(|(key, field)| {
                    field.first_change(arrived.get(key)).map(|rest| step(key) + &rest)
                });
            }
            (Self::List(items), Some(Self::List(arrived))) if items.len() == arrived.len() => {
                return items.iter().zip(arrived).enumerate().find_map(
                    |(index, (item, arrived))| {
                        item.first_change(Some(arrived)).map(|rest| format!("/{index}{rest}"))
                    },
                );
            }
            (Self::Number(ours), Some(Self::Number(theirs))) => {
                ours == theirs
                    || Decimal::of(ours).is_some_and(|ours| Some(ours) == Decimal::of(theirs))
            }
            (Self::Text(ours), Some(Self::Text(theirs))) => ours == theirs,
            (Self::Bool(ours), Some(Self::Bool(theirs))) => ours == theirs,
            (Self::Null, Some(Self::Null)) => true,
            _ => false,
        };
        (!is_same).then(String::new)
    }
}

/// The step of a JSON pointer that names `key`, escaped as in RFC 6901.
fn step(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The key that one step of a JSON pointer names.
pub(crate) fn unescape(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}

/// A number in the one form that all its spellings share: `digits` times ten to `exponent`.
#[derive(Default, PartialEq)]
struct Decimal {
    is_negative: bool,
    /// With no zero at either end, and so none at all for zero.
    digits: String,
    exponent: i128,
}

impl Decimal {
    /// None if its exponent is past any use.
    fn of(number: &str) -> Option<Self> {
        let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = format!("{}{fraction}", whole.trim_start_matches('-'));
        let digits = all.trim_matches('0');
        if digits.is_empty() {
            return Some(Self::default());
        }
        let trailing_zeros = all.len() - all.trim_end_matches('0').len();
        let written = i128::from(exponent.parse::<i64>().ok()?);
        Some(Self {
            is_negative: whole.starts_with('-'),
            digits: digits.into(),
            exponent: written + trailing_zeros as i128 - fraction.len() as i128,
        })
    }
}

/// The object that an item of DynamoDB stands for, if all of its fields are typed.
pub(crate) fn plain_item(item: &Json) -> Option<Json> {
    let Json::Object(fields) = item else { return None };
    let fields = fields.iter().map(|(key, field)| Some((key.clone(), plain(field)?)));
    fields.collect::<Option<_>>().map(Json::Object)
}

/// One value of DynamoDB's typed form as plain JSON. None for anything that is not in the typed form.
fn plain(typed: &Json) -> Option<Json> {
    let Json::Object(fields) = typed else { return None };
    let (kind, value) = fields.first().filter(|_| fields.len() == 1)?;
    match (kind.as_str(), value) {
        ("NULL", _) => Some(Json::Null),
        ("BOOL" | "S", _) => Some(value.clone()),
        ("N", Json::Text(number)) => Json::parse(number),
        ("L", Json::List(items)) => items.iter().map(plain).collect::<Option<_>>().map(Json::List),
        ("M", _) => plain_item(value),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn change(produced: &str, arrived: &str) -> Option<String> {
        Json::parse(produced).unwrap().first_change(Json::parse(arrived).as_ref())
    }

    #[test]
    fn numbers_are_equal_when_their_decimal_values_are() {
        for (ours, theirs) in [("10.0", "10"), ("1E+2", "100"), ("-0.0", "0"), ("0.050", "5e-2")] {
            assert_eq!(change(ours, theirs), None, "{ours}");
        }
        for (ours, theirs) in [
            ("0.1", "0.10000000000000001"),
            ("123456789012345678901", "1.2345678901234568e+20"),
            ("1e400", "1e401"),
            ("-1", "1"),
            ("1", "\"1\""),
        ] {
            assert_eq!(change(ours, theirs), Some(String::new()), "{ours}");
        }
    }

    #[test]
    fn an_object_in_a_list_may_gain_fields_and_a_list_may_not_gain_items() {
        let produced = r#"{"a/b": [{"n": 1.0}, 2]}"#;
        assert_eq!(change(produced, r#"{"a/b": [{"n": 1, "new": null}, 2]}"#), None);
        assert_eq!(change(produced, r#"{"a/b": [{}, 2]}"#), Some("/a~1b/0/n".into()));
        assert_eq!(change(produced, r#"{"a/b": [{"n": 1}, 2, 3]}"#), Some("/a~1b".into()));
    }

    #[test]
    fn nesting_past_the_limit_is_no_json() {
        let nested = |depth| Json::parse(&format!("{}1{}", "[".repeat(depth), "]".repeat(depth)));
        assert!(nested(128).is_some() && nested(129).is_none());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn moving_the_point_and_the_exponent_together_changes_nothing(digits in 1..u64::MAX, places in 1..30usize) {
            let padded = format!("{digits:0>31}");
            let (whole, fraction) = padded.split_at(31 - places);
            let moved = format!("{}.{fraction}e{places}", whole.parse::<u128>().unwrap());
            prop_assert_eq!(change(&digits.to_string(), &moved), None);
            prop_assert!(change(&(digits - 1).to_string(), &moved).is_some());
        }
    }
}
