//! A virtual clock inside the programs under drill.
//!
//! This crate is internal. Depend on `dlq-drill`, whose API is the one that stays compatible.
//!
//! It carries a small library, built from `preload/`, which makes a program's clocks and waits follow
//! a [`Clock`]. The drill sets that, and asks a [`Watch`] whether the program is asleep and until when.
//!
//! 1. `board`: the memory that the two sides share.
//! 2. `program`: whether a program would follow the clock, and whether it needs the loader in `loader/`.
//! 3. `clock`, `mapping`: the drill's side of the board.
//! 4. `jumps`, `dating`: the list by which files' times follow the clock, and the drill's side of it.
//! 5. `thread`, `watch`: what Linux shows of a program and its descendants.

mod board;
#[cfg(has_library)]
mod clock;
#[cfg(has_library)]
mod dating;
#[cfg(has_library)]
mod jumps;
#[cfg(has_library)]
mod mapping;
mod program;
#[cfg(has_library)]
mod thread;
#[cfg(not(has_library))]
mod unsupported;
#[cfg(has_library)]
mod watch;

use std::time::Duration;

pub use program::obstacle;
#[cfg(not(has_library))]
pub use unsupported::{Clock, Watch};
#[cfg(has_library)]
pub use {clock::Clock, watch::Watch};

/// Why a program is not known to be asleep.
#[derive(Clone, Debug, PartialEq)]
pub enum Awake {
    /// Something has just started, ended or been woken.
    Changing,
    /// The thread of this name is running.
    Computing(String),
    /// It waits for a reply from something that is not the drill.
    Outside,
    /// The thread of this name waits for a time, or runs a program, that the library cannot see.
    Unseen(String),
}

/// The scenario time at which a sleeping program is next due to wake, if ever.
pub type Asleep = Option<Duration>;
