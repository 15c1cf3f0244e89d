//! A program's UDP: DNS queries are answered, and the rest goes nowhere.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use rustix::net::RecvFlags;

use super::sockets::Held;
use crate::attempt::Attempt;
use crate::names::Names;
use crate::resolver;

pub struct Datagrams {
    /// Every datagram is sent to this, whatever it was meant for.
    pub door: UdpSocket,
    /// What they were meant for, by the port that they come from.
    meant_for: HashMap<u16, SocketAddr>,
}

impl Datagrams {
    pub fn new() -> io::Result<Self> {
        let door = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        door.set_nonblocking(true)?;
        Ok(Self { door, meant_for: HashMap::new() })
    }

    /// Connects the program's socket to the door. That alone sends nothing, and so is no attempt.
    pub fn divert(&mut self, held: &Held, to: SocketAddr) -> io::Result<()> {
        held.socket.connect(&held.loopback(self.door.local_addr()?.port())?)?;
        self.meant_for.insert(held.port()?, to);
        Ok(())
    }

    /// Sends `query` from the program's socket to the door.
    pub fn ask(&mut self, held: &Held, query: &[u8], server: SocketAddr) -> io::Result<()> {
        held.socket.send_to(query, &held.loopback(self.door.local_addr()?.port())?)?;
        self.meant_for.insert(held.port()?, server);
        Ok(())
    }

    /// Deals with one datagram at the door.
    pub fn take(&self, names: &Names) -> io::Result<Option<Attempt>> {
        let mut bytes = [0; resolver::LARGEST_QUERY];
        let (length, from) = self.door.recv_from(&mut bytes)?;
        Ok(match self.meant_for.get(&from.port()) {
            Some(server) if server.port() == resolver::PORT => {
                resolver::answer(names, &bytes[..length]).map(|(reply, attempt)| {
                    // The program may have gone.
                    let _ = self.door.send_to(&reply, from);
                    attempt
                })
            }
            to => to.map(|to| Attempt::Datagram(names.destination(*to))),
        })
    }

    /// The DNS server that the program thinks that `held` talks to.
    pub fn name_server_of(&self, held: &Held) -> Option<SocketAddr> {
        let server = self.meant_for.get(&held.port().ok()?).copied();
        server.filter(|server| !held.is_stream && server.port() == resolver::PORT)
    }

    /// A reply that waits at `held`, if any does.
    pub fn reply_at(held: &Held, flags: u64) -> Option<Vec<u8>> {
        let flags = RecvFlags::from_bits_truncate(flags as u32) | RecvFlags::DONTWAIT;
        let mut bytes = [0; resolver::LARGEST_QUERY];
        let (length, _) = rustix::net::recv(&held.socket, &mut bytes, flags).ok()?;
        Some(bytes[..length].into())
    }
}
