//! Which shards a stream has at which time, which of them a record goes to, and what each is called.
//!
//! Shards are numbered in the order in which they open, and a closed one keeps its number. With
//! `parallelization`, each of a shard's lanes is a shard here.

use std::ops::{Range, RangeInclusive};

use dlq_drill_core::scenario::spec::{Sharding, StreamKind};
use dlq_drill_core::time::{EPOCH, Millis};

/// What comes before a sequence number's shard, and after its position. Kinesis's then have 56 digits,
/// so that neighbours are one number to code that reads them as floating point.
const KINESIS_DIGITS: (&str, &str) = ("49660176537512985430", "731204496285417474");
const DYNAMODB_DIGITS: (&str, &str) = ("44", "50439091");
const SHARD_DIGITS: usize = 6;
const POSITION_DIGITS: usize = 12;

#[derive(Debug)]
pub(super) struct Layout {
    kind: StreamKind,
    lanes: usize,
    /// Each with the number of its first shard.
    generations: Vec<(usize, Sharding)>,
}

/// The lowest hash key of one of `count` equal shards.
fn first_hash(shard: u128, count: u128) -> u128 {
    shard * (u128::MAX / count) + shard * (u128::MAX % count + 1) / count
}

impl Layout {
    pub fn new(kind: StreamKind, shardings: Vec<Sharding>, lanes: u32) -> Self {
        let mut next = 0;
        let numbered = shardings.into_iter().map(|sharding| {
            let first = next;
            next += (sharding.shards * lanes) as usize;
            (first, sharding)
        });
        Self { kind, lanes: lanes as usize, generations: numbered.collect() }
    }

    /// All that it will ever have.
    pub fn count(&self) -> usize {
        self.shards_of(self.generations.len() - 1).end
    }

    /// How many have been opened by `time`.
    pub fn count_at(&self, time: Millis) -> usize {
        self.open_at(time).end
    }

    pub fn open_at(&self, time: Millis) -> Range<usize> {
        self.shards_of(self.generation_at(time))
    }

    fn shards_of(&self, generation: usize) -> Range<usize> {
        let (first, Sharding { shards, .. }) = self.generations[generation];
        first..first + shards as usize * self.lanes
    }

    fn generation_at(&self, time: Millis) -> usize {
        self.generations.partition_point(|(_, sharding)| sharding.since <= time) - 1
    }

    fn generation_of(&self, shard: usize) -> usize {
        self.generations.partition_point(|(first, _)| *first <= shard) - 1
    }

    /// The index of the fault that opens `shard`.
    pub fn opened_by(&self, shard: usize) -> Option<usize> {
        self.generations[self.generation_of(shard)].1.fault
    }

    pub fn is_closed(&self, shard: usize, now: Millis) -> bool {
        self.generation_of(shard) < self.generation_at(now)
    }

    /// The shard of which `lane` is a part.
    pub fn real_shard(&self, lane: usize) -> usize {
        let (first, Sharding { shards, .. }) = self.generations[self.generation_of(lane)];
        first + (lane - first) % shards as usize
    }

    pub fn hashes(&self, shard: usize) -> RangeInclusive<u128> {
        let (first, Sharding { shards, .. }) = self.generations[self.generation_of(shard)];
        let (own, count) = ((self.real_shard(shard) - first) as u128, u128::from(shards));
        first_hash(own, count)..=if own + 1 == count {
            u128::MAX
        } else {
            first_hash(own + 1, count) - 1
        }
    }

    /// Where a record with this `hash` goes at `time`. Records of one `lane_key` share a lane.
    pub fn shard_for(&self, hash: u128, lane_key: usize, time: Millis) -> usize {
        let (first, Sharding { shards, .. }) = self.generations[self.generation_at(time)];
        let count = u128::from(shards);
        let near = (hash / (u128::MAX / count)).min(count - 1);
        let own = near - u128::from(hash < first_hash(near, count));
        first + own as usize + shards as usize * (lane_key % self.lanes)
    }

    /// Where an event of this `key` goes. At first that is the key's remainder, and later a child of that.
    pub fn shard_for_key(&self, key: u32, time: Millis) -> usize {
        let shards = self.generations[0].1.shards;
        if self.generations.len() == 1 {
            return key as usize % self.count();
        }
        let (own, rest) = (self.hashes((key % shards) as usize), key / shards);
        let step = (own.end() - own.start()) >> u32::BITS;
        // Half a step more keeps it clear of the edge between two children.
        let hash =
            own.start() + step * u128::from(rest.reverse_bits()) + step / 2 + (1 << u32::BITS);
        self.shard_for(hash, rest as usize, time)
    }

    fn overlapping(&self, shard: usize, others: Range<usize>) -> impl Iterator<Item = usize> {
        let own = self.hashes(shard);
        others.filter(move |other| {
            let theirs = self.hashes(*other);
            theirs.start() <= own.end() && own.start() <= theirs.end()
        })
    }

    pub fn parents(&self, shard: usize) -> impl Iterator<Item = usize> {
        let earlier = self.generation_of(shard).checked_sub(1);
        self.overlapping(shard, earlier.map_or(0..0, |generation| self.shards_of(generation)))
    }

    /// All that had any of its keys before it.
    pub fn ancestors(&self, shard: usize) -> impl Iterator<Item = usize> {
        self.overlapping(shard, 0..self.shards_of(self.generation_of(shard)).start)
    }

    /// Those that follow it, if it is ever closed.
    pub fn children(&self, shard: usize) -> impl Iterator<Item = usize> {
        let later = Some(self.generation_of(shard) + 1).filter(|it| *it < self.generations.len());
        self.overlapping(shard, later.map_or(0..0, |generation| self.shards_of(generation)))
    }

    pub fn shard_id(&self, shard: usize) -> String {
        match self.kind {
            StreamKind::Kinesis => format!("shardId-{shard:012}"),
            StreamKind::Dynamodb => {
                let opened_at = EPOCH + self.generations[self.generation_of(shard)].1.since;
                format!("shardId-{opened_at:020}-{shard:08}")
            }
        }
    }

    /// The reverse of [`Layout::shard_id`].
    pub fn shard_called(&self, id: &str) -> Option<usize> {
        let shard = id.rsplit('-').next()?.parse().ok().filter(|shard| *shard < self.count())?;
        (self.shard_id(shard) == id).then_some(shard)
    }

    fn digits(&self) -> (&'static str, &'static str) {
        if self.kind == StreamKind::Kinesis { KINESIS_DIGITS } else { DYNAMODB_DIGITS }
    }

    pub fn sequence_number(&self, shard: usize, position: usize) -> String {
        // `format!` pads one character at a time, and every record that is read needs this.
        const ONE: u64 = 10_u64.pow((SHARD_DIGITS + POSITION_DIGITS) as u32);
        let own =
            (ONE + shard as u64 * 10_u64.pow(POSITION_DIGITS as u32) + position as u64).to_string();
        let (before, after) = self.digits();
        [before, &own[1..], after].concat()
    }

    /// The position in `shard` of the first record that has `number` or a later one, or with `is_after` a
    /// later one. None if the number is not of that shard.
    pub fn position_of(&self, shard: usize, number: &str, is_after: bool) -> Option<usize> {
        let (before, after) = self.digits();
        let (own, rest) = number.strip_prefix(before)?.split_at_checked(SHARD_DIGITS)?;
        let (position, rest) = rest.split_at_checked(POSITION_DIGITS)?;
        (own.parse() == Ok(shard) && rest.len() == after.len()).then_some(())?;
        Some(
            position.parse::<usize>().ok()?
                + usize::from(rest > after || (is_after && rest == after)),
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn resharded(first: u32, then: u32, lanes: u32) -> Layout {
        let shardings = [(0, first), (1000, then)].map(|(since, shards)| Sharding {
            since,
            shards,
            fault: None,
        });
        Layout::new(StreamKind::Kinesis, shardings.into(), lanes)
    }

    #[test]
    fn two_shards_part_at_half_of_the_hash_keys_and_each_has_two_children() {
        let layout = resharded(2, 4, 1);
        assert_eq!(
            [layout.hashes(0), layout.hashes(1)],
            [0..=(1 << 127) - 1, 1 << 127..=u128::MAX]
        );
        assert_eq!(layout.children(1).collect::<Vec<_>>(), [4, 5]);
        assert_eq!(layout.parents(3).collect::<Vec<_>>(), [0]);
    }

    #[test]
    fn a_sequence_number_has_the_real_length_and_leads_back_to_its_record() {
        let layout = resharded(2, 4, 1);
        let [number, next] = [7, 8].map(|position| layout.sequence_number(1, position));
        assert_eq!((number.len(), number.parse::<f64>()), (56, next.parse()));
        assert_eq!(
            [false, true].map(|is_after| layout.position_of(1, &number, is_after)),
            [Some(7), Some(8)]
        );
        assert_eq!(layout.position_of(0, &number, false), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_key_goes_to_its_remainder_and_then_to_a_child_of_that(
            first in 1..9_u32, more in 1..9_u32, lanes in 1..4_u32, key in 0..500_u32, hash: u128,
        ) {
            let layout = resharded(first, first + more.min(first), lanes);
            let [old, new] = [0, 1000].map(|time| layout.shard_for_key(key, time));
            prop_assert_eq!(old, (key % (first * lanes)) as usize);
            prop_assert!(layout.children(old).any(|child| child == new));
            prop_assert!(layout.parents(new).count() <= 2 * lanes as usize);
            prop_assert!(layout.hashes(layout.shard_for(hash, 0, 1000)).contains(&hash));
        }
    }
}
