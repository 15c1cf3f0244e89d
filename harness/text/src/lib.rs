//! Users' files as text: decoding them, reading YAML and JSON into one tree, and editing them.
//!
//! This crate is internal. Depend on `dlq-drill`, whose API is the one that stays compatible.
//!
//! It knows nothing of AWS or of pipelines. Each module imports only those before it in this list:
//!
//! 1. [`words`] and [`file`](mod@file): wording for people, and a file's bytes as text.
//! 2. [`problem`]: a mistake, with its place and its fix.
//! 3. `tree`, [`parse`] and `de`: a tree that remembers where each node was written, how text
//!    becomes one, and how serde reads typed values from it.
//! 4. [`write`](mod@write) and [`edit`]: values as new text, and changes that keep a file's formatting.

#![allow(missing_docs, reason = "items are public for the sibling crates, not for users")]

mod de;
pub mod edit;
pub mod file;
pub mod parse;
pub mod problem;
mod tree;
pub mod words;
pub mod write;

pub use de::as_json;
pub use tree::{Key, Node, Value};

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
