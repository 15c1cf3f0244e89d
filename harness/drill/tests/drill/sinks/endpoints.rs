//! What every endpoint has in common with the bus: a dialect, and a bound on its rate.

use crate::support::assert_doubted_saying;
use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use dlq_drill::Reason;
use dlq_drill::{Scenario, Verdict};
use serde_json::json;

use super::{assert_sink, id_of, parsed, with_code};
use crate::support::*;

/// Ten events at once through a queue. `relay` has the relay's keys beside `from`.
fn through(relay: &str, rest: &str) -> String {
    format!("events: {{ count: 10 }}\nqueues: {{ q: {{}} }}\nrelay: {{ from: q, {relay} }}\n{rest}")
}

#[test]
fn the_built_in_relay_speaks_each_dialect_and_retries_the_entries_that_fail() {
    for dialect in ["nakadi", "eventbridge"] {
        let outcome = drill(&through(
            "to: [api, bus]",
            &format!(
                "endpoints: {{ api: {{ dialect: {dialect} }} }}
faults: [partial_failure: {{ target: api, times: 3 }}]"
            ),
        ));
        outcome.assert_passed();
        assert_sink(&outcome, "api", [10, 10, 0, 0, 0, 0, 0]);
        assert_sink(&outcome, "bus", [10, 10, 0, 0, 0, 0, 0]);
    }
}

#[test]
fn code_that_reads_only_the_status_loses_what_fails_inside_a_dialect_s_reply() {
    let yaml = through(
        "to: api",
        "endpoints: { api: { dialect: nakadi } }\nfaults: [partial_failure: { target: api, times: 3 }]",
    );
    let outcome = with_code(&yaml, |context, record| async move {
        let request = http::Request::post("/").body(for_nakadi(&[&record.body]))?;
        assert!(context.endpoint("api").send(request).await?.status().is_success());
        Ok(())
    });
    assert_eq!(outcome.verdict, Verdict::Fail);
    assert_sink(&outcome, "api", [10, 7, 0, 0, 0, 3, 0]);
}

#[test]
fn a_dialect_checks_fields_by_its_own_endpoint_s_settings() {
    let run = |settings: &str| {
        let yaml = through("to: api", &format!("endpoints: {{ api: {{ {settings} }} }}"));
        with_code(&yaml, |context, record| async move {
            let body = json!({"data": parsed(&record)}).to_string();
            context.endpoint("api").send(http::Request::post("/").body(body)?).await.map(drop)
        })
    };
    let unexpected = run("dialect: plain");
    assert_sink(&unexpected, "api", [10, 0, 0, 0, 0, 10, 0]);
    let hint = "endpoints: { api: { event_at: /data } }";
    assert!(unexpected.to_string().contains(hint), "{unexpected}");
    run("dialect: plain, event_at: /data").assert_passed();
}

#[test]
fn publishing_to_another_endpoint_with_a_dialect_delivers_nothing() {
    for (to, used) in [("bus", "api"), ("api", "bus")] {
        let yaml = through(&format!("to: {to}"), "endpoints: { api: { dialect: plain } }");
        let outcome = with_code(&yaml, move |context, record| async move {
            let request = http::Request::post("/").body(record.body.to_string())?;
            context.endpoint(used).send(request).await.map(drop)
        });
        assert_eq!(outcome.verdict, Verdict::Fail);
        assert_sink(&outcome, to, [10, 0, 0, 0, 0, 10, 0]);
    }
}

#[test]
fn the_rate_of_each_endpoint_is_bounded_by_itself() {
    // With no batches, ten events at once are ten requests to each sink within a second.
    for to in ["api", "[api, bus]"] {
        for settings in ["", "dialect: plain"] {
            let run = |most: u32| {
                drill(&through(
                    &format!("to: {to}"),
                    &format!(
                        "endpoints: {{ api: {{ {settings} }} }}
expect: {{ sinks: {{ api: {{ peak_bus_rate: {most}/s }} }} }}"
                    ),
                ))
            };
            run(10).assert_passed();
            assert_findings(&run(9), &[(PeakBusRate, AboveBound, 1)]);
        }
    }
}

#[test]
fn reads_and_refused_requests_count_towards_a_rate() {
    // Each event makes a read, and a write that is tried until it is taken: 10 + 10 + 4.
    let yaml = through(
        "to: api",
        "endpoints: { api: {} }
faults: [outage: { target: api, calls: send, times: 4 }]
expect: { sinks: { api: { peak_bus_rate: 23 } } }",
    );
    let outcome = with_code(&yaml, |context, record| async move {
        let api = context.endpoint("api");
        api.send(http::Request::get(format!("/{}", id_of(&record))).body("")?).await?;
        let write = || http::Request::post("/").body(record.body.to_string());
        while !api.send(write()?).await?.status().is_success() {}
        Ok(())
    });
    assert_findings(&outcome, &[(PeakBusRate, AboveBound, 1)]);
}

#[test]
fn a_bound_on_the_rate_of_what_nothing_called_proves_nothing() {
    let bound = "endpoints: { api: {} }\nexpect: { peak_bus_rate: 1 }";
    assert_doubted_saying(
        &drill(&through("to: api", bound)),
        Reason::UnbreakableBound,
        "nothing called the bus",
    );
}

#[test]
fn a_place_that_nothing_names_changes_nothing() {
    let unread = "events: { count: 3, to: s }\nstreams: { s: { kind: kinesis } }".into();
    for yaml in [through("to: bus", "faults: [outage: { target: bus, for: 1m }]"), unread] {
        let [plain, with_table] = ["", "\ntables: { unused: {} }"].map(|more| {
            let result = serde_json::to_value(drill(&format!("{yaml}{more}"))).unwrap();
            ["verdict", "checks", "measures", "findings", "sinks"].map(|key| result[key].clone())
        });
        assert_eq!(plain, with_table);
    }
}

#[test]
fn keys_and_routes_that_do_not_go_with_a_dialect_are_refused() {
    for (yaml, words) in [
        ("endpoints: { bus: {} }", "the name `bus` is reserved"),
        ("bus: { forward: '127.0.0.1:1' }", "the drill plays the bus"),
        ("bus: { dedupe: {} }", "the dialect decides"),
        ("endpoints: { api: { id_at: /id } }", "with no `dialect`"),
        ("topics: { t: { subscriptions: { to: bus } } }", "`bus` is an endpoint with a `dialect`"),
        ("expect: { sinks: { out: { peak_bus_rate: 1 } } }", "`out` has no `peak_bus_rate`"),
    ] {
        let yaml = through("to: out", &format!("tables: {{ out: {{}} }}\n{yaml}"));
        let error = Scenario::from_yaml(&yaml).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
