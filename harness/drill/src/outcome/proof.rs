//! What a rerun with a fix showed, as a result stores it.

use serde::{Deserialize, Serialize};

use crate::Measure;

/// What a drill showed when it was run again with a fix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Proof {
    /// The result in a few words, like "0 of 600 are lost".
    pub summary: String,
    /// The fates and the bounded measures that the fix changed.
    pub measures: Vec<Difference>,
    /// The fix as a unified diff of the scenario's file, if it can be written into that.
    pub diff: Option<String>,
}

/// One measure without a fix and with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Difference {
    /// What is measured.
    pub measure: Measure,
    /// Its value as the scenario stands; none if it does not apply.
    pub before: Option<f64>,
    /// Its value with the fix.
    pub after: Option<f64>,
}

impl Difference {
    /// Before and after, for a person to read.
    pub(crate) fn spelt(&self) -> [String; 2] {
        [self.before, self.after]
            .map(|value| value.map_or("no value".into(), |value| self.measure.spell(value)))
    }
}
