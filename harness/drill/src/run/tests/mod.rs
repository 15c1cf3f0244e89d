//! Generated pipelines and faults, with the ledger held against what really lies in the world.

mod properties;
mod reading;

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::{Cause, Measure, Scenario};

#[derive(Clone, Debug)]
struct Generated {
    yaml: String,
    /// Whether the relay is one that returns success without publishing every third record.
    is_careless: bool,
}

fn maybe(text: &'static str) -> impl Strategy<Value = &'static str> {
    select(vec!["", text])
}

fn fault() -> impl Strategy<Value = String> {
    let calls = (
        select(vec![
            "outage: { as: unavailable",
            "outage: { as: denied",
            "outage: { as: reset",
            "outage: { as: hang",
            "throttle: { limit: 1/s",
            "delay: { add: 4s",
            "lost_ack: { times: 6",
            "partial_failure: { times: 9",
        ]),
        select(vec!["bus", "bus", "sqs", "dlq"]),
        maybe(", share: 50%"),
    );
    let crash = (
        select(vec!["relay", "redrive", "producer"]),
        select(vec!["now", "after_receive", "after_publish"]),
        select(vec!["kill", "term"]),
    );
    let kind = prop_oneof![
        6 => calls.prop_map(|(kind, target, share)| format!("{kind}, target: {target}{share}")),
        2 => crash.prop_map(|(who, when, signal)| format!("crash: {{ target: {who}, when: {when}, signal: {signal}, times: 2")),
        2 => select(vec!["rejected", "oversized", "malformed", "crash"]).prop_map(|kind| format!("poison: {{ share: 10%, kind: {kind}")),
        1 => select(vec!["pause: { target: relay", "pause: { target: redrive", "redelivery: { share: 50%"]).prop_map(String::from),
    ];
    (kind, 0..8u32, select(vec![3, 20, 100, 400]))
        .prop_map(|(kind, at, length)| format!("{kind}, at: {at}s, for: {length}s }}"))
}

fn generated() -> impl Strategy<Value = Generated> {
    let relay = select(vec![
        "from: source",
        "from: source, lambda: { report_item_failures: true, window: 2s }",
        "from: source, worker: { replicas: 2 }",
        "from: ordered, lambda: { report_item_failures: true }",
        "from: ordered, worker: {}",
        "from: stream",
        "from: stream, lambda: { max_retries: 1, bisect: true, report_item_failures: true }",
        "from: stream, lambda: { max_retries: 1, on_failure: dlq }",
        "from: stream, lambda: { max_age: 1m, on_failure: lot }",
        "from: stream, to: source",
        "from: source, to: ordered",
        "lambda: { max_retries: 1 }",
        "lambda: { max_retries: 0, dead_letter_queue: dlq }",
        "lambda: { max_age: 1m, on_failure: dlq }",
    ]);
    let redrive = (
        select(vec![
            "every: 20s",
            "every: 7s, replicas: 2, overlap: replace",
            "schedule: '* * * * *', overlap: forbid, deadline: 5s",
        ]),
        select(vec![
            "",
            ", rejects_to: lot",
            ", to: source",
            ", rate: 1/s, heartbeat: false, rejects_to: lot",
        ]),
    );
    let queues =
        (select(vec!["1m", "14d"]), maybe(", dead_letter: { queue: dlq, max_receives: 2 }"));
    let world = (
        select(vec!["plain", "nakadi", "eventbridge"]),
        any::<bool>(),
        select(vec!["none", "none", "base64"]),
    );
    let exits = (maybe(", dead_letter_to: dlq"), maybe(", rejects_to: lot"));
    let parts = (
        relay,
        exits,
        redrive,
        queues,
        world,
        prop::collection::vec(fault(), 0..5),
        any::<u16>(),
        0..6u8,
    );
    parts.prop_map(
        |(
            relay,
            (dlq, lot),
            (cron, redrive),
            (retention, policy),
            (dialect, spool, encode),
            mut faults,
            seed,
            dice,
        )| {
            faults.retain(|it| {
                dialect != "plain" || !(it.starts_with("partial") && it.contains("bus"))
            });
            let yaml = format!(
                "seed: {seed}
max_time: 8m
events: {{ count: 12, for: 6s, keys: 3, encode: {encode} }}
producer: {{ spool: {spool} }}
streams: {{ stream: {{ shards: 2, retention: 3m }} }}
queues:
  source: {{ visibility_timeout: 10s, retention: {retention}{policy} }}
  ordered: {{ fifo: true, visibility_timeout: 10s }}
  dlq: {{ visibility_timeout: 5s, retention: {retention} }}
  lot: {{ retention: 14d }}
relay:
  - {{ {relay}{dlq}{lot} }}
  - {{ name: second, from: source, rejects_to: lot }}
redrive: {{ from: dlq, cron: {{ {cron} }}{redrive} }}
bus: {{ dialect: {dialect}, max_size: 1KiB }}
alarms: [{{ queue: dlq, depth: 1 }}, {{ queue: source, age: 1m }}]
faults: [{}]",
                faults.join(", "),
            );
            Generated { yaml, is_careless: dice == 0 && !relay.contains("worker") }
        },
    )
}

/// Runs the scenario, and gives the gate too, with the world as the run left it.
fn run(generated: &Generated) -> (Arc<Gate>, Account, u64) {
    let spec = Scenario::from_yaml(&generated.yaml).unwrap().spec;
    let mut code = OwnCode::default();
    let careless = |invocation: crate::Invocation| async move {
        for record in invocation.records.iter().skip(1).step_by(2) {
            let _ = invocation
                .context
                .bus()
                .send(http::Request::post("/").body(record.body.as_bytes())?)
                .await;
        }
        Ok(Vec::new())
    };
    if generated.is_careless {
        code.handlers
            .insert("relay".into(), Arc::new(move |invocation| careless(invocation).boxed()));
    }
    let layout = Arc::new(spec.layout());
    let journal = Journal::new(Ledger::new(&spec, layout.clone()), None);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    runtime.block_on(async {
        let (workload, backend) =
            (Arc::new(Workload::new(spec.clone())), Backend::embedded(&spec, &layout, EPOCH));
        let gate = Gate::open(workload, spec, layout, journal.clone(), backend, true);
        let end = play(&gate, &code, &Host::default()).await;
        assert_eq!(journal.abort_reason(), None);
        let (ledger, digest) = journal.close().unwrap();
        (gate, ledger.close(end.at), digest)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, ..crate::seeded() })]

    #[test]
    fn the_ledger_agrees_with_the_queues_and_the_bus_and_a_seed_replays(generated in generated()) {
        let (gate, account, digest) = run(&generated);
        prop_assert_eq!(run(&generated).2, digest);
        let Backend::Embedded(world) = &gate.backend else { unreachable!() };
        let (sqs, bus) = (world.sqs.lock(), world.bus.lock());

        let mut fates = BTreeMap::<Measure, f64>::new();
        let mut duplicates = 0;
        for event in 0..12 {
            // A plain search for the id, which shares nothing with the recogniser.
            let (id, encoded) = (gate.workload.id(event).to_string(), BASE64_STANDARD.encode(gate.workload.json(event)));
            let deliveries = bus.iter().filter(|payload| String::from_utf8_lossy(payload).contains(&id)).count();
            let lies_in = |resting: bool| {
                let mut queues = gate.layout.places.iter().filter(|it| it.queue().is_some_and(|role| role.resting == resting));
                queues.any(|queue| sqs.bodies(&queue.sqs_name()).any(|body| body.contains(&id) || body.contains(&encoded)))
            };
            let fate = account.fate(event);
            match (deliveries > 0, lies_in(true), lies_in(false)) {
                (true, _, _) => prop_assert_eq!(fate, Measure::Delivered),
                (_, true, _) => prop_assert_eq!(fate, Measure::Parked),
                (_, _, true) => prop_assert_eq!(fate, Measure::Stuck),
                // It may still be stuck outside the queues: in the spool, or behind a pointer.
                _ => prop_assert!(![Measure::Delivered, Measure::Parked].contains(&fate), "event {} is {}", event, fate),
            }
            duplicates += deliveries.saturating_sub(1);
            *fates.entry(fate).or_default() += 1.0;
        }
        for fate in Measure::FATES {
            prop_assert_eq!(account.measures[&fate], fates.get(&fate).copied().unwrap_or(0.0));
        }
        prop_assert_eq!(account.measures[&Measure::Produced], 12.0);
        prop_assert_eq!(account.measures[&Measure::Duplicates], duplicates as f64);

        // The built-in code loses nothing by itself. Only the producer and Lambda may give up.
        if !generated.is_careless {
            use Cause::*;
            for (cause, evidence) in account.tally.of(Measure::Lost) {
                let is_by_design = [ProducerDropped, ProducerCrashed, RetriesExhausted, DeadLetterWriteFailed].contains(&cause);
                prop_assert!(is_by_design, "{}: {:#?}", cause, account.story(evidence.event.unwrap()));
            }
            prop_assert_eq!(account.measures[&Measure::Unexpected], 0.0);
        }
    }
}
