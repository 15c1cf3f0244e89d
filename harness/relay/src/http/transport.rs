//! The way to the network.

use bytes::Bytes;

/// Why no reply came.
pub type TransportError = Box<dyn std::error::Error + Send + Sync>;

/// Sends one HTTP request. With the `reqwest` feature, `reqwest::Client` is one.
pub trait Transport: Send + Sync {
    /// The reply, whatever its status.
    fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> impl Future<Output = Result<http::Response<Bytes>, TransportError>> + Send;
}

#[cfg(feature = "reqwest")]
impl Transport for reqwest::Client {
    async fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, TransportError> {
        let request = reqwest::Request::try_from(request)?;
        let url = request.url().clone();
        let reply = self.execute(request).await?;
        // reqwest follows a 302 with a GET, so a login page's 200 would pass for acceptance.
        if *reply.url() != url {
            return Err(format!("redirected to {}", reply.url()).into());
        }
        let mut response = http::Response::new(Bytes::new());
        *response.status_mut() = reply.status();
        *response.headers_mut() = reply.headers().clone();
        *response.body_mut() = reply.bytes().await?;
        Ok(response)
    }
}
