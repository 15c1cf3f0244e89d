//! Many drills at once: finding their files, running them side by side, and sharing them out between
//! machines.

pub(crate) mod catalogue;
pub(crate) mod parallel;
pub(crate) mod shard;
