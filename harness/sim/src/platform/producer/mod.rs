//! The producer: makes each event on time, and gets it to where `events.to` says.

mod awkward;
mod process;
mod sender;
mod spool;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use dlq_drill_core::facts::{CopyId, EventId, Fact, Removal};
use dlq_drill_core::pattern::Pattern;
use dlq_drill_core::pipeline::{ActorId, Holding, Node, PlaceId, RouteId};
use dlq_drill_core::random;
use dlq_drill_core::scenario::kinds::TABLE;
use dlq_drill_core::scenario::spec::places::function;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::stage::Stage;
use crate::code::process::Launcher;
use crate::kernel::{Instance, Kernel};
use crate::services::message::{Message, Parcel};
use sender::Sender;
use spool::Spooled;

/// A burst is sent this many events a millisecond, which bounds the sends in flight.
const SENDS_PER_MILLISECOND: usize = 1000;

struct Producer {
    stage: Stage,
    kernel: Arc<Kernel>,
    /// For each entry of `events`, where they go.
    destinations: Vec<PlaceId>,
    /// Those of them that can refuse a send, or be slow over it.
    fallible: BTreeSet<PlaceId>,
    /// Each `when` of the scenario, with its route.
    conditions: Vec<(RouteId, Pattern)>,
    /// Events that are made and that no instance has started to send.
    waiting: Mutex<VecDeque<EventId>>,
    arrived: Notify,
    /// Events that are being sent and exist nowhere else.
    in_hand: Mutex<BTreeSet<EventId>>,
    /// With `spool: true`, the spool of each fallible destination. It outlives any crash.
    spools: BTreeMap<PlaceId, Spooled>,
    seeds: Mutex<fastrand::Rng>,
}

pub(super) fn start(stage: &Stage, own: Option<Arc<Launcher>>) {
    let kernel = &stage.kernel;
    let spec = stage.kernel.spec();
    let destinations = spec.events.iter().filter_map(|events| spec.destination(events));
    let destinations: Vec<PlaceId> =
        destinations.map(|name| kernel.pipeline().place_id(name)).collect();
    let can_refuse =
        |place: &&PlaceId| spec.can_refuse_sends(&kernel.pipeline().place(**place).name);
    let fallible: BTreeSet<PlaceId> = destinations.iter().filter(can_refuse).copied().collect();
    let pipeline = kernel.pipeline();
    let conditions = spec
        .destinations()
        .filter_map(|(actor, to)| {
            let route = pipeline
                .routes
                .between(Node::Actor(pipeline.actor_id(actor)), pipeline.target(&to.place).node()?);
            Some((route, to.when.clone()?))
        })
        .collect();
    let spooled = fallible.iter().filter(|_| spec.producer.spool);
    let producer = Arc::new(Producer {
        stage: stage.clone(),
        kernel: kernel.clone(),
        spools: spooled.map(|place| (*place, Spooled::new(kernel))).collect(),
        destinations,
        fallible,
        conditions,
        waiting: Mutex::default(),
        arrived: Notify::new(),
        in_hand: Mutex::default(),
        seeds: Mutex::new(random::stream(spec.seed, "producer")),
    });
    kernel.spawn(producer.clone().make_all());
    match own {
        Some(launcher) => kernel.spawn(producer.keep_feeding(launcher)),
        None => kernel.spawn(producer.keep_sending()),
    }
}

impl Producer {
    fn destination(&self, event: EventId) -> PlaceId {
        self.destinations[self.kernel.workload().origin(event).0]
    }

    async fn make_all(self: Arc<Self>) {
        let kernel = &self.kernel;
        let workload = self.kernel.workload();
        let mut last_time = 0;
        for event in 0..workload.count() {
            let time = workload.time(event);
            if std::mem::replace(&mut last_time, time) != time {
                kernel.clock().sleep_until(time).await;
            }
            // A long burst must not keep the runner from seeing that it has been told to stop.
            if event % 100_000 == 99_999 {
                tokio::task::yield_now().await;
            }
            let _busy = kernel.busy();
            awkward::precede(kernel, event);
            kernel.produce(event);
            self.apply_conditions(event);
            match self.spools.get(&self.destination(event)) {
                Some(spool) => spool.push(event),
                None => {
                    self.waiting.lock().push_back(event);
                    self.arrived.notify_one();
                }
            }
        }
    }

    /// A `when` goes by the event as it is made, so it can be applied at once.
    fn apply_conditions(&self, event: EventId) {
        if self.conditions.is_empty() {
            return;
        }
        let json = self.kernel.workload().json(event);
        // Malformed poison lacks only its last brace.
        let made = serde_json::from_str(&json)
            .or_else(|_| serde_json::from_str(&format!("{json}}}")))
            .unwrap_or_default();
        for (route, when) in &self.conditions {
            self.kernel.in_context(|cx| cx.sift(*route, &[event], when.matches(&made), |_| false));
        }
    }

    /// A producer that is killed starts again at once, without what it had in hand.
    async fn keep_sending(self: Arc<Self>) {
        loop {
            let me = self.stage.new_instance(ActorId::PRODUCER);
            let flush = |(place, spool): (&PlaceId, _)| {
                Spooled::flush_for_ever(spool, self.sender(&me, *place), self.seed())
            };
            let flushes = futures_util::future::join_all(self.spools.iter().map(flush));
            let work = async {
                tokio::join!(biased; self.send_for_ever(&me), flushes);
                Ok(())
            };
            if self.stage.live(&me, None, 0, work).await
                == Err(dlq_drill_core::facts::Ending::Panicked)
            {
                panic!("the producer panicked");
            }
            let in_hand = std::mem::take(&mut *self.in_hand.lock());
            in_hand
                .into_iter()
                .for_each(|event| self.kernel.leave_producer(event, Removal::Crashed));
            self.kernel.clock().sleep(1).await;
        }
    }

    fn sender(&self, me: &Arc<Instance>, to: PlaceId) -> Sender {
        Sender::new(&self.kernel, me, to)
    }

    fn seed(&self) -> u64 {
        self.seeds.lock().u64(..)
    }

    async fn send_for_ever(&self, me: &Arc<Instance>) {
        // A FIFO queue or a stream keeps the order of arrival, so each key's sends go one after another.
        let mut lanes = BTreeMap::<(PlaceId, u32), Arc<tokio::sync::Mutex<()>>>::new();
        let mut sends = FuturesUnordered::new();
        loop {
            let mut started = 0;
            while started < SENDS_PER_MILLISECOND && !me.is_dead() && !me.stopping.is_cancelled() {
                let Some(event) = self.waiting.lock().pop_front() else { break };
                self.in_hand.lock().insert(event);
                self.kernel.hand_over(me, &[event]);
                let place = self.destination(event);
                if me.is_dead() {
                    break;
                } else if self.fallible.contains(&place) {
                    let here = self.kernel.pipeline().place(place);
                    let is_ordered = here.holding == Holding::Stream
                        || here.is(&TABLE)
                        || self.kernel.spec().is_fifo(&here.name);
                    let lane = is_ordered.then(|| {
                        lanes.entry((place, self.kernel.workload().key(event))).or_default().clone()
                    });
                    sends.push(self.send(me, event, place, lane));
                    started += 1;
                } else {
                    let how = self.put(me, event, place).await;
                    self.repeat(me, event, place).await;
                    self.settle(me, event, how);
                }
            }
            let more = async {
                if started == SENDS_PER_MILLISECOND {
                    self.kernel.clock().sleep(1).await
                } else {
                    self.arrived.notified().await
                }
            };
            let drive = async {
                while sends.next().await.is_some() {}
                std::future::pending().await
            };
            tokio::select! {
                biased;
                () = drive => {}
                () = more => {}
            }
        }
    }

    async fn send(
        &self,
        me: &Arc<Instance>,
        event: EventId,
        to: PlaceId,
        lane: Option<Arc<tokio::sync::Mutex<()>>>,
    ) {
        let _turn =
            futures_util::future::OptionFuture::from(lane.map(|lane| lane.lock_owned())).await;
        let relay = dlq_relay::Relay::new(self.sender(me, to))
            .retry(crate::code::retry_policy(self.kernel.spec().producer.retry));
        let outcome = relay
            .jitter_seed(self.seed())
            .handle(&[sender::event(&self.kernel, event)], None)
            .await
            .remove(0);
        if outcome.is_ok() {
            self.repeat(me, event, to).await;
        }
        self.settle(
            me,
            event,
            match outcome {
                Ok(_) => Removal::Passed,
                Err(failure) if failure.kind == dlq_relay::FailureKind::Rejected => {
                    Removal::Oversized
                }
                Err(_) => Removal::Dropped,
            },
        );
    }

    /// Puts an event in a stream that no fault is aimed at, or invokes a function with it. Only its
    /// size can stop that, and it takes no time.
    async fn put(&self, me: &Arc<Instance>, event: EventId, place: PlaceId) -> Removal {
        let kernel = &self.kernel;
        if kernel.pipeline().place(place).holding == Holding::Stream {
            let answer = self.sender(me, place).put_record(event).await;
            return answer.map_or(Removal::Oversized, |()| Removal::Passed);
        }
        let message = Message::of(kernel.workload().body(event));
        if message.body.len() as u64 > function::MAX_SIZE.0 {
            return Removal::Oversized;
        }
        kernel.record(Fact::placed(event, place));
        let parcel =
            Parcel { copy: CopyId::of(event, place), events: smallvec::smallvec![event], message };
        kernel.in_context(|cx| cx.common.post(parcel));
        kernel.note_publish(me);
        Removal::Passed
    }

    fn settle(&self, me: &Instance, event: EventId, how: Removal) {
        let mut in_hand = self.in_hand.lock();
        in_hand.remove(&event);
        self.kernel.leave_producer(event, how);
        if in_hand.is_empty() {
            me.release_events();
        }
    }
}
