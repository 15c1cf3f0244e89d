//! The bounds of a search for faults.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::faults::FaultKind;
use crate::faults::OneOrList;
use crate::time::HOUR;
use crate::units::{Name, Span};

/// What `dlq-drill search` may add to the file's faults.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SearchSettings {
    /// The kinds of fault. Default: all.
    #[schemars(with = "Option<OneOrList<FaultKind>>")]
    pub kinds: Option<Vec<FaultKind>>,
    /// The most faults in one run. Default: 4.
    pub max_faults: u32,
    /// The longest that one may last. Default: 1h.
    pub longest: Span,
    /// Places and actors to leave alone.
    #[schemars(with = "OneOrList<Name>")]
    pub spare: Vec<Name>,
}

impl Default for SearchSettings {
    fn default() -> Self {
        Self { kinds: None, max_faults: 4, longest: Span(HOUR), spare: Vec::new() }
    }
}
