//! Ids of any shape, each of which carries its event's number.
//!
//! A UUID has room for the number and a long check. Any other id ends in a *code* of 14 or 16
//! characters: the number and 28 bits of check, written in digits that suit the rest of the id. So
//! an id can be found in any text, with no table, and nothing else is mistaken for one.

use std::ops::Range;

use uuid::Uuid;

use crate::facts::EventId;
use crate::random;
use crate::scenario::spec::IdForm;

/// Keeps a decimal code at 16 digits, and under the 2^53 that a JavaScript number holds exactly.
const LOWEST_CODE: u64 = 1_000_000_000_000_000;
/// Room for more events than a drill may make.
const NUMBER_BITS: u32 = 24;
const NUMBER_MASK: u64 = (1 << NUMBER_BITS) - 1;
const CHECK_BITS: u32 = 28;
/// The first ten characters of a ULID that is made as a scenario starts.
const ULID_TIME: &str = "01KE5Q8600";

/// How the part of an id that carries the event's number is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Digits {
    Uuid,
    Decimal,
    Hex,
    /// From a to p.
    Letters,
}

impl Digits {
    /// The base and the length of a code.
    fn code(self) -> (u64, usize) {
        if self == Self::Decimal { (10, 16) } else { (16, 14) }
    }

    fn value(self, byte: u8) -> Option<u64> {
        match self {
            Self::Letters => byte
                .to_ascii_lowercase()
                .checked_sub(b'a')
                .filter(|value| *value < 16)
                .map(u64::from),
            _ => char::from(byte).to_digit(self.code().0 as u32).map(u64::from),
        }
    }

    fn letter(self, value: u64) -> char {
        let letters = if self == Self::Letters { b"abcdefghijklmnop" } else { b"0123456789abcdef" };
        letters[value as usize].into()
    }
}

/// What the ids of some events look like.
#[derive(Clone, Debug)]
pub(super) struct IdShape {
    before: String,
    /// How many random digits come before the code.
    filler: usize,
    digits: Digits,
    is_upper_case: bool,
    after: String,
}

impl IdShape {
    pub fn of_form(form: IdForm) -> Self {
        let (before, filler, digits) = match form {
            IdForm::Uuid => ("", 0, Digits::Uuid),
            IdForm::Hex => ("", 18, Digits::Hex),
            IdForm::Ulid => (ULID_TIME, 2, Digits::Hex),
            IdForm::Integer => ("", 0, Digits::Decimal),
        };
        Self {
            before: before.into(),
            filler,
            digits,
            is_upper_case: form == IdForm::Ulid,
            after: String::new(),
        }
    }

    /// That of `sample`: its UUID, or else the end of the word that looks most like a serial, is made anew.
    pub fn like(sample: &str) -> Self {
        let is_uuid = |range: &Range<usize>| {
            sample.get(range.clone()).is_some_and(|text| Uuid::try_parse(text).is_ok())
        };
        let uuid = (0..sample.len()).map(|at| at..at + 36).find(is_uuid);
        let words = sample.split(|letter: char| !letter.is_ascii_alphanumeric());
        let word = words
            .max_by_key(|word| (word.contains(|letter: char| letter.is_ascii_digit()), word.len()))
            .unwrap_or_default();
        let serial = word.trim_start_matches(|letter: char| letter.is_ascii_alphabetic());
        let digits = match uuid {
            Some(_) => Digits::Uuid,
            None if serial.is_empty() => Digits::Letters,
            None if serial.bytes().all(|byte| byte.is_ascii_digit()) => Digits::Decimal,
            None => Digits::Hex,
        };
        let replaced = uuid.unwrap_or_else(|| {
            let end = word.as_ptr().addr() - sample.as_ptr().addr() + word.len();
            end - digits.code().1.min(if digits == Digits::Decimal {
                serial.len()
            } else {
                word.len()
            })..end
        });
        let letters = if digits == Digits::Uuid { &sample[replaced.clone()] } else { word };
        Self {
            before: sample[..replaced.start].into(),
            filler: 0,
            digits,
            is_upper_case: letters != letters.to_lowercase() && letters == letters.to_uppercase(),
            after: sample[replaced.end..].into(),
        }
    }
}

/// Makes the ids of one run, and reads them back.
#[derive(Debug)]
pub(super) struct Ids {
    seed: u64,
    count: u32,
    /// The kinds of digits that its shapes use.
    in_use: Vec<Digits>,
}

impl Ids {
    pub fn new<'a>(seed: u64, count: u32, shapes: impl Iterator<Item = &'a IdShape>) -> Self {
        let in_use: std::collections::BTreeSet<_> = shapes.map(|shape| shape.digits).collect();
        Self { seed: random::derive(seed, "ids"), count, in_use: in_use.into_iter().collect() }
    }

    /// The fewest characters that can hold an id.
    pub fn shortest(&self) -> usize {
        if self.in_use == [Digits::Uuid] { 36 } else { 14 }
    }

    pub fn make(&self, event: EventId, shape: &IdShape) -> String {
        let mut id = String::with_capacity(shape.before.len() + 36 + shape.after.len());
        id += &shape.before;
        if shape.digits == Digits::Uuid {
            id += self.uuid(event).hyphenated().encode_lower(&mut Uuid::encode_buffer());
        } else {
            let (base, length) = shape.digits.code();
            let code = self.code(event);
            let filler = (0..shape.filler as u64).map(|place| random::draw(code, place) % base);
            let code = (0..length as u32).rev().map(|place| code / base.pow(place) % base);
            id.extend(filler.chain(code).map(|value| shape.digits.letter(value)));
        }
        if shape.is_upper_case {
            id[shape.before.len()..].make_ascii_uppercase();
        }
        id + &shape.after
    }

    /// Random to look at, but its last four bytes are the event's number, masked by its first four.
    fn uuid(&self, event: EventId) -> Uuid {
        let high = random::draw(self.seed, event.into());
        let low = random::draw(self.seed, high) << 32 | u64::from(event ^ (high >> 32) as u32);
        uuid::Builder::from_random_bytes(Uuid::from_u64_pair(high, low).into_bytes()).into_uuid()
    }

    /// The reverse of [`Ids::uuid`]. None for any other UUID, such as a message's own id.
    pub fn event_of(&self, id: Uuid) -> Option<EventId> {
        let (high, low) = id.as_u64_pair();
        let event = low as u32 ^ (high >> 32) as u32;
        (event < self.count && self.uuid(event) == id).then_some(event)
    }

    fn code(&self, event: EventId) -> u64 {
        let check = random::draw(self.seed, event.into()) >> (64 - CHECK_BITS);
        LOWEST_CODE + (check << NUMBER_BITS | (u64::from(event) ^ check) & NUMBER_MASK)
    }

    fn event_in_code(&self, digits: Digits, text: &[u8]) -> Option<EventId> {
        let code = text
            .iter()
            .try_fold(0, |code, byte| Some(code * digits.code().0 + digits.value(*byte)?))?;
        let bits = code.checked_sub(LOWEST_CODE)?;
        let event = ((bits ^ bits >> NUMBER_BITS) & NUMBER_MASK) as EventId;
        (event < self.count && self.code(event) == code).then_some(event)
    }

    /// The events whose ids can be read in `bytes`, with repeats.
    pub fn find<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = EventId> + 'a {
        // A UUID's first hyphen is its ninth character.
        let uuids = memchr::memchr_iter(b'-', bytes)
            .filter_map(|at| bytes.get(at.checked_sub(8)?..at + 28));
        let uuids =
            uuids.filter_map(|candidate| self.event_of(Uuid::try_parse_ascii(candidate).ok()?));
        let codes =
            self.in_use.iter().filter(|digits| **digits != Digits::Uuid).flat_map(move |digits| {
                let runs = bytes.split(|byte| digits.value(*byte).is_none());
                runs.flat_map(|run| run.windows(digits.code().1))
                    .filter_map(|window| self.event_in_code(*digits, window))
            });
        uuids.chain(codes)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Each digit as 9, and each letter as a or A.
    fn classes(id: &str) -> String {
        let class = |letter| match letter {
            '0'..='9' => '9',
            'a'..='z' => 'a',
            'A'..='Z' => 'A',
            other => other,
        };
        id.chars().map(class).collect()
    }

    fn fresh(sample: &str) -> String {
        let shape = IdShape::like(sample);
        Ids::new(1, 10, [&shape].into_iter()).make(3, &shape)
    }

    #[test]
    fn a_fresh_id_keeps_the_shape_of_its_sample_and_grows_only_if_it_must() {
        assert_eq!(classes(&fresh("42")), "9".repeat(16));
        assert_eq!(classes(&fresh("ORD-2024-000123")), format!("AAA-9999-{}", "9".repeat(16)));
        assert_eq!(
            classes(&fresh("user7@example.com")),
            format!("aaaa{}@aaaaaaa.aaa", "9".repeat(16))
        );
        assert_eq!(classes(&fresh("alice")), "a".repeat(14));
        let stripe = fresh("evt_1NG8Du2eZvKYlo2CUI79vXWy");
        assert!(stripe.starts_with("evt_1NG8Du2eZv") && stripe.len() == 28, "{stripe}");
        let guid = fresh("{6F9619FF-8B86-D011-B42D-00C04FC964FF}");
        assert!(Uuid::try_parse(&guid).is_ok() && guid == guid.to_uppercase(), "{guid}");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_id_of_any_shape_is_found_in_any_text_and_only_in_its_own_run(
            sample in "[a-zA-Z0-9_é#-]{0,40}", around in "[a-f0-9 ]{0,20}", event in 0..10_000_000_u32,
        ) {
            let shape = IdShape::like(&sample);
            let run = |seed| Ids::new(seed, 10_000_000, [&shape].into_iter());
            let text = format!("{around}{}{around}", run(1).make(event, &shape));
            prop_assert_eq!(run(1).find(text.as_bytes()).collect::<Vec<_>>(), [event]);
            prop_assert_eq!(run(2).find(text.as_bytes()).count(), 0);
        }
    }

    #[test]
    fn the_id_of_an_event_past_the_last_is_nobody_s() {
        for sample in ["3f0c6f0e-8d7b-4c55-9a35-0d6f2f1c9b11", "ord-0017"] {
            let shape = IdShape::like(sample);
            let ids = Ids::new(1, 10, [&shape].into_iter());
            let found = |event| ids.find(ids.make(event, &shape).as_bytes()).next();
            assert_eq!([found(9), found(10)], [Some(9), None]);
        }
    }
}
