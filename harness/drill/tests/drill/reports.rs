//! The output folder, and reports rebuilt from it.

use serde_json::Value;

use crate::support::{
    FAILING, HOSTILE_NAME, INCONCLUSIVE, PASSING, Ran, Sandbox, without_wall_times,
};

#[test]
fn the_index_and_junit_list_failures_and_bad_files_and_the_index_puts_them_first() {
    let sandbox = Sandbox::with(&[
        ("s/a.yaml", PASSING),
        ("s/b.yaml", INCONCLUSIVE),
        ("s/c #1.yaml", FAILING),
        ("s/d.yaml", "?"),
    ]);
    sandbox.run(&["run", "s"]).expect(2, &["report: reports/index.html"]);
    let index = sandbox.read("reports/index.html").replace("&#x2f;", "/");
    let places = ["d.yaml", "./c%20%231/report.html", "./b/report.html", "./a/report.html"]
        .map(|link| index.find(link).unwrap());
    assert!(places.is_sorted(), "{places:?}");
    let junit = sandbox.read("reports/junit.xml");
    assert_eq!(
        ["<testcase ", "<failure ", "<error "].map(|tag| junit.matches(tag).count()),
        [4, 2, 1]
    );
}

#[test]
fn ci_gets_every_kind_of_verdict_as_markdown_and_as_junit() {
    let sandbox = Sandbox::with(&[
        ("s/a.yaml", PASSING),
        ("s/b.yaml", INCONCLUSIVE),
        ("s/c.yaml", FAILING),
        ("s/d.yaml", "evnts: 1"),
    ]);
    let output = sandbox.command(&["run", "s"]).env("GITHUB_STEP_SUMMARY", "summary.md").output();
    Ran::from(output.unwrap()).expect(2, &[]);
    insta::assert_snapshot!("step_summary", sandbox.read("summary.md"));
    insta::assert_snapshot!("junit", without_wall_times(&sandbox.read("reports/junit.xml")));
}

#[test]
fn users_text_stays_text_everywhere() {
    let hostile =
        format!("{HOSTILE_NAME}\n{}\n{FAILING}", HOSTILE_NAME.replace("name", "description"));
    let sandbox = Sandbox::with(&[("<b>|[x](y).yaml", &hostile)]);
    let mut command = sandbox.command(&["run", "<b>|[x](y).yaml"]);
    let ran = Ran::from(
        command
            .env("GITHUB_STEP_SUMMARY", "summary.md")
            .env("CLICOLOR_FORCE", "1")
            .output()
            .unwrap(),
    )
    .expect(1, &[]);
    assert!(!ran.out.contains("\x1b[2J"));
    for file in
        ["reports/<b>|[x](y)/report.html", "reports/index.html", "reports/junit.xml", "summary.md"]
    {
        let text = sandbox.read(file);
        assert!(
            ["<script>alert", "<img", "<b>", "\x1b"].iter().all(|markup| !text.contains(markup)),
            "{file}"
        );
    }
    let summary = sandbox.read("summary.md");
    let rows: Vec<usize> = summary
        .lines()
        .filter(|line| line.starts_with('|'))
        .map(|line| line.matches('|').count())
        .collect();
    assert!(
        rows == [10; 3] && !summary.contains("[x]") && summary.contains("retention_expired"),
        "{summary}"
    );
}

#[test]
fn an_unwritable_folder_is_reported_before_anything_runs() {
    let sandbox = Sandbox::with(&[("a.yaml", PASSING), ("file", "")]);
    assert_eq!(
        sandbox
            .run(&["run", "a.yaml", "--out", "file/reports"])
            .expect(3, &["cannot write to file/reports"])
            .out,
        ""
    );
}

#[test]
fn what_we_did_not_write_is_never_removed_or_replaced() {
    let sandbox = Sandbox::with(&[
        ("a.yaml", PASSING),
        ("reports/notes.txt", "mine"),
        ("reports/a/shot.png", "mine"),
        ("site/index.html", "mine"),
    ]);
    for _ in 0..2 {
        sandbox.run(&["run", "a.yaml"]).expect(0, &[]);
    }
    sandbox
        .run(&["run", "a.yaml", "--out", "site"])
        .expect(3, &["site/index.html was not written by dlq-drill"]);
    assert_eq!(
        ["reports/notes.txt", "reports/a/shot.png", "site/index.html"]
            .map(|file| sandbox.read(file)),
        ["mine"; 3]
    );
}

#[test]
fn a_stale_report_is_withdrawn_or_dated() {
    let sandbox = Sandbox::with(&[("s/a.yaml", PASSING), ("s/b.yaml", PASSING)]);
    sandbox.run(&["run", "s", "--history"]).expect(0, &[]);
    sandbox.write("s/a.yaml", "broken");
    sandbox.run(&["run", "s/a.yaml"]).expect(2, &[]);
    assert!(
        ["result.json", "report.html", "history.jsonl"]
            .iter()
            .all(|file| !sandbox.path("reports/a").join(file).exists())
    );
    assert!(sandbox.read("reports/index.html").contains("0 passed"));

    sandbox.run(&["report", "reports"]).expect(1, &["a has no verdict", "1 passed"]);
    assert!(
        ["index.html", "b/report.html"]
            .iter()
            .all(|file| sandbox.read(&format!("reports/{file}")).contains("an earlier run"))
    );
}

#[test]
fn report_rebuilds_the_same_page_from_a_result_alone_and_merges_folders() {
    let sandbox = Sandbox::with(&[("a.yaml", FAILING), ("other/a.yaml", PASSING)]);
    sandbox.run(&["run", "a.yaml", "--out", "one"]).expect(1, &[]);
    sandbox.run(&["run", "other", "--out", "two"]).expect(0, &[]);
    sandbox.write("bare/a/result.json", sandbox.read("one/a/result.json"));
    sandbox.run(&["report", "bare", "two", "--out", "merged"]).expect(1, &["1 passed, 1 failed"]);
    assert_eq!(sandbox.read("merged/a/report.html"), sandbox.read("one/a/report.html"));
    assert_eq!(sandbox.read("merged/a-2/result.json"), sandbox.read("two/a/result.json"));
}

#[test]
fn a_damaged_or_newer_result_gets_a_clear_message_and_hides_no_other() {
    let sandbox = Sandbox::with(&[("a.yaml", PASSING), ("none/x.txt", "")]);
    sandbox.run(&["run", "a.yaml"]).expect(0, &[]);
    let result = sandbox.read("reports/a/result.json");
    sandbox.write("reports/cut/result.json", &result[..200]);
    sandbox.write("reports/new/result.json", result.replace(r#""format":1"#, r#""format":2"#));
    let texts =
        ["reports/cut/result.json is damaged", "has format 2", "upgrade dlq-drill", "1 passed"];
    sandbox.run(&["report"]).expect(2, &texts);
    assert_eq!(sandbox.read("reports/cut/result.json"), result[..200]);
    sandbox.run(&["report", "none"]).expect(2, &["holds no result.json"]);
}

#[test]
fn the_history_has_a_header_and_then_every_fact_in_order() {
    let sandbox = Sandbox::with(&[("a.yaml", FAILING)]);
    sandbox.run(&["run", "--history", "a.yaml"]).expect(1, &[]);
    let lines: Vec<Value> = sandbox
        .read("reports/a/history.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let count = |key: &str, value: &str| lines.iter().filter(|line| line[key] == value).count();
    assert_eq!(lines[0]["format"], 1);
    assert_eq!(
        [count("fact", "produced"), count("fact", "accepted"), count("how", "expired")],
        [120, 60, 60]
    );
    assert!(lines[1..].is_sorted_by_key(|line| line["at_s"].as_f64()));
}

#[test]
fn a_report_s_size_does_not_grow_with_the_length_of_the_run() {
    let busy_for_hours = FAILING.replace("rate: 1/s, for: 2m", "rate: 30/m, for: 3h");
    let sandbox = Sandbox::with(&[("a.yaml", &busy_for_hours)]);
    sandbox.run(&["run", "a.yaml"]).expect(1, &[]);
    assert!(sandbox.read("reports/a/report.html").len() < 200_000);
}

#[test]
fn a_scenario_and_a_result_of_format_1_still_open() {
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
    let sandbox = Sandbox::with(&[]);
    sandbox.run(&["check", fixtures]).expect(0, &[]);
    sandbox.run(&["report", fixtures, "--out", "rebuilt"]).expect(1, &["FAIL every-key"]);
    let json = |text: String| serde_json::from_str::<Value>(&text).unwrap();
    let stored =
        json(std::fs::read_to_string(format!("{fixtures}/every-key/result.json")).unwrap());
    let rebuilt = json(sandbox.read("rebuilt/every-key/result.json"));
    assert!(is_kept(&stored, &rebuilt));
}

#[test]
fn a_history_still_has_the_facts_and_keys_of_format_1_and_a_search_of_it_still_merges() {
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
    let sandbox = Sandbox::with(&[]);
    sandbox.run(&["run", fixtures, "--history"]).expect(1, &[]);
    let keys = |history: String| -> std::collections::BTreeSet<String> {
        let keys = |line: &str| {
            let line: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
            line.keys().map(|key| format!("{:?} {key}", line.get("fact"))).collect::<Vec<_>>()
        };
        history.lines().flat_map(keys).collect()
    };
    let stored =
        keys(std::fs::read_to_string(format!("{fixtures}/every-key/history.jsonl")).unwrap());
    assert!(
        stored.len() > 50
            && stored.is_subset(&keys(sandbox.read("reports/every-key/history.jsonl")))
    );
    let search = format!("{fixtures}/stream-search");
    sandbox
        .run(&["report", &search, "--out", "merged"])
        .expect(0, &["No counterexample in 100 runs"]);
}

/// Objects may gain keys, and nothing may go or change.
fn is_kept(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), _) => old.iter().all(|(key, value)| is_kept(value, &new[key])),
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_kept(old, new))
        }
        _ => old == new,
    }
}
