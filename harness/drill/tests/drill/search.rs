//! `search`, and the shards of a search or a run.
//!
//! These test what a search promises whatever it finds: the same answer for any jobs or shards, a
//! counterexample that replays, and no pass that was not earned. `planted` tests whether it finds
//! bugs.

use std::process::Stdio;

use dlq_drill::{Drill, Scenario, Search};
use serde_json::{Value, json};

use crate::support::{
    Background, FAILING, FRAGILE, PASSING, Sandbox, eventually, prepare, repository,
};

#[test]
#[ignore = "takes half a minute"]
fn the_catalogue_s_sound_pipelines_survive_a_short_search() {
    let files: Vec<_> = std::fs::read_dir(repository().join("scenarios/search")).unwrap().collect();
    assert!(!files.is_empty());
    for file in files {
        let drill = Drill::new(Scenario::from_file(file.unwrap().path()).unwrap());
        Search::new(drill).runs(100).run().unwrap().assert_passed();
    }
}

#[test]
fn a_counterexample_is_the_same_for_any_jobs_and_fails_wherever_it_is_put() {
    let sandbox = Sandbox::with(&[("s.yaml", FRAGILE)]);
    let search = |jobs| {
        let arguments =
            ["search", "s.yaml", "--seed", "7", "--format", "json", "--history", "--jobs", jobs];
        let line = sandbox
            .run(&arguments)
            .expect(1, &["report: reports/s-search/report.html"])
            .json()
            .remove(0);
        (line["runs"].clone(), sandbox.read(line["counterexample"].as_str().unwrap()))
    };
    let (runs, yaml) = search("1");
    assert_eq!(search("5"), (runs, yaml.clone()));
    // The function must fail, and Lambda's one write to the queue too.
    assert!(
        yaml.contains("seed: 7\nevents:\n  count: 1\nqueues:") && yaml.matches("\n- ").count() == 2,
        "{yaml}"
    );
    assert!(sandbox.read("reports/s-search/history.jsonl").contains("unsaved"));
    Sandbox::with(&[("scenarios/found.yaml", &yaml)])
        .run(&["run"])
        .expect(1, &["dead_letter_write_failed"]);
}

#[test]
fn shrinking_drops_the_file_s_own_faults_and_rounds_a_length() {
    // Only an outage of more than the retention loses an event, and 2m is the first round one.
    let yaml = "events: { rate: 7/s, for: 13s }
streams: { orders: { retention: 77s } }
relay: { from: orders }
faults: [delay: { target: bus, add: 5ms }]
search: { kinds: outage, max_faults: 3, longest: 10m }";
    let found = Search::new(prepare(yaml)).run().unwrap().counterexample.unwrap();
    assert!(found.yaml.contains("events:\n  count: 1\nstreams:"), "{}", found.yaml);
    assert!(
        found.yaml.ends_with("faults:\n- outage:\n    target: bus\n    for: 2m\n"),
        "{}",
        found.yaml
    );
}

#[test]
fn shrinking_never_leaves_a_scenario_that_fails_for_want_of_events() {
    let yaml = format!(
        "{PASSING}expect: {{ delivered: {{ min: 3 }}, duplicates: any, stuck: any, aged_out: any }}
search: {{ kinds: poison }}\nmax_time: 1m"
    );
    let found = Search::new(prepare(&yaml)).run().unwrap().counterexample.unwrap();
    assert!(
        found.yaml.contains("events:\n  count: 3\nstreams:")
            && found.yaml.ends_with("poison:\n    count: 1\n")
    );
}

#[test]
fn a_search_keeps_within_its_settings_and_says_what_it_covered() {
    // The stream keeps a record for a minute, and one 20s outage holds it back for 31s at most.
    let yaml = PASSING.replace("orders: {}", "orders: { retention: 1m }")
        + "expect: { duplicates: any }\nsearch: { kinds: [outage, redelivery], max_faults: 1, longest: 20s }";
    let sandbox = Sandbox::with(&[("s.yaml", &yaml)]);
    sandbox
        .run(&["search", "s.yaml", "--runs", "50"])
        .expect(0, &["No counterexample in 50 runs", "150  relay → bus"]);
    let line =
        sandbox.run(&["search", "s.yaml", "--runs", "50", "--format", "json"]).json().remove(0);
    assert_eq!((&line["runs"], &line["counterexample"]), (&json!(50), &Value::Null));
    let kinds = line["coverage"]["kinds"].as_object().unwrap();
    assert!(kinds.len() == 1 && kinds["outage"].as_u64() > Some(0), "{line}");
    sandbox.run(&["search", "s.yaml", "--set", "search.longest=1h"]).expect(1, &["stream_expired"]);
    // What an earlier search found must not outlast one that finds nothing.
    sandbox.run(&["search", "s.yaml", "--runs", "20"]).expect(0, &[]);
    assert!(!sandbox.path("reports/s-search/counterexample.yaml").exists());
}

#[test]
fn a_run_that_is_cut_short_is_named_and_is_no_pass_in_a_test() {
    let spins = |invocation: dlq_drill::Invocation| async move {
        let request = || http::Request::post("/").body(invocation.records[0].body.as_bytes());
        while !invocation.context.bus().send(request()?).await?.status().is_success() {}
        Ok(Vec::new())
    };
    let yaml =
        "events: { count: 1 }\nstreams: { s: {} }\nrelay: { from: s, lambda: { timeout: 15m } }
bus: { latency: 1ms }\nsearch: { kinds: poison }";
    let drill = prepare(yaml).handler("relay", spins).timeout(std::time::Duration::from_secs(1));
    let search = Search::new(drill).runs(1).run().unwrap();
    assert!(search.to_string().contains("was run 1, with:\n  - poison: {"), "{search}");
    assert!(std::panic::catch_unwind(|| search.assert_passed()).is_err());
}

#[test]
fn a_search_whose_faults_never_hit_is_no_pass() {
    let yaml = "events: { count: 1 }\nqueues: { idle: {} }\nrelay: {}
redrive: { from: idle, cron: { every: 1h } }\nsearch: { kinds: redelivery }";
    let sandbox = Sandbox::with(&[("s.yaml", yaml)]);
    sandbox.run(&["search", "s.yaml", "--runs", "9"]).expect(1, &["no fault touched an event"]);
    assert!(sandbox.read("reports/junit.xml").contains(r#"failures="1""#));
    sandbox
        .run(&["search", "s.yaml", "--runs", "9", "--shard", "1/2", "--out", "halves"])
        .expect(0, &[]);
    sandbox
        .run(&["search", "s.yaml", "--runs", "9", "--shard", "2/2", "--out", "halves"])
        .expect(0, &[]);
    sandbox.run(&["report", "halves"]).expect(1, &["no fault touched an event"]);
    assert!(sandbox.read("halves/junit.xml").contains(r#"errors="1""#));

    sandbox.write(
        "late.yaml",
        format!("{}search: {{ kinds: pause }}", crate::support::INCONCLUSIVE.replace("1h", "9d")),
    );
    sandbox
        .run(&["search", "late.yaml", "--runs", "9"])
        .expect(1, &["faults.0, the outage of bus, touched no"]);
}

#[test]
fn a_search_that_passes_is_a_passing_test_and_hides_no_failure_in_its_folder() {
    let sound = format!("{PASSING}search: {{ kinds: pause }}");
    let sandbox = Sandbox::with(&[("fails.yaml", FAILING), ("s.yaml", &sound)]);
    sandbox.run(&["run", "fails.yaml"]).expect(1, &[]);
    sandbox.run(&["search", "s.yaml", "--runs", "9"]).expect(0, &[]);
    assert!(sandbox.read("reports/junit.xml").contains(r#"failures="1""#));
    sandbox.run(&["report"]).expect(1, &["1 passed, 1 failed"]);
}

#[test]
fn what_cannot_be_searched_is_refused_with_the_reason() {
    let lesson = format!("{FAILING}should_fail: aged_out");
    let sandbox =
        Sandbox::with(&[("fails.yaml", FAILING), ("lesson.yaml", &lesson), ("s.yaml", PASSING)]);
    let cases: [(&[&str], &str); 9] = [
        (&["fails.yaml"], "already fails"),
        (&["lesson.yaml"], "has `should_fail`"),
        (&["."], "give one scenario file"),
        (&["s.yaml", "--shard", "5/4"], "no shard 5 among 4"),
        (&["s.yaml", "--shard", "1/0"], "from 1 to 1000"),
        (&["s.yaml", "--shard", "two"], "like 2/4"),
        (&["s.yaml", "--set", "search.kinds=outtage"], "did you mean `outage`"),
        (&["s.yaml", "--set", "search.kinds=redelivery"], "can meet none"),
        (&["s.yaml", "--set", "search.max_faults=0"], "from 1 to 20"),
    ];
    for (arguments, message) in cases {
        sandbox.run(&[&["search"], arguments].concat()).expect(2, &[message]);
    }
}

#[test]
#[ignore = "slow: it runs one search several times"]
fn the_shards_of_a_search_merge_into_its_answer_and_a_missing_one_is_noticed() {
    let sound =
        format!("{PASSING}expect: {{ duplicates: any }}\nsearch: {{ kinds: [outage, pause] }}");
    for (yaml, status) in [(FRAGILE, 1), (&sound, 0)] {
        let sandbox = Sandbox::with(&[("s.yaml", yaml)]);
        let search = |more: &[&str]| {
            sandbox
                .run(&[&["search", "s.yaml", "--runs", "120", "--format", "json"], more].concat())
        };
        let answer = |mut lines: Vec<Value>| {
            let line = lines.pop().unwrap();
            let found = line["counterexample"].as_str().map(|path| sandbox.read(path));
            (line["runs"].clone(), found.ok_or(line["coverage"].clone()), lines)
        };
        let whole = answer(search(&["--out", "whole"]).expect(status, &[]).json());
        for number in ["0", "1", "2"] {
            search(&["--shard", &format!("{number}/3"), "--out", number]);
        }
        let merged =
            sandbox.run(&["report", "0", "1", "2", "--format", "json"]).expect(status, &[]);
        assert_eq!(answer(merged.json()), whole);

        let partial = sandbox.run(&["report", "0", "2", "2"]).expect(1, &["shard 1/3 is missing"]);
        assert!(
            !partial.out.contains("No counterexample in 120")
                && sandbox.read("reports/junit.xml").contains("1/3")
        );
        search(&["--shard", "1/3", "--out", "1", "--seed", "2"]);
        sandbox.run(&["report", "0", "1", "2"]).expect(1, &["shard 1/3 is missing"]);
    }
}

#[test]
fn the_shards_of_a_run_cover_each_scenario_once_and_a_missing_result_is_noticed() {
    let sandbox = Sandbox::with(&[]);
    for name in ["a", "b", "c"] {
        sandbox.write(&format!("scenarios/{name}.yaml"), PASSING);
    }
    sandbox
        .run(&["run", "--shard", "1/2", "--out", "1"])
        .expect(0, &["PASS a", "PASS c", "2 passed"]);
    sandbox.run(&["run", "--shard", "2/2", "--out", "2"]).expect(0, &["PASS b", "1 passed"]);
    sandbox.run(&["report", "1", "2"]).expect(0, &["3 passed, 0 failed\n"]);
    sandbox.run(&["report", "1"]).expect(1, &["shard 2/2 is missing"]);
    sandbox.run(&["run", "--shard", "2/2", "--out", "other", "--seed", "2"]).expect(0, &[]);
    sandbox.run(&["report", "1", "other"]).expect(1, &["shard 2/2 is missing"]);
    sandbox.write("empty/notes.txt", "");
    sandbox.run(&["report", "1", "2", "empty"]).expect(2, &["empty holds no result"]);
    sandbox.write("1/c/status.json", "{");
    sandbox.run(&["report", "1", "2"]).expect(2, &["status.json is damaged"]);
    std::fs::remove_dir_all(sandbox.path("1/c")).unwrap();
    sandbox.run(&["report", "1", "2"]).expect(1, &["shard 1/2 is missing or incomplete"]);

    for number in ["1", "2", "3", "4"] {
        sandbox.run(&["run", "--shard", &format!("{number}/4"), "--out", number]).expect(0, &[]);
    }
    sandbox.run(&["report", "1", "2", "3", "4"]).expect(0, &["3 passed"]);
}

#[test]
fn ctrl_c_keeps_the_counterexample_so_far() {
    // The producer's third start is the first of the shrinking, and that one is left waiting.
    let yaml = "events: { count: 1 }
queues: { q: {} }
producer: { run: [bash, send.sh], env: { URL: '{{queues.q.url}}' } }
relay: { from: q }
bus: { max_size: 1MiB }
max_time: 1m
clock: real
search: { kinds: poison }";
    // The first three runs are the baseline, the one that fails, and its control.
    let script = r#"echo >> runs
[ "$(wc -l < runs)" -lt 4 ] || sleep 600
host=${URL#http://}; host=${host%%/*}
while read -r line; do
  body="{\"QueueUrl\":\"$URL\",\"MessageBody\":\"${line//\"/\\\"}\"}"
  exec 3<>"/dev/tcp/${host/://}"
  printf 'POST / HTTP/1.0\r\nX-Amz-Target: AmazonSQS.SendMessage\r\nContent-Length: %d\r\n\r\n%s' "${#body}" "$body" >&3
  cat <&3
done"#;
    let sandbox = Sandbox::with(&[("s.yaml", yaml), ("send.sh", script)]);
    let mut command = sandbox.command(&["search", "s.yaml", "--jobs", "1"]);
    let mut search =
        Background(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    eventually(|| std::fs::read(sandbox.path("runs")).ok().filter(|runs| runs.len() >= 4));
    assert_eq!(search.interrupt(), Some(130));
    assert!(sandbox.read("reports/s-search/counterexample.yaml").contains("poison"));
    assert!(sandbox.read("reports/s-search/report.html").contains("poison_looped"));
    assert!(sandbox.read("reports/s-search/counterexample.yaml").contains("workdir: ../..\n"));
}
