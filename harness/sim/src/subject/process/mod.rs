//! The user's own programs, in any language, as real processes on loopback sockets.
//!
//! Each process gets sockets of its own, which is how its calls are told from another's. Each module
//! here imports only those before it:
//!
//! 1. `command`, `group`: the command line and variables, and the killing of all that it starts.
//! 2. `monitor`: what all the processes of one actor share, and when they are past hope.
//! 3. `attention`, `polls`, `runtime_api`: whether it is waiting, and its long polls and invocations.
//! 4. `session`, `proxy`, `sockets`: the drill as one process sees it.
//! 5. `supervisor`, `launcher`: one process from its start to its end.
//! 6. `environments`: the pool of processes behind one Lambda function.
//! 7. `servers`: the commands that set up and look into the user's own servers.

mod attention;
mod command;
mod environments;
mod group;
mod launcher;
mod monitor;
mod polls;
mod proxy;
mod runtime_api;
mod servers;
mod session;
mod sockets;
mod supervisor;

pub use command::locate;
pub(crate) use environments::Environments;
pub(crate) use launcher::{Host, Launcher};
pub(crate) use monitor::Role;
pub(crate) use runtime_api::FunctionError;
pub(crate) use servers::Servers;
