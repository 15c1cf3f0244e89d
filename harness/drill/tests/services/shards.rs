//! A search in four containers that share nothing.

use std::process::Command;

use crate::support::{FRAGILE, Ran, Sandbox};

/// Any image will do that has a C library no older than this machine's.
const IMAGE: &str = "dlq-drill/localstack:latest";

#[test]
#[ignore = "needs Docker, and ci/build-images"]
fn four_shards_in_four_containers_merge_into_the_answer_of_one_search() {
    let sandbox = Sandbox::with(&[("s.yaml", FRAGILE)]);
    let program = env!("CARGO_BIN_EXE_dlq-drill");
    let scenario = sandbox.path("s.yaml");
    let containers = ["0", "1", "2", "3"].map(|index| {
        std::fs::create_dir(sandbox.path(index)).unwrap();
        Command::new("docker")
            .args(["run", "--rm", "--network=none", "--entrypoint=/dlq-drill"])
            .arg(format!("--volume={program}:/dlq-drill:ro"))
            .arg(format!("--volume={}:/s.yaml:ro", scenario.display()))
            .arg(format!("--volume={}:/out", sandbox.path(index).display()))
            .args([IMAGE, "search", "/s.yaml", "--out=/out", &format!("--shard={index}/4")])
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap()
    });
    for mut container in containers {
        assert_eq!(container.wait().unwrap().code(), Some(1));
    }
    let answer = |ran: Ran| {
        let line = ran.expect(1, &[]).json().remove(0);
        (line["runs"].clone(), sandbox.read(line["counterexample"].as_str().unwrap()))
    };
    assert_eq!(
        answer(sandbox.run(&["report", "0", "1", "2", "3", "--format=json"])),
        answer(sandbox.run(&["search", "s.yaml", "--out=whole", "--format=json"]))
    );
}
