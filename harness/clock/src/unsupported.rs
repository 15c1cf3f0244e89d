//! Stands in where the library cannot be built. Neither type can be made there.

#![allow(missing_docs, reason = "the real ones have them")]

use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use crate::{Asleep, Awake};

pub enum Clock {}
pub enum Watch {}

impl Clock {
    pub fn obstacle() -> Option<&'static str> {
        Some("the clock needs Linux with glibc, on x86-64 or 64-bit Arm")
    }

    pub fn new(_: &Path, _: SystemTime, _: &[u16]) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn file_to_run(&self, _: &Path) -> PathBuf {
        match *self {}
    }

    pub fn attach(&self, _: &mut Command, _: &Path, _: Option<OsString>) {}

    pub fn stop_at(&self, _: Duration) {}

    pub fn run_from(&self, _: Duration) {}

    pub fn now(&self) -> Duration {
        match *self {}
    }

    pub fn is_drill(&self, _: SocketAddr) -> bool {
        match *self {}
    }

    pub fn connections(&self) -> u32 {
        match *self {}
    }

    pub fn waits(&self) -> Vec<std::ops::Range<Duration>> {
        match *self {}
    }

    pub fn wake_due(&self) -> Result<Asleep, Awake> {
        match *self {}
    }
}

impl Watch {
    pub fn new(_: u32) -> Option<Self> {
        None
    }

    pub fn cpu_time(&self) -> Duration {
        match *self {}
    }

    pub fn look(&mut self, _: Option<&Clock>) -> Result<Asleep, Awake> {
        match *self {}
    }
}
