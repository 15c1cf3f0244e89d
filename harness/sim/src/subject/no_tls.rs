//! What stands in for HTTPS in a build without it.

use std::io;
use std::path::Path;

use tokio::net::TcpStream;

pub(crate) enum Tls {}

impl Tls {
    pub fn new() -> io::Result<Self> {
        Err(io::Error::other("this build has no HTTPS; turn on dlq-drill's `tls` feature"))
    }

    pub fn authority(&self) -> &Path {
        match *self {}
    }

    pub async fn accept(&self, _: TcpStream) -> io::Result<TcpStream> {
        match *self {}
    }
}
