//! A scan as JUnit.

use dlq_drill_core::text::printable;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::rules::{Level, RuleFinding};
use crate::scan::Scan;

/// Each path is a case, and so is each file that could not be read and each connection that was skipped.
pub(super) fn junit(scan: &Scan) -> String {
    let case = |name: &str, class: &str, findings: Vec<&RuleFinding>, kind| {
        let mut status = TestCaseStatus::success();
        if let Some(first) = findings.first() {
            let lines: Vec<_> = findings
                .iter()
                .map(|it| printable(&format!("{}: {}", it.place.at, it.message)).into_owned())
                .collect();
            status = TestCaseStatus::non_success(kind);
            status
                .set_type(first.rule)
                .set_message(&*printable(&first.headline))
                .set_description(lines.join("\n"));
        }
        let mut case = TestCase::new(&*printable(name), status);
        case.set_classname(&*printable(class));
        case
    };
    let counts = |finding: &&RuleFinding| finding.level != Level::Note;
    let mut suite = TestSuite::new("dlq-drill");
    for (index, judged) in scan.paths.iter().enumerate().filter(|(_, it)| it.deployment.decides) {
        suite.add_test_case(case(
            &judged.path.title(),
            &judged.path.place().file.name,
            scan.findings_of(index).filter(counts).collect(),
            NonSuccessKind::Failure,
        ));
    }
    for finding in scan.findings.iter().filter(counts).filter(|finding| finding.path.is_none()) {
        suite.add_test_case(case(
            &finding.place.resource,
            &finding.place.at.file,
            vec![finding],
            NonSuccessKind::Error,
        ));
    }
    for skipped in scan.skipped.iter().filter(|it| it.is_harmless) {
        let mut status = TestCaseStatus::skipped();
        status.set_message(&*printable(&skipped.why));
        let mut case = TestCase::new(&*printable(&skipped.resource), status);
        case.set_classname(&*printable(&skipped.file));
        suite.add_test_case(case);
    }
    if scan.paths.is_empty() && scan.findings.is_empty() {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message("no path was found");
        suite.add_test_case(TestCase::new("scan", status));
    }
    let mut report = Report::new("dlq-drill");
    report.add_test_suite(suite);
    report.to_string().expect("writing to a string cannot fail")
}
