//! `dlq-drill serve`.
//!
//! It serves the embedded services with no drill around them, for trying a client by hand. No
//! events are made and no verdict is given, so only the faults that hit calls have any effect.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use dlq_drill_core::scenario::Scenario;
use dlq_drill_sim::interrupt;
use tokio::net::TcpListener;

use super::{Exit, Stop, console};
use crate::RunError;

#[derive(clap::Args)]
pub(super) struct Options {
    /// A scenario whose places and call faults to serve
    file: Option<PathBuf>,
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, default_value_t = 4566)]
    port: u16,
}

pub(super) fn serve(options: &Options) -> Result<Exit, Stop> {
    let spec = Scenario::load_to_serve(options.file.as_deref())?.spec;
    let cannot = |error| {
        Exit::CouldNotRun.because(format!(
            "cannot listen on port {}: {error}; choose another with `--port`",
            options.port
        ))
    };
    interrupt::watch();
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot)?.block_on(async {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).await.map_err(cannot)?;
        let url = format!("http://{}", listener.local_addr().map_err(cannot)?);
        let pipeline = spec.pipeline();
        let queues = spec.queues.keys().map(|name| format!("queue  {url}/{}/{}\n", dlq_drill_sqs::ACCOUNT, pipeline.sqs_name(name)));
        let played = spec.endpoints.iter().filter(|(name, endpoint)| ***name != *"bus" && endpoint.forward.is_none());
        let endpoints = played.map(|(name, _)| format!("endpoint {url}/endpoints/{name}\n"));
        console::print(&format!("sqs {url}\nbus {url}/events\n{}", queues.chain(endpoints).collect::<String>()));
        for (name, _) in spec.endpoints.iter().filter(|(_, endpoint)| endpoint.forward.is_some() || endpoint.tls) {
            console::note(&format!("note: `forward` and `tls` need a drill's own processes, and do nothing for `{name}` here\n"));
        }
        for (index, fault) in spec.faults.iter().enumerate() {
            if !fault.hits_calls() || fault.scope().is_some_and(|scope| scope.by.is_some()) {
                console::note(&format!("note: faults.{index}, the {}, needs a drill's own events or callers, and does nothing here\n", fault.label()));
            }
        }
        tokio::select! {
            reason = dlq_drill_sim::serve(listener, &spec) => Err(reason.map_or(RunError::Interrupted, RunError::from).into()),
            () = interrupt::raised() => Ok(Exit::Interrupted),
        }
    })
}
