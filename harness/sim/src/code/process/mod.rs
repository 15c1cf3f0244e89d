//! The user's own programs, in any language, as real processes in a closed network.
//!
//! Each process gets a network of its own, which is how its calls are told from another's. Each module
//! here imports only those before it:
//!
//! 1. `shell`, `telemetry`, `routes`, `refusals`, `surroundings`: what a run's programs may read and reach.
//! 2. `runtime_api`, `command`, `typescript`: Lambda's side of a runtime, a process's command line and variables, and bundling.
//! 3. `monitor`: what all the processes of one actor share, and when they are past hope.
//! 4. `process_clock`, `wake_on_io`, `pacer`: its clock, whether it is asleep, and the jumps that follow.
//! 5. `short_polls`: its polls on the virtual clock. `real_clock`: the rules for a program that has none.
//! 6. `session`, `proxy`, `visit`, `connections`: the drill as one process sees it.
//! 7. `supervisor`, `launcher`: one process from its start to its end.
//! 8. `environments`: the pool of processes behind one Lambda function.
//! 9. `servers`: the commands that set up and look into the user's own servers.

mod command;
mod connections;
mod environments;
mod launcher;
mod monitor;
mod pacer;
mod process_clock;
mod proxy;
mod real_clock;
mod refusals;
mod routes;
mod runtime_api;
mod servers;
mod session;
mod shell;
mod short_polls;
mod supervisor;
mod surroundings;
mod telemetry;
mod typescript;
mod visit;
mod wake_on_io;

pub use command::{PROBE, clock_obstacle, locate};
pub(crate) use environments::Environments;
pub use environments::{LONGEST_IDLE, LONGEST_LIFE};
pub(crate) use launcher::{Host, Launcher};
pub(crate) use monitor::Role;
pub(crate) use runtime_api::FunctionError;
pub(crate) use servers::Servers;
pub use shell::shell_secrets;
pub use surroundings::network_method;
pub use typescript::Bundles;
