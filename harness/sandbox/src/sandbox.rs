//! The choice of a method, and the start of a program under it.

use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use tokio::net::unix::pipe;
use tokio::process::Command;

use crate::authority::Authority;
use crate::group::Group;
use crate::network::Network;
use crate::open::Open;
use crate::plan::{Plan, Rules};
use crate::{namespaces, seccomp};

/// How programs are kept from the real network.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// Each has a network of its own, with nothing in it but the drill.
    Namespaces,
    /// The kernel hands each of their network calls to the drill.
    Seccomp,
    /// They are not.
    Open,
}

/// Why neither method works on this machine.
#[derive(Clone, Debug, thiserror::Error)]
#[error("namespaces: {namespaces}; seccomp notification: {seccomp}")]
pub struct CannotClose {
    namespaces: String,
    seccomp: String,
}

impl Method {
    /// The best way to close a network here. Each is really tried, since a machine may allow the first
    /// step of one and refuse the next.
    pub fn closing() -> Result<Self, CannotClose> {
        static FOUND: OnceLock<Result<Method, CannotClose>> = OnceLock::new();
        let find = || {
            let Err(namespaces) = namespaces::probe() else { return Ok(Self::Namespaces) };
            let Err(seccomp) = seccomp::probe() else { return Ok(Self::Seccomp) };
            Err(CannotClose { namespaces: namespaces.to_string(), seccomp: seccomp.to_string() })
        };
        FOUND.get_or_init(find).clone()
    }
}

/// What the programs of one run share.
pub struct Sandbox {
    method: Method,
    rules: Arc<Rules>,
    authority: Option<Authority>,
}

/// The place of one program, which is ready for it to start.
pub struct Enclosure<'a> {
    sandbox: &'a Sandbox,
    open: Option<Open>,
    /// The ports of 127.0.0.1 on which this program reaches the drill, as many as the plan asked for.
    pub own_ports: Vec<u16>,
}

impl Sandbox {
    /// Makes the run's folder and its certificate authority.
    pub fn new(method: Method, plan: Plan) -> io::Result<Self> {
        let trusts_machine = plan.trusts_machine;
        let rules = Arc::new(Rules::new(plan)?);
        let authority = Authority::new(rules.folder.path(), trusts_machine)?;
        Ok(Self { method, rules, authority })
    }

    /// The method that it was made with.
    pub fn method(&self) -> Method {
        self.method
    }

    /// A folder that its programs can read, and that is removed with it.
    pub fn folder(&self) -> &Path {
        self.rules.folder.path()
    }

    /// None in a build without the `tls` feature.
    pub fn authority(&self) -> Option<&Authority> {
        self.authority.as_ref()
    }

    /// Makes room for one more program.
    pub fn enclosure(&self) -> io::Result<Enclosure<'_>> {
        let (open, own_ports) = match self.method {
            Method::Open => Open::new(&self.rules).map(|(open, ports)| (Some(open), ports))?,
            _ => (None, self.rules.own_ports.clone()),
        };
        Ok(Enclosure { sandbox: self, open, own_ports })
    }
}

impl Enclosure<'_> {
    /// Starts `command`, and gives its standard output and error as one stream.
    pub fn start(self, mut command: Command) -> io::Result<(Group, pipe::Receiver, Network)> {
        let Sandbox { method, rules, .. } = self.sandbox;
        if *method != Method::Open {
            // A resolver would otherwise try the machine's search domains after each name.
            command.env("LOCALDOMAIN", "");
        }
        let mut gate = None;
        let (group, output) = Group::start_by(command, |command| {
            let (child, its_gate) = match self.open {
                Some(open) => (command.spawn()?, Box::new(open) as _),
                None if *method == Method::Namespaces => namespaces::spawn(command, rules)?,
                None => seccomp::spawn(command, rules)?,
            };
            gate = Some(its_gate);
            Ok(child)
        })?;
        Ok((group, output, Network::new(gate.expect("it has started"))?))
    }
}
