//! A network that is left open: the drill listens on loopback, and sees nothing else.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;

use crate::attempt::Attempt;
use crate::network::Gate;
use crate::plan::Rules;

pub struct Open {
    rules: Arc<Rules>,
    listeners: Vec<TcpListener>,
}

impl Open {
    /// Listens on ports that no other program has, and gives their numbers.
    pub fn new(rules: &Arc<Rules>) -> io::Result<(Self, Vec<u16>)> {
        let (mut listeners, mut ports) = (Vec::new(), Vec::new());
        for _ in &rules.own_ports {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            listener.set_nonblocking(true)?;
            ports.push(listener.local_addr()?.port());
            listeners.push(listener);
        }
        Ok((Self { rules: rules.clone(), listeners }, ports))
    }
}

impl Gate for Open {
    fn files(&self) -> Vec<RawFd> {
        self.listeners.iter().map(AsRawFd::as_raw_fd).collect()
    }

    fn take(&mut self, index: usize, attempts: &mut VecDeque<Attempt>) -> io::Result<()> {
        let (stream, _) = self.listeners[index].accept()?;
        let destination = self.rules.names.destination(stream.local_addr()?);
        attempts.push_back(Attempt::Connection(stream, destination));
        Ok(())
    }
}
