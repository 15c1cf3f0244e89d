//! Reading scenarios: the forms that people write, the mistakes that they make, and the limits.
//!
//! An error is tested as a user meets it: it must quote the right line, and say what to write.

use dlq_drill::{Drill, Scenario};
use proptest::prelude::*;

use crate::support::{FAILING, PASSING, Sandbox, drill};

/// A valid scenario of six lines, which ends inside `relay` so that a case can add to it.
const SOUND: &str =
    "events: { count: 10 }\nqueues:\n  orders: {}\n  dlq: {}\nrelay:\n  from: orders\n";

#[test]
fn a_mistake_is_shown_on_its_line_with_what_to_write_instead() {
    // Each is added to SOUND from line 7 on, and the mistake is on the last line added.
    let cases = [
        ("  dead_leter_to: dlq", "did you mean `dead_letter_to`?"),
        ("  dead_letter_to: failed", "the choices are orders, dlq"),
        ("  rejects_to: order", "did you mean `orders`?"),
        ("  from: dlq", "it is on line 6 already"),
        ("  rejects_to:", "give one, or remove the key"),
        ("  run: python3 relay.py", "did you mean `[python3, relay.py]`?"),
        ("  run: []", "write it like [python3, relay.py]"),
        ("  run: [relay, '{{queues.dlg.url}}']", "did you mean `dlq`?"),
        ("  run: [relay]\n  dead_letter_to: dlq", "which `run` replaces"),
        ("  run: [relay]\n  env: { AWS_PROFILE: live }", "sets dummy credentials"),
        ("  env: { A: b }", "there is no `run`"),
        ("bus: { replies: [{ path: token }] }", "start it with `/`"),
        (
            "producer: { run: [a] }\nbus: { replies: { path: /a, body: '{{bus.ulr}}' } }",
            "did you mean `bus.url`?",
        ),
        ("redrive: { from: dlq, cron: { every: 5m }, timeout: 1m }", "it is for a `handler`"),
        (
            "redrive: { from: dlq, cron: { every: 5m, replicas: 2 }, handler: { node: a.b } }",
            "a `handler` runs on Lambda",
        ),
        ("  lambda: { timeout: 30 }", "did you mean `30s`?"),
        ("  lambda: { timeout:30s }", "put a space after the colon"),
        ("  lambda: { batch: 50 }", "add `window: 1s`"),
        ("  lambda: { batch: 1,000 }", "a comma ends a value"),
        ("  lambda: { bisect: true }", "only a stream's batches"),
        ("  lambda: { timeout: 5M }", "minutes or months"),
        ("  retry: { factor: .nan }", "expected a number"),
        ("  retry: { attempts: 0 }", "from 1 to"),
        ("  retry: { backoff: 1m }", "add `max_backoff: 1m`"),
        ("  worker: {}\n  lambda: {}", "this relay is a `worker`"),
        ("\tto: bus", "indent with spaces"),
        ("streams: { s: { kind: kinessis } }", "did you mean `kinesis`?"),
        ("streams: { s: { retention: 7d } }", "from 1s to 1d"),
        ("streams: { dlq: {} }", "the name `dlq` is taken"),
        ("streams: { Bus: {} }", "is reserved"),
        ("redrive: { from: dlq }", "`cron` is missing"),
        ("redrive: { from: dlq, cron: { every: 0s } }", "`every` cannot be zero"),
        ("redrive: { from: dlq, cron: { schedule: '* * * *' } }", "is not a cron schedule"),
        ("redrive: { from: dlq, cron: { schedule: '0 0 30 2 *' } }", "is not a cron schedule"),
        ("redrive: { from: dlq, cron: { every: 1m }, rate: 100 }", "did you mean `100/s`?"),
        ("faults:\n  - outtage: { target: bus }", "did you mean `outage`?"),
        ("faults:\n  - outage:\n    target: bus", "indent a setting further"),
        ("faults:\n  - outage: { target: buss }", "did you mean `bus`?"),
        ("faults:\n  - outage: { target: bus, limit: 1/s }", "unknown key `limit`"),
        ("faults:\n  - outage: { target: bus, share: 0.5 }", "write it like 1%"),
        (
            "faults:\n  - outage: { target: bus, by: [relay, redrive] }",
            "`redrive` is not a relay, a redrive or `producer`",
        ),
        ("faults:\n  - partial_failure: { target: bus }", "takes no batches"),
        ("faults:\n  - poison: { count: 11 }", "has 10 events to poison"),
        ("faults:\n  - poison: { count: 1, kind: oversized, size: 1KiB }", "larger than 256KiB"),
        ("expect: { delivered: 10 }", "delivered: { min:"),
        ("expect: { recovery: 30 }", "write it with a unit"),
        ("expect: { lost: 5m }", "`lost` is a count"),
        ("expect: { duplicate: 0 }", "did you mean `duplicates`?"),
        ("expect: { lost: { min: 2, max: 1 } }", "`min` is above `max`"),
        ("should_fail: [recovery]", "has no bound"),
        ("bus: { unchanged: [/sequence] }", "did you mean `/seq`?"),
        ("bus: { unchanged: }", "write `[]`"),
        ("bus: { id_at: $.data.id }", "did you mean `/data/id`?"),
        ("alarms: [{ queue: dlq }]", "`depth` or `age`"),
        ("max_time: 0s", "before all of its events are made"),
        ("---\nseed: 2", "a second YAML document"),
        ("seed: !Ref Seed", "the tag `!Ref`"),
    ];
    for (added, help) in cases {
        let error = Scenario::from_yaml(&format!("{SOUND}{added}\n")).expect_err(added).to_string();
        let line = 6 + added.lines().count();
        let text = added.lines().last().unwrap().trim();
        assert!(
            error.contains(&format!("scenario:{line}:"))
                && error.contains(text)
                && error.contains(help),
            "{added}\n{error}"
        );
    }
}

#[test]
fn sqs_s_ranges_hold_to_the_second() {
    let queue = |setting: &str| {
        Scenario::from_yaml(&SOUND.replace("dlq: {}", &format!("dlq: {{ {setting} }}")))
    };
    let cases = [
        ("retention: 60s", "retention: 59s"),
        ("retention: 14d", "retention: 14d 1s"),
        ("visibility_timeout: 12h", "visibility_timeout: 12h 1s"),
        ("delay: 1s", "delay: 500ms"),
        ("max_size: 1MiB", "max_size: 1025KiB"),
        (
            "dead_letter: { queue: orders, max_receives: 1000 }",
            "dead_letter: { queue: orders, max_receives: 1001 }",
        ),
        ("fifo: true", "fifo: true, dead_letter: { queue: orders, max_receives: 1 }"),
    ];
    for (within, past) in cases {
        queue(within).unwrap();
        assert!(queue(past).unwrap_err().to_string().contains("scenario:4:"), "{past}");
    }
}

#[test]
fn all_errors_of_meaning_are_shown_at_once() {
    let error = Scenario::from_yaml(&format!(
        "{SOUND}  to: nowhere\nalarms: [{{ queue: gone, depth: 1 }}]"
    ))
    .unwrap_err();
    assert_eq!(error.to_string().matches("error:").count(), 2);
}

#[test]
fn a_file_as_people_save_it_reads_like_the_clean_one() {
    let utf16: Vec<u8> =
        format!("\u{feff}{FAILING}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        format!("\u{feff}{}", FAILING.replace('\n', "\r\n")).into_bytes(),
        utf16,
        format!("---\n{FAILING}...\n").into_bytes(),
        FAILING
            .replace("1h", "60 Minutes")
            .replace("for: 2h", "for: 1h60m")
            .replace("1/s", "'60 / min'")
            .into_bytes(),
        FAILING
            .replace("outage", "Outage")
            .replace("target: bus", "target: BUS, as: Unavailable")
            .into_bytes(),
        FAILING
            .replace("orders: {}", "orders: { kind: DynamoDB }")
            .replace("20m", "20m, overlap: Allow, deadline: none")
            .into_bytes(),
        FAILING
            .replace(
                "dlq: { retention: 1h }",
                "dlq: { <<: [&base { retention: 1h, fifo: no }, *base], delay: 0 }",
            )
            .into_bytes(),
        FAILING.replace("relay: {", "relay:\n- {").replace("orders: {}", "orders: ").into_bytes(),
    ];
    let sandbox = Sandbox::with(&[]);
    let clean = drill(FAILING).digest;
    for form in forms {
        sandbox.write("form.yml", &form);
        let outcome =
            Drill::new(Scenario::from_file(sandbox.path("form.yml")).unwrap()).run().unwrap();
        assert_eq!(
            (&outcome.digest, &*outcome.scenario),
            (&clean, "form"),
            "{}",
            String::from_utf8_lossy(&form)
        );
    }
}

#[test]
fn bytes_that_are_not_text_are_refused_on_their_line() {
    let sandbox = Sandbox::with(&[]);
    for tail in [&b"# caf\xe9\n"[..], b"\0faults: []"] {
        sandbox.write("bad.yaml", [PASSING.as_bytes(), tail].concat());
        let error = Scenario::from_file(sandbox.path("bad.yaml")).unwrap_err().to_string();
        assert!(
            error.contains("bad.yaml:4:") && error.contains("save the file as UTF-8"),
            "{error}"
        );
    }
}

#[test]
fn the_limits_refuse_what_would_not_fit() {
    let bomb: String = (1..30)
        .map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)))
        .collect();
    let cases = [
        (format!("a0: &a0 x\n{bomb}"), "more than 2000000 parts"),
        (
            format!("a: &a {}\nb: [{}]", "x".repeat(500_000), "*a, ".repeat(64)),
            "more than 2000000 parts",
        ),
        (format!("a: {}", "[".repeat(101)) + &"]".repeat(101), "nested more than 100 deep"),
        ("a: &a [*a]".into(), "inside its own anchor"),
        (format!("{PASSING}#{}", "x".repeat(1 << 20)), "larger than 1 MiB"),
        ("events: { count: 10_000_001 }\nrelay: {}".into(), "the limit is 10,000,000"),
        ("events: { rate: 1000000000/ms, for: 400d }\nrelay: {}".into(), "the limit is 10,000,000"),
        ("events: { count: 4097, size: 1MiB }\nrelay: {}".into(), "more than 4GiB"),
        ("events: { count: 1, size: 17MiB }\nrelay: {}".into(), "to 16MiB"),
        ("# nothing\n".into(), "holds no scenario"),
    ];
    for (yaml, expected) in cases {
        let error = Scenario::from_yaml(&yaml).unwrap_err().to_string();
        assert!(error.contains(expected) && error.len() < 2000, "{expected}\n{error}");
    }
    Scenario::from_yaml("events: { count: 10_000_000 }\nrelay: {}").unwrap();
    Scenario::from_yaml("events: { count: 4096, size: 1MiB }\nrelay: {}").unwrap();
}

#[test]
fn a_setting_edits_adds_and_is_checked_like_the_file() {
    let scenario = Scenario::from_yaml(FAILING).unwrap();
    for setting in [
        "faults.0.outage.for=10m",
        "faults.outage.for=10m",
        "queues.dlq={ retention: 4d }",
        "relay.0.lambda.timeout=9s",
    ] {
        let outcome = Drill::new(scenario.set([setting]).unwrap()).run().unwrap();
        assert_eq!(outcome.findings.is_empty(), !setting.starts_with("relay"), "{setting}");
    }
    let cases = [
        ("faults.1.outage.for=1h", "it has 1 entries"),
        ("queues.dlq.retension=1h", "did you mean `retention`?"),
        ("queues.dlq.retention=1s", "SQS allows from 1m to 14d"),
        ("queues.dql.retention=14d", "did you mean `dlq`?"),
        ("seed", "PATH=VALUE"),
    ];
    for (setting, help) in cases {
        let error = scenario.set([setting]).unwrap_err().to_string();
        assert!(
            error.contains("--set") && error.contains(setting) && error.contains(help),
            "{error}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_edit_makes_the_reader_panic(
        edits in prop::collection::vec((0..FAILING.len(), 0..6usize, r#"[-:{}\[\],&*!|>'"%#\n \t0-9a-z/.é\u{1b}]{0,3}|99999999999999999999|400d"#), 1..4),
    ) {
        let mut text: Vec<char> = FAILING.chars().collect();
        for (at, removed, inserted) in edits {
            let at = at.min(text.len());
            text.splice(at..(at + removed).min(text.len()), inserted.chars());
        }
        match Scenario::from_yaml(&text.into_iter().collect::<String>()) {
            Ok(scenario) => prop_assert!(scenario.advice().iter().all(|advice| advice.line > 0)),
            Err(error) => prop_assert!(error.to_string().contains("help:") && !error.to_string().contains('\x1b')),
        }
    }
}
