//! A search finds bugs that are planted in sound code, starting from no faults.
//!
//! This is the test of the search's aim. Each bug is switched on by itself. The search must find it
//! soon, shrink it to at most three faults, and find nothing when no bug is on.

mod relay;
mod stores;

use dlq_drill::{Drill, Measure, Search, Verdict};
use strum::IntoEnumIterator;

/// Finds and shrinks the bug of `with_code(yaml, true)`. Gives the runs that took, and the scenario.
fn find(yaml: &str, breaks: Measure, with_code: impl Fn(&str, bool) -> Drill) -> (u64, String) {
    let search = Search::new(with_code(yaml, true)).run().unwrap();
    let found = search.counterexample.as_ref().unwrap_or_else(|| panic!("{yaml}\n{search}"));
    assert!(faults_in(&found.yaml) <= 3, "{search}");
    assert_eq!(found.outcome.findings[0].measure, breaks, "{search}");
    // The text is the whole of it, and it is the bug that it shows.
    assert_eq!(with_code(&found.yaml, true).run().unwrap().digest, found.outcome.digest);
    assert_ne!(with_code(&found.yaml, false).run().unwrap().verdict, Verdict::Fail, "{search}");
    (search.runs, found.yaml.clone())
}

fn faults_in(yaml: &str) -> usize {
    yaml.split_once("faults:").unwrap().1.matches("\n- ").count()
}

/// With `--nocapture` this prints the table in docs/performance.md.
#[test]
#[ignore = "slow: it searches for each of fifteen bugs"]
fn each_is_found_soon_and_shrunk() {
    let mut runs = Vec::new();
    let mut note = |bug: String, (count, yaml): (u64, String)| {
        println!("{bug}: {count} runs, {} faults", faults_in(&yaml));
        runs.push(count);
    };
    for bug in relay::Bug::iter() {
        let with_code = |yaml: &str, is_on: bool| relay::with_code(yaml, is_on.then_some(bug));
        let found = find(relay::PIPELINE, Measure::Lost, with_code);
        let is_subtle = bug as u8 >= relay::Bug::IgnoresAFailedDeadLetterCall as u8;
        assert!(!is_subtle || faults_in(&found.1) > 1 || found.1.contains("crash"), "{}", found.1);
        note(format!("{bug:?}"), found);
    }
    for bug in stores::Bug::iter() {
        let is_counter = bug == stores::Bug::CountsTwice;
        let breaks = if is_counter { Measure::Duplicates } else { Measure::Lost };
        let with_code = |yaml: &str, is_on| stores::with_code(yaml, bug, is_on);
        note(format!("{bug:?}"), find(&stores::pipeline(bug), breaks, with_code));
    }
    runs.sort_unstable();
    assert!(runs.len() == 15 && runs[7] <= 15 && runs[14] <= 80, "{runs:?}");
}

#[test]
#[ignore = "slow: it runs every case of several searches"]
fn nothing_is_found_without_a_bug() {
    Search::new(relay::with_code(relay::PIPELINE, None)).runs(200).run().unwrap().assert_passed();
    for bug in stores::Bug::iter() {
        let sound = stores::with_code(&stores::pipeline(bug), bug, false);
        let search = Search::new(sound).depth(1).run().unwrap();
        search.assert_passed();
        assert_eq!(search.complete_depth, 1);
    }
}
