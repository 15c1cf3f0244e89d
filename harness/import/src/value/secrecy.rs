//! The mark that a secret carries through evaluation.

use dlq_drill_core::secret::is_plain;

use super::Value;
use crate::unknown;

/// Whether a value is a [secret](crate::secret), or was made of one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secrecy {
    #[default]
    Public,
    /// From a place that holds secrets among other settings, such as `.env`. A number or a plain word
    /// from there is not taken for one.
    Presumed,
    /// By `NoEcho` or `sensitive`.
    Declared,
}

impl Value {
    pub fn secrecy(&self) -> Secrecy {
        self.secrecy
    }

    /// Whether any part of it is a secret.
    pub fn is_secret(&self) -> bool {
        self.secrecy > Secrecy::Public
    }

    /// A single value with that `secrecy`, unless there is nothing in it to keep secret.
    pub fn as_secret(&self, secrecy: Secrecy) -> Self {
        let known =
            || self.spelt().map(|text| unknown::shown(&text).replace('…', "")).unwrap_or_default();
        let is_secret = match secrecy {
            Secrecy::Public => false,
            Secrecy::Presumed => !is_plain(&known()),
            Secrecy::Declared => !known().is_empty(),
        };
        Self {
            secrecy: if is_secret { secrecy.max(self.secrecy) } else { self.secrecy },
            ..self.clone()
        }
    }

    /// A single value as text, if all of it is known and may be written down.
    pub fn public_text(&self) -> Option<String> {
        self.text().filter(|_| !self.is_secret())
    }
}
