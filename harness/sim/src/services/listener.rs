//! HTTP on a loopback socket, for `serve` and for the user's processes.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use dlq_drill_core::scenario::Host;
use dlq_drill_sqs::wire::Codec;
use dlq_drill_sqs::{ACCOUNT, Error, ErrorKind, Request};
use http::request::Parts;
use http::{Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};

use crate::kernel::{Broken, Kernel};
use crate::services::sqs::SqsResult;

/// More than any service takes in one call, escaped or in base64, but for S3's largest objects.
const LARGEST_REQUEST: usize = 32 << 20;

/// A reply, or a connection closed with none, which is what a reset is.
pub(crate) type Answer = Result<Response<Bytes>, Broken>;

/// The next connection. A failure is most likely that there are no file descriptors left, until
/// some client leaves.
pub(crate) async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                let _ = stream.set_nodelay(true);
                return stream;
            }
            Err(error) => {
                tracing::warn!(%error, "connection not accepted");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Gives `answer` each request's head and body; no body if it is too large.
pub(crate) async fn listen<F>(
    kernel: &Kernel,
    listener: TcpListener,
    answer: impl Fn(Parts, Option<Vec<u8>>) -> F + Clone + Send + Sync + 'static,
) -> Infallible
where
    F: Future<Output = Answer> + Send + 'static,
{
    loop {
        kernel.spawn(converse(accept(&listener).await, answer.clone()));
    }
}

/// Answers the requests of one connection, in HTTP/1 or HTTP/2. If that breaks, it is the client's business.
pub(crate) async fn converse<F>(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    answer: impl Fn(Parts, Option<Vec<u8>>) -> F + Clone + Send + Sync + 'static,
) where
    F: Future<Output = Answer> + Send + 'static,
{
    let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
        let answer = answer.clone();
        let (head, body) = request.into_parts();
        async move { Ok::<_, Broken>(answer(head, read(body).await?).await?.map(Full::new)) }
    });
    let _ = auto::Builder::new(TokioExecutor::new())
        .serve_connection(TokioIo::new(stream), service)
        .await;
}

/// All of the body is read even if it is too large, since a client that is cut off while it writes
/// never sees the error.
async fn read(mut body: Incoming) -> Result<Option<Vec<u8>>, Broken> {
    let mut bytes = Some(Vec::new());
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(|_| Broken)?.into_data().unwrap_or_default();
        bytes = bytes.filter(|bytes| bytes.len() + data.len() <= LARGEST_REQUEST);
        bytes.iter_mut().for_each(|bytes| bytes.extend_from_slice(&data));
    }
    Ok(bytes)
}

pub(crate) fn bare(status: StatusCode) -> Response<Bytes> {
    let mut reply = Response::default();
    *reply.status_mut() = status;
    reply
}

/// The host that a request is for, in lower case and without its port.
pub(crate) fn host_of(head: &Parts) -> Option<String> {
    let header = head.headers.get(http::header::HOST).and_then(|host| host.to_str().ok());
    header.or(head.uri.host())?.parse::<Host>().ok().map(|host| host.name)
}

/// SQS has the root and the queues' URLs.
pub(crate) fn is_for_sqs(head: &Parts) -> bool {
    let path = head.uri.path().trim_start_matches('/');
    path.is_empty() || path.starts_with(ACCOUNT)
}

/// Decodes a request to SQS, has `call` make it, and encodes the reply.
pub(crate) async fn answer_sqs<F: Future<Output = Result<SqsResult, Broken>>>(
    head: &Parts,
    body: Option<Vec<u8>>,
    call: impl FnOnce(Request) -> F,
) -> Answer {
    let mut codec = Codec::new(head);
    let too_large = || {
        Error::new(ErrorKind::InvalidParameterValue, "The request is far larger than SQS allows.")
    };
    let result = match body.ok_or_else(too_large).and_then(|body| codec.decode(head, &body)) {
        Ok(request) => call(request).await?,
        Err(error) => Err(error),
    };
    Ok(codec.encode(result))
}
