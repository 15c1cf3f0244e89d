//! Single calls, with no platform: what the kernel takes a caller to hold, and what it counts as a hit.

use dlq_drill_core::ledger::Books;
use dlq_drill_core::scenario::Scenario;
use dlq_drill_sqs::{Outgoing, Request};

use super::*;
use crate::services::Hosting;
use crate::services::passthrough::{PassedCall, Passthrough};
use crate::services::sqs::Queues;

/// A kernel with one event in the queue `q`, and a worker that has yet to call.
struct Bench {
    kernel: Arc<Kernel>,
    worker: Arc<Instance>,
    facts: Arc<Mutex<Vec<Fact>>>,
}

impl Bench {
    async fn with(faults: &str) -> Self {
        let yaml = format!(
            "events: {{ count: 1 }}\nqueues: {{ q: {{}} }}\nrelay: {{ from: q, worker: {{}} }}\nfaults: [{faults}]"
        );
        let spec = Scenario::from_yaml(&yaml).unwrap().spec;
        let pipeline = Arc::new(spec.pipeline());
        let workload = Arc::new(Workload::new(spec.clone()));
        let control = Arc::<Control>::default();
        let facts = Arc::<Mutex<Vec<Fact>>>::default();
        let tapped = facts.clone();
        let tap: Tap = Box::new(move |_, fact| tapped.lock().push(fact.clone()));
        let journal = Journal::new(Books::new(&spec, &pipeline, &workload), Some(tap), &control);
        let actor = pipeline.actor_id("relay");
        let worker = Instance::new(dlq_drill_core::facts::Who { actor, instance: 1 });
        let hosting = Hosting::Embedded;
        let setup = Setup {
            spec,
            pipeline,
            workload,
            hosting,
            is_virtual: true,
            retrying: super::Retrying::Every,
            control,
            journal,
        };
        let bench = Self { kernel: Kernel::open(setup), worker, facts };
        bench.kernel.record(Fact::Produced { event: 0, key: 0, poison: None });
        bench.kernel.call::<Queues>(&Instance::stranger(), bench.send()).await.unwrap().unwrap();
        bench
    }

    fn send(&self) -> Request {
        Request::send("q", Outgoing::new(self.kernel.workload().body(0)))
    }

    async fn receive(&self) -> Result<usize, Broken> {
        let reply = self.kernel.call::<Queues>(&self.worker, Request::receive("q", 1)).await?;
        Ok(reply.unwrap().into_messages().len())
    }

    /// A call to the bus that names no event, as a commit or a health check does not.
    fn nameless(&self) -> PassedCall {
        PassedCall {
            to: self.kernel.pipeline().bus,
            events: [].into_iter().collect(),
            may_write: true,
            latency: None,
        }
    }

    fn hits(&self) -> usize {
        self.facts.lock().iter().filter(|fact| matches!(fact, Fact::FaultHit { .. })).count()
    }

    fn depth(&self) -> usize {
        self.kernel.ask(|queues: &Queues| queues.bodies("q").len())
    }
}

#[tokio::test(start_paused = true)]
async fn a_poll_whose_reply_is_lost_hands_nothing_over() {
    for (faults, is_heard) in [("", true), ("lost_ack: { target: q, calls: receive }", false)] {
        let bench = Bench::with(faults).await;
        let Bench { kernel, worker, .. } = &bench;
        kernel.track(worker, 0);
        assert_eq!(bench.receive().await.ok(), is_heard.then_some(1));
        assert_eq!(
            (worker.is_holding(), kernel.done_by(worker.who).is_some()),
            (is_heard, is_heard)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_fault_on_a_call_that_names_no_event_hits_only_while_its_caller_has_one() {
    for fault in ["outage: { target: bus }", "lost_ack: { target: bus }"] {
        // A process is tracked, and still has its work after it has polled again. Other code is not.
        for (polls, is_tracked, hits) in [(0, true, 0), (1, false, 1), (2, false, 0), (2, true, 1)]
        {
            let bench = Bench::with(fault).await;
            if is_tracked {
                bench.kernel.track(&bench.worker, 0);
            }
            for _ in 0..polls {
                bench.receive().await.unwrap();
            }
            let _ = bench.kernel.call::<Passthrough>(&bench.worker, bench.nameless()).await;
            assert_eq!(bench.hits(), hits, "{fault}, after {polls} polls, tracked: {is_tracked}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn neither_a_dead_caller_nor_one_after_the_end_has_any_effect_or_any_reply() {
    type Ending = fn(&Bench);
    let endings: [(Ending, bool); 3] =
        [(|_| {}, true), (|it| it.worker.kill(), false), (|it| it.kernel.close(), false)];
    for (end, is_served) in endings {
        let bench = Bench::with("").await;
        end(&bench);
        let call = bench.kernel.call::<Queues>(&bench.worker, bench.send());
        let reply = tokio::time::timeout(std::time::Duration::from_secs(3600), call).await;
        assert_eq!((reply.is_ok(), bench.depth()), (is_served, 1 + usize::from(is_served)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_reply_can_be_looked_at_on_its_way_unless_it_will_never_arrive() {
    for (fault, arrives) in [
        ("", true),
        ("outage: { target: bus }", true),
        ("outage: { target: bus, as: hang }", false),
        ("lost_ack: { target: bus }", false),
    ] {
        let bench @ Bench { kernel, worker, .. } = &Bench::with(fault).await;
        let pending = kernel.start_call::<Passthrough>(worker, bench.nameless()).await;
        assert_eq!(pending.peek().is_some(), arrives, "{fault}");
    }
}
