//! What holds of branches whatever goes wrong in them.

use dlq_drill::{Measure, SinkFates};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::support::drill;

/// One subscriber of a topic, named after `letter`, and a fault of its own.
#[derive(Clone, Debug)]
struct Branch {
    sink: &'static str,
    on_failure: &'static str,
    fault: &'static str,
    target: &'static str,
    length: &'static str,
}

fn branch() -> impl Strategy<Value = Branch> {
    let sinks = select(vec!["endpoints", "tables", "buckets", "firehoses", "event_buses"]);
    let policies = select(vec!["", "dead_letter: { queue: dlq, max_receives: 2 }"]);
    let faults = select(vec![
        "outage: {",
        "outage: { as: denied,",
        "lost_ack: { times: 3,",
        "delay: { add: 4s, times: 2,",
    ]);
    (sinks, policies, faults, select(vec!["queue", "sink"]), select(vec!["20s", "3m", "20m"]))
        .prop_map(|(sink, on_failure, fault, target, length)| Branch {
            sink,
            on_failure,
            fault,
            target,
            length,
        })
}

fn scenario(branches: &[(char, &Branch)]) -> String {
    let each = |line: &dyn Fn(char, &Branch) -> Option<String>| {
        branches
            .iter()
            .filter_map(|(letter, branch)| line(*letter, branch))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let mut yaml = format!(
        "events: {{ count: 4, to: t }}\ntopics: {{ t: {{ subscriptions: [{}] }} }}\nqueues: {{ dlq: {{}}, {} }}\nrelay: [{}]\nfaults: [{}]\n",
        each(&|letter, _| Some(format!("{{ to: queue{letter} }}"))),
        each(&|letter, branch| Some(format!(
            "queue{letter}: {{ retention: 10m, {} }}",
            branch.on_failure
        ))),
        each(&|letter, _| Some(format!(
            "{{ name: relay{letter}, from: queue{letter}, to: sink{letter}, retry: {{ attempts: 1 }} }}"
        ))),
        each(&|letter, Branch { fault, target, length, .. }| Some(format!(
            "{fault} target: {target}{letter}, for: {length} }}"
        ))),
    );
    for kind in ["endpoints", "tables", "buckets", "firehoses", "event_buses"] {
        yaml += &format!(
            "{kind}: {{ {} }}\n",
            each(&|letter, branch| (branch.sink == kind).then(|| format!("sink{letter}: {{}}")))
        );
    }
    yaml
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_branch_fares_beside_another_as_it_does_alone_though_they_share_a_dead_letter_queue(one in branch(), other in branch()) {
        let both = drill(&scenario(&[('a', &one), ('b', &other)]));
        // How many duplicates there are depends on jitter, which follows the order of all messages.
        let fates = |sink: SinkFates| [sink.delivered, sink.parked, sink.stuck, sink.aged_out, sink.lost];
        for (letter, branch) in [('a', &one), ('b', &other)] {
            let name = format!("sink{letter}");
            prop_assert_eq!(fates(both.sinks[&name]), fates(drill(&scenario(&[(letter, branch)])).sinks[&name]), "{}", both);
        }
        let least = both.sinks.values().map(|sink| sink.delivered).min().unwrap_or(0);
        prop_assert!(both.measure(Measure::Delivered) <= Some(least as f64));
    }
}
