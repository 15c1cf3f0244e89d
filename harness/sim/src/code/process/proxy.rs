//! A TCP proxy in front of the user's own server.
//!
//! It knows no protocol. Each burst of bytes from the client is a call, which an outage refuses by
//! closing the connection. A reply can be lost or late only after a burst that may have stored
//! something: one that has an event's id in it, or the word COMMIT.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use dlq_drill_core::pipeline::{PlaceId, Target};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::session::Session;
use crate::control::{Abort, Reason};
use crate::services::passthrough::{PassedCall, Passthrough};

const LARGEST_BURST: usize = 1 << 20;
/// How long the server is given to act on a burst before its reply is lost.
const TIME_TO_ACT: Duration = Duration::from_secs(1);

/// Joins `client` to the server at `address`, until either ends the connection or a fault does.
pub(super) async fn connect(
    session: Arc<Session>,
    client: impl AsyncRead + AsyncWrite + Unpin,
    place: PlaceId,
    address: String,
) {
    let kernel = &session.monitor.kernel;
    let connecting = session.monitor.keep_real_time(Reason::Outside);
    let server = match TcpStream::connect(&address).await {
        Ok(server) => server,
        Err(error) => {
            return kernel.control().abort(unreachable(
                &kernel.pipeline().place(place).name,
                &address,
                &error,
            ));
        }
    };
    drop(connecting);
    let _ = server.set_nodelay(true);
    // A broken connection is for its two ends to see, by its closing.
    let _ = relay(&session, client, server, place).await;
}

pub(crate) fn unreachable(name: &str, address: &str, error: &io::Error) -> Abort {
    Abort::Broken(format!(
        "`{name}` forwards to {address}, where nothing answers ({error}); start your server, or correct `forward`"
    ))
}

async fn relay(
    session: &Session,
    client: impl AsyncRead + AsyncWrite + Unpin,
    mut server: TcpStream,
    place: PlaceId,
) -> io::Result<()> {
    let kernel = &session.monitor.kernel;
    let mut client = BufReader::with_capacity(LARGEST_BURST, client);
    let (mut request, mut reply) =
        (Vec::with_capacity(LARGEST_BURST), Vec::with_capacity(LARGEST_BURST));
    loop {
        request.clear();
        reply.clear();
        let length = tokio::select! {
            length = client.read_buf(&mut request) => length?,
            length = server.read_buf(&mut reply) => length?,
        };
        if length == 0 {
            return Ok(());
        } else if !request.is_empty() {
            let caller = session.caller.lock().clone();
            let _calling = session.monitor.keep_real_time(Reason::Outside);
            let events = kernel.workload().mentioned(&request);
            let may_write = !events.is_empty()
                || request.windows(6).any(|word| word.eq_ignore_ascii_case(b"commit"));
            let exchange = async {
                let passed =
                    PassedCall { to: Target::Place(place), events, may_write, latency: None };
                let pending = kernel.start_call::<Passthrough>(&caller, passed).await;
                if !pending.is_refused() {
                    server.write_all(&request).await?;
                    if pending.peek().is_none() {
                        let _ = tokio::time::timeout(TIME_TO_ACT, server.readable()).await;
                    }
                }
                pending
                    .arrive()
                    .await
                    .ok()
                    .and_then(Result::ok)
                    .ok_or(io::Error::from(io::ErrorKind::ConnectionReset))
            };
            let has_left = async {
                match client.fill_buf().await {
                    Ok([_, ..]) => std::future::pending::<io::Result<()>>().await,
                    _ => io::Result::Err(io::ErrorKind::ConnectionAborted.into()),
                }
            };
            tokio::select! {
                biased;
                () = caller.death() => return Ok(()),
                result = exchange => result?,
                result = has_left => result?,
            }
        }
        client.write_all(&reply).await?;
        client.flush().await?;
    }
}
