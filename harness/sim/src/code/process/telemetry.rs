//! Telemetry agents. A program that finds none may wait or fail, so the drill takes all that is sent.

use std::convert::Infallible;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};

/// X-Ray, OpenTelemetry over gRPC and HTTP, Datadog's extension and agent, Zipkin, Jaeger, and
/// CloudWatch's embedded metrics.
pub(super) const TCP_PORTS: [u16; 8] = [2000, 4317, 4318, 8124, 8126, 9411, 14268, 25888];
/// X-Ray, Jaeger, StatsD, and CloudWatch's embedded metrics.
pub(super) const UDP_PORTS: [u16; 5] = [2000, 6831, 6832, 8125, 25888];

/// Applications use X-Ray's port too, so there a request must have one of X-Ray's paths.
const X_RAY: u16 = 2000;
const X_RAY_REQUESTS: [&str; 3] =
    ["POST /GetSamplingRules", "POST /SamplingTargets", "POST /TraceSegments"];

/// Answers each HTTP or gRPC request with a success, and reads any other protocol to its end. Says
/// whether what came to `port` was telemetry.
pub(super) async fn swallow(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    port: u16,
) -> bool {
    let mut stream = BufReader::new(stream);
    let start = stream.fill_buf().await.unwrap_or_default();
    if port == X_RAY
        && !start.is_empty()
        && !X_RAY_REQUESTS.iter().any(|it| start.starts_with(it.as_bytes()))
    {
        return false;
    } else if start.first().is_some_and(u8::is_ascii_uppercase) {
        let service = hyper::service::service_fn(accept);
        let server = auto::Builder::new(TokioExecutor::new());
        let _ = server.serve_connection(TokioIo::new(stream), service).await;
    } else {
        let _ = tokio::io::copy_buf(&mut stream, &mut tokio::io::sink()).await;
    }
    true
}

async fn accept(
    request: Request<Incoming>,
) -> hyper::Result<Response<impl hyper::body::Body<Data = Bytes, Error = Infallible>>> {
    let kind = request.headers().get(CONTENT_TYPE).cloned();
    let kind = kind.unwrap_or(HeaderValue::from_static("application/json"));
    request.into_body().collect().await?;
    let is = |start: &str| kind.as_bytes().starts_with(start.as_bytes());
    let (body, trailers): (&[u8], _) = if is("application/grpc") {
        // An empty message: not compressed, and of no length.
        let status = [("grpc-status".try_into().expect("it is a header's name"), 0.into())];
        (&[0; 5], Some(Ok(HeaderMap::from_iter(status))))
    } else {
        (if is("application/x-protobuf") { b"" } else { b"{}" }, None)
    };
    let body = Full::new(Bytes::from_static(body)).with_trailers(std::future::ready(trailers));
    let mut reply = Response::new(body);
    reply.headers_mut().insert(CONTENT_TYPE, kind);
    Ok(reply)
}
