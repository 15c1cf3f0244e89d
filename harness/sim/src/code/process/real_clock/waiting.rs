//! Whether a process is waiting for the drill.
//!
//! The drill cannot see a process compute. So it takes one to be running, and keeps the clock at wall
//! speed, except while it is blocked in a call that the drill itself is keeping open.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::code::process::monitor::Monitor;
use crate::control::{RealTime, Reason};

pub(crate) struct Waits {
    monitor: Arc<Monitor>,
    state: Mutex<State>,
}

struct State {
    waits: usize,
    /// Held while it is alive and is not waiting.
    running: Option<RealTime>,
    has_ended: bool,
}

/// The process is waiting for the drill, until this is dropped.
pub(crate) struct Waiting<'a>(&'a Waits);

impl Waits {
    /// Of a process that has just started.
    pub(in crate::code::process) fn new(monitor: &Arc<Monitor>) -> Self {
        let running = Some(monitor.keep_real_time(Reason::Running));
        Self {
            monitor: monitor.clone(),
            state: Mutex::new(State { waits: 0, running, has_ended: false }),
        }
    }

    pub fn wait(&self) -> Waiting<'_> {
        let mut state = self.state.lock();
        state.waits += 1;
        state.running = None;
        Waiting(self)
    }

    /// The process has ended.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.running = None;
        state.has_ended = true;
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.waits -= 1;
        if state.waits == 0 && !state.has_ended {
            state.running = Some(self.0.monitor.keep_real_time(Reason::Running));
        }
    }
}
