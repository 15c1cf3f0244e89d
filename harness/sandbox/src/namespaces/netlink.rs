//! The set-up of a new network's one interface, by the messages that `ip` would send.
//!
//! The layouts are those of rtnetlink(7).

use rustix::io::{Errno, Result};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use crate::names::PLAYED;

/// The index of the loopback interface.
const LOOPBACK: [u8; 4] = 1u32.to_ne_bytes();
const HEADER: usize = 16;

pub struct Loopback {
    required: [Vec<u8>; 3],
    /// The kernel may have no IPv6.
    ipv6_route: Vec<u8>,
}

fn message(kind: u16, flags: i32, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    let length = (HEADER + body.len()) as u32;
    let flags = (flags | libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16;
    [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], &body].concat()
}

fn attribute(kind: u16, value: [u8; 4]) -> Vec<u8> {
    [&8u16.to_ne_bytes()[..], &kind.to_ne_bytes(), &value].concat()
}

/// `ip route add local default dev lo`, which makes every address this network's own. With no route, a
/// connection to a bare address would fail unseen.
fn route_everything_here(family: i32) -> Vec<u8> {
    use libc::{RT_SCOPE_HOST, RT_TABLE_LOCAL, RTN_LOCAL, RTPROT_BOOT};
    let route = [family as u8, 0, 0, 0, RT_TABLE_LOCAL, RTPROT_BOOT, RT_SCOPE_HOST, RTN_LOCAL];
    let interface = attribute(libc::RTA_OIF, LOOPBACK);
    message(libc::RTM_NEWROUTE, libc::NLM_F_CREATE, &[&route, &[0; 4], &interface])
}

impl Loopback {
    pub fn new() -> Self {
        let up = (libc::IFF_UP as u32).to_ne_bytes();
        let bring_up = message(libc::RTM_NEWLINK, 0, &[&[0; 4], &LOOPBACK, &up, &up]);
        // With no address but 127.0.0.1, `getaddrinfo` takes the machine to have no IPv4.
        let address = attribute(libc::IFA_LOCAL, [PLAYED[0], PLAYED[1], 0, 1]);
        let prefix = [libc::AF_INET as u8, 8, 0, libc::RT_SCOPE_HOST];
        let add_address =
            message(libc::RTM_NEWADDR, libc::NLM_F_CREATE, &[&prefix, &LOOPBACK, &address]);
        Self {
            required: [bring_up, add_address, route_everything_here(libc::AF_INET)],
            ipv6_route: route_everything_here(libc::AF_INET6),
        }
    }

    /// Allocates nothing.
    pub fn set_up(&self) -> Result<()> {
        let socket =
            net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
        let ask = |message: &Vec<u8>| {
            net::send(&socket, message, SendFlags::empty())?;
            let mut reply = [0; HEADER + 4];
            net::recv(&socket, &mut reply, RecvFlags::empty())?;
            let [.., a, b, c, d] = reply;
            match i32::from_ne_bytes([a, b, c, d]) {
                0 => Ok(()),
                error => Err(Errno::from_raw_os_error(-error)),
            }
        };
        self.required.iter().try_for_each(ask)?;
        let _ = ask(&self.ipv6_route);
        Ok(())
    }
}
