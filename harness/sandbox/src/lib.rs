//! The surroundings of a program under drill: a closed network, a short environment, and an end.
//!
//! This crate is internal. Depend on `dlq-drill`, whose API is the one that stays compatible.
//!
//! It never knows a scenario or a service. It reports each [`Attempt`] that a program makes to reach
//! something, and the drill decides what that means. It guards against accidents, not against hostile
//! code. Each module imports only those before it:
//!
//! 1. `environment`, `group`, `folder`: a program's variables, its descendants, and a run's files.
//! 2. `authority`: the certificates that make any name reachable over HTTPS.
//! 3. `attempt`, `names`, `resolver`: where a program wanted to go, and the DNS server that tells us.
//! 4. `unix_sockets`, `plan`: the machine's own servers, and what one run lets through.
//! 5. `network`: the stream of one program's attempts, whatever the method.
//! 6. `open`, `namespaces`, `seccomp`: the three methods.
//! 7. `sandbox`: the choice of a method, and the start of a program.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux closes a network"))]

mod attempt;
#[cfg_attr(not(feature = "tls"), path = "no_authority.rs")]
mod authority;
pub mod environment;
mod folder;
mod group;
mod names;
#[cfg_attr(target_os = "linux", path = "namespaces/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod namespaces;
mod network;
mod open;
mod plan;
mod resolver;
mod sandbox;
#[cfg(target_os = "linux")]
mod seccomp;
mod unix_sockets;

#[cfg(not(target_os = "linux"))]
use namespaces as seccomp;

pub use attempt::{Attempt, Destination};
pub use authority::Authority;
pub use group::{Group, Members};
pub use network::Network;
pub use plan::Plan;
pub use sandbox::{CannotClose, Enclosure, Method, Sandbox};
