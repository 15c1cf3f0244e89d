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
