//! A scan as Markdown, for a job's summary and for the comment on a pull request.

use super::digest;
use crate::report::markdown::escape;
use crate::rules::RuleFinding;
use crate::scan::{Scan, Standing};

/// A workflow finds its own comment by this.
const MARKER: &str = "<!-- \"dlq-drill\" scan -->";
/// GitHub refuses a comment of over 65,536 letters.
const MOST_BYTES: usize = 59_000;

pub(super) fn markdown(scan: &Scan) -> String {
    let groups = digest::groups(scan);
    let mut lines = vec![MARKER.into(), format!("## dlq-drill scan: {}\n", escape(&scan.tally()))];
    lines.extend(digest::others(scan).map(|it| escape(&it) + "\n"));
    lines.extend(digest::next_step(scan).map(|it| format!("**Next:** {}\n", escape(&it))));
    if !groups.is_empty() {
        lines.push("| Verdict | Keeps | Path | Where | Why |\n|---|---|---|---|---|".into());
    }
    for group in &groups {
        let at = group.findings[0].place.at.to_string();
        let why = group.why();
        let (standing, keeps, title) = (group.standing.to_string(), group.keeps(), group.title());
        let cells = [&standing, keeps.trim_start_matches("keeps "), &title, &at, &why];
        lines.push(format!("| {} |", cells.map(escape).join(" | ")));
    }
    lines.push(String::new());
    let item = |it: &RuleFinding| {
        format!("- **{}** {}", escape(&it.place.at.to_string()), escape(&it.message))
    };
    for (why, findings) in digest::unjudged(scan) {
        let more = Some(findings.len() - 1)
            .filter(|it| *it > 0)
            .map(|it| format!(" and {it} more"))
            .unwrap_or_default();
        lines.push(format!(
            "- Not judged: {}{more}: {}",
            escape(&findings[0].place.resource),
            escape(why)
        ));
    }
    let losses: Vec<_> = groups
        .iter()
        .filter(|it| it.standing == Standing::Fail)
        .flat_map(|it| &it.findings)
        .map(|it| item(it))
        .collect();
    if !losses.is_empty() {
        lines.push("\n<details><summary>Each cause, and its fix</summary>\n".into());
        lines.extend(losses);
        lines.push("\n</details>".into());
    }
    let mut text = String::new();
    for line in lines {
        if text.len() + line.len() > MOST_BYTES {
            return text + "\nThe report has the rest.\n";
        }
        text += &(line + "\n");
    }
    text + "\n"
}
