//! One random stream for each fault and actor, so that removing one does not reshuffle the rest.
//!
//! With a single generator, every draw would depend on all the draws before it, and a search could
//! not drop one fault from a failing scenario and expect the same failure. Here a stream's seed is
//! a hash of the run's seed and of what the stream is for.

use std::hash::{Hash, Hasher};

use xxhash_rust::xxh3::Xxh3;

/// The seed of the stream that `purpose` names within a run.
pub fn derive(seed: u64, purpose: impl Hash) -> u64 {
    let mut hash = Xxh3::with_seed(seed);
    purpose.hash(&mut hash);
    hash.finish()
}

/// A generator for `purpose`, which no other purpose's draws disturb.
pub fn stream(seed: u64, purpose: impl Hash) -> fastrand::Rng {
    fastrand::Rng::with_seed(derive(seed, purpose))
}

/// The draw numbered `index` from the stream `seed`, without making those before it.
pub fn draw(seed: u64, index: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&index.to_le_bytes(), seed)
}
