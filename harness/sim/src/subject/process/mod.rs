//! The user's own programs, in any language, as real processes on loopback sockets.
//!
//! Each process gets sockets of its own, which is how its calls are told from another's. Each module
//! here imports only those before it:
//!
//! 1. `command`, `group`: the command line and variables, and the killing of all that it starts.
//! 2. `monitor`: what all the processes of one actor share, and when they are past hope.
//! 3. `follower`, `stirring`, `pacer`: its clock, whether it is asleep, and the jumps that follow.
//! 4. `idling`: its polls on the virtual clock. `attention`, `polls`, `skew`: the real clock's rules.
//! 5. `runtime_api`, `session`, `proxy`, `sockets`: the drill as one process sees it.
//! 6. `supervisor`, `launcher`: one process from its start to its end.
//! 7. `environments`: the pool of processes behind one Lambda function.
//! 8. `servers`: the commands that set up and look into the user's own servers.

mod attention;
mod command;
mod environments;
mod follower;
mod group;
mod idling;
mod launcher;
mod monitor;
mod pacer;
mod polls;
mod proxy;
mod runtime_api;
mod servers;
mod session;
mod skew;
mod sockets;
mod stirring;
mod supervisor;

pub use command::{clock_obstacle, locate};
pub(crate) use environments::Environments;
pub(crate) use launcher::{Host, Launcher};
pub(crate) use monitor::Role;
pub(crate) use runtime_api::FunctionError;
pub(crate) use servers::Servers;
