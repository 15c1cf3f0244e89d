//! A scenario and a seed decide everything that happens.

use std::process::Stdio;

use dlq_drill::{Drill, Scenario};

use crate::support::{FAILING, Ran, Sandbox, prepare, repository};

#[test]
fn the_catalogue_replays_in_one_process_in_another_in_parallel_and_with_logging() {
    let (catalogue, sandbox) = (repository().join("scenarios"), Sandbox::with(&[]));
    let run = |jobs, logging| {
        let mut command = sandbox.command(&[
            "run",
            catalogue.to_str().unwrap(),
            "--format",
            "json",
            "--jobs",
            jobs,
        ]);
        Ran::from(command.env("RUST_LOG", logging).stderr(Stdio::null()).output().unwrap())
            .expect(0, &[])
            .json()
    };
    let (parallel, logged) = (run("2", "off"), run("1", "debug"));
    assert!(parallel.len() > 50 && parallel.len() == logged.len());
    for (result, logged) in parallel.iter().zip(logged) {
        let words = shlex::split(result["replay"].as_str().unwrap()).unwrap();
        let drill = Drill::new(Scenario::from_file(&words[2]).unwrap());
        let here = std::thread::scope(|scope| {
            [(); 2]
                .map(|()| scope.spawn(|| drill.run().unwrap().digest))
                .map(|it| it.join().unwrap())
        });
        assert_eq!(
            [&here[0], &here[1], logged["digest"].as_str().unwrap()],
            [result["digest"].as_str().unwrap(); 3],
            "{}",
            words[2]
        );
    }
}

#[test]
fn another_seed_is_another_run() {
    let digest = |seed| prepare(FAILING).seed(seed).run().unwrap().digest;
    assert_ne!(digest(1), digest(2));
}

/// A saved counterexample must do in every release what it did when it was found. These are the
/// counts that format 1's release gave, and they follow from nothing but each fault's draws.
#[test]
fn each_kind_of_fault_draws_what_it_drew_in_the_first_release() {
    use dlq_drill::Measure::*;
    for (fault, measure, count) in [
        (
            "outage: { target: bus, share: 50%, as: denied, at: 1s, for: 1h, times: 900, calls: send, by: [relay] }",
            Parked,
            196.0,
        ),
        ("outage: { target: bus, share: 30% }, outage: { target: bus, share: 30% }", Parked, 187.0),
        ("throttle: { target: bus, share: 50%, limit: 1/m, retry_after: 1s }", Parked, 218.0),
        ("delay: { target: bus, share: 50%, add: 1s }", DeadLettered, 187.0),
        ("lost_ack: { target: bus, share: 50% }", DeadLettered, 194.0),
        ("partial_failure: { target: bus, share: 50% }", Parked, 202.0),
        ("redelivery: { target: q, share: 50% }", Duplicates, 197.0),
        (
            "poison: { share: 50%, kind: oversized, size: 257KiB }, outage: { target: bus, for: 200s }",
            HealthyParked,
            99.0,
        ),
    ] {
        let outcome = crate::support::drill(&format!(
            "events: {{ count: 400, for: 400s }}\nqueues: {{ q: {{}}, dlq: {{}} }}\nbus: {{ dialect: eventbridge }}
relay: {{ from: q, dead_letter_to: dlq, retry: {{ attempts: 1, timeout: 100ms }} }}\nfaults: [{fault}]"
        ));
        assert_eq!(outcome.measure(measure), Some(count), "{fault}");
    }
}
