//! The command line and the variables of one process: the drill's addresses, and no real account.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use dlq_drill_core::scenario::command;
use dlq_drill_core::scenario::command::{Address, SAFEGUARDS};
use dlq_drill_core::scenario::spec::{Clock, Command, Handler, Spec, World};
use dlq_drill_sandbox::environment;
use dlq_drill_sqs::{ACCOUNT, REGION};
use tokio::process;

use super::runtime_api;
use super::surroundings::Surroundings;

const LOOPBACK: &str = "127.0.0.1";
const JAVA_OPTIONS: &str = "JAVA_TOOL_OPTIONS";
/// A handler that has this variable is watched by a probe, which appends what it sees to the file that it names.
pub const PROBE: &str = "DLQ_DRILL_PROBE";

/// Why an actor's program cannot be started.
#[derive(Debug, thiserror::Error)]
pub enum NoProgram {
    #[error("`{actor}` cannot start in {}, which is no folder; check `workdir`", folder.display())]
    NoFolder { actor: String, folder: PathBuf },
    #[error(
        "`{actor}` runs `{program}`, and no such program was found from {}; check its path, and that it may be executed",
        folder.display()
    )]
    NotAtPath { actor: String, program: String, folder: PathBuf },
    #[error(
        "`{actor}` runs `{program}`, and no such program was found on the PATH; install it, or write ./ before a file beside the scenario"
    )]
    NotOnPath { actor: String, program: String },
}

/// The file that `actor` runs.
pub fn locate(actor: &str, command: Command<'_>, folder: &Path) -> Result<PathBuf, NoProgram> {
    let actor = actor.to_string();
    let folder = &command.folder(folder);
    if !folder.is_dir() {
        return Err(NoProgram::NoFolder { actor, folder: folder.into() });
    }
    let program = command.run[0].clone();
    let from_shell = |address: Address<'_>| match address {
        Address::Shell(name) => std::env::var(name).unwrap_or_default(),
        _ => String::new(),
    };
    let path = command.env.get("PATH").and_then(|path| command::fill(path, from_shell).ok());
    let from_folder = |path: String| {
        std::env::join_paths(std::env::split_paths(&path).map(|it| folder.join(it))).ok()
    };
    let path = path.and_then(from_folder).or_else(|| std::env::var_os("PATH"));
    match which::which_in(&program, path, folder) {
        Ok(file) => Ok(file),
        Err(_) if program.contains('/') => {
            Err(NoProgram::NotAtPath { actor, program, folder: folder.into() })
        }
        Err(_) => Err(NoProgram::NotOnPath { actor, program }),
    }
}

/// Why `program` cannot have a virtual clock, as far as can be told without starting it.
pub fn clock_obstacle(spec: &Spec, program: &Path) -> Option<&'static str> {
    match (spec.world, spec.clock) {
        (World::Embedded, Clock::Virtual) => dlq_drill_clock::obstacle(program),
        (World::Embedded, Clock::Real) => Some("`clock` is `real`"),
        _ => Some("its world runs in real time"),
    }
}

/// What the placeholders mean to one process.
#[derive(Clone, Copy)]
pub(super) struct Addresses<'a> {
    pub spec: &'a Spec,
    pub surroundings: &'a Surroundings,
    /// Where it reaches AWS, and then each endpoint.
    pub own_ports: &'a [u16],
}

/// What a program is told of its surroundings.
pub(super) struct Setting<'a> {
    pub addresses: Addresses<'a>,
    /// Where it starts.
    pub folder: &'a Path,
    /// The name of the Lambda function that it is, if it is one.
    pub function: Option<&'a str>,
}

impl Addresses<'_> {
    fn own_address(&self, index: usize) -> String {
        format!("{LOOPBACK}:{}", self.own_ports[index])
    }

    fn value_of(&self, address: Address<'_>) -> String {
        let spec = self.spec;
        match address {
            Address::Sqs => format!("http://{}", self.own_address(0)),
            Address::Shell(name) => self.surroundings.shell.value(name),
            Address::Place { list: "endpoints", name, part } => {
                let (index, _, endpoint) =
                    spec.endpoints.get_full(name).expect("placeholders are validated");
                let scheme = if endpoint.tls { "https" } else { "http" };
                match part {
                    "host" => LOOPBACK.into(),
                    "port" => self.own_ports[1 + index].to_string(),
                    _ => format!("{scheme}://{}", self.own_address(1 + index)),
                }
            }
            Address::Place { name, part: "url", .. } => {
                format!("http://{}/{ACCOUNT}/{}", self.own_address(0), spec.api_name(name))
            }
            Address::Place { name, part: "arn", .. } => spec.arn(name),
            Address::Place { name, .. } => spec.api_name(name),
        }
    }

    pub fn fill_reply(&self, body: &str) -> String {
        command::fill_reply(body, |address| self.value_of(address))
            .expect("placeholders are validated")
    }
}

impl Setting<'_> {
    pub fn fill(&self, text: &str) -> String {
        command::fill(text, |address| self.addresses.value_of(address))
            .expect("placeholders are validated")
    }

    /// The process, with a short environment that has the drill's addresses and then the scenario's `env`.
    pub fn prepare(&self, program: &Path, command: Command<'_>) -> process::Command {
        let mut process = process::Command::new(program);
        environment::shorten(&mut process);
        if command.env.keys().any(|name| name == "LANG" || name.starts_with("LC_")) {
            process.env_remove("LC_ALL");
        }
        give_dummy_account(&mut process);
        if let Some(handler) = command.handler {
            let (name, runtime, probes) = match handler {
                Handler::Python(name) => (
                    name,
                    ["-c", include_str!("runtimes/python.py")],
                    [
                        include_str!("runtimes/python_coverage.py"),
                        include_str!("runtimes/python_probe.py"),
                    ],
                ),
                Handler::Node(name) => (
                    name,
                    ["-e", include_str!("runtimes/node.js")],
                    [
                        include_str!("runtimes/node_coverage.js"),
                        include_str!("runtimes/node_probe.js"),
                    ],
                ),
            };
            process
                .args(runtime)
                .args(probes.iter().filter(|_| command.env.contains_key(PROBE)))
                .env("_HANDLER", name);
        }
        if let Some(name) = self.function {
            process.envs(runtime_api::variables(name, &self.addresses.own_address(0), self.folder));
        }
        process
            .args(command.run[1..].iter().map(|word| self.fill(word)))
            .current_dir(self.folder)
            .env("AWS_ENDPOINT_URL", self.addresses.value_of(Address::Sqs))
            .envs(command.env.iter().map(|(name, value)| (name, self.fill(value))));
        self.add_trust(&mut process, command);
        process
    }

    fn add_trust(&self, process: &mut process::Command, command: Command<'_>) {
        let Some(authority) = self.addresses.surroundings.sandbox.authority() else { return };
        let written = |name: &str| command.env.get(name).map(|value| self.fill(value));
        // A template may name a bundle that only Lambda's own image has.
        let is_chosen = |name: &str| written(name).is_some_and(|it| self.folder.join(it).is_file());
        process.envs(authority.variables().filter(|(name, _)| !is_chosen(name)));
        let mut java = authority.java_options();
        java.extend(written(JAVA_OPTIONS).map(|options| OsString::from(format!(" {options}"))));
        process.env(JAVA_OPTIONS, java);
    }
}

/// A command that runs outside the sandbox. It has the shell's variables, but for those that could
/// lead to a real account.
pub(super) fn without_account(program: &Path) -> process::Command {
    let mut process = process::Command::new(program);
    for (name, _) in environment::withheld() {
        let upper = name.to_uppercase();
        // A proxy would be sent the calls to loopback, and could pass others on.
        if ["AWS_", "AMAZON_", "BOTO_"].iter().any(|prefix| upper.starts_with(prefix))
            || upper.ends_with("_PROXY")
        {
            process.env_remove(name);
        }
    }
    give_dummy_account(&mut process);
    process
}

fn give_dummy_account(process: &mut process::Command) {
    process
        .envs([("AWS_REGION", REGION), ("AWS_DEFAULT_REGION", REGION), ("PYTHONUNBUFFERED", "1")])
        // Java would otherwise speak CBOR to Kinesis.
        .envs([("AWS_CBOR_DISABLE", "true"), ("CBOR_ENABLED", "false")])
        .envs(SAFEGUARDS);
}
