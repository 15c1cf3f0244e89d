//! The sockets of one process: one for AWS, one for the bus, and one for each endpoint.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use dlq_drill_core::pipeline::PlaceId;
use dlq_drill_core::scenario::spec::Spec;
use futures_util::future::join_all;
use http::request::Parts;
use tokio::net::{TcpListener, TcpStream};

use super::command::Addresses;
use super::proxy;
use super::session::Session;
use super::stirring::Stirring;
use crate::kernel::Kernel;
use crate::subject::listener::{Answer, accept, converse};
use crate::subject::tls::Tls;

pub(super) struct Sockets {
    aws: TcpListener,
    bus: TcpListener,
    /// In the order of the scenario's.
    endpoints: Vec<TcpListener>,
    /// There if any of those needs it.
    tls: Option<Arc<Tls>>,
}

impl Sockets {
    pub async fn bind(kernel: &Kernel, tls: Option<Arc<Tls>>) -> io::Result<(Self, Addresses)> {
        let bind = || TcpListener::bind("127.0.0.1:0");
        let endpoints = join_all(kernel.spec().endpoints.iter().map(|_| bind()))
            .await
            .into_iter()
            .collect::<Result<_, _>>()?;
        let sockets = Self { aws: bind().await?, bus: bind().await?, endpoints, tls };
        let addresses = Addresses {
            aws: sockets.aws.local_addr()?.to_string(),
            bus: sockets.bus.local_addr()?.to_string(),
            endpoints: sockets
                .endpoints
                .iter()
                .map(TcpListener::local_addr)
                .collect::<Result<_, _>>()?,
            authority: sockets.tls.as_ref().map(|tls| tls.authority().into()),
        };
        Ok((sockets, addresses))
    }

    /// Those on which the drill itself answers. What a proxy leads to is outside it.
    pub fn own_ports(&self, spec: &Spec) -> io::Result<Vec<u16>> {
        let played = self
            .endpoints
            .iter()
            .zip(spec.endpoints.values())
            .filter(|(_, endpoint)| endpoint.forward.is_none());
        let sockets = [&self.aws, &self.bus].into_iter().chain(played.map(|(socket, _)| socket));
        sockets.map(|socket| Ok(socket.local_addr()?.port())).collect()
    }

    /// Answers on all of them, for ever.
    pub async fn serve(self, session: &Arc<Session>) {
        let kernel = &session.monitor.kernel;
        let places = kernel.spec().endpoints.keys().map(|name| kernel.pipeline().place_id(name));
        let endpoints = self
            .endpoints
            .iter()
            .zip(places)
            .map(|(socket, place)| serve_endpoint(session, socket, place, self.tls.as_ref()));
        tokio::join!(
            serve_own(session, &self.aws, Session::answer_aws),
            serve_own(session, &self.bus, Session::answer_bus),
            join_all(endpoints),
        );
    }
}

fn followed(session: &Session, stream: TcpStream) -> Stirring<TcpStream> {
    session.follower.note_connection();
    Stirring::new(stream, &session.follower)
}

async fn serve_own<F: Future<Output = Answer> + Send + 'static>(
    session: &Arc<Session>,
    socket: &TcpListener,
    answer: fn(Arc<Session>, Parts, Option<Vec<u8>>) -> F,
) -> Infallible {
    loop {
        let (stream, answering) = (followed(session, accept(socket).await), session.clone());
        let answer =
            move |head, body| answering.clone().dated(answer(answering.clone(), head, body));
        session.monitor.kernel.spawn(converse(stream, answer));
    }
}

async fn serve_endpoint(
    session: &Arc<Session>,
    socket: &TcpListener,
    place: PlaceId,
    tls: Option<&Arc<Tls>>,
) -> Infallible {
    let kernel = &session.monitor.kernel;
    let name = kernel.pipeline().place(place).name.as_str();
    let settings = &kernel.spec().endpoints[name];
    loop {
        let stream = accept(socket).await;
        let (session, answering) = (session.clone(), session.clone());
        let answer = move |head, body| {
            answering.clone().dated(answering.clone().answer_endpoint(place, head, body))
        };
        match (settings.forward.clone(), tls.filter(|_| settings.tls).cloned()) {
            (Some(server), _) => kernel.spawn(proxy::connect(session, stream, place, server)),
            (None, None) => kernel.spawn(converse(followed(&session, stream), answer)),
            (None, Some(tls)) => {
                let (name, stream) = (name.to_string(), followed(&session, stream));
                kernel.spawn(async move {
                    match tls.accept(stream).await {
                        Ok(stream) => converse(stream, answer).await,
                        // One that only went away may have been killed, or have timed out.
                        Err(error) if error.kind() != io::ErrorKind::InvalidData => {}
                        Err(error) => session.monitor.give_up(&format!(
                            "could not agree on TLS with `{name}` ({error}); make it trust the file that SSL_CERT_FILE names, or remove `tls`"
                        )),
                    }
                });
            }
        }
    }
}
