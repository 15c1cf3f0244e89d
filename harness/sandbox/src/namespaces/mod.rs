//! A network of its own for each program, in which every address is loopback and leads to the drill.
//!
//! The program's process enters new namespaces just before it executes (`entry`), opens the drill's
//! sockets there, and passes them out. The drill stays outside, and accepts on them. A connection to
//! any other port is refused by the kernel, and raw sockets show the refusal (`packets`).

mod entry;
mod netlink;
mod packets;

use std::collections::VecDeque;
use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use socket2::{Domain, SockAddr, Socket, Type};
use tokio::process::{Child, Command};

use crate::attempt::Attempt;
use crate::network::Gate;
use crate::plan::Rules;
use crate::resolver;
use entry::{Entry, Wanted};
use packets::Packet;

const RESOLV_CONF: &str = "nameserver 127.0.0.1\nsearch .\n";

/// One of the sockets by which the drill sees into a program's network.
enum Source {
    Listener(TcpListener),
    Resolver(UdpSocket),
    Sink(UdpSocket),
    Watcher(packets::Kind, UdpSocket),
    /// Stands in the place of the machine's socket at this path.
    Decoy(PathBuf, Socket),
}

struct Namespace {
    rules: Arc<Rules>,
    sources: Vec<Source>,
}

/// Takes each step of a start once, for a program that does nothing.
pub fn probe() -> io::Result<()> {
    let wanted = [Wanted::Tcp(80), Wanted::Udp(resolver::PORT)].into_iter().chain(watchers());
    let mounts = [(Path::new("/dev/null"), Path::new("/dev/null"))];
    let mut command = std::process::Command::new("/bin/sh");
    let passed = Entry::new(wanted.collect(), &mounts)?.attach(command.args(["-c", ":"]))?;
    let status = command.env_clear().status()?;
    drop(command);
    passed.receive()?;
    if status.success() { Ok(()) } else { Err(io::Error::other(format!("a shell gave {status}"))) }
}

fn watchers() -> impl Iterator<Item = Wanted> {
    packets::Kind::ALL.into_iter().map(Wanted::Raw)
}

/// A listener for each foreign socket that a program has no business with, by the path of the foreign one.
fn decoys(rules: &Rules) -> io::Result<&[(PathBuf, Socket)]> {
    if let Some(decoys) = rules.decoys.get() {
        return Ok(decoys);
    }
    let mut decoys = Vec::new();
    for foreign in rules.foreign.iter().filter(|foreign| foreign.is_file() && !foreign.is_optional)
    {
        let kind = if foreign.takes_datagrams { Type::DGRAM } else { Type::STREAM };
        let listener = Socket::new(Domain::UNIX, kind.nonblocking(), None)?;
        listener.bind(&SockAddr::unix(decoy_path(rules, decoys.len()))?)?;
        if !foreign.takes_datagrams {
            listener.listen(1)?;
        }
        decoys.push((foreign.path.clone(), listener));
    }
    std::fs::write(rules.folder.path().join("resolv.conf"), RESOLV_CONF)?;
    Ok(rules.decoys.get_or_init(|| decoys))
}

fn decoy_path(rules: &Rules, index: usize) -> PathBuf {
    rules.folder.path().join(format!("decoy-{index}"))
}

pub fn spawn(command: &mut Command, rules: &Arc<Rules>) -> io::Result<(Child, Box<dyn Gate>)> {
    let decoys = decoys(rules)?;
    let mut mounts = vec![(rules.folder.path().join("resolv.conf"), Path::new("/etc/resolv.conf"))];
    let mut sources = Vec::new();
    for (index, (path, listener)) in decoys.iter().enumerate() {
        mounts.push((decoy_path(rules, index), path));
        sources.push(Source::Decoy(path.clone(), listener.try_clone()?));
    }
    let optional = rules.foreign.iter().filter(|foreign| foreign.is_optional);
    mounts.extend(optional.map(|foreign| ("/dev/null".into(), &*foreign.path)));

    let listeners = rules.tcp_ports.iter().copied().map(Wanted::Tcp);
    let udp = rules.udp_ports.iter().copied().chain([resolver::PORT]).map(Wanted::Udp);
    let entry = Entry::new(watchers().chain(udp).chain(listeners).collect(), &mounts)?;
    let passed = entry.attach(command.as_std_mut())?;
    let child = command.spawn()?;
    for (wanted, socket) in passed.receive()? {
        sources.push(Source::new(wanted, socket)?);
    }
    Ok((child, Box::new(Namespace { rules: rules.clone(), sources })))
}

impl Source {
    fn new(wanted: Wanted, socket: OwnedFd) -> io::Result<Self> {
        Ok(match wanted {
            Wanted::Tcp(_) => Self::Listener(socket.into()),
            Wanted::Udp(resolver::PORT) => Self::Resolver(socket.into()),
            Wanted::Udp(_) => Self::Sink(socket.into()),
            Wanted::Raw(kind) => Self::Watcher(kind, kind.watcher(socket)?),
        })
    }
}

impl Gate for Namespace {
    fn files(&self) -> Vec<RawFd> {
        let file = |source: &Source| match source {
            Source::Listener(socket) => socket.as_raw_fd(),
            Source::Resolver(socket) | Source::Sink(socket) | Source::Watcher(_, socket) => {
                socket.as_raw_fd()
            }
            Source::Decoy(_, socket) => socket.as_raw_fd(),
        };
        self.sources.iter().map(file).collect()
    }

    fn take(&mut self, index: usize, attempts: &mut VecDeque<Attempt>) -> io::Result<()> {
        let Rules { names, tcp_ports, .. } = &*self.rules;
        let mut bytes = [0; resolver::LARGEST_QUERY];
        attempts.extend(match &self.sources[index] {
            Source::Listener(listener) => {
                let (stream, _) = listener.accept()?;
                let destination = names.destination(stream.local_addr()?);
                Some(Attempt::Connection(stream, destination))
            }
            Source::Resolver(socket) => {
                let (length, client) = socket.recv_from(&mut bytes)?;
                resolver::answer(names, &bytes[..length]).map(|(reply, attempt)| {
                    // The program may have gone.
                    let _ = socket.send_to(&reply, client);
                    attempt
                })
            }
            Source::Sink(socket) => {
                socket.recv(&mut bytes)?;
                let address = (Ipv4Addr::LOCALHOST, socket.local_addr()?.port());
                Some(Attempt::Datagram(names.destination(address.into())))
            }
            Source::Watcher(kind, socket) => {
                let (length, sender) = socket.recv_from(&mut bytes)?;
                let at = |port| names.destination((sender.ip(), port).into());
                match kind.read(&bytes[..length]) {
                    Some(Packet::Accepted(port)) if tcp_ports.contains(&port) => None,
                    Some(Packet::Accepted(port)) if at(port).is_local => {
                        Some(Attempt::OwnServer(port))
                    }
                    // A program that listens on every address has taken a call meant for another host.
                    Some(Packet::Accepted(port) | Packet::Refused(port)) => {
                        Some(Attempt::Refused(at(port)))
                    }
                    Some(Packet::Unreachable(port)) => Some(Attempt::Datagram(at(port))),
                    None => None,
                }
            }
            Source::Decoy(path, listener) => {
                match listener.r#type()? {
                    Type::DGRAM => drop((&*listener).read(&mut bytes)?),
                    _ => drop(listener.accept()?),
                }
                Some(Attempt::UnixSocket(path.clone()))
            }
        });
        Ok(())
    }
}
