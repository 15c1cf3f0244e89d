//! One event a request, and the status says it all.

use bytes::Bytes;
use http::Method;

use super::{Dialect, Judgement, Published, Request};

pub(super) struct Plain;

impl Dialect for Plain {
    fn read(&self, body: &str) -> Option<Request> {
        Some(Request::of(body))
    }

    fn takes(&self, method: &Method) -> bool {
        [Method::POST, Method::PUT, Method::PATCH].contains(method)
    }

    fn reply(&self, entries: &[(&Published, Judgement)]) -> http::Response<Bytes> {
        entries[0].1.map_or_else(|why| self.refusal(why, None), |()| http::Response::default())
    }
}
