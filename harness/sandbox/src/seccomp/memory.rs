//! The addresses and messages that a stopped call points at, in the memory of its process.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// The size of a `sockaddr_storage`.
const LARGEST_ADDRESS: u64 = 128;
/// The most parts that the kernel takes in one message.
const MOST_PARTS: u64 = 1024;

pub struct Memory(File);

/// A stretch of a process's memory.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub at: u64,
    pub length: u64,
}

#[derive(Debug, PartialEq)]
pub enum Address {
    Internet(SocketAddr),
    Unix(PathBuf),
    /// None at all, or one that leads to no server of the machine's.
    Other,
}

/// A `msghdr`, as 64-bit Linux lays it out.
pub struct Message {
    pub address: Buffer,
    pub parts: Vec<Buffer>,
}

impl Message {
    /// Where its fields are, from its start.
    pub const ADDRESS_LENGTH: u64 = 8;
    pub const CONTROL_LENGTH: u64 = 40;
    /// In the `mmsghdr` that holds it: how many bytes were sent, and where the next one starts.
    pub const SENT: u64 = 56;
    pub const NEXT: u64 = 64;
}

impl Memory {
    pub fn of(thread: u32) -> io::Result<Self> {
        File::options().read(true).write(true).open(format!("/proc/{thread}/mem")).map(Self)
    }

    fn read(&self, Buffer { at, length }: Buffer) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        self.0.read_exact_at(&mut bytes, at).map(|()| bytes)
    }

    fn words(&self, at: u64, count: u64) -> io::Result<Vec<u64>> {
        let bytes = self.read(Buffer { at, length: count * 8 })?;
        Ok(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect())
    }

    pub fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, at)
    }

    /// The bytes of `parts`, up to `most` of them.
    pub fn gather(&self, parts: &[Buffer], most: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for part in parts {
            let length = part.length.min((most - bytes.len()) as u64);
            bytes.extend(self.read(Buffer { length, ..*part })?);
        }
        Ok(bytes)
    }

    /// Fills `parts` with as much of `bytes` as fits, and tells how much that is.
    pub fn scatter(&self, parts: &[Buffer], bytes: &[u8]) -> io::Result<usize> {
        let mut done = 0;
        for part in parts {
            let length = (bytes.len() - done).min(part.length as usize);
            self.write(part.at, &bytes[done..done + length])?;
            done += length;
        }
        Ok(done)
    }

    pub fn message(&self, at: u64) -> io::Result<Message> {
        let header = self.words(at, 4)?;
        let parts = self.words(header[2], header[3].min(MOST_PARTS) * 2)?;
        Ok(Message {
            address: Buffer { at: header[0], length: header[1] },
            parts: parts.as_chunks().0.iter().map(|&[at, length]| Buffer { at, length }).collect(),
        })
    }

    pub fn address(&self, Buffer { at, length }: Buffer) -> io::Result<Address> {
        // A length has 32 bits, and the rest of its register may hold anything.
        let length = if at == 0 { 0 } else { u64::from(length as u32).min(LARGEST_ADDRESS) };
        Ok(decode(&self.read(Buffer { at, length })?))
    }

    /// Tells the caller who sent a datagram. `length_at` holds the room at `at`, and gets the size.
    pub fn write_address(&self, at: u64, length_at: u64, address: SocketAddr) -> io::Result<()> {
        let mut room = [0; 4];
        self.0.read_exact_at(&mut room, length_at)?;
        let bytes = encode(address);
        self.scatter(&[Buffer { at, length: u32::from_ne_bytes(room).into() }], &bytes)?;
        self.write(length_at, &(bytes.len() as u32).to_ne_bytes())
    }
}

/// Reads a `sockaddr`.
fn decode(bytes: &[u8]) -> Address {
    let decoded = || {
        let (family, rest) = bytes.split_first_chunk()?;
        let port = || rest.first_chunk().copied().map(u16::from_be_bytes);
        Some(match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_INET => {
                Address::Internet((*rest.get(2..)?.first_chunk::<4>()?, port()?).into())
            }
            libc::AF_INET6 => {
                Address::Internet((*rest.get(6..)?.first_chunk::<16>()?, port()?).into())
            }
            libc::AF_UNIX => Address::Unix(match rest.split_first()? {
                // As /proc shows an abstract name.
                (0, _) => String::from_utf8_lossy(rest).replace('\0', "@").into(),
                _ => OsStr::from_bytes(rest.split(|byte| *byte == 0).next()?).into(),
            }),
            _ => return None,
        })
    };
    decoded().unwrap_or(Address::Other)
}

fn encode(address: SocketAddr) -> Vec<u8> {
    let (family, rest) = match address.ip() {
        IpAddr::V4(ip) => (libc::AF_INET, [&ip.octets()[..], &[0; 8]].concat()),
        IpAddr::V6(ip) => (libc::AF_INET6, [&[0; 4], &ip.octets()[..], &[0; 4]].concat()),
    };
    [&(family as u16).to_ne_bytes()[..], &address.port().to_be_bytes(), &rest].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_the_size_that_the_kernel_gives_it_and_reads_back() {
        let sizes = [size_of::<libc::sockaddr_in>(), size_of::<libc::sockaddr_in6>()];
        for (text, size) in ["127.0.0.53:53", "[::1]:5432"].into_iter().zip(sizes) {
            let bytes = encode(text.parse().unwrap());
            assert_eq!(bytes.len(), size);
            assert_eq!(decode(&bytes), Address::Internet(text.parse().unwrap()));
            assert_eq!(decode(&bytes[..7]), Address::Other);
        }
        assert_eq!(decode(b"\x01\0/run/db\0junk"), Address::Unix("/run/db".into()));
    }
}
