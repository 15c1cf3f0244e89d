//! The sockets of one process: one for AWS, one for the bus, and one for each endpoint.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use dlq_drill_core::pipeline::PlaceId;
use futures_util::future::join_all;
use tokio::net::TcpListener;

use super::command::Addresses;
use super::proxy;
use super::session::Session;
use crate::kernel::Kernel;
use crate::subject::listener::{accept, converse, listen};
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

    /// Answers on all of them, for ever.
    pub async fn serve(self, session: &Arc<Session>) {
        let kernel = &session.monitor.kernel;
        let [on_aws, on_bus] = [session.clone(), session.clone()];
        let places = kernel.spec().endpoints.keys().map(|name| kernel.pipeline().place_id(name));
        let endpoints = self
            .endpoints
            .iter()
            .zip(places)
            .map(|(socket, place)| serve_endpoint(session, socket, place, self.tls.as_ref()));
        tokio::join!(
            listen(kernel, self.aws, move |head, body| on_aws.clone().answer_aws(head, body)),
            listen(kernel, self.bus, move |head, body| on_bus.clone().answer_bus(head, body)),
            join_all(endpoints),
        );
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
        let answer = move |head, body| answering.clone().answer_endpoint(place, head, body);
        match (settings.forward.clone(), tls.filter(|_| settings.tls).cloned()) {
            (Some(server), _) => kernel.spawn(proxy::connect(session, stream, place, server)),
            (None, None) => kernel.spawn(converse(stream, answer)),
            (None, Some(tls)) => {
                let name = name.to_string();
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
