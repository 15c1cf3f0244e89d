//! What a new process does between `fork` and `exec` to get a network of its own.
//!
//! Another thread may have held the allocator's lock at the fork, so nothing here allocates after it:
//! every path and message is made beforehand.

use std::ffi::{CStr, CString};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::mount::{MountPropagationFlags, mount_bind, mount_change};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use rustix::thread::UnshareFlags;

use super::netlink::Loopback;
use super::packets;

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);
const BACKLOG: i32 = 4096;

/// A socket to open inside.
#[derive(Clone, Copy)]
pub enum Wanted {
    /// Listens on this port of every address.
    Tcp(u16),
    Udp(u16),
    Raw(packets::Kind),
}

pub struct Entry {
    /// The files that map the user and the group to themselves, and their text. Root needs no user
    /// namespace, and inside one could not read other users' files.
    identity: Option<[(&'static CStr, String); 3]>,
    /// Each file, and the one that it is to hide.
    mounts: Vec<(CString, CString)>,
    loopback: Loopback,
    wanted: Vec<Wanted>,
}

/// The sockets that a process has passed out.
pub struct Passed {
    channel: UnixStream,
    wanted: Vec<Wanted>,
}

impl Entry {
    pub fn new(wanted: Vec<Wanted>, mounts: &[(impl AsRef<Path>, &Path)]) -> io::Result<Self> {
        let (user, group) = (rustix::process::geteuid(), rustix::process::getegid());
        let identity = (!user.is_root()).then(|| {
            [
                (c"/proc/self/setgroups", "deny".into()),
                (c"/proc/self/uid_map", format!("{0} {0} 1", user.as_raw())),
                (c"/proc/self/gid_map", format!("{0} {0} 1", group.as_raw())),
            ]
        });
        let text = |path: &Path| CString::new(path.as_os_str().as_bytes());
        let mounts = mounts.iter().map(|(file, hidden)| Ok((text(file.as_ref())?, text(hidden)?)));
        let mounts = mounts.collect::<io::Result<_>>()?;
        Ok(Self { identity, mounts, loopback: Loopback::new(), wanted })
    }

    /// Has the process of `command` enter before it executes. If it cannot, the spawn fails.
    pub fn attach(self, command: &mut Command) -> io::Result<Passed> {
        let (channel, inside) = UnixStream::pair()?;
        // Nothing reads until the process has executed, so all the sockets must fit in the buffer.
        net::sockopt::set_socket_send_buffer_size(&inside, 1 << 20)?;
        let passed = Passed { channel, wanted: self.wanted.clone() };
        // SAFETY: `enter` only makes system calls. It takes no lock and allocates nothing.
        unsafe { command.pre_exec(move || Ok(self.enter(&inside)?)) };
        Ok(passed)
    }

    fn enter(&self, channel: &UnixStream) -> Result<()> {
        let mut namespaces = UnshareFlags::NEWNET | UnshareFlags::NEWNS;
        namespaces.set(UnshareFlags::NEWUSER, self.identity.is_some());
        // SAFETY: only unsharing the table of open files is unsafe, and that is not asked for.
        unsafe { rustix::thread::unshare_unsafe(namespaces)? };
        for (path, text) in self.identity.iter().flatten() {
            let file = rustix::fs::open(*path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
            rustix::io::write(file, text.as_bytes())?;
        }
        // Mounts made here must not spread to the rest of the machine.
        mount_change(c"/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
        for (file, hidden) in &self.mounts {
            match mount_bind(&**file, &**hidden) {
                // It has gone since it was listed, so there is nothing to hide.
                Ok(()) | Err(Errno::NOENT) => {}
                Err(error) => return Err(error),
            }
        }
        self.loopback.set_up()?;
        self.wanted.iter().try_for_each(|wanted| pass(channel, wanted.open()?))
    }
}

impl Wanted {
    /// None for a socket of IPv6's alone, on a machine without that.
    fn open(self) -> Result<Option<OwnedFd>> {
        match self {
            Self::Tcp(port) => {
                let socket = bound(SocketType::STREAM, port)?;
                net::listen(&socket, BACKLOG).map(|()| Some(socket))
            }
            Self::Udp(port) => bound(SocketType::DGRAM, port).map(Some),
            Self::Raw(kind) => {
                match net::socket_with(kind.family(), SocketType::RAW, FLAGS, Some(kind.protocol()))
                {
                    Err(Errno::AFNOSUPPORT) => Ok(None),
                    socket => socket.map(Some),
                }
            }
        }
    }
}

/// A socket that is bound to `port` of every address, in both versions of IP where there are two.
fn bound(kind: SocketType, port: u16) -> Result<OwnedFd> {
    let (socket, any) = match net::socket_with(AddressFamily::INET6, kind, FLAGS, None) {
        Ok(socket) => (socket, Ipv6Addr::UNSPECIFIED.into()),
        Err(_) => (
            net::socket_with(AddressFamily::INET, kind, FLAGS, None)?,
            Ipv4Addr::UNSPECIFIED.into(),
        ),
    };
    net::bind(&socket, &SocketAddr::new(any, port))?;
    Ok(socket)
}

/// Sends one byte, and with it the socket if there is one.
fn pass(channel: &UnixStream, socket: Option<OwnedFd>) -> Result<()> {
    let socket = socket.as_ref().map(AsFd::as_fd);
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut extra = SendAncillaryBuffer::new(&mut room);
    extra.push(SendAncillaryMessage::ScmRights(socket.as_slice()));
    net::sendmsg(channel, &[IoSlice::new(&[0])], &mut extra, SendFlags::DONTWAIT).map(drop)
}

impl Passed {
    /// Takes them all, once the process has been spawned.
    pub fn receive(self) -> io::Result<Vec<(Wanted, OwnedFd)>> {
        let mut sockets = Vec::new();
        for wanted in self.wanted {
            let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut extra = RecvAncillaryBuffer::new(&mut room);
            let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
            let message =
                net::recvmsg(&self.channel, &mut [IoSliceMut::new(&mut [0])], &mut extra, flags)?;
            if message.flags.contains(net::ReturnFlags::CTRUNC) {
                return Err(Errno::MFILE.into());
            }
            if let Some(RecvAncillaryMessage::ScmRights(passed)) = extra.drain().next() {
                sockets.extend(passed.map(|socket| (wanted, socket)));
            }
        }
        Ok(sockets)
    }
}
