//! What lies behind the kernel: SQS, the endpoints, the streams, and every other kind of place.
//!
//! Each service is a module with up to three parts. Its *state* implements [`Service`], or
//! [`intake::Inlet`] if it only takes messages, and knows nothing of the kernel. Its *wire* speaks
//! its HTTP API, and its *client* is how the built-in code writes to it. Those two call the kernel,
//! and are found through the module's [`Adapter`].
//!
//! Times that go in and come out are scenario time, whether the service is our model or stands in
//! front of an emulator. `event_tracking` has what they share: how to tell which events a payload
//! holds.

pub(crate) mod adapter;
pub(crate) mod aws;
pub(crate) mod buckets;
mod common;
pub(crate) mod endpoints;
pub(crate) mod event_buses;
mod event_tracking;
mod firehose;
mod functions;
mod hosting;
pub(crate) mod intake;
pub(crate) mod listener;
pub(crate) mod message;
pub(crate) mod passthrough;
mod prelude;
mod recent;
mod service;
pub(crate) mod sqs;
pub(crate) mod streams;
pub(crate) mod tables;
pub(crate) mod topics;

use std::sync::Arc;

use dlq_drill_core::pipeline::Pipeline;
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::Millis;
use dlq_drill_core::workload::Workload;

pub(crate) use common::Common;
pub(crate) use hosting::Hosting;
pub(crate) use service::{
    Applied, Description, Effect, Outcome, PerEntry, Readiness, Ruling, Service, ServiceContext,
    StreamAccess, Timed,
};

use adapter::Adapter;
use buckets::Buckets;
use endpoints::Endpoints;
use intake::Intake;
use passthrough::Passthrough;
use sqs::Queues;
use streams::Streams;
use tables::Tables;

/// The ways in to each kind of place.
static ADAPTERS: &[&Adapter] = &[
    &sqs::ADAPTER,
    &endpoints::ADAPTER,
    &streams::ADAPTER,
    &functions::ADAPTER,
    &topics::ADAPTER,
    &event_buses::ADAPTER,
    &tables::ADAPTER,
    &buckets::ADAPTER,
    &firehose::ADAPTER,
];

/// The state of all the services of one run.
pub(crate) struct Services {
    queues: Queues,
    endpoints: Endpoints,
    streams: Streams,
    intake: Intake,
    tables: Tables,
    buckets: Buckets,
    passthrough: Passthrough,
}

impl Services {
    /// With what they have in common, which goes into each [`ServiceContext`].
    pub fn new(
        spec: &Arc<Spec>,
        pipeline: &Arc<Pipeline>,
        workload: &Arc<Workload>,
        hosting: &Hosting,
    ) -> (Self, Common) {
        let services = Self {
            queues: Queues::new(spec, pipeline, workload, hosting),
            endpoints: Endpoints::new(spec, pipeline, hosting),
            streams: Streams::new(spec, pipeline),
            intake: Intake::new(spec, pipeline, hosting),
            tables: Tables::new(spec, pipeline, hosting),
            buckets: Buckets::new(spec, pipeline, hosting),
            passthrough: Passthrough,
        };
        (services, Common::new(spec, pipeline))
    }

    pub fn next_deadline(&self) -> Option<Millis> {
        let all: [&dyn Timed; 3] = [&self.queues, &self.tables, &self.streams];
        all.into_iter().filter_map(Timed::next_deadline).min()
    }

    /// Lets each service that has deadlines do what is due.
    pub fn advance(&mut self, cx: &mut ServiceContext) {
        self.lend::<Queues, _>(cx, Timed::advance);
        self.lend::<Tables, _>(cx, Timed::advance);
        self.lend::<Streams, _>(cx, Timed::advance);
    }

    /// Gives `work` one service, in a context from which it can reach the streams.
    pub fn lend<S: Hosted, T>(
        &mut self,
        cx: &mut ServiceContext,
        work: impl FnOnce(&mut S, &mut ServiceContext) -> T,
    ) -> T {
        let (service, streams) = S::among(self);
        let ServiceContext { now, workload, effects, common, .. } = cx;
        work(service, &mut ServiceContext { now: *now, workload, effects, common, streams })
    }
}

/// A service that is a field of [`Services`].
pub(crate) trait Hosted: Service {
    /// That field, and the streams unless it is they.
    fn among(services: &mut Services) -> (&mut Self, Option<&mut dyn StreamAccess>);
}

macro_rules! hosted {
    ($($field:ident: $service:ty),*) => {$(
        impl Hosted for $service {
            fn among(services: &mut Services) -> (&mut Self, Option<&mut dyn StreamAccess>) {
                (&mut services.$field, Some(&mut services.streams))
            }
        }
    )*};
}

hosted!(queues: Queues, endpoints: Endpoints, intake: Intake, tables: Tables, buckets: Buckets, passthrough: Passthrough);

impl Hosted for Streams {
    fn among(services: &mut Services) -> (&mut Self, Option<&mut dyn StreamAccess>) {
        (&mut services.streams, None)
    }
}

#[cfg(test)]
mod tests {
    use dlq_drill_core::pipeline::Sender;
    use dlq_drill_core::scenario::kinds;

    #[test]
    fn each_kind_that_the_built_in_client_writes_to_has_an_adapter() {
        for kind in kinds::ALL {
            let is_written = [Sender::Producer, Sender::Relay].map(|it| kind.senders.contains(&it));
            let has_adapter = super::ADAPTERS.iter().any(|adapter| adapter.kind == *kind);
            assert_eq!(has_adapter, is_written == [true; 2], "{}", kind.noun);
        }
    }
}
