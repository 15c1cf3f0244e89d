//! Every rule's fixture shows its risk, and stops showing it once its fix is applied.

use std::fs;

use serde_json::Value;

use crate::support::{Sandbox, repository};

/// The file before the diff, with `-`, or after it, with `+`.
fn side(diff: &str, sign: char) -> String {
    let lines = diff.lines().filter_map(|line| line.strip_prefix([' ', sign]));
    lines.map(|line| format!("{line}\n")).collect()
}

/// The rule and the level of each finding of a scan.
fn scanned(sandbox: &Sandbox) -> Vec<(String, String)> {
    let scan = sandbox.run(&["scan", "--format", "json"]).json().remove(0);
    let word = |finding: &Value, key| finding[key].as_str().unwrap().to_string();
    scan["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (word(it, "rule"), word(it, "level")))
        .collect()
}

fn assert_fixes_template(id: &str, before: &str, after: &str) {
    let sandbox = Sandbox::with(&[("template.yaml", before)]);
    let found = scanned(&sandbox);
    let level = found.iter().find(|(rule, _)| rule == id).map(|(_, level)| level);
    assert!(level.is_some(), "{id} is not among {found:?}");
    let assert_gone = |how: &str| {
        let left = scanned(&sandbox);
        let is_left = left.iter().any(|(rule, level)| rule == id || level == "error");
        assert!(!is_left, "{how} of {id} leaves {left:?}");
    };
    // A grant, a filter or a lifecycle rule is for the stack's authors to write.
    let is_by_hand = ["hop_denied", "delivers_nothing", "object_expires"].contains(&id);
    if level.is_some_and(|level| level == "error") && !is_by_hand {
        sandbox.apply_patch();
        assert_gone("the patch");
    }
    sandbox.write("template.yaml", after);
    assert_gone("the fixture's fix");
}

fn assert_fixes_scenario(id: &str, before: &str, after: &str) {
    let is_advised = |yaml| {
        dlq_drill::Scenario::from_yaml(yaml).unwrap().advice().iter().any(|it| it.rule == id)
    };
    assert!(is_advised(before), "{id} does not fire");
    assert!(!is_advised(after), "{id} outlasts its fix");
    let outcome = crate::support::drill(after);
    assert_eq!(outcome.verdict, dlq_drill::Verdict::Pass, "after the fix of {id}:\n{outcome}");
}

fn assert_fixes_code(id: &str, before: &str, after: &str) {
    for (code, rules) in [(before, vec![id]), (after, vec![])] {
        let scan = crate::scan::code::with_handler(code)
            .run(&["scan", "--code", "--format", "json"])
            .json()
            .remove(0);
        assert_eq!(
            crate::scan::errors(&scan).iter().map(|it| &it["rule"]).collect::<Vec<_>>(),
            rules,
            "{scan:#}"
        );
        assert_ne!(scan["paths"][0]["code"]["verdict"], "inconclusive", "{scan:#}");
    }
}

/// Checks the fixtures that are handlers, or else all the others. Gives how many that is.
fn check_fixtures(are_code: bool) -> usize {
    let mut count = 0;
    let folder = repository().join("harness/drill/src/rules/fixtures");
    let list = Sandbox::with(&[]).run(&["rule"]).expect(0, &[]).out;
    assert_eq!(list.lines().count(), fs::read_dir(&folder).unwrap().count());
    for id in list.lines().filter_map(|line| line.split(' ').next()) {
        let diff = fs::read_to_string(folder.join(format!("{id}.diff"))).unwrap();
        let check = if diff.contains("Resources:") {
            assert_fixes_template
        } else if diff.contains("def handler") {
            assert_fixes_code
        } else {
            assert_fixes_scenario
        };
        if diff.contains("def handler") == are_code {
            check(id, &side(&diff, '-'), &side(&diff, '+'));
            count += 1;
        }
    }
    count
}

#[test]
fn each_rule_fires_on_its_fixture_and_its_fix_passes_the_drill() {
    assert!(check_fixtures(false) > 0);
}

#[test]
#[ignore = "slow: it starts Python for each of many drills"]
fn so_does_each_rule_about_code() {
    assert!(check_fixtures(true) > 0);
}

#[test]
fn a_rule_answers_to_its_name_in_scans_and_a_misspelt_one_gets_a_suggestion() {
    let sandbox = Sandbox::with(&[]);
    sandbox.run(&["rule", "no_alarm_seen"]).expect(0, &["## no_alarm\n", "+alarms:"]);
    sandbox.run(&["rule", "no_alarn"]).expect(2, &["no rule `no_alarn`", "`no_alarm`"]);
}
