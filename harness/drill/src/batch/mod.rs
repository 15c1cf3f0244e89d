//! Many drills at once: finding their files, running them side by side, and sharing them out between
//! machines.
//!
//! The rule throughout is that how work is divided changes no answer. [`catalogue`] lists scenarios
//! in a fixed order, [`parallel`] gives results back in that order, and [`shard`] splits by
//! position in it.

pub(crate) mod catalogue;
pub(crate) mod parallel;
pub(crate) mod shard;
