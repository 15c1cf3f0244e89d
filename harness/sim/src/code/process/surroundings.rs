//! What all the programs of one run start in: the sandbox, the routes out of it, and the shell's values.

use dlq_drill_core::pipeline::Pipeline;
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_sandbox::{Method, Sandbox};

use super::routes::Routes;
use super::shell::Shell;
use crate::control::Abort;

pub(super) struct Surroundings {
    pub sandbox: Sandbox,
    pub routes: Routes,
    pub shell: Shell,
}

/// How the scenario's programs are kept from the real network on this machine. None if it has none.
pub fn network_method(spec: &Spec) -> Result<Option<Method>, String> {
    if !spec.has_processes() {
        return Ok(None);
    } else if spec.network.is_open() {
        return Ok(Some(Method::Open));
    }
    Method::closing().map(Some).map_err(|why| {
        format!(
            "the network cannot be closed here ({why}), so your programs could reach production; run the drill on Linux, as in Docker, or accept that with `network: open`"
        )
    })
}

impl Surroundings {
    /// None if the scenario has no program.
    pub fn new(spec: &Spec, pipeline: &Pipeline) -> Result<Option<Self>, Abort> {
        let Some(method) = network_method(spec).map_err(Abort::Broken)? else { return Ok(None) };
        let shell = Shell::read(spec)?;
        let routes = Routes::new(spec, pipeline, &shell)?;
        let sandbox = Sandbox::new(method, routes.plan())
            .map_err(|error| Abort::Broken(format!("no program can be started: {error}")))?;
        Ok(Some(Self { sandbox, routes, shell }))
    }
}
