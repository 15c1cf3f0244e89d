//! HTTP on a loopback socket, for `serve` and for the user's processes.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use dlq_drill_sqs::wire::Codec;
use dlq_drill_sqs::{ACCOUNT, Error, ErrorKind, Request};
use http::request::Parts;
use http::{Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use crate::kernel::{Broken, Kernel};
use crate::services::sqs::SqsResult;

/// A message of 1 MiB can be six times that once it is escaped.
const LARGEST_REQUEST: usize = 8 << 20;

/// A reply, or a connection closed with none, which is what a reset is.
pub(crate) type Answer = Result<Response<Bytes>, Broken>;

/// Gives `answer` each request's head and body; no body if it is too large.
pub(crate) async fn listen<F>(
    kernel: &Kernel,
    listener: TcpListener,
    answer: impl Fn(Parts, Option<Vec<u8>>) -> F + Clone + Send + Sync + 'static,
) -> Infallible
where
    F: Future<Output = Answer> + Send,
{
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                // Most likely there are no file descriptors left, until some client leaves.
                tracing::warn!(%error, "connection not accepted");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let _ = stream.set_nodelay(true);
        let answer = answer.clone();
        let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
            let answer = answer.clone();
            let (head, body) = request.into_parts();
            async move { Ok::<_, Broken>(answer(head, read(body).await?).await?.map(Full::new)) }
        });
        let connection = hyper::server::conn::http1::Builder::new()
            .serve_connection(TokioIo::new(stream), service);
        // A connection that breaks is the client's business.
        kernel.spawn(async move { drop(connection.await) });
    }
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

pub(crate) fn is_for_eventbridge(head: &Parts) -> bool {
    head.headers
        .get("x-amz-target")
        .is_some_and(|target| target.as_bytes().starts_with(b"AWSEvents."))
}

/// SQS has the root, the queues' URLs and every target but EventBridge's.
pub(crate) fn is_for_sqs(head: &Parts) -> bool {
    let path = head.uri.path().trim_start_matches('/');
    !is_for_eventbridge(head)
        && (head.headers.contains_key("x-amz-target")
            || path.is_empty()
            || path.starts_with(ACCOUNT))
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
