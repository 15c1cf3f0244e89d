//! What lies behind the kernel: SQS, the bus and the streams.
//!
//! Each is a module that implements [`Service`], and a field of [`Services`]. Times that go in and
//! come out are scenario time, whether the service is our model or stands in front of an emulator.

pub(crate) mod bus;
mod hosting;
mod service;
pub(crate) mod sqs;
pub(crate) mod streams;

use std::sync::Arc;

use dlq_drill_core::pipeline::Pipeline;
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::Millis;

pub(crate) use hosting::Hosting;
pub(crate) use service::{
    Applied, Description, Effect, Outcome, PerEntry, PointerStore, Readiness, Ruling, Scene,
    Service, Timed,
};

use bus::Bus;
use sqs::Queues;
use streams::Streams;

/// All the services of one run.
pub(crate) struct Services {
    queues: Queues,
    bus: Bus,
    streams: Streams,
}

impl Services {
    pub fn new(spec: &Arc<Spec>, pipeline: &Pipeline, hosting: &Hosting) -> Self {
        Self {
            queues: Queues::new(spec, pipeline, hosting),
            bus: Bus::new(spec, hosting),
            streams: Streams::new(spec, pipeline),
        }
    }

    pub fn next_deadline(&self) -> Option<Millis> {
        let all: [&dyn Timed; 3] = [&self.queues, &self.bus, &self.streams];
        all.into_iter().filter_map(Timed::next_deadline).min()
    }

    /// Lets each service do what is due.
    pub fn advance(&mut self, scene: &mut Scene) {
        self.lend::<Queues, _>(scene, Timed::advance);
        self.lend::<Bus, _>(scene, Timed::advance);
        self.lend::<Streams, _>(scene, Timed::advance);
    }

    /// Gives `work` one service, in a scene from which it can follow pointers into the others.
    pub fn lend<S: Hosted, T>(
        &mut self,
        scene: &mut Scene,
        work: impl FnOnce(&mut S, &mut Scene) -> T,
    ) -> T {
        let (service, pointers) = S::among(self);
        let Scene { now, workload, effects, .. } = scene;
        work(service, &mut Scene { now: *now, workload, effects, pointers })
    }
}

/// A service that is a field of [`Services`].
pub(crate) trait Hosted: Service {
    /// That field, and where the pointers among its messages lead.
    fn among(services: &mut Services) -> (&mut Self, Option<&mut dyn PointerStore>);
}

impl Hosted for Queues {
    fn among(services: &mut Services) -> (&mut Self, Option<&mut dyn PointerStore>) {
        (&mut services.queues, Some(&mut services.streams))
    }
}

impl Hosted for Bus {
    fn among(services: &mut Services) -> (&mut Self, Option<&mut dyn PointerStore>) {
        (&mut services.bus, None)
    }
}

impl Hosted for Streams {
    fn among(services: &mut Services) -> (&mut Self, Option<&mut dyn PointerStore>) {
        (&mut services.streams, None)
    }
}
