//! What the reader refuses of these places, what it advises, and what reports show.

use dlq_drill::Scenario;

use crate::support::*;

#[test]
fn what_aws_would_not_deploy_or_the_drill_could_not_judge_is_refused() {
    let base = "events: { count: 1, to: q }\nqueues: { q: {}, f: { fifo: true } }\n";
    for (yaml, words) in [
        (
            "topics: { t: { subscriptions: { to: f } } }",
            "a FIFO queue can subscribe only to a FIFO topic",
        ),
        (
            "tables: { tbl: {} }\ntopics: { t: { subscriptions: { to: tbl } } }",
            "`tbl` is a table, which `to` cannot name here",
        ),
        (
            "topics: { t: { subscriptions: { to: q, filter: { tier: gold } } } }",
            "write it like [\"gold\"]",
        ),
        (
            "topics: { t: { subscriptions: { to: q, filter: { a: { b: [1] } } } } }",
            "add `filter_on: body`",
        ),
        (
            "event_buses: { e: { rules: { pattern: { a: [{ prefx: x }] }, targets: { to: q } } } }",
            "did you mean `prefix`",
        ),
        ("event_buses: { e: { rules: { targets: { to: e } } } }", "from bus to bus only once"),
        ("buckets: { b: { notify: { to: f } } }", "S3 cannot notify a FIFO"),
        ("tables: { tbl: { key: [a, b, c] } }", "a key is one attribute or two"),
        ("endpoints: { a: { part_of: { endpoint: a, path: /x } } }", "neither `forward` nor"),
        ("endpoints: { a: {}, b: { part_of: { endpoint: a, path: / } } }", "write it like /email"),
        ("tables: { q: {} }", "the name `q` is taken"),
        ("tables: { tbl: { unchanged: [/id] } }\nrelay: { from: q }", "`tbl` is not a sink"),
        (
            "tables: { tbl: { unchanged: [/nope] } }\nrelay: { from: q, to: tbl }",
            "this would check nothing",
        ),
        ("endpoints: { db: { forward: '192.0.2.1:5432' } }", "a drill sends nothing past loopback"),
        ("services: { ssm: 'https://ssm.example.com' }", "a drill sends nothing past loopback"),
        (
            "endpoints: { db: { forward: '127.0.0.1:1' } }\nrelay: { from: q, to: db, run: [x] }",
            "cannot see what `db` has stored",
        ),
        (
            "relay: { from: q, run: [x], env: { A: '{{topics.t.arn}}' } }",
            "`t` is not one of the `topics`",
        ),
        ("relay: { from: q }\nexpect: { sinks: { mail: { lost: 0 } } }", "`mail` is not a sink"),
        ("relay: { from: q }\nexpect: { sinks: { bus: { lost: any } } }", "cannot lift the bound"),
        (
            "relay: { from: q }\nfaults: [pause: { target: relay, for: 1m, recreate: true }]",
            "has a position to lose",
        ),
        ("buckets: { b: {} }\nfaults: [partial_failure: { target: b }]", "one record at a time"),
    ] {
        let error = Scenario::from_yaml(&format!("{base}{yaml}")).unwrap_err().to_string();
        assert!(error.contains(words), "no {words:?} in:\n{error}");
    }
}

#[test]
fn advice_names_what_aws_drops_by_itself() {
    let rules = |yaml: &str| {
        Scenario::from_yaml(yaml)
            .unwrap()
            .advice()
            .into_iter()
            .map(|advice| advice.rule)
            .collect::<Vec<_>>()
    };
    for (rule, risky, safe, yaml) in [
        (
            "undelivered_is_dropped",
            "",
            ", dead_letter: dlq",
            "events: { count: 1, to: t }\ntopics: { t: { subscriptions: { to: a# } } }\nendpoints: { a: {} }\nqueues: { dlq: {} }",
        ),
        (
            "polls_past_reservation",
            "",
            ", concurrency: 2",
            "events: { count: 1 }\nqueues: { q: {} }\nrelay: { from: q, lambda: { reserved_concurrency: 2# } }",
        ),
        (
            "starts_at_latest",
            "latest",
            "trim_horizon",
            "events: { count: 1 }\nstreams: { s: {} }\nrelay: { from: s, lambda: { starting_position: # } }",
        ),
    ] {
        assert!(rules(&yaml.replace('#', risky)).contains(&rule.into()), "{rule}");
        assert!(!rules(&yaml.replace('#', safe)).contains(&rule.into()), "{rule}");
    }
}

#[test]
fn each_report_gives_the_fates_at_each_sink() {
    let yaml = "
events: { count: 3, to: t }
topics: { t: { subscriptions: [{ to: ledger }, { to: mail }] } }
endpoints: { ledger: {}, mail: {} }
faults: [outage: { target: mail }]";
    let sandbox = Sandbox::with(&[("s.yaml", yaml)]);
    sandbox.run(&["run", "s.yaml"]).expect(
        1,
        &[
            "Events were lost on the way to `mail`",
            "lost at mail: 3 × retries_exhausted",
            "only ids were checked",
        ],
    );
    let result: serde_json::Value =
        serde_json::from_str(&sandbox.read("reports/s/result.json")).unwrap();
    let expected = serde_json::json!({"owed": 3, "delivered": 0, "parked": 0, "stuck": 0, "aged_out": 0, "lost": 3, "duplicates": 0});
    assert_eq!(
        (&result["sinks"]["mail"], &result["findings"][0]["sink"]),
        (&expected, &"mail".into())
    );
    assert!(sandbox.read("reports/s/report.html").contains(r#"<table id="sinks">"#));
    sandbox
        .run(&["explain", "s.yaml", "0"])
        .expect(0, &["at ledger: delivered", "at mail: lost", "t made a copy for mail"]);
}
