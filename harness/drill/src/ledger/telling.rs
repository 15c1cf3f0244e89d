//! What a closed account can tell of single events: their fates, stories and ways.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::story::Step;
use super::trail::{Exit, Trail};
use super::{Account, Ledger};
use crate::Measure;
use crate::clock::Millis;
use crate::fact::EventId;
use crate::layout::{ActorId, PlaceId, PlaceKind};

/// A stop on an event's way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Node {
    Actor(ActorId),
    Place(PlaceId),
    Bus,
}

impl Account {
    /// The event with the most to tell, for a finding that is about no event in particular.
    pub fn most_eventful(&self) -> Option<EventId> {
        let lines = |trail: &Trail| self.ledger.stories.lines(trail.story).count();
        Self::trails(&self.ledger)
            .rev()
            .max_by_key(|(_, trail)| lines(trail))
            .map(|(event, _)| event)
    }

    /// An event's fate. Delivery, for one that was never made.
    pub fn fate(&self, event: EventId) -> Measure {
        self.exit(event).map_or(Measure::Delivered, |exit| exit.fate)
    }

    /// What happened to `event`, and when, from its making to its fate.
    pub fn story(&self, event: EventId) -> Vec<(Millis, String)> {
        let Ledger { layout, stories, trails, .. } = &self.ledger;
        let Some(trail) = trails.get(event as usize) else { return Vec::new() };
        let mut story: Vec<_> =
            stories.lines(trail.story).map(|line| (line.first_at, line.words(layout))).collect();
        let poison = if trail.poison { ", as poison" } else { "" };
        story.push((
            trail.made_at,
            format!("event {event} was made with key {}{poison}", trail.key),
        ));
        story.reverse();
        if let Some(Exit { fate, place, at, .. }) = self.exit(event) {
            let place = &layout.place(place).name;
            let at = story.last().map_or(at, |(last, _)| at.max(*last));
            story.push((
                at,
                match fate {
                    Measure::Parked => format!("it is parked in {place}"),
                    Measure::Stuck => format!("the drill ended with it stuck in {place}"),
                    Measure::AgedOut => "no copy is left: it has aged out".into(),
                    _ => "no copy is left: it is lost".into(),
                },
            ));
        }
        story
    }

    /// When each actor last did something with `event`, the latest first.
    pub fn last_touches(&self, event: EventId) -> Vec<(Millis, ActorId)> {
        let Ledger { stories, trails, .. } = &self.ledger;
        let lines = trails.get(event as usize).into_iter().flat_map(|it| stories.lines(it.story));
        let mut touches: Vec<_> =
            lines.filter_map(|it| Some((it.last_at, it.step.actor()?))).collect();
        touches.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
        touches
    }

    /// How many events went each way.
    pub fn paths(&self) -> BTreeMap<(Node, Node), u64> {
        let Ledger { layout, stories, trails, .. } = &self.ledger;
        let mut paths = BTreeMap::new();
        for trail in trails {
            let mut seen = SmallVec::<[(Node, Node); 8]>::new();
            for line in stories.lines(trail.story) {
                let path = match line.step {
                    Step::Stored { place, .. }
                        if matches!(layout.place(place).kind, PlaceKind::Producer { .. }) =>
                    {
                        continue;
                    }
                    Step::Stored { place, by, .. } => (Node::Actor(by), Node::Place(place)),
                    Step::Taken { place, by } => (Node::Place(place), Node::Actor(by)),
                    Step::Moved { from, to } => (Node::Place(from), Node::Place(to)),
                    Step::Accepted { by } => (Node::Actor(by), Node::Bus),
                    _ => continue,
                };
                if !seen.contains(&path) {
                    seen.push(path);
                    *paths.entry(path).or_default() += 1;
                }
            }
        }
        paths
    }
}
