//! `--get-modules`: fetching remote Terraform modules with the user's own `terraform` or `tofu`.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use dlq_drill_core::text::printable;
use dlq_drill_import::{Hider, Unfetched};

use super::reporting::shown;
use super::{Exit, Stop, console};

/// Runs `get` in `folder`, with OpenTofu first if the folder's own files are that tool's.
fn get(folder: &Path) -> std::io::Result<(&'static str, Output)> {
    let lock = std::fs::read_to_string(folder.join(".terraform.lock.hcl")).unwrap_or_default();
    let has_tofu_file = std::fs::read_dir(folder)?
        .flatten()
        .any(|it| it.path().extension().is_some_and(|it| it == "tofu"));
    let [first, second] = if has_tofu_file || lock.contains("opentofu.org") {
        ["tofu", "terraform"]
    } else {
        ["terraform", "tofu"]
    };
    let run = |tool| {
        let mut command = Command::new(tool);
        // The scan looks for the modules in the usual folder, and nobody is there to type a password.
        command
            .args(["get", "-no-color"])
            .env_remove("TF_DATA_DIR")
            .env("GIT_TERMINAL_PROMPT", "0");
        Ok((tool, command.current_dir(folder).stdin(Stdio::null()).output()?))
    };
    run(first).or_else(
        |error: std::io::Error| {
            if error.kind() == ErrorKind::NotFound { run(second) } else { Err(error) }
        },
    )
}

/// Fetches what it can. What it cannot is then not judged, as if it had not been asked for.
pub(super) fn fetch<'a>(
    all: impl IntoIterator<Item = &'a Unfetched>,
    secrets: &Hider,
) -> Result<(), Stop> {
    for Unfetched { folder, caller } in all {
        let cannot = |error| {
            Exit::CouldNotRun
                .because(format!("cannot fetch the modules of {}: {error}", shown(folder)))
        };
        if let Some(main) = caller {
            std::fs::create_dir_all(folder)
                .and_then(|()| std::fs::write(folder.join("main.tf"), main))
                .map_err(cannot)?;
        }
        console::note(&format!("fetching the modules of {}\n", shown(folder)));
        match get(folder) {
            Ok((_, output)) if output.status.success() => {}
            Ok((tool, output)) => {
                let mut said = String::from_utf8_lossy(&output.stderr).into_owned();
                secrets.hide(&mut said);
                let lines: String = said
                    .lines()
                    .filter(|it| !it.trim().is_empty())
                    .take(12)
                    .map(|it| format!("  {}\n", printable(it)))
                    .collect();
                console::note(&format!("warning: `{tool} get` failed there:\n{lines}"));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(Exit::CouldNotRun.because(
                    "`--get-modules` needs `terraform` or `tofu` on the PATH; install one",
                ));
            }
            Err(error) => return Err(cannot(error)),
        }
    }
    Ok(())
}
