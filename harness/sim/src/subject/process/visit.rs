//! One connection of a program, to a service that the drill plays or to a real server.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dlq_drill_core::pipeline::PlaceId;
use dlq_drill_sandbox::Destination;
use http::request::Parts;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::routes::{HTTPS, Played, Route};
use super::session::Session;
use super::stirring::Stirring;
use super::surroundings::Surroundings;
use super::{proxy, refusals};
use crate::control::Reason;
use crate::kernel::Broken;
use crate::subject::listener::{Answer, converse, host_of};

/// The first byte of a TLS handshake.
const HANDSHAKE: u8 = 0x16;

pub(super) struct Visit {
    pub session: Arc<Session>,
    pub surroundings: Arc<Surroundings>,
    pub to: Destination,
}

/// None if the client leaves before it has sent anything.
async fn first_byte(stream: &TcpStream) -> Option<u8> {
    let mut byte = [0];
    (stream.peek(&mut byte).await.ok()? == 1).then_some(byte[0])
}

impl Visit {
    /// Answers HTTP or HTTPS, whichever the client speaks. With no `service`, each request names its own.
    pub async fn play(self, stream: TcpStream, service: Option<Played>) {
        let first = first_byte(&stream).await;
        let is_secure = first == Some(HANDSHAKE);
        let stream = Stirring::new(stream, &self.session.follower);
        let visit = Arc::new(self);
        let has_asked = Arc::new(AtomicBool::new(false));
        let answer = {
            let (visit, has_asked) = (visit.clone(), has_asked.clone());
            move |head, body| {
                if !has_asked.swap(true, Ordering::Relaxed) && is_secure {
                    visit.session.monitor.note_trust(visit.to.name());
                }
                visit.session.clone().dated(visit.clone().answer(service, head, body))
            }
        };
        if !is_secure {
            converse(stream, answer).await;
        } else if let Some(stream) = visit.secure(stream).await {
            converse(stream, answer).await;
        }
        let monitor = &visit.session.monitor;
        match first.filter(|_| !has_asked.load(Ordering::Relaxed)) {
            Some(HANDSHAKE) => monitor.note_hang_up(visit.to.name()),
            // The start of a request may be all that a killed process has sent.
            Some(b'A'..=b'Z') | None => {}
            Some(_) => monitor.end_drill(&refusals::not_http(&visit.to)),
        }
    }

    async fn answer(
        self: Arc<Self>,
        service: Option<Played>,
        head: Parts,
        body: Option<Vec<u8>>,
    ) -> Answer {
        let session = self.session.clone();
        match service.or_else(|| self.service_named_by(&head)).ok_or(Broken)? {
            Played::Aws => session.answer_aws(head, body).await,
            Played::Bus => session.answer_bus(head, body).await,
            Played::Endpoint(place) => session.answer_endpoint(place, head, body).await,
        }
    }

    fn service_named_by(&self, head: &Parts) -> Option<Played> {
        let names = vec![host_of(head).unwrap_or(self.to.name().into())];
        if let Some(Route::Played(service)) =
            self.surroundings.routes.by_name(&names, self.to.port())
        {
            return Some(service);
        }
        self.session.monitor.end_drill(&refusals::connection(&Destination { names, ..self.to }));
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
        // A client that only went away may have been killed, or have timed out.
        if let Some(error) =
            secured.as_ref().err().filter(|it| it.kind() == io::ErrorKind::InvalidData)
        {
            monitor.give_up(&refusals::distrust(self.to.name(), &error.to_string()));
        }
        secured.ok()
    }

    /// Passes it on to the user's `server`. HTTPS to one of the endpoint's `hosts` ends at the drill.
    pub async fn forward(self, stream: TcpStream, place: PlaceId, server: String) {
        let is_https = self.to.port() == HTTPS && !server.ends_with(&format!(":{HTTPS}"));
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
                // A program's clock waits for a server by itself, unless it takes that for the drill.
                let _waiting = self.session.follower.takes_for_drill(to.address).then_some(connecting);
                let _ = server.set_nodelay(true);
                let _ = tokio::io::copy_bidirectional(&mut stream, &mut server).await;
            }
            Err(error) => monitor.end_drill(&format!(
                "may reach {to}, and nothing answers there ({error}); start that server, or correct the scenario"
            )),
        }
    }
}
