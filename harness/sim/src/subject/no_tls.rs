//! What stands in for HTTPS in a build without it.

use std::io;
use std::path::Path;

pub(crate) enum Tls {}

impl Tls {
    pub fn new() -> io::Result<Self> {
        Err(io::Error::other("this build has no HTTPS; turn on dlq-drill's `tls` feature"))
    }

    pub fn authority(&self) -> &Path {
        match *self {}
    }

    pub async fn accept<S>(&self, _: S) -> io::Result<S> {
        match *self {}
    }
}
