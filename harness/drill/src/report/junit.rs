//! `junit.xml`, for a CI server's own view of tests.
//!
//! Each scenario is a test case. A fail or an inconclusive verdict is a failure, no verdict is an
//! error, and the body is the text that the terminal shows.

use std::time::Duration;

use dlq_drill_core::text::printable;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{ScenarioResult, Status};

pub(super) fn render(entries: &[ScenarioResult]) -> String {
    let mut suite = TestSuite::new("dlq-drill");
    suite.add_test_cases(entries.iter().map(case));
    let mut report = Report::new("dlq-drill");
    report.add_test_suite(suite);
    report.to_string().expect("writing to a string cannot fail")
}

fn case(entry: &ScenarioResult) -> TestCase {
    // An inconclusive drill is never a skip, which CI would show as fine.
    let mut status = match entry.status() {
        Status::Pass | Status::Lesson => TestCaseStatus::success(),
        Status::Fail | Status::Inconclusive => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    let (message, text) = match &entry.result {
        Ok(outcome) => (outcome.summary.as_str(), outcome.to_string()),
        Err(error) => (error.headline(), error.to_string()),
    };
    let text: Vec<_> = text.lines().map(printable).collect();
    status
        .set_type(entry.status().to_string())
        .set_message(&*printable(message))
        .set_description(text.join("\n"));
    let mut case = TestCase::new(&*printable(&entry.name), status);
    case.set_classname("dlq-drill");
    if let Some(wall) = entry
        .result
        .as_ref()
        .ok()
        .and_then(|outcome| Duration::try_from_secs_f64(outcome.wall_s).ok())
    {
        case.set_time(wall);
    }
    case
}
