//! The lines from which a probed handler made its calls. Its probe names them in a header of each request.

use std::ops::Range;

use dlq_drill_core::facts::Who;
use dlq_drill_core::time::Millis;
use http::request::Parts;
use parking_lot::Mutex;

const HEADER: &str = "x-dlq-drill-stack";
/// A loop of calls must not use up the memory.
const MOST_CALLS: usize = 100_000;

#[derive(Clone, Debug)]
pub struct TracedCall {
    pub by: Who,
    /// From its arrival to its reply.
    pub during: Range<Millis>,
    pub has_succeeded: bool,
    /// Each file and line outside installed packages, from the innermost.
    pub stack: Vec<(String, usize)>,
}

#[derive(Default)]
pub(crate) struct Traces(Mutex<Vec<TracedCall>>);

impl Traces {
    /// Takes the header off a request that has one, and gives the number of its call.
    pub fn begin(&self, head: &mut Parts, by: Who, now: Millis) -> Option<usize> {
        let stack = head.headers.remove(HEADER)?;
        let stack = serde_json::from_slice(stack.as_bytes()).ok()?;
        let mut calls = self.0.lock();
        (calls.len() < MOST_CALLS).then(|| {
            calls.push(TracedCall { by, during: now..Millis::MAX, has_succeeded: false, stack });
            calls.len() - 1
        })
    }

    pub fn end(&self, number: usize, has_succeeded: bool, now: Millis) {
        if let Some(call) = self.0.lock().get_mut(number) {
            (call.during.end, call.has_succeeded) = (now.max(call.during.start + 1), has_succeeded);
        }
    }

    pub fn take(&self) -> Vec<TracedCall> {
        std::mem::take(&mut self.0.lock())
    }
}
