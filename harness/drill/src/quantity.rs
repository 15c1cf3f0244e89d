//! A number with its unit, and the round numbers near it.
//!
//! People read the values that shrinking and bisection end on, and "2m" says more than "1m 47s
//! 312ms". What is round depends on the unit, so both choose their next value here.

use std::fmt;

use dlq_drill_core::time::{DAY, HOUR, MINUTE, SECOND, seconds, spell};
use dlq_drill_core::units::{Rate, Share, Size, Span};

/// Rates are kept as so many a day, so that a slow one is still a whole number.
const ONE_A_SECOND: u64 = DAY / SECOND;
/// One percent, in millionths.
const PERCENT: u64 = 10_000;

/// What a quantity counts. It displays as an error message would name it.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub(crate) enum Unit {
    #[strum(to_string = "a count")]
    Count,
    /// In milliseconds.
    #[strum(to_string = "a length of time")]
    Span,
    /// So many a day.
    #[strum(to_string = "a rate")]
    Rate,
    /// In millionths.
    #[strum(to_string = "a share")]
    Share,
    #[strum(to_string = "a size")]
    Size,
}

/// A value of any setting that can be varied, as a whole number of its unit's smallest step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Quantity {
    pub unit: Unit,
    pub value: u64,
}

impl Unit {
    pub fn of(self, value: u64) -> Quantity {
        Quantity { unit: self, value }
    }

    /// What [`Quantity::number`] counts.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Count => "",
            Self::Span => "s",
            Self::Rate => "/s",
            Self::Share => "%",
            Self::Size => "B",
        }
    }

    /// A multiple of an earlier one of these is rounder than a multiple of a later one.
    fn steps(self) -> Vec<u64> {
        let tens = |least: u64| (0..12).rev().map(move |power| least * 10u64.pow(power));
        match self {
            Self::Count | Self::Share => tens(1).collect(),
            Self::Span => vec![DAY, HOUR, 10 * MINUTE, MINUTE, 10 * SECOND, SECOND, 100, 10, 1],
            Self::Rate => tens(ONE_A_SECOND / 100).chain([24, 1]).collect(),
            Self::Size => vec![1 << 20, 1 << 10, 1],
        }
    }

    /// The values that a person would think of first, the least first.
    fn favourites(self) -> Vec<u64> {
        if self != Self::Span {
            return (0..7)
                .flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)))
                .collect();
        }
        let within_sixty = [SECOND, MINUTE].map(|unit| [1, 2, 5, 10, 30].map(|count| count * unit));
        let longer = [1, 2, 6, 12, 24, 48, 168, 336].map(|hours| hours * HOUR);
        within_sixty.into_iter().flatten().chain(longer).collect()
    }
}

impl Quantity {
    /// Reads a value with no key to say what it is, so the unit is the first that fits the text.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let per_day = |rate: Rate| ((rate.millionths_in(DAY) + 500_000) / 1_000_000) as u64;
        let is_usable = |rate: &Rate| rate.millionths_in(DAY) >= 1_000_000;
        let count = text.replace('_', "").parse().ok().map(|count| Unit::Count.of(count));
        count
            .or_else(|| text.parse().ok().map(|span: Span| Unit::Span.of(span.0)))
            .or_else(|| {
                text.parse().ok().filter(is_usable).map(|rate| Unit::Rate.of(per_day(rate)))
            })
            .or_else(|| {
                text.parse().ok().map(|share: Share| Unit::Share.of(share.of(100 * PERCENT) as u64))
            })
            .or_else(|| text.parse().ok().map(|size: Size| Unit::Size.of(size.0)))
    }

    /// The value as results give it.
    pub fn number(self) -> f64 {
        match self.unit {
            Unit::Span => seconds(self.value),
            Unit::Rate => self.value as f64 / ONE_A_SECOND as f64,
            Unit::Share => self.value as f64 / PERCENT as f64,
            Unit::Count | Unit::Size => self.value as f64,
        }
    }

    /// This and `other` in one unit, so that a reader can compare them.
    pub fn spell_beside(self, other: Self) -> [String; 2] {
        // A rate may have two decimals, and a size none.
        let values = [self.value, other.value];
        let (units, parts): (&[(u64, &str)], _) = match self.unit {
            Unit::Rate => {
                (&[(ONE_A_SECOND, "/s"), (DAY / MINUTE, "/m"), (DAY / HOUR, "/h"), (1, "/d")], 100)
            }
            Unit::Size => (&[(1 << 20, "MiB"), (1 << 10, "KiB"), (1, "B")], 1),
            _ => return [self, other].map(|quantity| quantity.to_string()),
        };
        let fits = |step: u64| {
            values.iter().all(|value| {
                *value >= step && (u128::from(*value) * parts).is_multiple_of(step.into())
            })
        };
        let (step, name) =
            units.iter().copied().find(|(step, _)| fits(*step)).unwrap_or(units[units.len() - 1]);
        values.map(|value| format!("{}{name}", value as f64 / step as f64))
    }

    /// Values near the middle of the gap to `other`, the roundest first.
    pub fn halfway_to(self, other: Self) -> impl Iterator<Item = Self> {
        let low = self.value.min(other.value);
        let gap = self.value.abs_diff(other.value);
        let middle = low + gap / 2;
        let margin = (gap / 4).max(1);
        let inside = low.saturating_add(margin)..=(low + gap).saturating_sub(margin);
        let nearest = move |step: u64| middle.saturating_add(step / 2) / step * step;
        let values = self.unit.steps().into_iter().map(nearest);
        values.filter(move |value| inside.contains(value)).map(move |value| self.unit.of(value))
    }

    /// Values to try in its place, the simplest first. Taking one again and again comes to an end.
    pub fn simpler(self) -> Vec<Self> {
        let favourites = self.unit.favourites();
        let mut values: Vec<u64> =
            favourites.iter().copied().filter(|value| *value < self.value).collect();
        if !favourites.contains(&self.value) {
            values.extend(favourites.iter().find(|value| **value > self.value));
            let coarser =
                self.unit.steps().into_iter().take_while(|step| !self.value.is_multiple_of(*step));
            let steps = coarser.filter(|step| *step < self.value);
            values
                .extend(steps.flat_map(|step| {
                    [self.value / step * step, self.value.next_multiple_of(step)]
                }));
        }
        values.into_iter().map(|value| self.unit.of(value)).collect()
    }
}

/// As a scenario would write it.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_in = |step| self.value.is_multiple_of(step);
        match self.unit {
            Unit::Span => f.write_str(&spell(self.value)),
            Unit::Size => Size(self.value).fmt(f),
            Unit::Rate if self.value < ONE_A_SECOND || !is_in(ONE_A_SECOND / 100) => {
                let units = [(DAY / MINUTE, "m"), (DAY / HOUR, "h")];
                let (step, unit) =
                    units.into_iter().find(|&(step, _)| is_in(step)).unwrap_or((1, "d"));
                write!(f, "{}/{unit}", self.value / step)
            }
            Unit::Count => self.value.fmt(f),
            unit => write!(f, "{}{}", self.number(), unit.symbol()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    fn units() -> impl Strategy<Value = Unit> {
        select(vec![Unit::Count, Unit::Span, Unit::Rate, Unit::Share, Unit::Size])
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_midpoint_is_inside_and_reads_back(unit in units(), low in 0..500_000u64, gap in prop_oneof![0..5u64, 0..500_000u64]) {
            let middles: Vec<_> = unit.of(low + gap).halfway_to(unit.of(low)).collect();
            prop_assert_eq!(middles.is_empty(), gap < 2);
            for middle in middles {
                prop_assert!(low < middle.value && middle.value < low + gap);
                prop_assert_eq!(Quantity::parse(&middle.to_string()), Some(middle));
            }
        }

        #[test]
        fn simplifying_comes_to_an_end(unit in select(vec![Unit::Count, Unit::Span]), value in 0..DAY, choice in 0..99usize) {
            let next = |quantity: &Quantity| quantity.simpler().into_iter().rev().cycle().nth(choice);
            prop_assert!(std::iter::successors(Some(unit.of(value)), next).nth(50).is_none());
        }
    }
}
