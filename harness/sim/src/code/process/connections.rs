//! What one process does on the network: each attempt is sent on its way, swallowed, or ends the drill.
//!
//! A refusal must end the drill. Code that swallowed the error would otherwise seem to lose events.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use dlq_drill_sandbox::{Attempt, Destination, Network};
use tokio::net::TcpStream;
use tokio::time::Instant;

use super::routes::Route;
use super::session::Session;
use super::surroundings::Surroundings;
use super::visit::Visit;
use super::{refusals, telemetry};
use crate::control::{Abort, RealTime, Reason};

/// How long a program may go on trying a port of its own machine, while a server of its own starts there.
const TIME_TO_START: Duration = Duration::from_secs(5);

pub(super) struct Connections {
    session: Arc<Session>,
    surroundings: Arc<Surroundings>,
    own_ports: Arc<[u16]>,
    network: Network,
    /// The ports on which the program has reached itself.
    own_servers: BTreeSet<u16>,
    /// Refusals on its own machine, each with the time at which it ends the drill. The oldest is first.
    awaited: Vec<(Destination, Instant, RealTime)>,
}

impl Connections {
    pub fn new(
        session: &Arc<Session>,
        surroundings: &Arc<Surroundings>,
        own_ports: Vec<u16>,
        network: Network,
    ) -> Self {
        Self {
            session: session.clone(),
            surroundings: surroundings.clone(),
            own_ports: own_ports.into(),
            network,
            own_servers: BTreeSet::new(),
            awaited: Vec::new(),
        }
    }

    pub async fn serve(&mut self) -> Infallible {
        loop {
            let attempt = match self.awaited.first() {
                None => Ok(self.network.next().await),
                Some((_, end, _)) => tokio::time::timeout_at(*end, self.network.next()).await,
            };
            match attempt {
                Ok(Ok(attempt)) => self.handle(attempt),
                Ok(Err(error)) => {
                    self.refuse(&format!("lost its network ({error}); raise `ulimit -n`"));
                    return std::future::pending().await;
                }
                Err(_) => self.stop_waiting(),
            }
        }
    }

    /// Deals with what the process did just before it ended.
    pub fn finish(mut self) {
        for attempt in self.network.rest() {
            self.handle(attempt);
        }
        self.stop_waiting();
    }

    fn stop_waiting(&mut self) {
        for (to, ..) in std::mem::take(&mut self.awaited) {
            self.session.monitor.refuse_connection(&to);
        }
    }

    fn refuse(&self, what: &str) {
        self.session.monitor.end_drill(what);
    }

    fn note_swallowed(&self, to: &Destination) {
        let monitor = &self.session.monitor;
        let note =
            format!("what `{}` sent to {to} was taken for telemetry, and dropped", monitor.name());
        monitor.kernel.control().note(&note);
    }

    fn handle(&mut self, attempt: Attempt) {
        self.session.process_clock.note_wake();
        match attempt {
            Attempt::Connection(stream, to) => self.route(stream, to),
            Attempt::Refused(to) if !to.is_local => self.session.monitor.refuse_connection(&to),
            Attempt::Refused(to) => {
                let is_awaited = self.awaited.iter().any(|(other, ..)| other.port() == to.port());
                if !is_awaited && !self.own_servers.contains(&to.port()) {
                    let waiting = self.session.monitor.keep_real_time(Reason::Outside);
                    self.awaited.push((to, Instant::now() + TIME_TO_START, waiting));
                }
            }
            Attempt::OwnServer(port) => {
                self.own_servers.insert(port);
                self.awaited.retain(|(to, ..)| to.port() != port);
            }
            Attempt::Datagram(to) if to.is_local || telemetry::UDP_PORTS.contains(&to.port()) => {
                self.note_swallowed(&to);
            }
            Attempt::Datagram(to) => self.refuse(&refusals::datagram(&to)),
            Attempt::ServiceLookup(name) => self.refuse(&refusals::service_lookup(&name)),
            Attempt::Unreadable(why) => self.refuse(&refusals::unreadable(&why)),
            Attempt::UnixSocket(path) => {
                let control = self.session.monitor.kernel.control();
                control.abort(Abort::Broken(refusals::unix_socket(&path)));
            }
            Attempt::Resumed => {}
        }
    }

    fn route(&self, stream: std::net::TcpStream, to: Destination) {
        let (session, routes) = (self.session.clone(), &self.surroundings.routes);
        let kernel = &self.session.monitor.kernel;
        let stream = stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream));
        let stream = match stream {
            Ok(stream) => stream,
            Err(error) => return self.refuse(&format!("lost a connection ({error})")),
        };
        let _ = stream.set_nodelay(true);
        session.process_clock.note_connection(to.address);
        let route = routes.find(&to, &self.own_ports);
        let caller = session.caller.lock().clone();
        let visit = |to| Visit {
            session,
            surroundings: self.surroundings.clone(),
            own_ports: self.own_ports.clone(),
            to,
            caller,
        };
        match route {
            Route::Played(service) => kernel.spawn(visit(to).play(stream, Some(service))),
            Route::ByHeader => kernel.spawn(visit(to).play(stream, None)),
            Route::Forwarded(place, server) => {
                kernel.spawn(visit(to).forward(stream, place, server))
            }
            Route::Allowed => kernel.spawn(visit(to).let_through(stream)),
            Route::Telemetry => {
                self.note_swallowed(&to);
                kernel.spawn(visit(to).swallow(stream));
            }
            Route::Absent => {}
            Route::Undeclared => self.session.monitor.refuse_connection(&to),
        }
    }
}
