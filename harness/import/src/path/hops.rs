//! The obstacles on a path's hops, sorted by what they do to it.

use super::{Path, Shape};
use crate::graph::{Edge, End, Field, Graph, Kind, Obstacle, Relation, Standing, State};
use crate::stack::Skipped;

#[derive(Clone, Debug, Default)]
pub struct Hops {
    /// Events do not get past these.
    pub blocked: Vec<Obstacle>,
    /// Its dead letters do not, so it is drilled as having no such place for them.
    pub cut: Vec<Obstacle>,
    /// The same for dead letters that no drill of it makes.
    pub idle: Vec<Obstacle>,
    /// The files do not settle these. It can fail with them, but not pass.
    pub open: Vec<Obstacle>,
    pub undeployable: Vec<Obstacle>,
}

/// What a hop is to a path.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Way,
    Failures,
    IdleFailures,
}

impl Hops {
    pub fn all(&self) -> impl Iterator<Item = &Obstacle> {
        [&self.blocked, &self.cut, &self.idle, &self.open, &self.undeployable].into_iter().flatten()
    }

    /// Gives whether it is known to stop events.
    fn add(&mut self, obstacle: &Option<Obstacle>, part: Part) -> bool {
        let Some(obstacle) = obstacle else { return false };
        let list = match (&obstacle.standing, part) {
            (Standing::Undeployable, _) => &mut self.undeployable,
            (Standing::Unknown(_), Part::IdleFailures) => return false,
            (Standing::Unknown(_), _) => &mut self.open,
            (_, Part::Way) => &mut self.blocked,
            (_, Part::Failures) => &mut self.cut,
            (_, Part::IdleFailures) => &mut self.idle,
        };
        list.push(obstacle.clone());
        obstacle.is_certain()
    }

    /// Adds the hops by which failures come to rest at `end`, the first of which has `obstacle`. Gives whether they are cut.
    fn add_failures(&mut self, obstacle: &Option<Obstacle>, end: &End, whole: &Graph) -> bool {
        let rest = whole.resting_place(end).map(|it| &it.resource.key);
        let onward = end.key().and_then(|topic| {
            whole.edges_from(topic, Relation::Subscription).find(|it| it.to.key() == rest)
        });
        self.add(obstacle, Part::Failures)
            || onward.is_some_and(|it| self.add(&it.obstacle, Part::Failures))
    }
}

impl Edge {
    fn is_on(&self, graph: &Graph) -> bool {
        !self.settings.is_off(Field::Enabled)
            && graph.node(&self.from).is_none_or(|it| !it.settings.is_off(Field::Enabled))
    }

    /// `obstacle`, which is only a doubt if the edge itself may not be there.
    fn as_sure_as_it_is(&self, obstacle: &Option<Obstacle>, graph: &Graph) -> Option<Obstacle> {
        let may_be_off = graph.node(&self.from).is_some_and(|it| {
            !it.doubts.is_empty() || matches!(it.settings.state(Field::Enabled), State::Unknown(_))
        });
        let is_sure =
            self.resource.doubt.is_none() && self.part.why_left_out().is_none() && !may_be_off;
        obstacle.clone().map(|it| match it.is_certain() && !is_sure {
            true => Obstacle {
                why: format!("if {} is deployed, {}", self.resource.key.id, it.why),
                standing: Standing::Unknown(self.resource.key.id.clone()),
                ..it
            },
            false => it,
        })
    }
}

impl Path {
    /// Sorts the obstacles into `hops`, and takes away each place for failures that cannot be written to.
    pub(super) fn judge_hops(&mut self, whole: &Graph) {
        use Relation::*;
        let (hops, shape) = (&mut self.hops, self.shape);
        let feeds = |edge: &&Edge| {
            let is_delivery =
                matches!(edge.relation, Subscription | Target | Notification | OnSuccess | Request);
            is_delivery
                && edge.to.key() == Some(&self.source)
                && whole.kind(&edge.to) == Some(Kind::Queue)
                && edge.is_on(whole)
        };
        for edge in whole.edges.iter().filter(feeds) {
            hops.add(&edge.as_sure_as_it_is(&edge.obstacle, whole), Part::Way);
            hops.add(&edge.dead_letter_obstacle, Part::IdleFailures);
        }
        let mut is_first = shape != Shape::UnreadQueue;
        self.graph.edges.retain_mut(|edge| {
            if !std::mem::take(&mut is_first) {
                return !hops.add_failures(&edge.obstacle, &edge.to, whole);
            }
            hops.add(&edge.obstacle, Part::Way);
            let targets =
                edge.to.key().into_iter().flat_map(|pipe| whole.edges_from(pipe, PipeTarget));
            for target in targets.filter(|it| !it.is_fire_and_forget()) {
                hops.add(&target.obstacle, Part::Way);
            }
            let Some(end) = edge.settings.links().next().cloned() else { return true };
            if !matches!(shape, Shape::Stream | Shape::Delivery) {
                hops.add(&edge.dead_letter_obstacle, Part::IdleFailures);
            } else if hops.add_failures(&edge.dead_letter_obstacle, &end, whole) {
                edge.settings.0.retain(|_, it| !matches!(it.state, State::Link(_)));
            }
            true
        });
    }
}

impl Graph {
    /// Forgets each doubt that turns on one of `names`. Gives those that none did.
    pub fn trust<'a>(&mut self, names: &'a [String]) -> Vec<&'a String> {
        let mut unused: Vec<_> = names.iter().collect();
        for obstacle in self
            .edges
            .iter_mut()
            .flat_map(|edge| [&mut edge.obstacle, &mut edge.dead_letter_obstacle])
        {
            let trusted =
                obstacle.take_if(|it| names.iter().any(|name| it.turns_on() == Some(name)));
            unused.retain(|name| trusted.as_ref().and_then(Obstacle::turns_on) != Some(name));
        }
        unused
    }

    /// The hops that stop events, or may, and that no path has to answer for.
    pub(super) fn obstacles_on_no_path(&self, paths: &[Path]) -> Vec<Skipped> {
        let told: std::collections::HashSet<_> =
            paths.iter().flat_map(|path| path.hops.all()).map(|it| &it.hop).collect();
        // A function's dead letters matter only to a path that invokes it asynchronously.
        let carries = |edge: &&Edge| {
            edge.is_on(self)
                && !matches!(
                    edge.relation,
                    Relation::DeadLetter | Relation::OnFailure | Relation::Redrive | Relation::Poll
                )
        };
        let obstacles = self
            .edges
            .iter()
            .filter(carries)
            .filter_map(|edge| Some((edge, edge.obstacle.as_ref()?)));
        let skipped = |(edge, it): (&Edge, &Obstacle)| {
            let why = if it.is_certain() {
                format!("{}: {}; {}", it.headline, it.why, it.fix)
            } else {
                it.doubt()
            };
            Skipped {
                resource: it.ends[1].0.clone(),
                ..Skipped::of(&edge.resource, &it.ends[1].1, why)
            }
        };
        obstacles.filter(|(_, it)| !told.contains(&it.hop)).map(skipped).collect()
    }
}
