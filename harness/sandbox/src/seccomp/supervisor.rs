//! What becomes of each call that the filter stops.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::path::Path;
use std::sync::Arc;

use rustix::io::Errno;
use socket2::Socket;

use super::calls::{Answer, Call, Calls};
use super::datagrams::Datagrams;
use super::memory::{Address, Buffer, Memory, Message};
use super::sockets::{Sockets, id_of};
use super::streams::Streams;
use crate::attempt::Attempt;
use crate::network::Gate;
use crate::plan::Rules;
use crate::resolver;

pub struct Supervisor {
    rules: Arc<Rules>,
    calls: Calls,
    sockets: Sockets,
    streams: Streams,
    datagrams: Datagrams,
    attempts: Vec<Attempt>,
}

impl Gate for Supervisor {
    fn files(&self) -> Vec<RawFd> {
        vec![
            self.streams.door.as_raw_fd(),
            self.datagrams.door.as_raw_fd(),
            self.calls.0.as_raw_fd(),
        ]
    }

    fn take(&mut self, index: usize, attempts: &mut VecDeque<Attempt>) -> io::Result<()> {
        match index {
            0 => attempts.extend(self.streams.accept()?),
            1 => attempts.extend(self.datagrams.take(&self.rules.names)?),
            _ => self.calls.next()?.iter().for_each(|call| self.answer(call)),
        }
        attempts.extend(self.attempts.drain(..));
        Ok(())
    }
}

impl Supervisor {
    pub fn new(rules: &Arc<Rules>, calls: Calls) -> io::Result<Self> {
        Ok(Self {
            rules: rules.clone(),
            calls,
            sockets: Sockets::default(),
            streams: Streams::new()?,
            datagrams: Datagrams::new()?,
            attempts: Vec::new(),
        })
    }

    /// A call that cannot be understood is refused, and the drill is told.
    fn answer(&mut self, call: &Call) {
        let answer = match call.number {
            libc::SYS_socket => self.socket(call),
            libc::SYS_connect => self.connect(call),
            libc::SYS_listen => Ok(self.listen(call)),
            libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg => self.send(call),
            _ => self.receive(call),
        };
        match answer {
            Ok(answer) => drop(self.calls.answer(call, answer)),
            Err(error) => {
                // Otherwise the cause was only that the thread had gone, or had been interrupted.
                if self.calls.answer(call, Answer::Fail(Errno::PERM)) {
                    self.attempts.push(Attempt::Unreadable(error.to_string()));
                }
            }
        }
    }

    fn socket(&mut self, call: &Call) -> io::Result<Answer> {
        let [family, flags, protocol, ..] = call.arguments.map(|argument| argument as i32);
        let kind = flags & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
        let is_stream = match (kind, protocol) {
            (libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => true,
            (libc::SOCK_DGRAM, 0 | libc::IPPROTO_UDP) => false,
            _ => return Ok(Answer::Fail(Errno::PROTONOSUPPORT)),
        };
        self.sockets.drop_closed();
        let socket = match Socket::new(family.into(), kind.into(), None) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::AFNOSUPPORT) => {
                return Ok(Answer::Fail(Errno::AFNOSUPPORT));
            }
            socket => socket?,
        };
        socket.set_nonblocking(flags & libc::SOCK_NONBLOCK != 0)?;
        let file = match self.calls.give(call, socket.as_fd(), flags & libc::SOCK_CLOEXEC != 0) {
            Ok(file) => file,
            // The program's own fault, such as too many open files.
            Err(error) => return Ok(failure(&error)),
        };
        self.sockets.keep(socket, is_stream, call.thread, file)?;
        Ok(Answer::Return(file.into()))
    }

    fn listen(&mut self, call: &Call) -> Answer {
        let held = id_of(call.thread, call.file()).ok().and_then(|id| self.sockets.remove(id));
        held.map_or(Answer::Proceed, |held| {
            self.streams.listen(&held, call.arguments[1] as i32).unwrap_or_else(|it| failure(&it))
        })
    }

    fn connect(&mut self, call: &Call) -> io::Result<Answer> {
        let [_, at, length, ..] = call.arguments;
        let address = match Memory::of(call.thread)?.address(Buffer { at, length })? {
            Address::Internet(address) => address,
            Address::Unix(path) => return Ok(self.reach_unix(call, &path)),
            Address::Other => return Ok(Answer::Proceed),
        };
        let Ok(id) = id_of(call.thread, call.file()) else { return Ok(Answer::Fail(Errno::BADF)) };
        let destination = self.rules.names.destination(address);
        match self.sockets.get(id) {
            Some(held) if !held.is_stream && self.takes_datagrams_at(address) => {
                Ok(Answer::Proceed)
            }
            Some(held) if !held.is_stream => {
                self.datagrams.divert(held, address).map(|()| Answer::Return(0))
            }
            // Some programs ask again, to see whether it has worked.
            None if self.streams.is_connected(id) => Ok(Answer::Return(0)),
            _ if self.streams.is_own_server(&destination) => {
                self.sockets.remove(id);
                self.attempts.push(Attempt::OwnServer(address.port()));
                Ok(Answer::Proceed)
            }
            Some(held) if self.rules.tcp_ports.contains(&address.port()) => {
                let answer = self.streams.divert(id, held, destination);
                self.sockets.remove(id);
                answer
            }
            Some(_) => {
                self.attempts.push(Attempt::Refused(destination));
                Ok(Answer::Fail(Errno::CONNREFUSED))
            }
            None => Err(io::Error::other("its socket was made by a process that has closed it")),
        }
    }

    fn reach_unix(&mut self, call: &Call, path: &Path) -> Answer {
        let file = Path::new(&format!("/proc/{}/cwd", call.thread)).join(path).canonicalize();
        let path = file.unwrap_or_else(|_| path.into());
        let Some(foreign) = self.rules.foreign.iter().find(|foreign| foreign.path == path) else {
            return Answer::Proceed;
        };
        self.attempts.extend((!foreign.is_optional).then_some(Attempt::UnixSocket(path)));
        Answer::Fail(Errno::CONNREFUSED)
    }

    fn takes_datagrams_at(&self, address: SocketAddr) -> bool {
        self.rules.names.destination(address).is_local
            && address.port() != 0
            && self.sockets.takes_datagrams_on(address.port())
    }

    fn send(&mut self, call: &Call) -> io::Result<Answer> {
        let [_, at, third, fourth, address_at, address_length] = call.arguments;
        let memory = Memory::of(call.thread)?;
        let (messages, flags) = match call.number {
            libc::SYS_sendto => {
                let address = Buffer { at: address_at, length: address_length };
                (vec![Message { address, parts: vec![Buffer { at, length: third }] }], fourth)
            }
            libc::SYS_sendmsg => (vec![memory.message(at)?], third),
            _ => {
                let each = (0..u64::from(third as u32)).map(|index| at + index * Message::NEXT);
                (each.map(|at| memory.message(at)).collect::<Result<_, _>>()?, fourth)
            }
        };
        let mut outgoing = Vec::new();
        for message in &messages {
            match memory.address(message.address)? {
                Address::Internet(to) => outgoing.push((message, to)),
                Address::Unix(path) => return Ok(self.reach_unix(call, &path)),
                Address::Other => {}
            }
        }
        if !outgoing.is_empty() && flags & libc::MSG_FASTOPEN as u64 != 0 {
            // That would open a connection. Programs go on to use `connect`.
            return Ok(Answer::Fail(Errno::OPNOTSUPP));
        } else if outgoing.iter().all(|(_, to)| self.takes_datagrams_at(*to)) {
            return Ok(Answer::Proceed);
        }
        let id = id_of(call.thread, call.file())?;
        if self.streams.is_connected(id) {
            // TCP ignores the address.
            return Ok(Answer::Proceed);
        }
        for (message, to) in outgoing {
            match self.sockets.get(id).filter(|_| to.port() == resolver::PORT) {
                Some(held) => {
                    let query = memory.gather(&message.parts, resolver::LARGEST_QUERY)?;
                    self.datagrams.ask(held, &query, to)?;
                }
                None => self.attempts.push(Attempt::Datagram(self.rules.names.destination(to))),
            }
        }
        let size = |message: &Message| message.parts.iter().map(|part| part.length).sum::<u64>();
        if call.number != libc::SYS_sendmmsg {
            return Ok(Answer::Return(size(&messages[0]) as i64));
        }
        for (index, message) in (0..).zip(&messages) {
            let sent = (size(message) as u32).to_ne_bytes();
            memory.write(at + index * Message::NEXT + Message::SENT, &sent)?;
        }
        Ok(Answer::Return(messages.len() as i64))
    }

    /// Resolvers drop a reply that is not from the server that they asked, so the drill hands it over
    /// itself, under that server's address.
    fn receive(&mut self, call: &Call) -> io::Result<Answer> {
        let [_, at, third, fourth, address_at, length_at] = call.arguments;
        let held = id_of(call.thread, call.file()).ok().and_then(|id| self.sockets.get(id));
        let Some((held, server)) =
            held.and_then(|held| Some((held, self.datagrams.name_server_of(held)?)))
        else {
            return Ok(Answer::Proceed);
        };
        while let Ok(attempt) = self.datagrams.take(&self.rules.names) {
            self.attempts.extend(attempt);
        }
        let is_plain = call.number == libc::SYS_recvfrom;
        let Some(reply) = Datagrams::reply_at(held, if is_plain { fourth } else { third }) else {
            return Ok(Answer::Proceed);
        };
        let memory = Memory::of(call.thread)?;
        let (parts, address_at, length_at) = if is_plain {
            (vec![Buffer { at, length: third }], address_at, length_at)
        } else {
            // No control messages, and after their length, no flags.
            memory.write(at + Message::CONTROL_LENGTH, &[0; 12])?;
            let message = memory.message(at)?;
            (message.parts, message.address.at, at + Message::ADDRESS_LENGTH)
        };
        if address_at != 0 {
            memory.write_address(address_at, length_at, server)?;
        }
        Ok(Answer::Return(memory.scatter(&parts, &reply)? as i64))
    }
}

fn failure(error: &io::Error) -> Answer {
    Answer::Fail(Errno::from_io_error(error).unwrap_or(Errno::INVAL))
}
