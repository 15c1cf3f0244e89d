//! The verdicts on the real consumers, in the terminal.

use std::fmt::Write;
use std::path::Path;

use dlq_drill_core::text::{counted, printable};

use super::terminal::{INDENT, style, wrapped};
use crate::Verdict;
use crate::handlers::CodeVerdict;
use crate::report::terminal::{BOLD, DIM};
use crate::scan::{Judged, Scan, Standing};

/// Without `--verbose`: the consumers that get a row, and the characters of an event or of what was made up.
const MOST_ROWS: usize = 12;
const LONGEST: usize = 240;

pub(super) fn standing(code: &CodeVerdict) -> Standing {
    match code.verdict {
        Verdict::Pass => Standing::Ok,
        Verdict::Inconclusive => Standing::Unsure,
        Verdict::Fail if code.is_minor => Standing::Minor,
        Verdict::Fail => Standing::Fail,
    }
}

/// `out` is the output folder, as the user named it.
pub(super) fn section(scan: &Scan, out: &Path, is_verbose: bool) -> String {
    let mut drilled: Vec<_> =
        scan.paths.iter().filter_map(|it| Some((it, it.code.as_ref()?))).collect();
    drilled.sort_by_key(|(_, code)| standing(code));
    let counts = drilled.chunk_by(|one, other| standing(one.1) == standing(other.1));
    let counts: Vec<_> = counts.map(|alike| standing(alike[0].1).counted(alike.len())).collect();
    let mut text = match drilled.len() {
        0 => return "\nNo path here has code to drill.\n".into(),
        count => format!(
            "\n{BOLD}the code of {}: {}{BOLD:#}\n",
            counted(count as u64, "consumer"),
            counts.join(", ")
        ),
    };
    let most = if is_verbose { usize::MAX } else { MOST_ROWS };
    text.extend(drilled.iter().take(most).map(|(judged, code)| row(judged, code, out, is_verbose)));
    if drilled.len() > most {
        let _ = writeln!(
            text,
            "{DIM}{INDENT}and {} more, which `--verbose` prints{DIM:#}",
            drilled.len() - most
        );
    }
    text
}

fn row(judged: &Judged, code: &CodeVerdict, out: &Path, is_verbose: bool) -> String {
    let (standing, style) = (standing(code), style(standing(code)));
    let call = judged.code_loss().and_then(|it| it.stack.first()).map(ToString::to_string);
    let place = call.or(code.handler.clone()).unwrap_or_default();
    let title = format!("{}   {place}", judged.title);
    let mut text =
        format!("{style}{:8}{style:#}{}\n", standing.to_string(), printable(title.trim_end()));
    text.extend(code.reason.lines().map(|it| wrapped(it, INDENT, INDENT)));
    if standing == Standing::Ok && !is_verbose {
        return text;
    }
    let replay = judged
        .code_file()
        .and_then(|it| shlex::try_join(["dlq-drill", "run", &out.join(it).to_string_lossy()]).ok());
    let made_up = Some(code.made_up.join("; ")).filter(|it| !it.is_empty());
    let callers = judged.code_loss().into_iter().flat_map(|it| it.stack.iter().skip(1));
    let callers = Some(callers.map(ToString::to_string).collect::<Vec<_>>().join(", "))
        .filter(|it| !it.is_empty());
    for (name, words) in
        [("called from", callers), ("event", code.event.clone()), ("made up", made_up)]
    {
        let Some(mut words) = words else { continue };
        if let Some((end, _)) = words.char_indices().nth(LONGEST).filter(|_| !is_verbose) {
            words.replace_range(end.., "…");
        }
        let _ = writeln!(
            text,
            "{DIM}{}{DIM:#}",
            wrapped(&format!("{name}: {words}"), INDENT, &format!("{INDENT}  ")).trim_end()
        );
    }
    text.extend(replay.map(|it| format!("{DIM}{INDENT}replay: {}{DIM:#}\n", printable(&it))));
    text
}
