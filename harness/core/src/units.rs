//! Values that are written with a unit, and the few that may be a word instead.
//!
//! `timeout: 30` could be seconds or milliseconds, and a wrong guess would drill another pipeline
//! without a word. So a bare number is refused, with the likeliest spelling as the help.
//!
//! Every value is kept as an integer. Rates and shares are then exact, and a scenario makes the
//! same events at the same times on every machine.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};

use crate::text::quote;
use crate::time::{DAY, Millis, spell};

/// Far past any retention, and short enough that sums of lengths cannot overflow.
const LONGEST: Millis = 400 * DAY;

/// Reads a value through `FromStr`, whose error is the message and then, on a new line, the help.
macro_rules! written_as_text {
    ($($type:ident: $description:literal $schema:tt;)*) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.trim().parse().map_err(D::Error::custom)
            }
        }

        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"description": $description, "type": $schema})
            }
        }
    )*};
}

written_as_text! {
    Span: "A length of time with its units: 200ms, 30s, 3d 12h." ["string", "integer"];
    Rate: "So many in a length of time: 50/s, 3/m." "string";
    Share: "A percentage: 1%." "string";
    Size: "Bytes with their unit: 256B, 256KiB." "string";
    Amount: "A count, a share of the events produced, or a duration." ["string", "integer"];
    Name: "The name of a place, a relay or a redrive." "string";
}

/// Text that is not the value that its key takes.
///
/// It displays as two lines, what is wrong and then what to write. Serde passes errors on as text
/// only, so the scenario reader splits them there again.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum UnitError {
    #[error("{} is not {what}\n{help}", quote(text))]
    Malformed { text: String, what: &'static str, help: String },
    #[error("{} is too long\nthe limit is {}", quote(text), spell(LONGEST))]
    TooLong { text: String },
}

pub(crate) fn not_a(what: &'static str, text: &str, help: impl Into<String>) -> UnitError {
    UnitError::Malformed { text: text.into(), what, help: help.into() }
}

/// A plain decimal number. Rust's own parser would also take a sign, an exponent and `inf`.
fn decimal(text: &str) -> Option<f64> {
    let text = text.trim().replace('_', "");
    text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.').then(|| text.parse().ok())?
}

/// Refuses a space inside a number. The parsers would join the two parts, and read `1 30m` as 130m.
fn refuse_split_number(what: &'static str, text: &str) -> Result<(), UnitError> {
    let is_numeric = |letter: char| letter.is_ascii_digit() || letter == '.';
    let words: Vec<&str> = text.split_whitespace().collect();
    match words
        .windows(2)
        .find(|pair| pair[0].ends_with(is_numeric) && pair[1].starts_with(is_numeric))
    {
        Some(pair) => Err(not_a(
            what,
            text,
            format!("{} has no unit; add one, or remove the space after it", quote(pair[0])),
        )),
        None => Ok(()),
    }
}

/// A length of time, in whole milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span(pub Millis);

impl Span {
    pub fn duration(self) -> Duration {
        Duration::from_millis(self.0)
    }

    /// Reads a length like `3d 12h`. Only zero may go without a unit.
    fn parse(text: &str) -> Result<Self, UnitError> {
        refuse_split_number("a length of time", text)?;
        let refuse = |help: &str| Err(not_a("a length of time", text, help));
        if decimal(text).is_some_and(|number| number != 0.0) {
            return refuse(&format!("add the unit: did you mean `{text}s`?"));
        }
        if text.split(|letter: char| !letter.is_alphabetic()).any(|unit| unit == "M") {
            return refuse("`M` could be minutes or months; write `m` for minutes");
        }
        let Ok(length) = humantime::parse_duration(&text.to_lowercase()) else {
            return refuse("write it like 200ms, 30s, 5m, 2h or 3d 12h");
        };
        if length.subsec_nanos() % 1_000_000 != 0 {
            return refuse("a drill counts whole milliseconds; round it");
        }
        if length > Duration::from_millis(LONGEST) {
            return Err(UnitError::TooLong { text: text.into() });
        }
        Ok(Self(length.as_millis() as Millis))
    }
}

impl FromStr for Span {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        Self::parse(text)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&spell(self.0))
    }
}

/// So many in a length of time. It is kept as a fraction, so that `3/m` for a minute is exactly 3.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rate {
    millionths: u64,
    per: Millis,
}

impl Rate {
    /// How many millionths of one fit into `length`.
    pub fn millionths_in(self, length: Millis) -> u128 {
        u128::from(self.millionths) * u128::from(length) / u128::from(self.per)
    }

    /// The two numbers that it is kept as: millionths, and the length that they are in.
    pub fn parts(self) -> [u64; 2] {
        [self.millionths, self.per]
    }

    /// How long `count` take.
    pub fn time_for(self, count: u64) -> Duration {
        let nanos = u128::from(count) * u128::from(self.per) * 1_000_000_000_000
            / u128::from(self.millionths);
        Duration::from_nanos_u128(nanos.min(Duration::MAX.as_nanos()))
    }
}

impl FromStr for Rate {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        if decimal(text).is_some() {
            return Err(not_a("a rate", text, format!("add the unit: did you mean `{text}/s`?")));
        }
        let read = || {
            let (count, per) = text.split_once('/').or_else(|| text.split_once(" per "))?;
            let per = per.trim();
            let one = if per.starts_with(char::is_alphabetic) { "1" } else { "" };
            Some((decimal(count)?, format!("{one}{per}").parse::<Span>().ok()?.0))
        };
        let (count, per) =
            read().ok_or_else(|| not_a("a rate", text, "write it like 50/s or 3/m"))?;
        if !(1e-6..=1e9).contains(&count) || per == 0 {
            return Err(not_a(
                "a usable rate",
                text,
                "it must be more than zero, and a billion at most",
            ));
        }
        let rate = Self { millionths: (count * 1e6).round() as u64, per };
        if rate.time_for(1) > Duration::from_millis(LONGEST) {
            return Err(not_a("a usable rate", text, format!("the least is 1/{}", spell(LONGEST))));
        }
        Ok(rate)
    }
}

/// A part of a whole, in billionths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Share(u64);

impl Share {
    const WHOLE: u64 = 1_000_000_000;

    pub const fn percent(percent: u64) -> Self {
        Self(percent * Self::WHOLE / 100)
    }

    /// This share of `total`, not rounded.
    pub fn of(self, total: u64) -> f64 {
        (u128::from(self.0) * u128::from(total)) as f64 / Self::WHOLE as f64
    }

    /// Whether a uniform random number falls within the share.
    pub fn covers(self, draw: u64) -> bool {
        draw % Self::WHOLE < self.0
    }

    /// The exact value, for seeding a fault's draws.
    pub fn billionths(self) -> u64 {
        self.0
    }

    pub fn is_all(self) -> bool {
        self.0 >= Self::WHOLE
    }

    /// Any percentage, since a bound on duplicates may pass 100%.
    fn unbounded(text: &str) -> Result<Self, UnitError> {
        let percent = text.strip_suffix('%').and_then(decimal).filter(|percent| *percent < 1e9);
        let percent = percent.ok_or_else(|| not_a("a share", text, "write it like 1% or 0.5%"))?;
        Ok(Self((percent * 1e7).round() as u64))
    }
}

impl Default for Share {
    fn default() -> Self {
        Self::percent(100)
    }
}

impl FromStr for Share {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let share = Self::unbounded(text)?;
        if share.0 > Self::WHOLE {
            return Err(not_a("a share", text, "the most is 100%"));
        }
        Ok(share)
    }
}

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(pub u64);

impl Size {
    pub const fn kib(count: u64) -> Self {
        Self(count << 10)
    }

    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }
}

impl FromStr for Size {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        if decimal(text).is_some() {
            return Err(not_a("a size", text, format!("add the unit: did you mean `{text}B`?")));
        }
        refuse_split_number("a size", text)?;
        let size = text.to_lowercase().replace("bytes", "b").parse::<bytesize::ByteSize>();
        size.map(|size| Self(size.0))
            .map_err(|_| not_a("a size", text, "write it like 256B, 64KiB or 1MiB"))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.trailing_zeros() {
            20..64 => write!(f, "{}MiB", self.0 >> 20),
            10..20 => write!(f, "{}KiB", self.0 >> 10),
            _ => write!(f, "{}B", self.0),
        }
    }
}

/// One end of a bound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Count(u64),
    /// Of the events produced.
    Share(Share),
    Span(Span),
    /// Written `100/s`.
    PerSecond(u64),
}

impl Amount {
    /// The amount in a measure's own unit.
    pub fn value(self, produced: u64) -> f64 {
        match self {
            Self::Count(count) | Self::PerSecond(count) => count as f64,
            Self::Share(share) => share.of(produced),
            Self::Span(span) => crate::time::seconds(span.0),
        }
    }
}

impl FromStr for Amount {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let count = |text: &str| text.trim().replace('_', "").parse().ok();
        if let Some(count) = count(text) {
            Ok(Self::Count(count))
        } else if let Some(count) = text.strip_suffix("/s").and_then(count) {
            Ok(Self::PerSecond(count))
        } else if text.ends_with('%') {
            Share::unbounded(text).map(Self::Share)
        } else {
            let help = "write a count (10), a share (1%), a duration (30m), `{ min: … }` or `any`";
            text.parse().map(Self::Span).map_err(|_| not_a("a bound", text, help))
        }
    }
}

/// A name. The reserved ones are words, and may be written in any letter case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name(String);

impl Name {
    pub const BUS: &str = "bus";
    pub const RESERVED: [&str; 3] = [Self::BUS, "sqs", "producer"];
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        let reserved = Self::RESERVED.into_iter().find(|word| word.eq_ignore_ascii_case(text));
        Self(reserved.unwrap_or(text).into())
    }
}

impl FromStr for Name {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(text.into())
    }
}

impl std::ops::Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::borrow::Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A limit that `unlimited` or `none` lifts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit<T>(pub Option<T>);

impl<T> Default for Limit<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Limit<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        if ["unlimited", "none"].contains(&text.trim().to_lowercase().as_str()) {
            return Ok(Self(None));
        }
        text.trim().parse().map(|value| Self(Some(value))).map_err(|error| {
            match error.to_string() {
                explained if explained.contains('\n') => D::Error::custom(explained),
                _ => D::Error::custom(not_a(
                    "a limit",
                    &text,
                    "write a whole number, or `unlimited`",
                )),
            }
        })
    }
}

impl<T: JsonSchema> JsonSchema for Limit<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Limit_of_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [generator.subschema_for::<T>(), {"enum": ["unlimited", "none"]}]})
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lengths_read_as_people_write_them() {
        let cases = [
            ("14 days", 14 * DAY),
            ("1h30m", 5_400_000),
            ("1.5h", 5_400_000),
            ("3D 2 Min", 3 * DAY + 120_000),
            ("0", 0),
        ];
        for (text, expected) in cases {
            assert_eq!(text.parse(), Ok(Span(expected)), "{text}");
        }
        for text in ["30", "5M", "-1s", "1us", "401d", "", "1:30", "1 30m", "1h 2 5s", "1 .5h"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    #[test]
    fn rates_and_shares_are_exact() {
        assert_eq!("3/m".parse::<Rate>().unwrap().time_for(3), Duration::from_secs(60));
        assert_eq!("0.1 per second".parse::<Rate>().unwrap().millionths_in(30_000), 3_000_000);
        assert_eq!("7 %".parse::<Share>().unwrap().of(100), 7.0);
        assert_eq!("1%".parse::<Share>().unwrap().of(50), 0.5);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_spelt_length_reads_back(length in 0..=LONGEST) {
            prop_assert_eq!(spell(length).parse(), Ok(Span(length)));
        }
    }
}
