//! What one run lets its programs do.

use std::io;
use std::path::PathBuf;

use crate::folder::Folder;
use crate::names::{IsRelayed, Names};
use crate::unix_sockets::{self, Foreign};

/// Where the drill's own ports start in a closed network: below those that Linux gives to clients.
const FIRST_OWN_PORT: u16 = 29100;

/// What the drill asks of a [`Sandbox`](crate::Sandbox).
pub struct Plan {
    /// How many ports the drill needs for itself. The sandbox chooses them.
    pub own_ports: usize,
    /// More ports on which a connection, to any address, is handed to the drill.
    pub tcp_ports: Vec<u16>,
    /// Ports on which a datagram is taken with no error.
    pub udp_ports: Vec<u16>,
    /// The machine's Unix sockets, or folders of them, that programs may use.
    pub unix_sockets: Vec<PathBuf>,
    /// Tells whether the drill passes connections to a name on to a real server.
    pub is_relayed: IsRelayed,
    /// Whether programs must trust real servers' certificates as well as the drill's.
    pub trusts_machine: bool,
}

/// A [`Plan`], made concrete for this machine. All the programs of a run share it.
pub struct Rules {
    pub folder: Folder,
    pub names: Names,
    /// The same for every program, so that one can pass a URL to another.
    pub own_ports: Vec<u16>,
    /// The plan's, and the drill's own.
    pub tcp_ports: Vec<u16>,
    pub udp_ports: Vec<u16>,
    pub foreign: Vec<Foreign>,
    /// What namespaces put in the place of foreign sockets, made for the first program.
    pub decoys: std::sync::OnceLock<Vec<(PathBuf, socket2::Socket)>>,
}

impl Rules {
    pub fn new(plan: Plan) -> io::Result<Self> {
        let free = (FIRST_OWN_PORT..).filter(|port| !plan.tcp_ports.contains(port));
        let own_ports: Vec<u16> = free.take(plan.own_ports).collect();
        let mut tcp_ports = [&own_ports[..], &plan.tcp_ports].concat();
        tcp_ports.sort_unstable();
        tcp_ports.dedup();
        Ok(Self {
            folder: Folder::new()?,
            names: Names::of_this_machine(plan.is_relayed),
            own_ports,
            tcp_ports,
            udp_ports: plan.udp_ports,
            foreign: unix_sockets::foreign(&plan.unix_sockets),
            decoys: Default::default(),
        })
    }
}
