//! The drill's copies of a program's sockets.
//!
//! Docker does not let one process take a copy of another's file. So the drill makes each socket for
//! the program and keeps a copy, and can later connect it to somewhere else than the program asked.
//! A copy keeps its socket open, so it is dropped as soon as it is not needed.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::RawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use socket2::{SockAddr, Socket};

/// What tells one socket from another, in any process: its inode.
pub type SocketId = u64;

#[derive(Default)]
pub struct Sockets(HashMap<SocketId, Held>);

pub struct Held {
    pub socket: Socket,
    pub is_stream: bool,
    /// Where `/proc` last showed it among the program's files.
    seen_at: PathBuf,
}

fn inode(path: &Path) -> io::Result<SocketId> {
    Ok(path.metadata()?.ino())
}

/// The socket that `thread` has as `file`.
pub fn id_of(thread: u32, file: RawFd) -> io::Result<SocketId> {
    inode(format!("/proc/{thread}/fd/{file}").as_ref())
}

/// A thread may end, and leave its sockets to the rest of its process.
fn process_of(thread: u32) -> Option<u32> {
    let status = std::fs::read_to_string(format!("/proc/{thread}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("Tgid:"))?.trim().parse().ok()
}

impl Sockets {
    /// Keeps `socket`, which `thread` has been given as `file`.
    pub fn keep(
        &mut self,
        socket: Socket,
        is_stream: bool,
        thread: u32,
        file: RawFd,
    ) -> io::Result<()> {
        let seen_at = format!("/proc/{}/fd/{file}", process_of(thread).unwrap_or(thread)).into();
        self.0.insert(rustix::fs::fstat(&socket)?.st_ino, Held { socket, is_stream, seen_at });
        Ok(())
    }

    /// Drops the copies of those that the program has closed.
    pub fn drop_closed(&mut self) {
        self.0.retain(|id, held| {
            let is_it = |path: &PathBuf| inode(path).is_ok_and(|inode| inode == *id);
            is_it(&held.seen_at) || {
                let files = held.seen_at.parent().and_then(|folder| folder.read_dir().ok());
                let mut files = files.into_iter().flatten().flatten().map(|file| file.path());
                files.find(is_it).map(|moved_to| held.seen_at = moved_to).is_some()
            }
        });
    }

    pub fn get(&self, id: SocketId) -> Option<&Held> {
        self.0.get(&id)
    }

    pub fn remove(&mut self, id: SocketId) -> Option<Held> {
        self.0.remove(&id)
    }

    /// Whether the program itself takes datagrams on `port`.
    pub fn takes_datagrams_on(&self, port: u16) -> bool {
        self.0.values().any(|held| !held.is_stream && held.port().is_ok_and(|its| its == port))
    }
}

impl Held {
    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()?.as_socket().ok_or_else(|| io::ErrorKind::InvalidData.into())
    }

    pub fn port(&self) -> io::Result<u16> {
        Ok(self.address()?.port())
    }

    /// `port` of 127.0.0.1, in the form that this socket takes.
    pub fn loopback(&self, port: u16) -> io::Result<SockAddr> {
        if self.address()?.is_ipv4() {
            return Ok(SocketAddr::from((Ipv4Addr::LOCALHOST, port)).into());
        }
        // This fails once it is bound, and then the call that follows says if that matters.
        let _ = self.socket.set_only_v6(false);
        Ok(SocketAddr::from((Ipv4Addr::LOCALHOST.to_ipv6_mapped(), port)).into())
    }
}
