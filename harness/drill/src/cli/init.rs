//! `dlq-drill init`: a scenario to start from, and the schema that editors check it by.
//!
//! Both are the user's from then on, and are never overwritten.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use dlq_drill_core::scenario::Scenario;

use super::reporting::shown;
use super::{Exit, Stop, console};

const STARTER: &str = include_str!("starter.yaml");

pub(super) fn init(dir: &Path) -> Result<Exit, Stop> {
    let scenario = dir.join("outage.yaml");
    let schema = dir.join("dlq-drill.schema.json");
    let cannot = |error| {
        Exit::CouldNotRun
            .because(format!("cannot write to {}: {error}; name another folder", dir.display()))
    };
    fs::create_dir_all(dir).map_err(cannot)?;
    // This follows no link, and replaces nothing.
    let is_made = |path: &Path, text: &str| match fs::File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        file => {
            file.and_then(|mut file| file.write_all(text.as_bytes())).map(|()| true).map_err(cannot)
        }
    };
    if !is_made(&scenario, STARTER)? {
        let help = "name another folder, or refresh the schema alone with `dlq-drill schema`";
        return Err(Exit::BadInput
            .because(format!("{} exists, and is left as it is; {help}", scenario.display())));
    }
    let about_schema = match is_made(&schema, &Scenario::schema())? {
        true => format!("wrote {}", shown(&schema)),
        false => format!("kept {}; `dlq-drill schema` prints the current one", shown(&schema)),
    };
    let scenario = shown(&scenario);
    let quoted = shlex::try_quote(&scenario).unwrap_or_default();
    console::print(&format!("wrote {scenario}\n{about_schema}\n\nnext: dlq-drill run {quoted}\n"));
    Ok(Exit::Passed)
}
