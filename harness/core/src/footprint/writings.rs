//! Each event's writes to each sink, gathered from the facts of a run.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::facts::{Contact, EventId, Fact, Mark, Refusal, Write};
use crate::pipeline::{ActorId, Target};
use crate::time::Millis;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    /// It is there at the end, or was until another event took its place.
    Stands,
    /// A later write of the same event has taken its place.
    Superseded,
    Erased,
    /// It did not happen, since a condition failed. Its mark is that of what was there.
    Absorbed,
}

#[derive(Debug)]
pub(super) struct Writing {
    /// The index of its fact.
    pub fact: usize,
    /// None for a row of the user's own server.
    pub actor: Option<ActorId>,
    pub key: u64,
    pub mark: Arc<Mark>,
    pub standing: Standing,
    pub at: Millis,
    /// Whether another event has taken its place.
    pub is_replaced: bool,
    /// Whether any call had failed since the writer last took events; whether one to another place
    /// had; and whether one had been refused as invalid.
    pub follows_failure: bool,
    pub follows_failure_elsewhere: bool,
    pub follows_mistake: bool,
}

pub(super) type Writings = BTreeMap<(Target, EventId), Vec<Writing>>;

pub(super) fn writings(facts: &[(Millis, Fact)]) -> Writings {
    let mut all = Writings::new();
    // By instance.
    let mut failures = FxHashMap::<u32, Vec<(Target, Refusal)>>::default();
    for (fact, (at, what)) in facts.iter().enumerate() {
        match what {
            Fact::Received { by: who, .. } | Fact::Ended { who, .. } => {
                failures.remove(&who.instance);
            }
            Fact::Refused { by, to, why, .. }
            | Fact::Called { by, to, contact: Contact::Refused(why), .. }
                if *why != Refusal::ConditionFailed =>
            {
                let known = failures.entry(by.instance).or_default();
                known.extend((!known.contains(&(*to, *why))).then_some((*to, *why)));
            }
            Fact::Wrote { event, by, to, key, how, mark: Some(mark) } => {
                let earlier = all.entry((*to, *event)).or_default();
                let is_absorbed = *how == Write::Absorbed;
                if mark.is_stored && !is_absorbed {
                    take_down(earlier, *key, Standing::Superseded);
                }
                let failed = failures.get(&by.instance).map_or(&[][..], Vec::as_slice);
                earlier.push(Writing {
                    fact,
                    actor: Some(by.actor),
                    key: *key,
                    mark: mark.clone(),
                    standing: if is_absorbed { Standing::Absorbed } else { Standing::Stands },
                    at: *at,
                    is_replaced: false,
                    follows_failure: !failed.is_empty(),
                    follows_failure_elsewhere: failed.iter().any(|(place, _)| place != to),
                    follows_mistake: failed.iter().any(|(_, why)| why.own_mistake().is_some()),
                });
            }
            Fact::Unwrote { event, to, key, is_replaced: false, .. } => {
                all.entry((*to, *event)).and_modify(|it| take_down(it, *key, Standing::Erased));
            }
            Fact::Unwrote { event, to, key, is_replaced: true, .. } => {
                let own = all.get_mut(&(*to, *event)).into_iter().flatten();
                own.filter(|it| it.key == *key).for_each(|it| it.is_replaced = true);
            }
            Fact::Listed { to, marks, .. } => {
                for (row, (event, mark)) in (0..).zip(marks) {
                    all.entry((*to, *event)).or_default().push(Writing {
                        fact,
                        actor: None,
                        key: row,
                        mark: mark.clone(),
                        standing: Standing::Stands,
                        at: *at,
                        is_replaced: false,
                        follows_failure: false,
                        follows_failure_elsewhere: false,
                        follows_mistake: false,
                    });
                }
            }
            _ => {}
        }
    }
    all
}

fn take_down(writings: &mut [Writing], key: u64, how: Standing) {
    let is_there =
        |writing: &&mut Writing| writing.key == key && writing.standing == Standing::Stands;
    writings.iter_mut().filter(is_there).for_each(|writing| writing.standing = how);
}
