//! The command line and the variables of one process: the drill's addresses, and no real account.

use std::path::{Path, PathBuf};

use dlq_drill_core::pipeline::Pipeline;
use dlq_drill_core::scenario::command;
use dlq_drill_core::scenario::command::{Address, SAFEGUARDS};
use dlq_drill_core::scenario::spec::Command;
use dlq_drill_sqs::{ACCOUNT, REGION};
use tokio::process;

/// Where one process reaches the drill, each as `127.0.0.1:PORT`.
pub(super) struct Addresses {
    pub aws: String,
    pub bus: String,
}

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
    if !folder.is_dir() {
        return Err(NoProgram::NoFolder { actor, folder: folder.into() });
    }
    let program = command.run[0].clone();
    let path = command.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
    match which::which_in(&program, path, folder) {
        Ok(file) => Ok(file),
        Err(_) if program.contains('/') => {
            Err(NoProgram::NotAtPath { actor, program, folder: folder.into() })
        }
        Err(_) => Err(NoProgram::NotOnPath { actor, program }),
    }
}

/// The process, with every AWS setting of the user's own shell replaced by the drill's.
pub(super) fn prepare(
    program: &Path,
    command: Command<'_>,
    pipeline: &Pipeline,
    addresses: &Addresses,
) -> process::Command {
    let url = |address: Address<'_>| match address {
        Address::Bus => format!("http://{}", addresses.bus),
        Address::Sqs => format!("http://{}", addresses.aws),
        Address::Queue(name) => {
            format!("http://{}/{ACCOUNT}/{}", addresses.aws, pipeline.sqs_name(name))
        }
    };
    let fill = |text: &String| command::fill(text, url).expect("placeholders are validated");
    let mut process = process::Command::new(program);
    process.args(command.run[1..].iter().map(fill));
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        // A proxy would be sent the calls to loopback, and could pass others on.
        if ["AWS_", "AMAZON_", "BOTO_"].iter().any(|prefix| upper.starts_with(prefix))
            || upper.ends_with("_PROXY")
        {
            process.env_remove(name);
        }
    }
    process
        .envs([("AWS_REGION", REGION), ("AWS_DEFAULT_REGION", REGION), ("PYTHONUNBUFFERED", "1")])
        .env("AWS_ENDPOINT_URL", url(Address::Sqs))
        .envs(SAFEGUARDS)
        .envs(command.env.iter().map(|(name, value)| (name, fill(value))));
    process
}
