//! A pass must have tested something.

use dlq_drill::Reason;
use dlq_drill::{Search, Verdict};

use crate::support::{Sandbox, assert_doubted, assert_doubted_saying, drill, prepare};

const REDRIVEN: &str = "streams: { orders: {} }\nqueues: { dlq: { retention: 14d } }
relay: { from: orders, dead_letter_to: dlq }\nredrive: { from: dlq, cron: { every: 1h } }";

#[test]
fn order_is_tested_only_when_a_key_has_two_events() {
    let with = |keys| {
        drill(&format!(
            "events: {{ count: 20, for: 200s, keys: {keys} }}\n{REDRIVEN}
faults: [outage: {{ target: bus, for: 1m }}]\nexpect: {{ out_of_order: 0 }}"
        ))
    };
    assert_doubted(&with(20), Reason::UnbreakableBound);
    assert_eq!(with(19).verdict, Verdict::Fail);
}

#[test]
fn a_bound_that_could_not_have_broken_is_named() {
    let function = "relay: {}";
    let worker = "queues: { q: {} }\nrelay: { from: q, worker: {} }";
    for (pipeline, bound, reason) in [
        (function, "reorder_gap: 1s", "no key has two"),
        (function, "dead_lettered: 0", "no dead-letter queue"),
        (function, "sqs_requests: 9", "no queue"),
        (function, "exits: 0", "no worker"),
        (function, "delivered: { min: 0 }", "only a minimum of zero"),
        (function, "delivered: { max: 100% }", "allows every event"),
        (worker, "parked: { max: 0 }", "every queue has a reader"),
        (worker, "invocation_errors: 0", "no function was invoked"),
        (worker, "peak_concurrency: 1", "no function was invoked"),
        (worker, "stripped: 0", "no message had an attribute"),
        (
            "queues: { q: {}, dlq: {} }\nrelay: { from: q }",
            "dead_lettered: 0",
            "nothing sends or moves",
        ),
    ] {
        assert_doubted_saying(
            &drill(&format!("events: {{ count: 3 }}\n{pipeline}\nexpect: {{ {bound} }}")),
            Reason::UnbreakableBound,
            reason,
        );
    }
    // These could have broken, and the last only lifts a default.
    let bounds = "exits: 0, sqs_requests: 99, duplicates: 0, lost: 100%";
    drill(&format!("events: {{ count: 3 }}\n{worker}\nexpect: {{ {bounds} }}")).assert_passed();
}

#[test]
fn the_user_s_redrive_must_have_had_an_event_to_drain() {
    let with = |events: &str| {
        let yaml = format!("events: {events}\n{REDRIVEN}");
        prepare(&yaml).redrive("redrive", |_| async { Ok(()) }).run().unwrap()
    };
    assert_doubted(&with("{ count: 1 }"), Reason::CodeNotStarted);
    assert_doubted(&with("{ count: 1, at: 90m }"), Reason::CodeMetNoEvent);
}

#[test]
fn poison_must_have_been_refused_for_being_poison() {
    let oversized = |limit| {
        drill(&format!(
            "events: {{ count: 2 }}\nstreams: {{ s: {{ kind: kinesis, max_size: 10MiB }} }}\nqueues: {{ lot: {{}} }}
relay: {{ from: s, rejects_to: lot }}\nbus: {{ max_size: {limit} }}
faults: [poison: {{ count: 1, kind: oversized, size: 2MiB }}]\nexpect: {{ aged_out: any }}\nmax_time: 1m"
        ))
    };
    assert_doubted(&oversized("10MiB"), Reason::IdlePoison);
    assert!(!oversized("1MiB").to_string().contains("poisoned nothing"));
    // The outage parks it before the bus has looked at it.
    let hidden = "events: { count: 1 }\nqueues: { dlq: {} }\nrelay: { dead_letter_to: dlq }
faults: [poison: { count: 1 }, outage: { target: bus, for: 1m }]";
    assert_doubted(&drill(hidden), Reason::IdlePoison);
    drill(&hidden.replace("for: 1m", "times: 1")).assert_passed();
}

#[test]
fn a_forgotten_from_is_no_pass() {
    let forgotten = drill("events: { count: 1 }\nqueues: { orders: {} }\nrelay: {}");
    assert_doubted(&forgotten, Reason::ForgottenSource);
    assert!(
        forgotten.advice.iter().any(|advice| advice.rule == "unused_place" && advice.line == 2)
    );
    assert_doubted(
        &drill("events: { count: 1 }\nstreams: { s: {} }\nrelay: {}"),
        Reason::ForgottenSource,
    );
    drill("events: { count: 1 }\nqueues: { dlq: {} }\nrelay: { dead_letter_to: dlq }")
        .assert_passed();
}

/// Every event is delivered at once, and comes back each 15 minutes until the deletes work.
const UNDELETABLE: &str = "events: { count: 10 }\nqueues: { orders: { visibility_timeout: 15m } }
relay: { from: orders }\nfaults: [outage: { target: orders, calls: delete, for: 1h }]\nmax_time: 10m";

#[test]
fn a_run_that_max_time_cuts_off_with_copies_in_play_is_no_pass() {
    assert_doubted(&drill(UNDELETABLE), Reason::CutShort);
    let longer = drill(&UNDELETABLE.replace("10m", "2h"));
    assert_eq!(longer.measure(dlq_drill::Measure::Duplicates), Some(40.0));
}

#[test]
fn a_search_proves_nothing_if_no_run_tested_a_bound_or_one_was_cut_off() {
    let search = |yaml: &str| Search::new(prepare(yaml)).runs(20).run().unwrap();
    let unjudged = "events: { count: 5, for: 5s }\nqueues: { q: {} }\nrelay: { from: q }
expect: { duplicates: any, recovery: 1h }\nsearch: { kinds: [delay], longest: 1s }";
    let found = search(unjudged);
    assert!(!found.has_passed() && found.to_string().contains("`recovery` is bounded"), "{found}");
    search(&unjudged.replace("[delay]", "[delay, pause]")).assert_passed();

    let cut = search(&format!(
        "{UNDELETABLE}\nexpect: {{ duplicates: any }}\nsearch: {{ kinds: delay, longest: 1s }}"
    ));
    assert!(!cut.has_passed() && cut.to_string().contains("`max_time`"), "{cut}");
}

#[test]
fn a_limit_whose_safe_side_proved_nothing_is_no_answer() {
    let sandbox = Sandbox::with(&[("s.yaml", UNDELETABLE)]);
    let arguments = ["limit", "s.yaml", "--vary", "max_time=1m..2h", "--format", "json"];
    let result = sandbox.run(&arguments).expect(1, &[]).json().remove(0);
    assert!(result["passes_at"].is_null() && result["inconclusive_at"].is_number(), "{result}");
}

#[test]
fn a_limit_gives_both_sides_in_one_unit() {
    let yaml = "events: { count: 30, to: dlq }\nqueues: { dlq: {} }
redrive: { from: dlq, cron: { every: 1m, overlap: forbid } }\nexpect: { latency_max: 20m }";
    let arguments = ["limit", "s.yaml", "--vary", "redrive.rate=1/m..10/s", "--format", "json"];
    let result = Sandbox::with(&[("s.yaml", yaml)]).run(&arguments).expect(0, &[]).json().remove(0);
    let units: Vec<&str> =
        result["summary"].as_str().unwrap().split('/').skip(1).map(|rest| &rest[..1]).collect();
    assert!(units.len() == 2 && units[0] == units[1], "{result}");
}

#[test]
fn attributes_are_tested_only_when_an_event_comes_back() {
    let outcome = drill(
        "events: { count: 3, attributes: { a: b } }\nqueues: { q: {} }\nrelay: { from: q }\nexpect: { stripped: 0 }",
    );
    assert_doubted(&outcome, Reason::UnbreakableBound);
    drill(
        "events: { count: 1, attributes: { a: b } }\nrelay: { from: q }
queues: { q: { dead_letter: { queue: dlq, max_receives: 1 } }, dlq: {} }
redrive: { from: dlq, to: q, cron: { every: 5m } }
faults: [outage: { target: bus, for: 1m }]\nexpect: { stripped: 0 }",
    )
    .assert_passed();
}

#[test]
fn a_redrive_that_nothing_feeds_does_not_make_its_target_a_queue_in_use() {
    let outcome = drill("events: { count: 4 }\nqueues: { orders: { dead_letter: { queue: dlq, max_receives: 5 } }, dlq: {} }
relay: {}\nredrive: { from: dlq, to: orders, cron: { every: 5m } }");
    assert_doubted_saying(&outcome, Reason::ForgottenSource, "add `from: orders`");
}

#[test]
fn a_limit_is_not_proved_by_a_drill_whose_other_fault_did_nothing() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write(
        "s.yaml",
        "events: { count: 4 }\nqueues: { o: {}, q: {} }\nrelay: { from: o, rejects_to: q }
bus: { max_size: 10KiB }\nfaults: [outage: { target: bus, at: 1h, for: 1m }]",
    );
    let limit =
        sandbox.run(&["limit", "s.yaml", "--vary", "events.size=8KiB..12KiB", "--format", "json"]);
    assert_eq!(limit.expect(1, &[]).json()[0]["passes_at"], serde_json::Value::Null);
}

#[test]
fn a_bound_is_doubted_only_where_nothing_could_have_broken_it() {
    let table = |keys| {
        format!(
            "queues: {{ q: {{}} }}\ntables: {{ out: {{}} }}\nendpoints: {{ api: {{ {keys} }} }}"
        )
    };
    let (to_api, to_both) =
        ("relay: { from: q, to: [api, out] }", "relay: { from: q, to: [bus, out] }");
    let only_table = "queues: { q: {} }\ntables: { out: {} }";
    let parks = "queues: { q: {}, lot: {} }\nrelay: { from: q, dead_letter_to: lot }";
    let silent = format!("{parks}\nfaults: [outage: {{ target: q, calls: send }}]");
    for (pipeline, bounds, reason) in [
        (format!("{}\n{to_api}", table("")), "unexpected: 0", Some("only ids are checked")),
        (format!("{}\n{to_api}", table("unchanged: [/seq]")), "unexpected: 0", None),
        (format!("{only_table}\n{to_both}"), "unexpected: 0", None),
        (format!("{only_table}\n{to_both}"), "sinks: { bus: { unexpected: 0 } }", None),
        (
            format!("{only_table}\n{to_both}"),
            "sinks: { out: { unexpected: 0 } }",
            Some("only ids are checked"),
        ),
        (parks.into(), "unexpected: 0, peak_bus_rate: 100/s, parked: { max: 0 }", None),
        (silent.clone(), "lost: any, unexpected: 0", Some("nothing called the bus")),
        (silent, "lost: any, duplicates: 0", Some("no event was delivered")),
    ] {
        let outcome =
            drill(&format!("events: {{ count: 3, to: q }}\n{pipeline}\nexpect: {{ {bounds} }}"));
        match reason {
            Some(reason) => assert_doubted_saying(&outcome, Reason::UnbreakableBound, reason),
            None => outcome.assert_passed(),
        }
    }
}

#[test]
fn poison_that_an_outage_parks_was_neither_withheld_nor_fixed() {
    for kind in ["malformed", "oversized, size: 2KiB"] {
        let yaml = format!(
            "events: {{ count: 1 }}\nqueues: {{ q: {{}}, dlq: {{}} }}\nbus: {{ max_size: 1KiB }}
relay: {{ from: q }}
faults: [poison: {{ count: 1, kind: {kind} }}, outage: {{ target: bus, for: 1m }}]"
        );
        let careless = |dlq_drill::Invocation { records, context, .. }| async move {
            let body = &*records[0].body;
            if crate::support::publish(&context, body).await.is_err() {
                let park = context.sqs().send_message().queue_url(context.queue_url("dlq"));
                park.message_body(body).send().await?;
            }
            Ok(Vec::new())
        };
        assert_doubted(
            &prepare(&yaml).handler("relay", careless).run().unwrap(),
            Reason::IdlePoison,
        );
    }
}
