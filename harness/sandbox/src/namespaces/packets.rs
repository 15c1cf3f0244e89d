//! The kernel's replies to a program, as raw sockets show them. Each comes from the address and the
//! port that the program tried.

use std::io;
use std::net::UdpSocket;
use std::os::fd::OwnedFd;

use rustix::net::{AddressFamily, Protocol, ipproto};
use socket2::{SockFilter, Socket};

const SYN_ACK: u8 = 0x12;
const RESET_ACK: u8 = 0x14;
/// The byte of a TCP header that has its flags.
const FLAGS_AT: usize = 13;

/// What a raw socket receives.
#[derive(Clone, Copy)]
pub enum Kind {
    Tcp4,
    Tcp6,
    Icmp4,
    Icmp6,
}

/// A reply, with the port that was tried.
#[derive(Debug, PartialEq)]
pub enum Packet {
    Accepted(u16),
    Refused(u16),
    /// Nothing took a datagram.
    Unreachable(u16),
}

/// What follows an IPv4 header.
fn after_ipv4_header(packet: &[u8]) -> Option<&[u8]> {
    packet.get(usize::from(packet.first()? & 0xf) * 4..)
}

fn number_at(bytes: &[u8], index: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(index..)?.first_chunk()?))
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Tcp4, Self::Tcp6, Self::Icmp4, Self::Icmp6];

    pub fn family(self) -> AddressFamily {
        match self {
            Self::Tcp4 | Self::Icmp4 => AddressFamily::INET,
            Self::Tcp6 | Self::Icmp6 => AddressFamily::INET6,
        }
    }

    pub fn protocol(self) -> Protocol {
        match self {
            Self::Tcp4 | Self::Tcp6 => ipproto::TCP,
            Self::Icmp4 => ipproto::ICMP,
            Self::Icmp6 => ipproto::ICMPV6,
        }
    }

    /// Has the kernel keep from `socket` the bulk of TCP's traffic, which would crowd out the rest.
    pub fn watcher(self, socket: OwnedFd) -> io::Result<UdpSocket> {
        use libc::{BPF_B, BPF_IMM, BPF_IND, BPF_JMP, BPF_JSET, BPF_LD, BPF_LDX, BPF_MSH, BPF_RET};
        const SYN_OR_RESET: u32 = 0x06;
        let step = |code: u32, skip, value| SockFilter::new(code as u16, 0, skip, value);
        let find_tcp_header = match self {
            Self::Tcp4 => step(BPF_LDX | BPF_B | BPF_MSH, 0, 0),
            Self::Tcp6 => step(BPF_LDX | BPF_IMM, 0, 0),
            Self::Icmp4 | Self::Icmp6 => return Ok(socket.into()),
        };
        let socket = Socket::from(socket);
        socket.attach_filter(&[
            find_tcp_header,
            step(BPF_LD | BPF_B | BPF_IND, 0, FLAGS_AT as u32),
            step(BPF_JMP | BPF_JSET, 1, SYN_OR_RESET),
            step(BPF_RET, 0, u32::MAX),
            step(BPF_RET, 0, 0),
        ])?;
        Ok(socket.into())
    }

    /// Only IPv4's raw sockets leave the IP header on a packet.
    pub fn read(self, packet: &[u8]) -> Option<Packet> {
        match self {
            Self::Tcp4 => Self::Tcp6.read(after_ipv4_header(packet)?),
            Self::Tcp6 => match (*packet.get(FLAGS_AT)? & 0x3f, packet.get(4..8)?) {
                (SYN_ACK, _) => number_at(packet, 0).map(Packet::Accepted),
                // The reset of a connection that was once open has a sequence number.
                (RESET_ACK, [0, 0, 0, 0]) => number_at(packet, 0).map(Packet::Refused),
                _ => None,
            },
            // "Port unreachable" has eight bytes of its own, and then the start of the datagram.
            Self::Icmp4 => match after_ipv4_header(packet)? {
                icmp @ [3, 3, ..] => number_at(after_ipv4_header(icmp.get(8..)?)?, 2),
                _ => None,
            }
            .map(Packet::Unreachable),
            Self::Icmp6 if packet.starts_with(&[1, 4]) => {
                number_at(packet, 8 + 40 + 2).map(Packet::Unreachable)
            }
            Self::Icmp6 => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_reset_of_a_first_packet_is_a_refusal() {
        let segment = |sequence: u8, flags| {
            let ip = [&[0x45][..], &[0; 19]].concat();
            // Port 5432 is 0x1538.
            let tcp = [0x15, 0x38, 0x9c, 0x40, 0, 0, 0, sequence, 0, 0, 0, 1, 0x50, flags, 0, 0];
            Kind::Tcp4.read(&[&ip[..], &tcp].concat())
        };
        assert_eq!(segment(0, RESET_ACK), Some(Packet::Refused(5432)));
        assert_eq!(segment(9, RESET_ACK), None);
        assert_eq!(segment(9, SYN_ACK), Some(Packet::Accepted(5432)));
        assert_eq!(segment(9, 0x02), None);
        assert!(Kind::ALL.iter().all(|kind| kind.read(&[0x4f]).is_none()));
    }
}
