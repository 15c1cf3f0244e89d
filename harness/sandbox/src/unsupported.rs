//! Stands in for both ways to close a network, on systems that have neither.

use std::io;
use std::sync::Arc;

use tokio::process::{Child, Command};

use crate::network::Gate;
use crate::plan::Rules;

pub fn probe() -> io::Result<()> {
    Err(io::Error::other("this is not Linux"))
}

pub fn spawn(_: &mut Command, _: &Arc<Rules>) -> io::Result<(Child, Box<dyn Gate>)> {
    Err(io::ErrorKind::Unsupported.into())
}
