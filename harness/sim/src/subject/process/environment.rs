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

/// The file that the actor `name` runs, or why there is none.
pub fn locate(name: &str, command: Command<'_>, folder: &Path) -> Result<PathBuf, String> {
    if !folder.is_dir() {
        return Err(format!(
            "`{name}` cannot start in {}, which is no folder; check `workdir`",
            folder.display()
        ));
    }
    let (program, own_path) = (&command.run[0], command.env.get("PATH").map(Into::into));
    which::which_in(program, own_path.or_else(|| std::env::var_os("PATH")), folder).map_err(|_| {
        let (place, help) = match program.contains('/') {
            true => (
                format!("from {}", folder.display()),
                "check its path, and that it may be executed",
            ),
            false => {
                ("on the PATH".into(), "install it, or write ./ before a file beside the scenario")
            }
        };
        format!("`{name}` runs `{program}`, and no such program was found {place}; {help}")
    })
}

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
        if ["AWS_", "AMAZON_", "BOTO_"].iter().any(|it| upper.starts_with(it))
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
