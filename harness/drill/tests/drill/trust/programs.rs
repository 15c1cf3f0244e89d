//! The user's own producer gets as true a verdict as a relay. These need `python3` and no package.

use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use dlq_drill::{Drill, Outcome, Scenario};

use crate::support::{Sandbox, assert_diagnosis, assert_findings, assert_measures};

fn producer(name: &str, rest: &str) -> Outcome {
    let yaml = format!(
        r#"producer: {{ run: [python3, producers.py, {name}], env: {{ QUEUE: "{{{{queues.q.url}}}}" }} }}
relay: {{ from: q }}
{rest}"#
    );
    let sandbox =
        Sandbox::with(&[("s.yaml", &yaml), ("producers.py", include_str!("producers.py"))]);
    Drill::new(Scenario::from_file(sandbox.path("s.yaml")).unwrap()).run().unwrap()
}

const THREE: &str = "events: { count: 3 }\nqueues: { q: {} }";

#[test]
fn a_program_s_temporary_folder_is_the_run_s_own() {
    let script =
        r#"test -z "$(ls -A "$TMPDIR")" || exit; touch "$TMPDIR/mine"; echo "$TMPDIR" >>seen"#;
    let yaml = format!(
        "{THREE}\nrelay: {{ from: q }}\nproducer: {{ run: [sh, start.sh], env: {{ QUEUE: '{{{{queues.q.url}}}}' }} }}"
    );
    let sandbox = Sandbox::with(&[
        ("s.yaml", &yaml),
        ("start.sh", &format!("{script}\nexec python3 producers.py slow_starter")),
        ("producers.py", include_str!("producers.py")),
    ]);
    sandbox.run(&["run", "s.yaml"]).expect(0, &[]);
    let seen = sandbox.read("seen");
    assert!(
        !seen.is_empty() && seen.lines().all(|it| !std::path::Path::new(it).exists()),
        "{seen}"
    );
}

#[test]
fn start_up_is_not_silence() {
    producer("slow_starter", &format!("{THREE}\npatience: 1s")).assert_passed();
}

#[test]
fn a_producer_s_loss_has_the_same_causes_as_a_relay_s() {
    let same_id = producer("one_deduplication_id", &THREE.replace("q: {}", "q: { fifo: true }"));
    assert_findings(&same_id, &[(Lost, Deduplicated, 2)]);
    assert_diagnosis(&same_id, Deduplicated, "dropped as a repeat", "deduplication id of its own");

    let failed_entry =
        format!("{THREE}\nfaults: [partial_failure: {{ target: q, calls: send, times: 1 }}]");
    assert_findings(&producer("unchecked_batches", &failed_entry), &[(Lost, BatchEntryIgnored, 1)]);

    let unflushed = producer("unflushed_pairs", THREE);
    assert_findings(&unflushed, &[(Lost, NeverPublished, 1)]);
    assert_diagnosis(&unflushed, NeverPublished, "no queue had stored it", "flush");
}

#[test]
fn a_producer_that_dies_after_its_last_event_is_started_again() {
    let one = "events: { count: 1 }\nqueues: { q: {} }";
    // It dies of the refusal, and sends what it wrote down when it is back.
    let failed = producer(
        "outbox",
        &format!("{one}\nfaults: [outage: {{ target: q, calls: send, times: 1 }}]"),
    );
    assert_measures(&failed, &[(Delivered, 1.0), (Exits, 1.0)]);
    // It is killed between its send and the reply, so it sends again.
    let killed = producer(
        "outbox",
        &format!("{one}\nfaults: [crash: {{ target: producer, when: after_publish }}]"),
    );
    assert_measures(&killed, &[(Delivered, 1.0), (Duplicates, 1.0)]);
}

#[test]
fn the_whole_output_is_kept_when_there_is_no_verdict_and_a_killed_run_s_leftovers_go() {
    let yaml = format!("{THREE}\nrelay: {{ from: q, run: [sh, -c, 'seq 50; exit 1'] }}");
    let sandbox = Sandbox::with(&[("s.yaml", &yaml), ("reports/s/.dlq-drill-AbC123", "")]);
    sandbox.run(&["run", "s.yaml"]).expect(3, &["| 50"]);
    let log = sandbox.read("reports/s/output.log");
    assert!((1..=50).all(|number| log.contains(&format!(" {number}\n"))), "{log}");
    assert!(!sandbox.path("reports/s/.dlq-drill-AbC123").exists());
}
