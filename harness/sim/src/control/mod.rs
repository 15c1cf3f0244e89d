//! What keeps a run going, and what cuts it short.

mod abort;
mod activity;
pub mod interrupt;
mod output;
mod skipping;

pub use abort::Abort;
pub(crate) use activity::{Activity, Busy};
pub use output::{Line, Output};
pub use skipping::Reason;
pub(crate) use skipping::{Hold, Skipping};
