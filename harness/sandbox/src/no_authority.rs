//! Stands in for the certificate authority in a build without the `tls` feature.

#![allow(missing_docs, reason = "the real one has them")]

use std::ffi::OsString;
use std::io;
use std::path::Path;

pub enum Authority {}

impl Authority {
    pub(crate) fn new(_: &Path, _: bool) -> io::Result<Option<Self>> {
        Ok(None)
    }

    pub fn variables(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        std::iter::empty()
    }

    pub fn java_options(&self) -> OsString {
        match *self {}
    }

    pub async fn accept<S>(&self, _: S, _: &[String]) -> io::Result<S> {
        match *self {}
    }
}
