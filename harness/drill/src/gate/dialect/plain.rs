//! One event a POST, and the status says it all.

use bytes::Bytes;

use super::{Dialect, Ruling};

pub(super) struct Plain;

impl Dialect for Plain {
    fn payloads(&self, body: &str) -> Option<Vec<String>> {
        Some(vec![body.into()])
    }

    fn reply(&self, entries: &[(&str, Ruling)]) -> http::Response<Bytes> {
        entries[0].1.map_or_else(|why| self.refusal(why), |()| http::Response::default())
    }
}
