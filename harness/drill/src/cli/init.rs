//! `dlq-drill init`: a scenario to start from, and the schema that editors check it by.
//!
//! The scenario is the user's from then on, and is never overwritten. The schema is ours, and is.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use dlq_drill_core::text::printable;

use super::{Exit, Stop, console};
use crate::Scenario;

const STARTER: &str = include_str!("starter.yaml");

pub(super) fn init(dir: &Path) -> Result<Exit, Stop> {
    let scenario = dir.join("outage.yaml");
    let schema = dir.join("dlq-drill.schema.json");
    let cannot = |error| {
        Exit::CouldNotRun
            .because(format!("cannot write to {}: {error}; name another folder", dir.display()))
    };
    fs::create_dir_all(dir).map_err(cannot)?;
    match fs::File::create_new(&scenario) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let help = "name another folder, or refresh the schema alone with `dlq-drill schema`";
            return Err(Exit::BadInput
                .because(format!("{} exists, and is left as it is; {help}", scenario.display())));
        }
        file => file.and_then(|mut file| file.write_all(STARTER.as_bytes())).map_err(cannot)?,
    }
    fs::write(&schema, Scenario::schema()).map_err(cannot)?;
    let [scenario, schema] =
        [scenario, schema].map(|path| printable(&path.to_string_lossy()).into_owned());
    let quoted = shlex::try_quote(&scenario).unwrap_or_default();
    console::print(&format!("wrote {scenario}\nwrote {schema}\n\nnext: dlq-drill run {quoted}\n"));
    Ok(Exit::Passed)
}
