//! A program's TCP connections: to the drill, to itself, or refused.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use rustix::io::Errno;

use super::calls::Answer;
use super::sockets::{Held, SocketId};
use crate::attempt::{Attempt, Destination};

pub struct Streams {
    /// Every connection to the drill is made to this, whatever it was meant for.
    pub door: TcpListener,
    /// What each connection at the door was meant for, by the port that it comes from.
    expected: HashMap<u16, Destination>,
    /// The sockets that have been connected to the door.
    connected: HashSet<SocketId>,
    /// Where the program listens.
    own_servers: Vec<SocketAddr>,
}

impl Streams {
    pub fn new() -> io::Result<Self> {
        let door = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        door.set_nonblocking(true)?;
        Ok(Self {
            door,
            expected: HashMap::new(),
            connected: HashSet::new(),
            own_servers: Vec::new(),
        })
    }

    pub fn is_connected(&self, id: SocketId) -> bool {
        self.connected.contains(&id)
    }

    pub fn listen(&mut self, held: &Held, backlog: i32) -> io::Result<Answer> {
        held.socket.listen(backlog)?;
        self.own_servers.push(held.address()?);
        Ok(Answer::Return(0))
    }

    pub fn is_own_server(&self, destination: &Destination) -> bool {
        let tried = destination.address;
        let takes = |own: &SocketAddr| {
            let ip = own.ip().to_canonical();
            let is_reached = ip == tried.ip()
                || tried.ip().is_unspecified()
                || (ip.is_unspecified() && (ip.is_ipv6() || tried.is_ipv4()));
            own.port() == tried.port() && is_reached
        };
        destination.is_local && self.own_servers.iter().any(takes)
    }

    /// Connects the program's socket to the door.
    pub fn divert(&mut self, id: SocketId, held: &Held, to: Destination) -> io::Result<Answer> {
        let answer = match held.socket.connect(&held.loopback(self.door.local_addr()?.port())?) {
            Ok(()) => Answer::Return(0),
            Err(error) if Errno::from_io_error(&error) == Some(Errno::INPROGRESS) => {
                Answer::Fail(Errno::INPROGRESS)
            }
            Err(error) => return Err(error),
        };
        self.expected.insert(held.port()?, to);
        self.connected.insert(id);
        Ok(answer)
    }

    /// None for a connection from some other process of the machine's.
    pub fn accept(&mut self) -> io::Result<Option<Attempt>> {
        let (stream, from) = self.door.accept()?;
        Ok(self.expected.remove(&from.port()).map(|to| Attempt::Connection(stream, to)))
    }
}
