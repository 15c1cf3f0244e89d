//! One connection of a program, to a service that the drill plays or to a real server.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dlq_drill_core::pipeline::PlaceId;
use dlq_drill_sandbox::Destination;
use http::request::Parts;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::command::Addresses;
use super::routes::{Played, Route};
use super::session::Session;
use super::surroundings::Surroundings;
use super::wake_on_io::WakeOnIo;
use super::{proxy, refusals, telemetry};
use crate::control::Reason;
use crate::kernel::{Broken, Instance};
use crate::services::endpoints::AsWritten;
use crate::services::listener::{Answer, converse, host_of};

/// The first byte of a TLS handshake.
const HANDSHAKE: u8 = 0x16;

pub(super) struct Visit {
    pub session: Arc<Session>,
    pub surroundings: Arc<Surroundings>,
    pub own_ports: Arc<[u16]>,
    pub to: Destination,
    pub caller: Arc<Instance>,
}

/// None if the client leaves before it has sent anything.
async fn first_byte(stream: &TcpStream) -> Option<u8> {
    let mut byte = [0];
    (stream.peek(&mut byte).await.ok()? == 1).then_some(byte[0])
}

/// Whether the request only opens a tunnel, a WebSocket or a gRPC call.
fn is_another_protocol(head: &Parts) -> bool {
    let header = |name| head.headers.get(name).map_or(&[][..], |value| value.as_bytes());
    head.method == http::Method::CONNECT
        || header(http::header::UPGRADE).eq_ignore_ascii_case(b"websocket")
        || header(http::header::CONTENT_TYPE).starts_with(b"application/grpc")
}

impl Visit {
    /// Answers HTTP or HTTPS, whichever the client speaks. With no `service`, each request names its own.
    pub async fn play(self, stream: TcpStream, service: Option<Played>) {
        let is_secure = first_byte(&stream).await == Some(HANDSHAKE);
        let stream = WakeOnIo::new(stream, &self.session.process_clock);
        let visit = Arc::new(self);
        let has_asked = Arc::new(AtomicBool::new(false));
        let answer = {
            let (visit, has_asked) = (visit.clone(), has_asked.clone());
            move |head, body| {
                if !has_asked.swap(true, Ordering::Relaxed) {
                    visit.session.monitor.note_request(&visit.to);
                }
                visit.session.clone().dated(visit.clone().answer(service, head, body))
            }
        };
        if !is_secure {
            converse(stream, answer).await;
        } else if let Some(stream) = visit.secure(stream).await {
            converse(stream, answer).await;
        } else {
            return;
        }
        if !has_asked.load(Ordering::Relaxed) && visit.is_wanted() {
            visit.session.monitor.note_hang_up(&visit.to, is_secure);
        }
    }

    /// Whether the invocation or the pod that connected is still running, so that its leaving is a choice.
    fn is_wanted(&self) -> bool {
        !self.caller.is_dead() && !self.session.process_clock.is_closed()
    }

    /// Takes whatever is sent to a telemetry agent's port.
    pub async fn swallow(self, stream: TcpStream) {
        let is_secure = first_byte(&stream).await == Some(HANDSHAKE);
        let (stream, port) = (WakeOnIo::new(stream, &self.session.process_clock), self.to.port());
        let is_telemetry = match self.surroundings.sandbox.authority().filter(|_| is_secure) {
            None => telemetry::swallow(stream, port).await,
            Some(authority) => match authority.accept(stream, &self.to.names).await {
                Ok(stream) => telemetry::swallow(stream, port).await,
                Err(_) => true,
            },
        };
        if !is_telemetry {
            self.session.monitor.refuse_connection(&self.to);
        }
    }

    async fn answer(
        self: Arc<Self>,
        service: Option<Played>,
        mut head: Parts,
        body: Option<Vec<u8>>,
    ) -> Answer {
        let kernel = self.session.monitor.kernel.clone();
        let traced =
            kernel.control().traces.begin(&mut head, self.session.caller.lock().who, kernel.now());
        let answer = self.reply(service, head, body).await;
        if let Some(number) = traced {
            let has_succeeded = answer.as_ref().is_ok_and(|it| it.status().is_success());
            kernel.control().traces.end(number, has_succeeded, kernel.now());
        }
        answer
    }

    async fn reply(&self, service: Option<Played>, head: Parts, body: Option<Vec<u8>>) -> Answer {
        let session = self.session.clone();
        if is_another_protocol(&head) {
            session.monitor.end_drill(&refusals::not_http(&self.to));
            return Err(Broken);
        }
        let reply = match service.or_else(|| self.service_named_by(&head)).ok_or(Broken)? {
            Played::Aws => session.answer_aws(head, body).await?,
            Played::Endpoint(place) => session.answer_endpoint(place, head, body).await?,
        };
        if reply.extensions().get::<AsWritten>().is_none() {
            return Ok(reply);
        }
        let addresses = Addresses {
            spec: self.session.monitor.kernel.spec(),
            surroundings: &self.surroundings,
            own_ports: &self.own_ports,
        };
        Ok(reply.map(|body| addresses.fill_reply(&String::from_utf8_lossy(&body)).into()))
    }

    fn service_named_by(&self, head: &Parts) -> Option<Played> {
        let names = vec![host_of(head).unwrap_or(self.to.name().into())];
        if let Some(Route::Played(service)) =
            self.surroundings.routes.by_name(&names, self.to.port())
        {
            return Some(service);
        }
        self.session.monitor.refuse_connection(&Destination { names, ..self.to });
        None
    }

    /// Completes the client's handshake. None if that fails.
    async fn secure<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: S,
    ) -> Option<impl AsyncRead + AsyncWrite + Unpin + use<S>> {
        let monitor = &self.session.monitor;
        let Some(authority) = self.surroundings.sandbox.authority() else {
            monitor.end_drill(
                "uses HTTPS, and this build has none; turn on dlq-drill's `tls` feature",
            );
            return None;
        };
        let secured = authority.accept(stream, &self.to.names).await;
        match &secured {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                monitor.give_up(&refusals::distrust(self.to.name(), &error.to_string()));
            }
            Err(_) if self.is_wanted() => monitor.note_broken_handshake(&self.to),
            _ => {}
        }
        secured.ok()
    }

    /// Passes it on to the user's `server`. HTTPS to one of the endpoint's `hosts` ends at the drill.
    pub async fn forward(self, stream: TcpStream, place: PlaceId, server: String) {
        // Ports such as 443 and 8443, unless the server has that port itself, and so speaks TLS.
        let port = self.to.port();
        let is_https = port % 1000 == 443 && !server.ends_with(&format!(":{port}"));
        if !is_https || first_byte(&stream).await != Some(HANDSHAKE) {
            proxy::connect(self.session, stream, place, server).await;
        } else if let Some(stream) = self.secure(stream).await {
            proxy::connect(self.session, stream, place, server).await;
        }
    }

    /// Joins it to the server that it was meant for, which the scenario allows.
    pub async fn let_through(self, mut stream: TcpStream) {
        let (monitor, to) = (&self.session.monitor, &self.to);
        let connecting = monitor.keep_real_time(Reason::Outside);
        let name = self.surroundings.routes.allowed_name(to);
        match TcpStream::connect((name, to.port())).await {
            Ok(mut server) => {
                // A program's clock already stops time from skipping while it waits for a server,
                // unless it
        // mistakes that server for the drill.
                let _waiting = self.session.process_clock.takes_for_drill(to.address).then_some(connecting);
                let _ = server.set_nodelay(true);
                let _ = tokio::io::copy_bidirectional(&mut stream, &mut server).await;
            }
            Err(error) => monitor.end_drill(&format!(
                "may reach {to}, and nothing answers there ({error}); start that server, or correct the scenario"
            )),
        }
    }
}
