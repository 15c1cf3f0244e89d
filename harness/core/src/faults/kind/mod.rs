//! What a kind of fault has to say for itself, and the words that it has for saying it.
//!
//! A fault's file imports all of this and nothing from the kernel, the ledger or the search. Each
//! of those asks its question through one method of [`Kind`].

mod checks;
mod draw;
mod effect;
mod fingerprint;
mod keys;

pub use checks::{Checks, Named};
pub use draw::{Draw, Offer};
pub use effect::{Arrival, Disruption, Effect, Refused, ReplyHarm};
pub use fingerprint::Fingerprint;
pub use keys::{Keys, OneOrList, Reach, Scope, Window};
pub(crate) use keys::{call_fault, fault};

use crate::units::Name;

/// One kind of fault. The macros `fault!` and `call_fault!` declare its struct and its [`Keys`].
pub trait Kind: Keys {
    /// What it does to the calls that it hits, with fresh state for one run. None for a fault that
    /// is not about calls.
    fn effect(&self) -> Option<Effect>;

    /// Adds the values of the keys that its own file declares. See [`Fingerprint`].
    fn own_keys(&self, keys: Fingerprint) -> Fingerprint;

    /// Chooses values for its keys, for a search.
    fn draw(draw: &mut dyn Draw, offer: &Offer<'_>)
    where
        Self: Sized;

    /// Whether a search should try it on this pipeline.
    fn can_meet(offer: &Offer<'_>) -> bool
    where
        Self: Sized,
    {
        offer.has_calls
    }

    /// Refuses values of its own keys. The window and the scope are checked for it.
    fn check(&self, _checks: &mut dyn Checks) {}

    /// What it makes impossible for as long as it lasts, if anything.
    fn disruption(&self) -> Option<Disruption<'_>> {
        None
    }

    /// What it is aimed at, for reports.
    fn target(&self) -> Option<&Name> {
        self.scope().map(|scope| scope.target)
    }

    /// The calls that its effect is offered.
    fn calls(&self) -> Option<Scope<'_>> {
        self.scope()
    }
}
