//! A closed network where namespaces are not allowed, as in Docker and on Ubuntu.
//!
//! The program shares the machine's network, but the kernel stops each call by which it could reach
//! anything (`filter`), and the drill answers in its place (`supervisor`). A call that the drill does
//! not answer never happens.

mod calls;
mod datagrams;
mod filter;
mod memory;
mod sockets;
mod streams;
mod supervisor;

use std::io;
use std::sync::Arc;

use tokio::process::{Child, Command};

use crate::network::Gate;
use crate::plan::Rules;
use calls::Calls;
use supervisor::Supervisor;

/// Does `work` on a thread that has the filter. A filter cannot be removed, so that thread then ends.
fn filtered<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<(Calls, T)> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .spawn_scoped(scope, || Ok((Calls(filter::install()?), work()?)))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

pub fn probe() -> io::Result<()> {
    let (calls, ()) = filtered(|| Ok(()))?;
    if calls.can_give() { Ok(()) } else { Err(io::Error::other("it needs Linux 5.9 or later")) }
}

pub fn spawn(command: &mut Command, rules: &Arc<Rules>) -> io::Result<(Child, Box<dyn Gate>)> {
    let runtime = tokio::runtime::Handle::current();
    let (calls, child) = filtered(|| {
        let _inside = runtime.enter();
        command.spawn()
    })?;
    Ok((child, Box::new(Supervisor::new(rules, calls)?)))
}
