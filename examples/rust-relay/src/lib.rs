//! A relay that takes its HTTP client as an argument, so that a drill can hand it another.

/// Any error of the HTTP client.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// Publishes one event with `send`, and says whether it can be acknowledged.
pub async fn publish<B, F>(send: impl FnOnce(http::Request<String>) -> F, event: &str) -> bool
where
    F: Future<Output = Result<http::Response<B>, Error>>,
{
    send(request(event)).await.is_ok_and(|reply| reply.status().is_success())
}

/// The same with a bug: a 503 is a reply too, and nobody looks at it.
pub async fn publish_carelessly<B, F>(
    send: impl FnOnce(http::Request<String>) -> F,
    event: &str,
) -> bool
where
    F: Future<Output = Result<http::Response<B>, Error>>,
{
    send(request(event)).await.is_ok()
}

fn request(event: &str) -> http::Request<String> {
    http::Request::post("/events").body(event.into()).expect("the path is valid")
}
