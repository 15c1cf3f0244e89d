//! Which calls a fault is aimed at, with its names turned into ids.

use super::spec::{Call, Scope};
use crate::fact::Target;
use crate::layout::{ActorId, Layout};

#[derive(Clone, Debug)]
pub(crate) struct Reach {
    /// None for every queue.
    target: Option<Target>,
    calls: Option<Vec<Call>>,
    by: Option<Vec<ActorId>>,
}

impl Reach {
    pub fn new(scope: Scope<'_>, layout: &Layout) -> Self {
        Self {
            target: (&**scope.target != "sqs").then(|| layout.target(scope.target)),
            calls: scope.calls.map(<[_]>::to_vec),
            by: scope.by.map(|names| names.iter().map(|name| layout.actor_id(name)).collect()),
        }
    }

    /// `caller` is none for one that the scenario does not name.
    pub fn covers(&self, to: Target, call: Call, caller: Option<ActorId>) -> bool {
        self.target.map_or(to != Target::Bus, |target| target == to)
            && self.calls.as_ref().is_none_or(|calls| calls.contains(&call))
            && self.by.as_ref().is_none_or(|by| caller.is_some_and(|caller| by.contains(&caller)))
    }
}
