//! What must hold of any drill, whatever its pipeline and its faults.
//!
//! Tests by example cover the cases that someone thought of. These generate small scenarios, and
//! hold each outcome against something that needs no expected figure: a second reading of the
//! history, a second run with more time, or the scenario's own text.

mod fixes;
#[path = "../../../sim/src/run/tests/generated.rs"]
mod generated;
mod reading;

use std::sync::mpsc;

use dlq_drill_core::scenario::Scenario;
use proptest::prelude::*;

use crate::{Cause, Drill, Measure, Outcome, RunError, Verdict};
use generated::{Generated, generated};
use reading::History;

fn drill(yaml: &str) -> Drill {
    Drill::of(Scenario::from_yaml(yaml).unwrap())
}

fn outcome(yaml: &str) -> Outcome {
    drill(yaml).run().unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, ..crate::seeded() })]

    #[test]
    fn each_measure_equals_a_slow_plain_reading_of_the_history(Generated { yaml, .. } in generated()) {
        let drill = drill(&yaml);
        let (sender, receiver) = mpsc::channel();
        let tap = Box::new(move |at, fact: &dlq_drill_core::facts::Fact| sender.send((at, fact.clone())).unwrap());
        let (outcome, run) = drill.watch(Some(tap), |_| {}).unwrap();
        let history = History { facts: receiver.try_iter().collect(), spec: &drill.scenario().spec, pipeline: &run.pipeline, end: run.account.stopped_at };
        for (measure, value) in history.measures() {
            prop_assert_eq!(outcome.measure(measure), value, "{}\n{}", measure, yaml);
        }
    }

    #[test]
    fn a_longer_max_time_never_turns_a_pass_into_a_fail(Generated { yaml, .. } in generated(), seconds in 7..120u32) {
        // With the bounds on what is left lifted, only a doubt can keep a run that is cut off from passing.
        let lenient = format!("{yaml}\nexpect: {{ stuck: any, healthy_parked: any, duplicates: 3 }}");
        if outcome(&lenient.replace("max_time: 8m", &format!("max_time: {seconds}s"))).verdict == Verdict::Pass {
            prop_assert_eq!(outcome(&lenient).verdict, Verdict::Pass, "{}", yaml);
        }
    }

    #[test]
    fn no_finding_contradicts_its_story_or_its_scenario(Generated { yaml, .. } in generated()) {
        let strict = "out_of_order: 0, latency_max: 1s, dead_lettered: 0, invocation_errors: 0, peak_bus_rate: 2, \
            alarm_lead: { min: 1h }, headroom: { min: 14d }";
        let outcome = outcome(&format!("{yaml}\nexpect: {{ {strict} }}"));
        for finding in &outcome.findings {
            let scenario = Scenario::from_yaml(&yaml).unwrap();
            let is_a_change = scenario.set(finding.set.iter().map(String::as_str)).is_ok_and(|fixed| !fixed.is_same_as(&scenario));
            prop_assert!(finding.set.is_empty() || is_a_change, "{}\n{}", yaml, outcome);
            if finding.cause == Cause::NeverDrained {
                let mut lines = finding.story.iter().rev().map(|moment| &moment.what);
                let place = lines.find_map(|line| line.split_once("stuck in ").or(line.split_once("retention in ")));
                let receive = format!("received it from {}", place.unwrap().1.trim_end_matches(" ran out"));
                prop_assert!(finding.story.iter().all(|moment| !moment.what.contains(&receive)), "{}", outcome);
            }
        }
        let fates: f64 = Measure::FATES.iter().filter_map(|fate| outcome.measure(*fate)).sum();
        prop_assert_eq!(fates, 12.0);
    }
}

#[test]
fn a_panic_of_the_harness_inside_the_user_s_call_is_an_error_and_not_the_user_s_crash() {
    let handler = |invocation: crate::Invocation| async move {
        let request = http::Request::post("/").body(invocation.records[0].body.as_bytes())?;
        invocation.context.bus().send(request).await.map(|_| Vec::new())
    };
    let breaks = Box::new(|_, fact: &dlq_drill_core::facts::Fact| {
        assert!(!matches!(fact, dlq_drill_core::facts::Fact::Wrote { .. }), "on purpose")
    });
    let error = drill("events: { count: 1 }\nrelay: {}")
        .handler("relay", handler)
        .watch(Some(breaks), |_| {})
        .err();
    assert!(
        matches!(&error, Some(RunError::Broken(what)) if what.contains("itself panicked (on purpose)")),
        "{error:?}"
    );
}
