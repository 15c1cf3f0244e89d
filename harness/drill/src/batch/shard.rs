//! Splitting work among machines that never talk, and telling afterwards whether all of it was done.
//!
//! Every machine lists the same items and takes every Nth, so none needs to be told which are its
//! own. Each result is stored with a [`Part`], whose hash names the whole work. `report` groups
//! results by that hash and counts them, so that a machine which never ran shows as a gap and not
//! as a pass.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use dlq_drill_core::text::listed;
use serde::{Deserialize, Serialize};

const MOST_SHARDS: u64 = 1000;

/// Takes every `count`th item, from the one numbered `number`. Both are counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Shard {
    pub number: u64,
    pub count: u64,
}

impl Shard {
    /// The work when it is not split.
    pub const WHOLE: Self = Self { number: 1, count: 1 };

    pub fn has(self, item: u64) -> bool {
        item % self.count == self.number % self.count
    }

    /// The numbers of its items, out of `total`.
    pub fn items(self, total: u64) -> impl Iterator<Item = u64> + Send {
        (self.number..=total).step_by(self.count as usize)
    }
}

/// Why a text is not a shard.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ShardError {
    #[error("there is no shard {number} among {count}; number them from 1 to {count}")]
    NoSuchShard { number: u64, count: u64 },
    #[error("the number of shards must be from 1 to {MOST_SHARDS}")]
    CountOutOfRange,
    #[error("write it like 2/4, for the second of four")]
    Malformed,
}

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let read = |text: &str| text.trim().parse::<u64>().ok();
        match text.split_once('/').and_then(|(number, count)| read(number).zip(read(count))) {
            // Kubernetes counts from 0 and CI systems from 1, and either way each shard comes once.
            Some((0, count @ 1..=MOST_SHARDS)) => Ok(Self { number: count, count }),
            Some((number, count @ 1..=MOST_SHARDS)) if number <= count => {
                Ok(Self { number, count })
            }
            Some((number, count @ 1..=MOST_SHARDS)) => {
                Err(ShardError::NoSuchShard { number, count })
            }
            Some(_) => Err(ShardError::CountOutOfRange),
            None => Err(ShardError::Malformed),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = ShardError;

    fn try_from(text: String) -> Result<Self, ShardError> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

/// What a shard's results say of the work that they belong to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub shard: Shard,
    /// A hash of the work, which is the same for all of its shards.
    pub whole: String,
    /// How many scenarios or runs there are in all.
    pub total: u64,
}

impl Part {
    /// `work` is all that decides the results. The version is hashed too, since another version may
    /// make other runs of the same work.
    pub fn new(shard: Shard, total: u64, work: impl std::hash::Hash) -> Self {
        let hash = dlq_drill_core::random::derive(
            0,
            (work, total, shard.count, env!("CARGO_PKG_VERSION")),
        );
        Self { shard, whole: format!("{hash:016x}"), total }
    }

    /// The shards of this work that have items, and for which `is_done` is false, in words.
    pub fn missing(&self, is_done: impl Fn(Shard) -> bool) -> Option<String> {
        let count = self.shard.count;
        let shards = (1..=count.min(self.total)).map(|number| Shard { number, count });
        let missing: Vec<String> =
            shards.filter(|shard| !is_done(*shard)).map(Into::into).collect();
        if count == 1 {
            return missing.first().map(|_| "some of the work is missing; run it again".into());
        }
        let (noun, verb) = if missing.len() > 1 { ("shards", "are") } else { ("shard", "is") };
        (!missing.is_empty()).then(|| {
            format!(
                "{noun} {} {verb} missing or incomplete; run each with the same files and options, and give `report` every folder",
                listed(missing)
            )
        })
    }
}

/// What is missing from each sharded run, given the part and the name of each result.
pub(crate) fn gaps<'a>(results: impl Iterator<Item = (&'a Part, &'a str)>) -> Vec<String> {
    /// The results that were found of one sharded run.
    struct Found<'a> {
        part: &'a Part,
        names_by_shard: BTreeMap<u64, BTreeSet<&'a str>>,
    }

    let mut runs = BTreeMap::<&str, Found<'_>>::new();
    for (part, name) in results {
        let found =
            runs.entry(&part.whole).or_insert(Found { part, names_by_shard: BTreeMap::new() });
        found.names_by_shard.entry(part.shard.number).or_default().insert(name);
    }
    let gap = |Found { part, names_by_shard }| {
        let found = |shard: Shard| names_by_shard.get(&shard.number).map_or(0, BTreeSet::len);
        part.missing(|shard| shard.items(part.total).nth(found(shard)).is_none())
    };
    runs.into_values().filter_map(gap).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_item_is_in_one_shard_whether_they_count_from_0_or_1(total in 0..50u64, count in 1..9u64, first in 0..2u64) {
            let shard = |number| format!("{number}/{count}").parse::<Shard>().unwrap();
            let mut items: Vec<u64> = (first..first + count).flat_map(|number| shard(number).items(total)).collect();
            items.sort_unstable();
            prop_assert_eq!(items, Vec::from_iter(1..=total));
        }
    }
}
