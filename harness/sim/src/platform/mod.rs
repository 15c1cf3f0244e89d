//! AWS and Kubernetes: what makes events, and what starts, feeds and kills the code under test.

mod cron;
pub(crate) mod forward;
mod lambda;
mod pause;
mod producer;
mod scheduled;
pub(crate) mod sleepers;
mod stage;
mod worker;

use std::sync::Arc;

use dlq_drill_core::faults::Fault;
use dlq_drill_core::scenario::Trigger;

use crate::code;
use crate::code::process::{Environments, Host, Launcher, Role};
use crate::code::{BuiltIn, OwnCode};
use crate::kernel::Kernel;
use lambda::{Code, Function};
use stage::Stage;

/// The running platform.
pub(crate) struct Platform {
    idle_polls: Vec<Arc<lambda::queue::IdlePolls>>,
}

impl Platform {
    /// Starts every part of the scenario. They run until the runtime is dropped.
    pub fn start(kernel: &Arc<Kernel>, code: &OwnCode, host: &Host) -> Self {
        let spec = kernel.spec();
        let stage = Stage::new(kernel);
        forward::start(kernel);
        let mut idle_polls = Vec::new();
        for (index, relay) in spec.relay.iter().enumerate() {
            let function = || {
                let own = code.handlers.get(&*relay.name).cloned();
                let code = match host.launcher(kernel, &relay.name, Role::Function) {
                    Some(launcher) => Code::Process(Environments::new(launcher)),
                    None if own.is_none() && relay.is_bare_pipe() => {
                        Code::Pipe(BuiltIn::handler(kernel, index))
                    }
                    None => Code::InProcess(own.unwrap_or_else(|| BuiltIn::handler(kernel, index))),
                };
                Function::new(&stage, index, code)
            };
            match spec.trigger(relay) {
                Trigger::Queue => idle_polls.push(lambda::queue::start(function())),
                Trigger::Stream => lambda::stream::start(function()),
                Trigger::Async => lambda::asynchronous::start(function()),
                Trigger::Worker => {
                    let own = code.workers.get(&*relay.name).cloned().map(code::tracked);
                    let own = own.or(host
                        .launcher(kernel, &relay.name, Role::Worker)
                        .map(Launcher::program));
                    worker::start(
                        &stage,
                        relay,
                        own.unwrap_or_else(|| BuiltIn::worker(kernel, index)),
                    );
                }
            }
        }
        for (index, redrive) in spec.redrive.iter().enumerate() {
            let own = code.redrives.get(&*redrive.name).cloned();
            let launcher = |role| host.launcher(kernel, &redrive.name, role);
            let own = own.or(match redrive.handler {
                Some(_) => launcher(Role::Function)
                    .map(|it| scheduled::program(&stage, redrive, Environments::new(it))),
                None => launcher(Role::Job).map(Launcher::program),
            });
            cron::start(&stage, index, own.unwrap_or_else(|| BuiltIn::redrive(kernel, index)));
        }
        producer::start(&stage, host.launcher(kernel, "producer", Role::Producer));
        for (index, fault) in
            spec.faults.iter().enumerate().filter(|(_, fault)| matches!(fault, Fault::Crash(_)))
        {
            let start = fault.window().start;
            let killer = kernel.clone();
            kernel.spawn(async move {
                killer.clock().sleep_until(start).await;
                killer.crash_now(index);
            });
        }
        Self { idle_polls }
    }

    /// Records what has been put off until the run comes to rest.
    pub fn finish(&self) {
        self.idle_polls.iter().for_each(|polls| polls.end());
    }
}
