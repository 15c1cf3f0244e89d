//! Whether a pattern of IAM's matches a name, when parts of either are known only at a deployment.

use crate::unknown::{self, Blank};

/// In this order, so that `min` is "and" and `max` is "or".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Truth {
    No,
    Maybe,
    Yes,
}

impl Truth {
    pub fn any(truths: impl IntoIterator<Item = Self>) -> Self {
        truths.into_iter().max().unwrap_or(Self::No)
    }

    pub fn not(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Maybe => Self::Maybe,
            Self::Yes => Self::No,
        }
    }
}

impl From<bool> for Truth {
    fn from(is_so: bool) -> Self {
        if is_so { Self::Yes } else { Self::No }
    }
}

/// The attribute that stands for a name which AWS makes up. It equals nothing but itself.
pub(super) const MADE_UP: &str = "made-up name";
/// Longer text is no ARN, and comparing it would take long.
const MOST_PARTS: usize = 2048;

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Letter(char),
    /// `*`.
    Any,
    /// `?`.
    One,
    /// It may be any text.
    Open(Blank),
    MadeUp(Blank),
}

fn parts(text: &str, has_wildcards: bool) -> Vec<Part> {
    let letter = |letter| match letter {
        '*' if has_wildcards => Part::Any,
        '?' if has_wildcards => Part::One,
        _ => Part::Letter(letter),
    };
    let blank = |blank| match &blank {
        Blank::Attribute(_, name) if name == MADE_UP => Part::MadeUp(blank),
        _ => Part::Open(blank),
    };
    unknown::pieces(text)
        .flat_map(|(known, it)| known.chars().map(letter).chain(it.map(blank)))
        .collect()
}

/// Whether the two can be read as the same text, if the parts that `stretch` may stand for any other parts.
fn meet(pattern: &[Part], name: &[Part], stretch: [fn(&Part) -> bool; 2]) -> bool {
    let mut reached = vec![vec![false; name.len() + 1]; pattern.len() + 1];
    reached[0][0] = true;
    for row in 0..=pattern.len() {
        for column in 0..=name.len() {
            if !reached[row][column] {
                continue;
            }
            let (own, theirs) = (pattern.get(row), name.get(column));
            if own.is_some_and(stretch[0]) || theirs.is_some_and(stretch[1]) {
                reached[(row + 1).min(pattern.len())][column] = true;
                reached[row][(column + 1).min(name.len())] = true;
            }
            if let Some((own, theirs)) = own.zip(theirs) {
                reached[row + 1][column + 1] |=
                    own == theirs || matches!((own, theirs), (Part::One, Part::Letter(_)));
            }
        }
    }
    reached[pattern.len()][name.len()]
}

/// Whether `pattern` matches all of `name`.
pub(super) fn text(pattern: &str, name: &str, has_wildcards: bool) -> Truth {
    let (pattern, name) = (parts(pattern, has_wildcards), parts(name, false));
    if pattern.len().max(name.len()) > MOST_PARTS {
        return Truth::Maybe;
    } else if meet(&pattern, &name, [|it| *it == Part::Any, |_| false]) {
        return Truth::Yes;
    }
    let is_open = |it: &Part| matches!(it, Part::Any | Part::Open(_));
    let is_made_up = |it: &Part| matches!(it, Part::MadeUp(_));
    // Nobody can spell out a made-up name, but a wildcard may cover one. One that is another's is never this.
    let could_meet = match (pattern.iter().any(is_made_up), pattern.contains(&Part::Any)) {
        (true, _) => !name.iter().any(is_made_up) && name.len() == 1 && is_open(&name[0]),
        (false, true) => {
            meet(&pattern, &name, [is_open, |it| matches!(it, Part::Open(_) | Part::MadeUp(_))])
        }
        (false, false) => !name.iter().any(is_made_up) && meet(&pattern, &name, [is_open, is_open]),
    };
    if could_meet { Truth::Maybe } else { Truth::No }
}

/// The same for a region or an account. One that the files leave open is taken to be the stack's own.
pub(super) fn location(pattern: &str, name: &str) -> Truth {
    if unknown::has_blanks(pattern) || unknown::has_blanks(name) {
        Truth::Yes
    } else {
        text(pattern, name, true)
    }
}

/// The same for an ARN.
pub(super) fn arn(pattern: &str, arn: &str, has_wildcards: bool) -> Truth {
    let fields = |text| str::splitn(text, 6, ':').collect::<Vec<_>>();
    let (mut own, theirs) = (fields(pattern), fields(arn));
    if has_wildcards && pattern.ends_with('*') && own[0] == "arn" {
        own.resize(6, "*");
    }
    match (&own[..], &theirs[..]) {
        (
            ["arn", _, service, region, account, name],
            ["arn", _, its_service, its_region, its_account, its_name],
        ) => {
            let place = location(region, its_region).min(location(account, its_account));
            text(service, its_service, true).min(place).min(text(name, its_name, has_wildcards))
        }
        _ => text(pattern, arn, has_wildcards),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Truth::*;
    use super::*;
    use crate::unknown::{Key, Unknown};

    fn spelt(text: &str) -> String {
        let made_up = |id: &str| {
            Blank::Attribute(Key { stack: String::new(), id: id.into() }, MADE_UP.into()).token()
        };
        let open = |why: &str| Blank::Unknown(Unknown::new(why)).token();
        text.replace('A', &made_up("a"))
            .replace('B', &made_up("b"))
            .replace('X', &open("x"))
            .replace('Y', &open("y"))
    }

    #[test]
    fn open_parts_leave_a_match_in_doubt_and_made_up_names_are_only_themselves() {
        for (pattern, name, truth) in [
            ("X-*", "X-orders", Yes),
            ("X-*", "Y-orders", Maybe),
            ("prod-orders", "X-orders", Maybe),
            ("X-mail", "X-orders", No),
            ("A", "A", Yes),
            ("A", "B", No),
            ("A*", "B", No),
            ("shop-*", "A", Maybe),
            ("orders", "A", No),
            ("X", "A", No),
            ("A", "X", Maybe),
            ("A", "q", No),
        ] {
            assert_eq!(text(&spelt(pattern), &spelt(name), true), truth, "{pattern} {name}");
        }
    }

    #[test]
    fn an_arn_is_matched_field_by_field() {
        let own = spelt("arn:aws:sqs:X:Y:orders");
        assert_eq!(arn("arn:aws:sqs:eu-west-2:111122223333:orders", &own, true), Yes);
        assert_eq!(arn("arn:aws:sqs:*", &own, true), Yes);
        assert_eq!(arn("arn:aws:sqs:eu-west-2:*", &own, true), Yes);
        assert_eq!(arn("arn:aws:sqs", &own, true), No);
        assert_eq!(arn("arn:aws:sqs:*", &own, false), No);
        assert_eq!(arn("arn:aws:sns:*:*:orders", &own, true), No);
        assert_eq!(arn("arn:aws:sqs:*:*:order?", &own, false), No);
        assert_eq!(arn("arn:aws:sqs:*:*:order*", &own, false), No);
        assert_eq!(arn("arn:aws:sqs:*:1:orders", "arn:aws:sqs:eu-west-2:2:orders", true), No);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_definite_answer_holds_whatever_the_open_parts_are(pattern in "[ab*?X]{0,5}", name in "[abXY]{0,4}", x in "[ab]{0,2}", y in "[ab]{0,2}") {
            let filled = |text: &str| text.replace('X', &x).replace('Y', &y);
            let regex = format!("^{}$", filled(&pattern).replace('?', ".").replace('*', ".*"));
            let is_match = regex::Regex::new(&regex).unwrap().is_match(&filled(&name));
            let truth = text(&spelt(&pattern), &spelt(&name), true);
            prop_assert!(truth == Maybe || truth == is_match.into(), "{truth:?}");
        }
    }
}
