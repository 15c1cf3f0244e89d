//! Pipelines and faults at random, for property tests here and in `dlq-drill`.

use proptest::prelude::*;
use proptest::sample::select;

#[derive(Clone, Debug)]
pub struct Generated {
    pub yaml: String,
    /// Whether the relay is one that returns success without publishing every third record.
    #[allow(dead_code, reason = "only some of the tests have such a relay")]
    pub is_careless: bool,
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

pub fn generated() -> impl Strategy<Value = Generated> {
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
            faults.retain(|fault| {
                dialect != "plain" || !(fault.starts_with("partial") && fault.contains("bus"))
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
