//! Over generated scenarios that fail, each fix is applied as a user would apply it.

use dlq_drill_core::scenario::Scenario;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use super::{drill, generated};
use crate::{Drill, Outcome, Verdict};

/// The drill of `yaml` with `settings`, which must come to the same on the command line and in the file.
fn applied(yaml: &str, settings: &[String]) -> Drill {
    let scenario = Scenario::from_yaml(yaml).unwrap();
    let set = scenario.set(settings.iter().map(String::as_str)).unwrap();
    let written = Scenario::from_yaml(&scenario.text_with(settings).unwrap()).unwrap();
    assert!(written.is_same_as(&set) && !set.is_same_as(&scenario), "{settings:?}\n{yaml}");
    Drill::of(written)
}

fn broken(outcome: &Outcome) -> impl Iterator<Item = crate::Measure> {
    outcome.checks.iter().filter(|check| check.held == Some(false)).map(|check| check.measure)
}

fn hold_fixes_to_their_word(count: usize) {
    let mut runner = TestRunner::deterministic();
    let scenarios =
        std::iter::repeat_with(|| generated().new_tree(&mut runner).unwrap().current().yaml);
    let failing = scenarios
        .map(|yaml| (drill(&yaml).run().unwrap(), yaml))
        .filter(|(outcome, _)| outcome.verdict == Verdict::Fail);
    let (mut printed, mut advised, mut answers) = (0, 0, 0);
    for (outcome, yaml) in failing.take(count) {
        let before = drill(&yaml).prove(outcome).unwrap();
        for finding in &before.findings {
            if finding.set.is_empty() {
                advised += 1;
                continue;
            }
            let after = applied(&yaml, &finding.set).run().unwrap();
            let is_gone = after
                .findings
                .iter()
                .all(|new| (new.measure, new.cause) != (finding.measure, finding.cause));
            let is_harmless =
                broken(&after).all(|measure| broken(&before).any(|known| known == measure));
            assert!(is_gone && is_harmless, "{yaml}\n{before}\n{after}");
            printed += 1;
        }
        if let Some(set) = drill(&yaml).fix().unwrap().set {
            let untried_seed = applied(&yaml, &set).seed(1 << 20).run().unwrap();
            assert_eq!(broken(&untried_seed).count(), 0, "{set:?}\n{yaml}\n{untried_seed}");
            answers += 1;
        }
    }
    println!(
        "{count} scenarios: {printed} fixes printed, {advised} findings with advice alone, {answers} answers of `fix`"
    );
    assert!(printed > count / 4 && answers > count / 8);
}

#[test]
fn each_printed_fix_works_and_each_answer_passes_on_another_seed() {
    hold_fixes_to_their_word(12);
}

#[test]
#[ignore = "takes many minutes"]
fn so_they_do_in_five_hundred_scenarios() {
    hold_fixes_to_their_word(500);
}
