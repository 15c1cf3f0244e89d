//! What a program did on the network, and where it meant to go.

use std::fmt;
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;

/// One thing that a program did on the network.
#[derive(Debug)]
pub enum Attempt {
    /// It connected to one of the plan's ports, at any address. This is the other end.
    Connection(TcpStream, Destination),
    /// It tried to connect to another port, and was refused.
    Refused(Destination),
    /// It connected to a server of its own, on this port.
    OwnServer(u16),
    /// It sent a UDP datagram, which went nowhere.
    Datagram(Destination),
    /// It tried to connect to a server of the machine's, by this Unix socket, and did not reach it.
    UnixSocket(PathBuf),
    /// It asked DNS for the servers of this service, such as `_mongodb._tcp.example.com`, and got none.
    ServiceLookup(String),
    /// One of its calls was refused because the sandbox could not inspect it, for this reason.
    Unreadable(String),
    /// It waited for the sandbox, as for the answer to a look-up, and is now running again.
    Resumed,
}

/// Where a connection or a datagram was meant to go.
#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    /// The address that the program used.
    pub address: SocketAddr,
    /// All that it may have called that address, the likeliest first. A bare address is its own name.
    pub names: Vec<String>,
    /// Whether it meant this machine.
    pub is_local: bool,
}

impl Destination {
    /// The name that the program most likely used.
    pub fn name(&self) -> &str {
        &self.names[0]
    }

    /// The port that it asked for.
    pub fn port(&self) -> u16 {
        self.address.port()
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            name if name.contains(':') => write!(f, "[{name}]:{}", self.port()),
            name => write!(f, "{name}:{}", self.port()),
        }
    }
}
