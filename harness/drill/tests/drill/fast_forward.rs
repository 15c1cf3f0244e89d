//! Retries that are assumed must leave every fate as it would be if they were run.

use dlq_drill::Reason;
use std::time::Duration;

use aws_sdk_sqs::types::MessageSystemAttributeName::ApproximateReceiveCount;
use dlq_drill::Measure::{self, *};
use dlq_drill::{BoxError, Context, Outcome};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use tokio::time::Instant;

use crate::support::{assert_doubted, assert_measures, drill, prepare};

const QUEUE: &str = "events: { count: 1 }\nqueues: { q: {} }\nrelay: { from: q }";
const THREE_DAYS: &str = "faults: [outage: { target: bus, for: 3d 10s }]";

fn assumed(outcome: &Outcome) -> f64 {
    outcome.measure(AssumedRetries).unwrap()
}

#[test]
fn three_days_of_receives_are_counted_and_few_are_run() {
    let outcome = drill(&format!("{QUEUE}\n{THREE_DAYS}"));
    outcome.assert_passed();
    // It is received every 30s from the start, and the 8,642nd receive is the first after the outage.
    assert_measures(&outcome, &[(Invocations, 8642.0), (InvocationErrors, 8641.0)]);
    // At least the first 20, two before the end and the one after it are run.
    assert!((8610.0..=8619.0).contains(&assumed(&outcome)), "{outcome}");
    assert!(outcome.notes.iter().any(|note| note.contains("--every-retry")), "{outcome}");
}

#[test]
fn messages_that_come_back_at_different_moments_all_have_their_receives_counted() {
    let yaml = format!("{}\n{THREE_DAYS}", QUEUE.replace("count: 1", "count: 4, for: 28s"));
    assert_measures(&run_worker(&yaml, |receives, _| receives >= 8000, false), &[(Lost, 4.0)]);
}

#[test]
fn events_that_join_a_backlog_are_each_really_tried_only_a_few_times() {
    // One comes every 4m, which is before the last has had its first 20 tries. The outage ends at 10h 0m 10s.
    let events = QUEUE.replace("count: 1", "count: 150, for: 10h");
    let faults = "faults: [outage: { target: bus, for: 10h 10s }]";
    let outcome =
        drill(&format!("{}\n{faults}", events.replace("from: q", "from: q, lambda: { batch: 1 }")));
    outcome.assert_passed();
    // The one from 4m times k is tried 1,201 - 8k times in vain, and the mean of k is 74.5.
    let in_vain = 150.0 * (1201.0 - 8.0 * 74.5);
    assert!((in_vain - 150.0 * 30.0..in_vain).contains(&assumed(&outcome)), "{outcome}");
    // Those from the first 7h, and the one from 7h itself, are 3h old before it ends.
    let brief = events.replace("q: {}", "q: { retention: 3h }");
    assert_measures(&drill(&format!("{brief}\n{faults}")), &[(AgedOut, 106.0), (Delivered, 44.0)]);
}

#[test]
fn code_that_gives_up_is_caught_while_events_join_its_backlog() {
    // The event from 4m times k has its 500th receive 4h 9m 30s later, which is within 6h up to k = 27.
    let events = QUEUE.replace("count: 1", "count: 90, for: 6h");
    let yaml = format!("{events}\nfaults: [outage: {{ target: bus, for: 6h }}]");
    let outcome = run_worker(&yaml, |receives, _| receives >= 500, false);
    assert_measures(&outcome, &[(Lost, 28.0), (Delivered, 62.0)]);
}

#[test]
fn nothing_is_assumed_if_calls_may_differ_or_are_counted() {
    for rest in [
        "faults: [outage: { target: bus, times: 900 }]",
        "faults: [outage: { target: bus, for: 2h }, delay: { target: bus, add: 1s, share: 50% }]",
        "faults: [outage: { target: bus, for: 2h }, throttle: { target: bus, limit: 9/s }]",
        "faults: [outage: { target: bus, for: 2h }]\nexpect: { invocations: 999 }",
        "faults: [outage: { target: bus, for: 2h }]\nalarms: [{ queue: q, depth: 1 }]",
    ] {
        let outcome = drill(&format!("{QUEUE}\n{rest}"));
        assert!(assumed(&outcome) == 0.0 && outcome.measure(Invocations) > Some(200.0), "{rest}");
    }
}

#[test]
fn nothing_is_assumed_of_a_queue_that_another_reads_too() {
    // The event comes as the redrive starts, so both receive it.
    let rest =
        "redrive: { from: q, cron: { every: 15m } }\nfaults: [outage: { target: bus, for: 1h }]";
    let outcome = drill(&format!("{}\n{rest}", QUEUE.replace("count: 1", "count: 1, at: 15m")));
    assert!(assumed(&outcome) == 0.0 && outcome.measure(Invocations) > Some(60.0), "{outcome}");
}

#[test]
fn a_batch_of_a_stream_has_twenty_real_tries_after_each_edge_of_a_fault() {
    let outcome = drill(
        "events: { count: 1 }\nstreams: { s: {} }\nrelay: { from: s }
faults: [outage: { target: bus, for: 9h }, outage: { target: bus, at: 3h, for: 3h }]",
    );
    let real = outcome.measure(Invocations).unwrap() - assumed(&outcome);
    assert!(assumed(&outcome) > 0.0 && real >= 3.0 * 20.0, "{outcome}");
}

#[test]
fn the_last_receive_falls_on_the_right_side_of_the_outage_s_end() {
    // The 1,000th receive is at 999 times 30s, which is 8h 19m 30s.
    let queues = "q: { dead_letter: { queue: dlq, max_receives: 1000 } }, dlq: {}";
    for (length, parked) in [("8h 19m 20s", 0.0), ("8h 19m 50s", 1.0)] {
        let yaml = format!(
            "{}\nfaults: [outage: {{ target: bus, for: {length} }}]",
            QUEUE.replace("q: {}", queues)
        );
        let outcome = drill(&yaml);
        assert_measures(&outcome, &[(Parked, parked), (Invocations, 1000.0)]);
        assert!(assumed(&outcome) > 900.0);
    }
}

/// Leaves a message that fails, until it `gives_up` by its receives and the time. It then deletes it,
/// after a send to the queue `aside` if it `keeps` it.
async fn worker(
    context: Context,
    gives_up: fn(u32, Duration) -> bool,
    keeps: bool,
) -> Result<(), BoxError> {
    let (sqs, url, began) = (context.sqs(), context.queue_url("q"), Instant::now());
    let poll = sqs
        .receive_message()
        .queue_url(&url)
        .wait_time_seconds(20)
        .message_system_attribute_names(ApproximateReceiveCount);
    loop {
        for message in poll.clone().send().await?.messages.unwrap_or_default() {
            let body = message.body.unwrap();
            let receives = message.attributes.unwrap()[&ApproximateReceiveCount].parse()?;
            if !context
                .bus()
                .send(http::Request::post("/").body(body.clone())?)
                .await?
                .status()
                .is_success()
            {
                if !gives_up(receives, began.elapsed()) {
                    continue;
                } else if keeps {
                    sqs.send_message()
                        .queue_url(context.queue_url("aside"))
                        .message_body(body)
                        .send()
                        .await?;
                }
            }
            sqs.delete_message()
                .queue_url(&url)
                .set_receipt_handle(message.receipt_handle)
                .send()
                .await?;
        }
    }
}

/// With no witness, so that the leaps themselves are put to the test.
fn run_worker(yaml: &str, gives_up: fn(u32, Duration) -> bool, keeps: bool) -> Outcome {
    let yaml = yaml.replace("from: q", "from: q, worker: { replicas: 1 }");
    prepare(&yaml)
        .worker("relay", move |context| worker(context, gives_up, keeps))
        .quick()
        .run()
        .unwrap()
}

#[test]
#[ignore = "slow: it runs days of retries through real code"]
fn code_that_gives_up_late_is_caught_and_code_that_would_give_up_later_still_passes() {
    type Rule = fn(u32, Duration) -> bool;
    let rules: [(Rule, f64); 5] = [
        (|receives, _| receives >= 500, 1.0),
        (|receives, _| receives >= 8630, 1.0),
        (|receives, _| receives >= 8650, 0.0),
        (|_, age| age >= Duration::from_hours(71), 1.0),
        (|_, age| age >= Duration::from_hours(73), 0.0),
    ];
    for (gives_up, lost) in rules {
        let outcome = run_worker(&format!("{QUEUE}\n{THREE_DAYS}"), gives_up, false);
        assert_measures(&outcome, &[(Lost, lost), (Delivered, 1.0 - lost)]);
        assert!(assumed(&outcome) > 400.0);
    }
}

#[test]
fn an_event_that_is_put_aside_late_proves_nothing_if_it_could_have_expired_there() {
    // Its 400th receive is at 3h 20m, in a leap from about 2h 40m to 5h 20m. The outage ends at 6h.
    let run = |retention, expect| {
        let queues =
            QUEUE.replace("q: {}", &format!("q: {{}}, aside: {{ retention: {retention} }}"));
        let rest = "redrive: { from: aside, cron: { every: 10m } }\nfaults: [outage: { target: bus, for: 6h }]";
        run_worker(
            &format!("{queues}\n{rest}\nexpect: {{ {expect} }}"),
            |receives, _| receives >= 400,
            true,
        )
    };
    assert_doubted(&run("2h", ""), Reason::ActedDuringAssumedRetries);
    run("1d", "").assert_passed();
    // When it was put aside bears on how long it took, and not on whether it was.
    assert_doubted(&run("1d", "latency_max: 1h"), Reason::ActedDuringAssumedRetries);
    assert_eq!(run("1d", "dead_lettered: 0").verdict, dlq_drill::Verdict::Fail);
}

#[test]
fn a_back_off_that_changes_late_is_neither_a_pass_nor_a_fail() {
    // From its 100th receive, at 49m 30s, it hides the message for two hours, and so past its retention.
    async fn slows_down(context: Context) -> Result<(), BoxError> {
        let (sqs, url) = (context.sqs(), context.queue_url("q"));
        let poll = sqs
            .receive_message()
            .queue_url(&url)
            .wait_time_seconds(20)
            .message_system_attribute_names(ApproximateReceiveCount);
        loop {
            for message in poll.clone().send().await?.messages.unwrap_or_default() {
                let request = http::Request::post("/").body(message.body.unwrap())?;
                let handle = message.receipt_handle;
                if context.bus().send(request).await?.status().is_success() {
                    sqs.delete_message().queue_url(&url).set_receipt_handle(handle).send().await?;
                } else if message.attributes.unwrap()[&ApproximateReceiveCount].parse::<u32>()?
                    >= 100
                {
                    let hide =
                        sqs.change_message_visibility().queue_url(&url).visibility_timeout(7200);
                    hide.set_receipt_handle(handle).send().await?;
                }
            }
        }
    }
    let yaml = "events: { count: 1 }
queues: { q: { retention: 4h } }
relay: { from: q, worker: { replicas: 1 } }
faults: [outage: { target: bus, for: 3h }]";
    let drill =
        |more: &str| prepare(&format!("{yaml}\n{more}")).worker("relay", slows_down).quick();
    assert_doubted(&drill("").run().unwrap(), Reason::ChangedBackOff);
    assert_measures(&drill("").every_retry().run().unwrap(), &[(AgedOut, 1.0)]);
    let witnessed = prepare(yaml).worker("relay", slows_down).run().unwrap();
    assert_measures(&witnessed, &[(AgedOut, 1.0), (AssumedRetries, 0.0)]);
    // A bound that breaks may have done so for the same reason.
    assert_doubted(&drill("expect: { latency_max: 1h }").run().unwrap(), Reason::ChangedBackOff);
}

fn long_failures() -> impl Strategy<Value = String> {
    let relay = select(vec![
        "from: q",
        "from: q, lambda: { report_item_failures: true, window: 2s }",
        "from: q, lambda: { batch: 1 }",
        "from: q, worker: { replicas: 2 }",
        "from: fifo",
        "from: fifo, worker: {}",
        "from: stream",
        "from: stream, lambda: { max_retries: 70, on_failure: dlq }",
        "from: stream, lambda: { max_age: 50m, report_item_failures: true, bisect: true }",
    ]);
    let policy = select(vec![
        "",
        "",
        ", dead_letter: { queue: dlq, max_receives: 50 }",
        ", dead_letter: { queue: dlq, max_receives: 130 }",
    ]);
    let fault = select(vec![
        "outage: { target: bus",
        "outage: { target: bus",
        "outage: { target: bus, as: denied",
        "outage: { target: bus, as: hang",
        "poison: { share: 30%",
        "pause: { target: relay",
    ]);
    let fault = (fault, select(vec![0, 0, 7, 41]), 25..130u32)
        .prop_map(|(kind, at, length)| format!("{kind}, at: {at}m, for: {length}m 7s }}"));
    let times = (select(vec!["1s", "3m", "90m"]), select(vec!["65m", "4d"]));
    (relay, policy, times, prop::collection::vec(fault, 1..3)).prop_map(
        |(relay, policy, (spread, retention), faults)| {
            format!(
                "max_time: 3h
events: {{ count: 6, for: {spread}, keys: 2 }}
streams: {{ stream: {{ kind: kinesis, shards: 2, retention: {retention} }} }}
queues:
  q: {{ retention: {retention}{policy} }}
  fifo: {{ fifo: true, retention: {retention} }}
  dlq: {{}}
relay: {{ {relay}, retry: {{ attempts: 1 }} }}
faults: [{}]",
                faults.join(", ")
            )
        },
    )
}

#[test]
fn generated_scenarios_end_the_same_with_every_retry() {
    const SAME: [Measure; 7] = [Delivered, Parked, Stuck, AgedOut, Lost, Duplicates, DeadLettered];
    let (mut runner, mut leaping) = (TestRunner::deterministic(), 0);
    for _ in 0..60 {
        let yaml = long_failures().new_tree(&mut runner).unwrap().current();
        let (quick, slow) = (drill(&yaml), prepare(&yaml).every_retry().run().unwrap());
        let ending =
            |outcome: &Outcome| (outcome.verdict, SAME.map(|measure| outcome.measure(measure)));
        assert_eq!(ending(&quick), ending(&slow), "{yaml}");
        assert_eq!(assumed(&slow), 0.0);
        leaping += u32::from(assumed(&quick) > 0.0);
    }
    assert!(leaping > 30, "only {leaping} assumed anything");
}
