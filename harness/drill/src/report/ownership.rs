//! Whether a file may be replaced: only if dlq-drill wrote it, and nobody has changed it since.
//!
//! We record the checksum of what we write, and compare it before we replace or remove. A folder of
//! reports keeps its checksums in a hidden list. An imported scenario has its own in its first line,
//! since it is committed and cloned without such a list.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::files::{COUNTEREXAMPLE, RESULT, SEARCH, STATUS};

/// Each line has a checksum and a name.
pub(super) const LIST: &str = ".dlq-drill.sums";
const SIGNATURE: &str =
    "# From `dlq-drill import`, which replaces this file unless it has been edited";

/// How each report starts. This is all there is to go by where the list is missing: release 0.1.0 kept
/// none, and a CI's archive leaves out hidden files.
const REPORTS: [&str; 9] = [
    r#"<!-- "dlq-drill" scan -->"#,
    "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<meta name=\"generator\" content=\"dlq-drill\">",
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"dlq-drill\"",
    r#"{"tool":"dlq-drill","#,
    r#"{"format":1,"scenario":"#,
    r#"{"format":1,"tool":"dlq-drill","version":"#,
    r#"{"$schema":"https://json.schemastore.org/sarif-2.1.0.json","version":"2.1.0","runs":[{"tool":{"driver":{"name":"dlq-drill""#,
    r#"{"$schema":"https://json.schemastore.org/sarif-2.1.0.json","properties":{"tags":["dlq-drill"]}"#,
    r#"# "dlq-drill" kept this output."#,
];
/// The same for the files that people do edit: a scan's JSON, its patch and its scenarios.
const EDITABLE: [&str; 3] = [
    r#"{"format":1,"tool":"dlq-drill","survive_s":"#,
    r#"From "dlq-drill" scan"#,
    r#"# "dlq-drill" wrote this in a scan"#,
];

/// What lies at a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    Absent,
    /// It is as we wrote it.
    Ours,
    /// We wrote it, and have no checksum to tell whether it was edited.
    Unverified,
    Edited,
    /// Someone else's file, or a link.
    Foreign,
}

pub(super) fn standing(path: &Path) -> io::Result<Standing> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Standing::Absent),
        Err(error) => return Err(error),
        Ok(file) if !file.is_file() => return Ok(Standing::Foreign),
        Ok(_) => {}
    }
    let by_checksum = |is_same| Ok(if is_same { Standing::Ours } else { Standing::Edited });
    let recorded = recorded(path);
    if !recorded.is_empty() {
        return by_checksum(recorded.contains(&checksum(path)?) || is_cut_short(path)?);
    }
    let start = start(path)?;
    if start.starts_with(SIGNATURE) {
        let text = String::from_utf8_lossy(&fs::read(path)?).replace("\r\n", "\n");
        return by_checksum(text.split_once('\n').is_some_and(|(_, body)| signed(body) == text));
    }
    let starts_like = |starts: &[&str]| starts.iter().any(|ours| start.starts_with(ours));
    let search = path.with_file_name(SEARCH);
    let is_counterexample = path.ends_with(COUNTEREXAMPLE)
        && self::recorded(&search).is_empty()
        && standing(&search)? == Standing::Ours;
    Ok(if starts_like(&REPORTS) {
        Standing::Ours
    } else if starts_like(&EDITABLE) || is_counterexample {
        Standing::Unverified
    } else {
        Standing::Foreign
    })
}

/// `body` under a line that has its checksum.
pub(super) fn signed(body: &str) -> String {
    format!("{SIGNATURE} ({:08x}).\n{body}", xxh3_64(body.as_bytes()) as u32)
}

/// The list beside `path`, as it must be before the file at `new` takes that place.
///
/// The checksum of what is there now stays, so that a run which is killed in between leaves no file
/// that seems edited.
pub(super) fn list_with(path: &Path, new: &Path) -> io::Result<String> {
    let name = name(path);
    let mut entries = list(path);
    entries.retain(|(_, other)| *other != name);
    let sums = checksum(path).ok().into_iter().chain([checksum(new)?]);
    entries.extend(sums.map(|sum| (sum, name.clone())));
    Ok(entries.iter().map(|(sum, name)| format!("{sum} {name}\n")).collect())
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn list(beside: &Path) -> Vec<(String, String)> {
    let text = fs::read_to_string(beside.with_file_name(LIST)).unwrap_or_default();
    let entries = text.lines().filter_map(|line| line.split_once(' '));
    entries.map(|(sum, name)| (sum.into(), name.into())).collect()
}

fn recorded(path: &Path) -> Vec<String> {
    let name = name(path);
    list(path).into_iter().filter(|(_, other)| *other == name).map(|(sum, _)| sum).collect()
}

/// A history may be larger than memory.
fn checksum(path: &Path) -> io::Result<String> {
    let mut file = BufReader::new(File::open(path)?);
    let mut sum = Xxh3::new();
    loop {
        let bytes = file.fill_buf()?;
        if bytes.is_empty() {
            return Ok(format!("{:016x}", sum.digest()));
        }
        sum.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
}

fn start(path: &Path) -> io::Result<String> {
    let mut start = Vec::new();
    File::open(path)?.take(200).read_to_end(&mut start)?;
    Ok(String::from_utf8_lossy(&start).into())
}

/// Whether it is what a power cut or a broken copy leaves of our file, and so nobody's work.
fn is_cut_short(path: &Path) -> io::Result<bool> {
    let is_stored = [RESULT, STATUS, SEARCH];
    if !is_stored.iter().any(|name| path.ends_with(name)) {
        return Ok(path.metadata()?.len() == 0);
    }
    let json = serde_json::from_slice::<serde::de::IgnoredAny>(&fs::read(path)?);
    Ok(json.is_err_and(|error| error.is_eof()))
}
