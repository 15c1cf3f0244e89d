//! The shell that started the drill: the variables that a scenario takes from it, and those it lacks.

use std::collections::{BTreeMap, BTreeSet};

use dlq_drill_core::scenario::command;
use dlq_drill_core::scenario::spec::{Command, Spec};
use dlq_drill_core::secret::{Secrets, is_secret};
use dlq_drill_sandbox::environment;

use crate::control::{Abort, Line};

/// Words by which runtimes and libraries say that a variable is not there.
const COMPLAINTS: [&str; 10] = [
    "keyerror",
    "missing",
    "required",
    "undefined",
    "unbound",
    "not set",
    "not defined",
    "not found",
    "not present",
    "must be",
];

/// Words by which they say that they can do without it.
const CARRYING_ON: [&str; 6] = ["skip", "default", "disabl", "warn", "ignor", "fall"];

/// The value of each `{{env.NAME}}` in a scenario.
#[derive(Default)]
pub(super) struct Shell(BTreeMap<String, String>);

fn names(spec: &Spec) -> impl Iterator<Item = String> {
    let commands = spec.commands().flat_map(|(_, it)| it.run.iter().chain(it.env.values()));
    let hosts = spec.endpoints.values().flat_map(|endpoint| &endpoint.hosts);
    commands
        .chain(hosts)
        .chain(spec.endpoints.values().flat_map(|it| it.bodies()).map(|(_, body)| body))
        .chain(spec.network.allowed())
        .flat_map(|text| command::shell_variables(text))
}

impl Shell {
    pub fn read(spec: &Spec) -> Result<Self, Abort> {
        let read = |name: String| match std::env::var(&name) {
            Ok(value) => Ok((name, value)),
            Err(error) => Err(Abort::Broken(format!(
                "the scenario uses `{{{{env.{name}}}}}` ({error}); set {name} in your shell"
            ))),
        };
        names(spec).map(read).collect::<Result<_, _>>().map(Self)
    }

    pub fn value(&self, name: &str) -> String {
        self.0[name].clone()
    }
}

/// The values of `{{env.NAME}}` that must be in no output.
pub fn shell_secrets(spec: &Spec) -> Secrets {
    let mut secrets = Secrets::default();
    for name in names(spec) {
        if let Some(value) = std::env::var(&name).ok().filter(|value| is_secret(&name, value)) {
            secrets.add(&format!("{{{{env.{name}}}}}"), &value);
        }
    }
    secrets
}

/// What a command that gets the whole of the shell's environment must not be shown to print.
pub(super) fn all_secrets() -> Secrets {
    let mut secrets = Secrets::default();
    for (name, value) in environment::withheld() {
        if is_secret(&name, &value) && !std::path::Path::new(&value).exists() {
            secrets.add(&format!("${name}"), &value);
        }
    }
    secrets
}

/// What to add to the scenario, if a program's `output` says that it lacks variables of the shell's.
pub(super) fn advice<'a>(
    command: Command<'_>,
    output: impl Iterator<Item = &'a Line>,
) -> Option<String> {
    let is_lacking = |name: &String| name.len() > 2 && !command.env.contains_key(name);
    let withheld: BTreeSet<String> =
        environment::withheld().map(|(name, _)| name).filter(is_lacking).collect();
    let lacking = complained_of(&withheld, output.map(|line| &*line.text));
    let entries: Vec<_> =
        lacking.iter().map(|name| format!("{name}: \"{{{{env.{name}}}}}\"")).collect();
    (!entries.is_empty()).then(|| {
        format!(
            "a program gets none of your shell's variables unless it is given them, so give it a value for the drill, or add `env: {{ {} }}`",
            entries.join(", ")
        )
    })
}

fn complained_of<'a, 'b>(
    names: &'a BTreeSet<String>,
    lines: impl Iterator<Item = &'b str>,
) -> BTreeSet<&'a String> {
    // The drill sets these itself, or names them in every line of a log.
    let is_telling = |name: &&String| {
        !["LANG", "LC_ALL", "DEBUG", "INFO", "ERROR"].contains(&name.as_str())
            && !name.starts_with("AWS_")
    };
    let complaints = lines.filter(|line| {
        let line = line.to_lowercase();
        COMPLAINTS.iter().any(|complaint| line.contains(complaint))
            && !CARRYING_ON.iter().any(|word| line.contains(word))
    });
    let words =
        complaints.flat_map(|line| line.split(|it: char| !it.is_alphanumeric() && it != '_'));
    words.filter_map(|word| names.get(word)).filter(is_telling).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_complaint_about_a_whole_name_counts() {
        let names = ["DATABASE_URL", "TOKEN", "DEBUG", "STAGE"].map(String::from).into();
        let lines = [
            "KeyError: 'DATABASE_URL'",
            "SHOP_TOKEN is not set",
            "STAGE not set, skipping",
            "DEBUG order 7 not found",
            "starting with STAGE unknown",
        ];
        let found = complained_of(&names, lines.into_iter());
        assert_eq!(found.into_iter().collect::<Vec<_>>(), ["DATABASE_URL"]);
    }
}
