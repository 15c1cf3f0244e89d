//! Signing requests for AWS.
//!
//! The signature covers the body and the headers, so it is added last, around the transport, and
//! each retry is signed afresh.

use std::time::{Duration, SystemTime};

use aws_sdk_sqs::config::{Credentials, ProvideCredentials, SharedCredentialsProvider};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use bytes::Bytes;
use tokio::sync::Mutex;

use crate::{Transport, TransportError};

/// Credentials are fetched again when they have less than this left.
const RENEWAL: Duration = Duration::from_secs(60);

/// A [`Transport`] that signs each request. AWS checks the signature's date, so this alone in the
/// crate goes by the system's clock.
#[derive(Debug)]
pub struct SigV4<T> {
    transport: T,
    provider: SharedCredentialsProvider,
    credentials: Mutex<Option<Credentials>>,
    region: String,
    service: String,
}

impl<T> SigV4<T> {
    /// Signs for `service`, which for EventBridge is `events`.
    pub fn new(
        transport: T,
        provider: SharedCredentialsProvider,
        region: &str,
        service: &str,
    ) -> Self {
        Self {
            transport,
            provider,
            credentials: Mutex::default(),
            region: region.into(),
            service: service.into(),
        }
    }

    /// The lock is held while they are fetched, so that concurrent requests fetch them once.
    async fn credentials(&self) -> Result<Credentials, TransportError> {
        let mut kept = self.credentials.lock().await;
        kept.take_if(|credentials| {
            credentials.expiry().is_some_and(|expiry| expiry < SystemTime::now() + RENEWAL)
        });
        match &*kept {
            Some(credentials) => Ok(credentials.clone()),
            None => Ok(kept.insert(self.provider.provide_credentials().await?).clone()),
        }
    }
}

impl<T: Transport> Transport for SigV4<T> {
    async fn send(
        &self,
        mut request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, TransportError> {
        let identity = self.credentials().await?.into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(&self.service)
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()?;
        let headers = request.headers().iter();
        let signable = SignableRequest::new(
            request.method().as_str(),
            request.uri().to_string(),
            headers.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?))),
            SignableBody::Bytes(request.body()),
        )?;
        let (signature, _) = sign(signable, &parameters.into())?.into_parts();
        signature.apply_to_request_http1x(&mut request);
        self.transport.send(request).await
    }
}
