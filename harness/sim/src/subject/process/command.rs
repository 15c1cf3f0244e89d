//! The command line and the variables of one process: the drill's addresses, and no real account.

use std::path::{Path, PathBuf};

use dlq_drill_core::scenario::command;
use dlq_drill_core::scenario::command::{Address, SAFEGUARDS};
use dlq_drill_core::scenario::spec::{Clock, Command, Handler, Spec, World};
use dlq_drill_sqs::{ACCOUNT, REGION};
use tokio::process;

use crate::services::naming::{api_name, arn};

/// The variables by which OpenSSL, Go, Python's requests, curl and Node are told whom to trust.
const TRUST: [&str; 4] =
    ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];

/// Where one process reaches the drill, each as `127.0.0.1:PORT`.
pub(super) struct Addresses {
    pub aws: String,
    pub bus: String,
    /// In the order of the scenario's.
    pub endpoints: Vec<std::net::SocketAddr>,
    /// The certificate that signs those with `tls`.
    pub authority: Option<PathBuf>,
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
    let folder = &command.folder(folder);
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

/// Why `program` cannot have a virtual clock, as far as can be told without starting it.
pub fn clock_obstacle(spec: &Spec, program: &Path) -> Option<&'static str> {
    match (spec.world, spec.clock) {
        (World::Embedded, Clock::Virtual) => dlq_drill_clock::obstacle(program),
        (World::Embedded, Clock::Real) => Some("`clock` is `real`"),
        _ => Some("its world runs in real time"),
    }
}

/// The process, with every AWS setting of the user's own shell replaced by the drill's.
pub(super) fn prepare(
    program: &Path,
    command: Command<'_>,
    spec: &Spec,
    addresses: &Addresses,
) -> process::Command {
    let url = |address: Address<'_>| match address {
        Address::Bus => format!("http://{}", addresses.bus),
        Address::Sqs => format!("http://{}", addresses.aws),
        Address::Place { list: "endpoints", name, part } => {
            let (index, _, endpoint) =
                spec.endpoints.get_full(name).expect("placeholders are validated");
            let address = addresses.endpoints[index];
            match part {
                "host" => address.ip().to_string(),
                "port" => address.port().to_string(),
                _ => format!("http{}://{address}", if endpoint.tls { "s" } else { "" }),
            }
        }
        Address::Place { name, part: "url", .. } => {
            format!("http://{}/{ACCOUNT}/{}", addresses.aws, api_name(spec, name))
        }
        Address::Place { name, part: "arn", .. } => arn(spec, name),
        Address::Place { name, .. } => api_name(spec, name),
    };
    let fill = |text: &String| command::fill(text, url).expect("placeholders are validated");
    let mut process = without_account(program);
    match command.handler {
        Some(Handler::Python(name)) => {
            process.args(["-c", include_str!("runtimes/python.py")]).env("_HANDLER", name)
        }
        Some(Handler::Node(name)) => {
            process.args(["-e", include_str!("runtimes/node.js")]).env("_HANDLER", name)
        }
        None => &mut process,
    };
    process
        .args(command.run[1..].iter().map(fill))
        .env("AWS_ENDPOINT_URL", url(Address::Sqs))
        .envs(addresses.authority.iter().flat_map(|file| TRUST.map(|name| (name, file))))
        .envs(command.env.iter().map(|(name, value)| (name, fill(value))));
    process
}

/// A program that is given nothing which could lead to a real account.
pub(super) fn without_account(program: &Path) -> process::Command {
    let mut process = process::Command::new(program);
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
        // Java would otherwise speak CBOR to Kinesis.
        .envs([("AWS_CBOR_DISABLE", "true"), ("CBOR_ENABLED", "false")])
        .envs(SAFEGUARDS);
    process
}
