//! The times at which one relay or redrive is not triggered.

use std::sync::Arc;

use crate::clock::Millis;
use crate::fact::Fact;
use crate::gate::Gate;
use crate::scenario::spec::{Fault, Window};
use crate::scenario::units::Name;

pub(super) struct Pauses {
    gate: Arc<Gate>,
    /// With the index of each one's fault.
    windows: Vec<(usize, Window)>,
}

impl Pauses {
    pub fn of(gate: &Arc<Gate>, name: &Name) -> Self {
        let faults = gate.spec.faults.iter().enumerate();
        let own = faults
            .filter(|(_, fault)| matches!(fault, Fault::Pause(pause) if pause.target == *name));
        Self {
            gate: gate.clone(),
            windows: own.map(|(index, fault)| (index, fault.window())).collect(),
        }
    }

    /// A pause that is in force now.
    pub fn current(&self) -> Option<Window> {
        self.windows
            .iter()
            .map(|(_, window)| *window)
            .find(|window| window.contains(self.gate.now()))
    }

    pub fn next_start(&self) -> Option<Millis> {
        self.windows
            .iter()
            .map(|(_, window)| window.start)
            .filter(|start| *start > self.gate.now())
            .min()
    }

    /// Records that the pauses now in force have kept an event waiting.
    pub fn strike(&self) {
        let current = self.windows.iter().filter(|(_, window)| window.contains(self.gate.now()));
        current.for_each(|(fault, _)| self.gate.record(Fact::Struck { fault: *fault }));
    }

    /// Waits, with an event waiting too, until a pause starts or ends. False if none is in force.
    pub async fn hold(&self) -> bool {
        let Some(window) = self.current() else { return false };
        self.strike();
        self.gate.clock.sleep_until(window.end.into_iter().chain(self.next_start()).min()).await;
        true
    }
}
