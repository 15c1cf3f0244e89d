//! A scenario as a tree of `dlq-drill-text`, and the settings that change one.

pub mod problem;
mod set;

pub use dlq_drill_text::parse::strict as parse;
pub use dlq_drill_text::{Key, Node, Value, as_json, write};
pub use set::apply;
pub(crate) use set::edited;
