//! From a scenario's names to a [`Pipeline`]: every place and actor numbered, and the routes laid.

use super::spec::{Notification, Rule, RuleTarget, Spec, Subscription};
use crate::pattern::Pattern;
use crate::pipeline::{
    ActorId, Forwarder, Holding, Node, Pipeline, Place, PlaceId, Route, RouteId, Routes, Target,
};
use crate::units::Name;

/// The settings of a [`Forwarder`].
#[derive(Clone, Copy, Debug)]
pub enum Forwarding<'a> {
    Subscription(&'a Subscription),
    /// With the index of the rule.
    Target(usize, &'a Rule, &'a RuleTarget),
    Notification(&'a Notification),
}

impl<'a> Forwarding<'a> {
    pub fn to(self) -> &'a Name {
        match self {
            Self::Subscription(subscription) => &subscription.to,
            Self::Target(_, _, target) => &target.to,
            Self::Notification(notification) => &notification.to,
        }
    }

    pub fn dead_letter(self) -> Option<&'a Name> {
        match self {
            Self::Subscription(subscription) => subscription.dead_letter.as_ref(),
            Self::Target(_, _, target) => target.dead_letter.as_ref(),
            Self::Notification(_) => None,
        }
    }

    pub fn pattern(self) -> Option<&'a Pattern> {
        match self {
            Self::Subscription(subscription) => subscription.filter.as_ref(),
            Self::Target(_, rule, _) => rule.pattern.as_ref(),
            Self::Notification(_) => None,
        }
    }

    /// Whether it may turn an event away.
    pub fn has_filter(self) -> bool {
        self.pattern().is_some()
            || matches!(self, Self::Notification(only) if !(only.prefix.is_empty() && only.suffix.is_empty()))
    }
}

/// A forwarder as the scenario has it.
#[derive(Clone, Debug)]
pub struct Declared<'a> {
    /// The topic, the event bus or the bucket.
    pub owner: &'a Name,
    /// Its keys and list indexes in the file, parted by `/`.
    pub path: String,
    pub settings: Forwarding<'a>,
}

impl Spec {
    /// Every subscription, rule's target and notification, in the order of [`Pipeline::forwarders`].
    pub fn forwarders(&self) -> Vec<Declared<'_>> {
        let mut all = Vec::new();
        let mut add = |owner, path, settings| all.push(Declared { owner, path, settings });
        for (name, topic) in &self.topics {
            for (index, subscription) in topic.subscriptions.iter().enumerate() {
                add(
                    name,
                    format!("topics/{name}/subscriptions/{index}"),
                    Forwarding::Subscription(subscription),
                );
            }
        }
        for (name, bus) in &self.event_buses {
            for (number, rule) in bus.rules.iter().enumerate() {
                for (index, target) in rule.targets.iter().enumerate() {
                    add(
                        name,
                        format!("event_buses/{name}/rules/{number}/targets/{index}"),
                        Forwarding::Target(number, rule, target),
                    );
                }
            }
        }
        for (name, bucket) in &self.buckets {
            for (index, notification) in bucket.notify.iter().enumerate() {
                add(
                    name,
                    format!("buckets/{name}/notify/{index}"),
                    Forwarding::Notification(notification),
                );
            }
        }
        all
    }

    /// Numbers the places and the actors, in the order in which the file has them.
    pub fn pipeline(&self) -> Pipeline {
        let actors = ["producer"].into_iter().chain(self.actor_names());
        let places = self.numbered_places();
        let mut pipeline = Pipeline {
            bus: Target::Place(PlaceId(places.len() as u16 - 1)),
            places,
            actors: actors.map(String::from).collect(),
            own_code: Vec::new(),
            forwarders: Vec::new(),
            routes: Routes::default(),
        };
        pipeline.own_code = self.commands().map(|(name, _)| pipeline.actor_id(name)).collect();
        let mut routes = self.routes(&pipeline);
        for Declared { owner, settings, .. } in self.forwarders() {
            let forwarder = Forwarder {
                owner: pipeline.place_id(owner),
                place: PlaceId(pipeline.places.len() as u16),
                actor: ActorId(pipeline.actors.len() as u16),
                route: RouteId(routes.len() as u32),
                to: pipeline.target(settings.to()),
                dead_letter: settings.dead_letter().map(|queue| pipeline.place_id(queue)),
            };
            let stops = [
                Node::Place(forwarder.owner),
                Node::Place(forwarder.place),
                Node::Actor(forwarder.actor),
                node(&pipeline, settings.to()),
            ];
            routes.extend(stops.windows(2).map(|pair| Route { from: pair[0], to: pair[1] }));
            pipeline.places.push(Place {
                name: format!("{owner} (for {})", settings.to()),
                kind: None,
                holding: Holding::Forwarding,
            });
            pipeline.actors.push(owner.to_string());
            pipeline.forwarders.push(forwarder);
        }
        let origins: Vec<Node> = self.origins().map(|name| node(&pipeline, name)).collect();
        let sinks = self.sinks().into_iter().map(|name| pipeline.target(&name)).collect();
        pipeline.routes = Routes::new(routes, sinks, &origins);
        pipeline.routes.has_one_sink =
            self.is_chain() || (pipeline.routes.all_lead_to_one_sink() && !self.has_filters());
        pipeline
    }

    /// The producer comes first, and the bus last.
    fn numbered_places(&self) -> Vec<Place> {
        let holding = Holding::Producer { spool: self.producer.spool };
        let producer = Place { name: "producer".into(), kind: None, holding };
        let declared =
            self.places().skip(1).chain(self.places().take(1)).map(|(name, place)| Place {
                name: name.to_string(),
                kind: Some(place.kind()),
                holding: match self.relay.iter().any(|relay| relay.parks_in.contains(name)) {
                    true => Holding::Failures,
                    false => place.holding(self, name),
                },
            });
        [producer].into_iter().chain(declared).collect()
    }

    /// Those of relays, redrives and tables.
    fn routes(&self, pipeline: &Pipeline) -> Vec<Route> {
        let relays = self.relay.iter().map(|relay| (&relay.name, relay.source(), &relay.to));
        let redrives =
            self.redrive.iter().map(|redrive| (&redrive.name, &redrive.from, &redrive.to));
        let mut routes = Vec::new();
        for (name, source, targets) in relays.chain(redrives) {
            let actor = Node::Actor(pipeline.actor_id(name));
            routes.push(Route { from: node(pipeline, source), to: actor });
            routes.extend(
                targets.iter().map(|to| Route { from: actor, to: node(pipeline, &to.place) }),
            );
        }
        for (name, stream) in &self.streams {
            routes.extend(
                stream
                    .table
                    .iter()
                    .map(|table| Route { from: node(pipeline, table), to: node(pipeline, name) }),
            );
        }
        routes
    }
}

fn node(pipeline: &Pipeline, name: &str) -> Node {
    Node::Place(pipeline.place_id(name))
}
