//! A scenario and a seed decide everything that happens.

use std::process::Stdio;

use dlq_drill::{Drill, Scenario};

use crate::support::{FAILING, Ran, Sandbox, prepare, repository};

/// The parts of the catalogue with few events.
const SMALL: [&str; 8] = [
    "containers",
    "lessons/03-duplicates-and-order",
    "lessons/04-visibility",
    "lessons/05-poison",
    "lessons/06-retention-clock",
    "lessons/08-max-receives",
    "lessons/09-producer",
    "lessons/13-bug-reports",
];

#[test]
#[ignore = "slow: it plays the catalogue four times"]
fn the_catalogue_replays_in_one_process_in_another_in_parallel_and_with_logging() {
    let sandbox = Sandbox::with(&[]);
    // A folder at a time, since several have a file of the same name.
    let run = |jobs, logging| {
        let results = SMALL.map(|folder| {
            let mut command = sandbox.command(&["run", "--format", "json", "--jobs", jobs]);
            command.arg(repository().join("scenarios").join(folder));
            Ran::from(command.env("RUST_LOG", logging).stderr(Stdio::null()).output().unwrap())
                .expect(0, &[])
                .json()
        });
        results.concat()
    };
    let (parallel, logged) = (run("2", "off"), run("1", "debug"));
    assert!(parallel.len() > 20 && parallel.len() == logged.len());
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

/// A change to the engine that is meant to change no behaviour must leave these as they are.
#[test]
fn the_histories_of_some_scenarios_are_pinned() {
    let sandbox = Sandbox::with(&[]);
    let digest = |name: &str| {
        let file = repository().join(format!("scenarios/{name}.yaml"));
        let arguments = ["run", file.to_str().unwrap(), "--world", "embedded", "--history"];
        sandbox.run(&arguments).expect(0, &[]);
        let stem = file.file_stem().unwrap().to_str().unwrap();
        let history = sandbox.read(&format!("reports/{stem}/history.jsonl"));
        // The first line names the version.
        let facts = history.split_once('\n').unwrap().1;
        format!("{:016x} {name}\n", xxhash_rust::xxh3::xxh3_64(facts.as_bytes()))
    };
    let pinned = [
        "basics/outage-past-retention",
        "basics/poison-parked",
        "containers/fifo",
        "containers/lost-acks",
        "containers/throttling",
        "search/workers",
    ];
    insta::assert_snapshot!("history_digests", pinned.map(digest).concat());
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
