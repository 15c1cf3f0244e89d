//! From YAML or JSON text to a tree, within limits on nesting and on what aliases copy.

mod json;
mod yaml;

pub use json::json;

use crate::Node;
use crate::problem::{Mark, Problem};

pub const MAX_DEPTH: usize = 100;
/// What a file's aliases may copy. A part is a key, a value, or 16 bytes of text.
pub const MAX_PARTS: usize = 2_000_000;

/// Reads the one YAML document in `text`, and refuses what is probably a slip: a key that is given
/// twice, a tag, or `<<` of anything but maps. Its marks refer to source number `source`.
pub fn strict(text: &str, source: usize) -> Result<Node, Problem> {
    yaml::document(text, source, None)
}

/// Reads a YAML file that was written for another tool, as such tools do. Of a key that is given
/// twice the last stands, and `!Name value` becomes the map `{ long_form("Name"): value }`.
pub fn lenient(text: &str, long_form: fn(&str) -> String) -> Result<Node, Problem> {
    yaml::document(text, 0, Some(long_form))
}

fn check_depth(depth: usize, mark: Mark) -> Result<(), Problem> {
    if depth <= MAX_DEPTH {
        return Ok(());
    }
    Err(Problem::new(mark, format!("the file is nested more than {MAX_DEPTH} deep"), "simplify it"))
}

#[cfg(test)]
mod tests;
