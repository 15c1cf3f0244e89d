//! The times at which one relay or redrive is not triggered.

use std::sync::Arc;

use dlq_drill_core::facts::Fact;
use dlq_drill_core::faults::{Fault, Window};
use dlq_drill_core::time::Millis;
use dlq_drill_core::units::Name;

use crate::kernel::Kernel;

pub(super) struct Pauses {
    kernel: Arc<Kernel>,
    /// With the index of each one's fault.
    windows: Vec<(usize, Window)>,
}

impl Pauses {
    pub fn of(kernel: &Arc<Kernel>, name: &Name) -> Self {
        let faults = kernel.spec().faults.iter().enumerate();
        let own = faults
            .filter(|(_, fault)| matches!(fault, Fault::Pause(pause) if pause.target == *name));
        Self {
            kernel: kernel.clone(),
            windows: own.map(|(index, fault)| (index, fault.window())).collect(),
        }
    }

    /// A pause that is in force now.
    pub fn current(&self) -> Option<Window> {
        self.windows
            .iter()
            .map(|(_, window)| *window)
            .find(|window| window.contains(self.kernel.now()))
    }

    /// The end of each pause after which the mapping is made anew, in order, with its fault's index.
    pub fn recreations(&self) -> Vec<(Millis, usize)> {
        let recreates = |fault: usize| {
            self.kernel.spec().faults[fault].try_as_pause_ref().is_some_and(|pause| pause.recreate)
        };
        let mut ends: Vec<_> = self
            .windows
            .iter()
            .filter_map(|(fault, window)| Some((window.end.filter(|_| recreates(*fault))?, *fault)))
            .collect();
        ends.sort_unstable();
        ends
    }

    pub fn next_start(&self) -> Option<Millis> {
        self.windows
            .iter()
            .map(|(_, window)| window.start)
            .filter(|start| *start > self.kernel.now())
            .min()
    }

    /// Records that the pauses now in force have kept an event waiting.
    pub fn record_hit(&self) {
        let current = self.windows.iter().filter(|(_, window)| window.contains(self.kernel.now()));
        current.for_each(|(fault, _)| self.kernel.record(Fact::FaultHit { fault: *fault }));
    }

    /// Waits, with an event waiting too, until a pause starts or ends. False if none is in force.
    pub async fn wait_out(&self) -> bool {
        let Some(window) = self.current() else { return false };
        self.record_hit();
        self.kernel
            .clock()
            .sleep_until(window.end.into_iter().chain(self.next_start()).min())
            .await;
        true
    }
}
