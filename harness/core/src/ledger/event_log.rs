//! All that a ledger has noted of its events. Each of its other parts writes here.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::event_state::EventState;
use super::story::{Line, Step, Stories};
use super::tally::Tally;
use crate::facts::EventId;
use crate::time::Millis;

/// Indexed by event, it gives that event's state.
#[derive(Debug, Default)]
pub(super) struct EventLog {
    /// The time of the last fact.
    pub now: Millis,
    /// What can be counted as it happens, such as duplicates. Fates are added at the close.
    pub tally: Tally,
    states: Vec<EventState>,
    stories: Stories,
}

impl EventLog {
    pub fn with_capacity(events: usize) -> Self {
        Self { states: Vec::with_capacity(events), ..Self::default() }
    }

    pub fn add(&mut self, event: EventId, key: u32, is_poison: bool) {
        assert_eq!(event as usize, self.states.len(), "events are made in order");
        self.states.push(EventState::new(self.now, key, is_poison));
    }

    /// How many events have been made.
    pub fn count(&self) -> usize {
        self.states.len()
    }

    /// None for an event that was never made.
    pub fn get(&self, event: EventId) -> Option<&EventState> {
        self.states.get(event as usize)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (EventId, &EventState)> {
        self.states.iter().enumerate().map(|(event, state)| (event as EventId, state))
    }

    /// Adds `step` to the story of `event` so many times. Gives how often it has now happened.
    pub fn tell_often(&mut self, event: EventId, step: Step, count: u32) -> u32 {
        self.stories.add_many(&mut self.states[event as usize].story, self.now, step, count)
    }

    /// Applies `change` to the state of each of `events`.
    pub fn each(&mut self, events: &[EventId], change: impl Fn(&mut EventState)) {
        for &event in events {
            change(&mut self.states[event as usize]);
        }
    }

    /// Adds `step` to the story of each of `events`.
    pub fn tell(&mut self, events: &[EventId], step: Step) {
        for event in events {
            self.tell_often(*event, step, 1);
        }
    }

    /// [`EventLog::tell`], with the service's own words for what went wrong.
    pub fn tell_with(&mut self, events: &[EventId], step: Step, error: Option<Arc<str>>) {
        self.tell(events, step);
        if let Some(error) = error {
            for &event in events {
                self.stories.explain(self.states[event as usize].story, step, &error);
            }
        }
    }

    /// The story of `event`, the latest line first.
    pub fn lines(&self, event: EventId) -> impl Iterator<Item = Line> {
        self.stories.lines(self.states[event as usize].story)
    }

    /// Whether the story of `event` has such a step.
    pub fn has(&self, event: EventId, is_wanted: impl Fn(Step) -> bool) -> bool {
        self.lines(event).any(|line| is_wanted(line.step))
    }
}

impl Index<EventId> for EventLog {
    type Output = EventState;

    fn index(&self, event: EventId) -> &EventState {
        &self.states[event as usize]
    }
}

impl IndexMut<EventId> for EventLog {
    fn index_mut(&mut self, event: EventId) -> &mut EventState {
        &mut self.states[event as usize]
    }
}
