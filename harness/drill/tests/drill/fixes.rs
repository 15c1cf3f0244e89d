//! Fixes that are tried before they are shown, and the command that looks for them.

use dlq_drill::Measure::*;
use dlq_drill::{Cause, Outcome, Verdict};

use crate::support::{Sandbox, prepare};

const MAX_RECEIVES: &str = "events: { count: 20, for: 20m }
queues: { q: { dead_letter: { queue: dlq, max_receives: 5 } }, dlq: { retention: 14d } }
relay: { from: q }
faults: [outage: { target: bus, at: 10m, for: 3d }]";

fn proven(yaml: &str) -> Outcome {
    let drill = prepare(yaml);
    drill.prove(drill.run().unwrap()).unwrap()
}

/// The paths that the first finding's fix sets, which must be proven and make the scenario pass.
#[track_caller]
fn paths_of_fix(yaml: &str) -> Vec<String> {
    let outcome = proven(yaml);
    let finding = &outcome.findings[0];
    assert_eq!(finding.proven, Some(true), "{outcome}");
    let fixed = dlq_drill::Scenario::from_yaml(yaml)
        .unwrap()
        .set(finding.set.iter().map(String::as_str))
        .unwrap();
    dlq_drill::Drill::new(fixed).run().unwrap().assert_passed();
    finding.set.iter().map(|setting| setting.split_once('=').unwrap().0.into()).collect()
}

#[test]
fn a_fix_declares_all_that_it_needs() {
    let yaml = "events: { count: 2 }\nstreams: { orders: { retention: 1h } }\nrelay: { from: orders }\nfaults: [outage: { target: bus, for: 2d }]";
    assert_eq!(paths_of_fix(yaml), ["relay.0.dead_letter_to", "queues.dlq", "redrive.0"]);
    assert!(proven(yaml).to_string().contains("with this, 0 of 2 are lost"));
}

#[test]
fn more_receives_are_advised_only_if_sqs_allows_enough() {
    // A thousand receives, 30s apart, last a little over eight hours.
    assert_eq!(paths_of_fix(MAX_RECEIVES), ["redrive.0"]);
    assert_eq!(
        paths_of_fix(&MAX_RECEIVES.replace("3d", "1h")),
        ["queues.q.dead_letter.max_receives"]
    );
}

#[test]
fn a_remedy_that_fails_gives_way_to_one_that_works() {
    // The code is killed before it can use `rejects_to`.
    let yaml = "events: { count: 1 }\nqueues: { q: { retention: 1h } }\nrelay: { from: q }\nfaults: [poison: { count: 1, kind: crash }]";
    assert_eq!(paths_of_fix(yaml), ["queues.q.dead_letter", "queues.parking-lot"]);
}

#[test]
fn a_fix_that_would_break_another_bound_is_not_printed() {
    let yaml = format!("{MAX_RECEIVES}\nexpect: {{ latency_max: 1m }}");
    let outcome = proven(&yaml);
    let finding = &outcome.findings[0];
    assert!(
        finding.set.is_empty() && finding.yaml.is_none() && finding.proven == Some(false),
        "{outcome}"
    );
    assert_eq!(prepare(&yaml).fix().unwrap().set, None);
}

#[test]
fn what_no_setting_can_mend_is_said_to_need_the_consumer() {
    let yaml = "events: { count: 2 }\nqueues: { q: {} }\nrelay: { from: q }\nfaults: [lost_ack: { target: bus, times: 1 }]";
    let outcome = proven(yaml);
    assert_eq!(
        (outcome.findings[0].cause, outcome.findings[0].proven),
        (Cause::LostAck, Some(false))
    );
    let sandbox = Sandbox::with(&[("s.yaml", yaml)]);
    sandbox
        .run(&["fix", "s.yaml", "--write"])
        .expect(1, &["No settings were found", "Consumers must drop repeats"]);
    assert_eq!(sandbox.read("s.yaml"), yaml);
}

#[test]
fn a_setting_that_needs_the_code_s_help_is_not_proven_without_it() {
    let yaml = "events: { count: 4 }
queues: { q: { dead_letter: { queue: dlq, max_receives: 5 } }, dlq: { retention: 14d } }
relay: { from: q, lambda: { window: 1s } }
faults: [poison: { count: 1 }]";
    // It raises an error at a failure, and reports no items.
    let drill = prepare(yaml).handler("relay", |invocation: dlq_drill::Invocation| async move {
        let mut has_failed = false;
        for record in &invocation.records {
            let request = http::Request::post("/").body(record.body.as_bytes())?;
            has_failed |= !invocation.context.bus().send(request).await?.status().is_success();
        }
        if has_failed { Err("refused".into()) } else { Ok(Vec::new()) }
    });
    let untried = drill.run().unwrap();
    assert!(
        untried.findings[0].fix.contains("batchItemFailures")
            && untried.findings[0].proven.is_none()
    );
    assert_eq!(drill.prove(untried).unwrap().findings[0].set, ["relay.0.lambda.batch=1"]);
}

#[test]
fn a_change_of_code_that_the_cause_does_not_call_for_is_offered_only_as_a_guess() {
    // No queue keeps a message for 20 days, so every setting fails.
    let fix = |batch: u32| {
        let drill = prepare(&format!(
            "events: {{ count: 1 }}\nqueues: {{ q: {{ retention: 1h, visibility_timeout: 12h }} }}
relay: {{ from: q, lambda: {{ batch: {batch} }} }}\nfaults: [outage: {{ target: bus, for: 20d }}]"
        ))
        .handler("relay", |invocation: dlq_drill::Invocation| async move {
            let request = http::Request::post("/").body(invocation.records[0].body.as_bytes())?;
            let is_taken = invocation.context.bus().send(request).await?.status().is_success();
            if is_taken { Ok(Vec::new()) } else { Err("refused".into()) }
        });
        drill.prove(drill.run().unwrap()).unwrap().findings.remove(0).fix
    };
    let (of_ten, of_one) = (fix(10), fix(1));
    assert!(of_ten.contains("may help, or may not. Turn on `report_item_failures`"), "{of_ten}");
    assert!(!of_one.contains("report_item_failures"), "{of_one}");
}

#[test]
fn fix_prefers_a_number_to_a_resource_and_combines_what_it_must() {
    let stream = "events: { count: 2 }\nstreams: { s: { kind: kinesis } }\nrelay: { from: s }\nfaults: [outage: { target: bus, for: 2d }]";
    assert_eq!(prepare(stream).fix().unwrap().set.unwrap(), ["streams.s.retention=7d"]);
    let two = "events: { count: 4, for: 4m }
queues: { q: { retention: 1h } }
relay: { from: q }
faults: [outage: { target: q, calls: send, for: 30s }, outage: { target: bus, for: 2h }]";
    let mut set = prepare(two).fix().unwrap().set.unwrap();
    set.sort();
    assert_eq!(set, ["producer.spool=true", "queues.q.retention=14d"]);
}

#[test]
fn write_changes_only_what_it_must_and_keeps_comments_and_line_ends() {
    let file = |retention| {
        format!(
            "\u{feff}# Caf\u{e9}\r\nevents: {{ count: 2 }}\r\nqueues:\r\n  q:\r\n    retention: {retention}  # as deployed\r\n\r\nrelay: {{ from: q }}\n\
             faults: [outage: {{ target: bus, for: 2h }}]"
        )
    };
    let sandbox = Sandbox::with(&[("s.yaml", &file("1h"))]);
    let answer =
        sandbox.run(&["fix", "s.yaml", "--format", "json"]).expect(0, &[]).json().remove(0);
    assert_eq!(
        (&answer["set"], sandbox.read("s.yaml")),
        (&serde_json::json!(["queues.q.retention=14d"]), file("1h"))
    );
    sandbox.run(&["run", "s.yaml"]).expect(1, &["proven: with this, 0 of 2 are lost"]);
    assert!(
        sandbox
            .read("reports/s/report.html")
            .contains(r#"<span class="added">+    retention: 14d"#)
    );
    sandbox
        .run(&["fix", "s.yaml", "--write"])
        .expect(0, &["-    retention: 1h", "aged_out: 2 → 0"]);
    assert_eq!(sandbox.read("s.yaml"), file("14d"));
    sandbox.run(&["fix", "s.yaml"]).expect(0, &["It passes as it is"]);
}

#[test]
fn the_manual_s_scenario_gets_the_manual_s_fix() {
    let manual = include_str!("../../../../docs/fixes.md");
    let block = |start| manual.split(start).nth(1).unwrap().split("```").next().unwrap();
    Sandbox::with(&[("s.yaml", block("```yaml"))])
        .run(&["fix", "s.yaml"])
        .expect(0, &[block("```diff")]);
}

#[test]
fn a_search_that_runs_out_of_time_says_so() {
    let fix = prepare(MAX_RECEIVES).timeout(std::time::Duration::ZERO).fix().unwrap();
    assert!(fix.is_cut_short && fix.set.is_none());
}

#[test]
fn the_fix_of_a_known_bad_design_ignores_should_fail() {
    let drill = prepare(&format!("{MAX_RECEIVES}\nshould_fail: [healthy_parked]"));
    assert_eq!(drill.run().unwrap().verdict, Verdict::Pass);
    let proof = drill.fix().unwrap().proof.unwrap();
    let parked = proof.measures.iter().find(|it| it.measure == HealthyParked).unwrap();
    // Half of the events are made before the outage.
    assert_eq!((parked.before, parked.after), (Some(10.0), Some(0.0)));
}

#[test]
fn poison_that_a_redrive_sends_round_is_put_aside_by_the_relay_that_meets_it() {
    let outcome = crate::support::drill(
        "events: { count: 1 }\nmax_time: 10m\nfaults: [poison: { count: 1 }]
queues: { q: { dead_letter: { queue: dlq, max_receives: 1 } }, dlq: {}, lot: {} }
relay: { from: q }\nredrive: { from: dlq, to: q, cron: { every: 7m } }",
    );
    let set = outcome.findings[0].set.join(" ");
    assert!(set.starts_with("relay") && set.ends_with("rejects_to=lot"), "{outcome}");
}

#[test]
fn an_answer_may_go_untested_on_a_later_seed_but_must_not_be_cut_off() {
    // Each try fails by the toss of a coin. If the first does not, the fault has touched nothing.
    let drill = |max_time: &str| {
        prepare(&format!(
            "events: {{ count: 1 }}\nqueues: {{ q: {{}} }}\nrelay: {{ from: q, retry: {{ attempts: 1 }} }}
faults: [outage: {{ target: bus, share: 50% }}]\nexpect: {{ stuck: any }}\nmax_time: {max_time}"
        ))
    };
    let on = |seed| drill("45s").seed(seed).run().unwrap();
    let is_soon_doubted = |seed, doubt| (seed..seed + 12).any(|it| on(it).summary.contains(doubt));
    let seed = (0..100).find(|seed| {
        on(*seed).verdict == Verdict::Pass
            && is_soon_doubted(*seed, "cut it off")
            && is_soon_doubted(*seed, "touched no")
    });
    let set = |max_time| drill(max_time).seed(seed.unwrap()).fix().unwrap().set;
    // In 45s there is time for two tries, and in an hour for as many as it takes.
    assert_eq!((set("45s"), set("1h")), (None, Some(Vec::new())));
}
