//! Real clients with no socket under them: their requests go straight to the kernel.

use std::sync::Arc;
use std::time::SystemTime;

use aws_sdk_sqs::config::interceptors::FinalizerInterceptorContextRef;
use aws_sdk_sqs::config::retry::{RetryConfig, RetryPartition, TokenBucket};
use aws_sdk_sqs::config::timeout::TimeoutConfig;
use aws_sdk_sqs::config::{
    BehaviorVersion, ConfigBag, IdentityCache, Intercept, Region, RuntimeComponents,
    StalledStreamProtectionConfig,
};
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use dlq_drill_core::pipeline::PlaceId;
use dlq_drill_core::random;
use dlq_drill_sqs::wire::Codec;
use dlq_drill_sqs::{ACCOUNT, REGION};
use parking_lot::Mutex;

use super::BoxError;
use crate::clock::Clock;
use crate::control::Abort;
use crate::kernel::{Instance, Kernel};
use crate::services::aws::{self, AwsRequest};
use crate::services::endpoints::{self, canned_reply};
use crate::services::sqs::Queues;

/// No name under `.invalid` resolves, so a URL that strays into another client reaches nothing.
const SQS_URL: &str = "http://sqs.dlq-drill.invalid";

tokio::task_local! {
    /// Who is calling, for a client that serves many instances.
    pub(super) static CALLER: Arc<Instance>;
}

pub(crate) fn queue_url(sqs_name: &str) -> String {
    format!("{SQS_URL}/{ACCOUNT}/{sqs_name}")
}

/// Sends HTTP requests to the scenario's bus, whatever their URL.
pub type BusClient = EndpointClient;

/// Sends HTTP requests to one of the scenario's endpoints. Only the path and the query of a URL count.
///
/// It is a [`dlq_relay::Transport`] too.
#[derive(Clone)]
pub struct EndpointClient {
    pub(super) kernel: Arc<Kernel>,
    pub(super) caller: Arc<Instance>,
    /// Or the name that stands for none.
    pub(super) place: Result<PlaceId, String>,
}

impl EndpointClient {
    /// The reply, whatever its status. An error is a broken connection. Under a `hang` outage it
    /// never returns, so put a time-out around it as you would in production. If the scenario has no
    /// such endpoint, the drill ends with an error.
    pub async fn send(
        &self,
        request: http::Request<impl AsRef<[u8]>>,
    ) -> Result<http::Response<Bytes>, BoxError> {
        let Self { kernel, caller, place } = self;
        let (head, body) = request.into_parts();
        match place {
            Ok(place) => Ok(endpoints::answer(kernel, caller, *place, &head, body.as_ref()).await?),
            Err(name) => {
                let reason = format!(
                    "the code called the endpoint `{name}`, which the drill does not serve: add `endpoints: {{ {name}: {{}} }}`"
                );
                kernel.abort(Abort::Broken(reason)).await
            }
        }
    }
}

impl dlq_relay::Transport for EndpointClient {
    async fn send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, BoxError> {
        Self::send(self, request).await
    }
}

/// An SDK client that calls as `caller`, or else as [`CALLER`].
pub(super) fn sqs(kernel: &Arc<Kernel>, caller: Option<Arc<Instance>>) -> aws_sdk_sqs::Client {
    let mut jitter =
        random::stream(kernel.spec().seed, ("sdk", caller.as_ref().map(|caller| caller.who)));
    fastrand::seed(jitter.u64(..));
    // The default budget of retries is shared by the whole process, and would leak between runs.
    let budget = match caller {
        Some(_) => TokenBucket::builder()
            .retry_cost(14)
            .throttling_retry_cost(5)
            .timeout_retry_cost(14)
            .build(),
        None => TokenBucket::unlimited(),
    };
    let config = aws_sdk_sqs::Config::builder()
        .behavior_version(BehaviorVersion::v2026_12_14())
        .region(Region::from_static(REGION))
        .endpoint_url(SQS_URL)
        // Nothing reads a signature, and making one is a third of the cost of a call.
        .allow_no_auth()
        .identity_cache(IdentityCache::no_cache())
        .http_client(AwsClient { kernel: kernel.clone(), caller })
        .time_source(ScenarioTime(kernel.clock()))
        // It would take a long poll for a stalled download.
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        // A time-out of ours would save code that has none, and would hang on AWS.
        .timeout_config(TimeoutConfig::disabled())
        .retry_config(RetryConfig::standard())
        .retry_partition(RetryPartition::custom("dlq-drill").token_bucket(budget).build())
        .interceptor(SeedJitter(Mutex::new(jitter)));
    aws_sdk_sqs::Client::from_conf(config.build())
}

/// Takes requests for any AWS service to the scenario's places, whatever their host.
///
/// Give it to an SDK client's configuration as its `http_client`. S3 needs `force_path_style` too.
#[derive(Clone)]
pub struct AwsClient {
    pub(super) kernel: Arc<Kernel>,
    /// None for a client that calls as [`CALLER`].
    pub(super) caller: Option<Arc<Instance>>,
}

impl AwsClient {
    /// Sends a request that no SDK has made, which need not be signed. An error is a broken connection.
    pub async fn send(
        &self,
        request: http::Request<impl Into<SdkBody>>,
    ) -> Result<http::Response<Bytes>, BoxError> {
        let reply = self.call(request.map(Into::into).try_into()?).await?.try_into_http1x()?;
        Ok(reply.map(|body| Bytes::copy_from_slice(body.bytes().unwrap_or_default())))
    }
}

impl HttpClient for AwsClient {
    fn http_connector(
        &self,
        _: &HttpConnectorSettings,
        _: &RuntimeComponents,
    ) -> SharedHttpConnector {
        SharedHttpConnector::new(self.clone())
    }
}

impl std::fmt::Debug for AwsClient {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("dlq-drill's kernel")
    }
}

impl HttpConnector for AwsClient {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let kernel = self.kernel.clone();
        let caller = self.caller.clone().unwrap_or_else(|| CALLER.get());
        let call = |kernel: Arc<Kernel>| async move {
            let (head, body) = request
                .try_into_http1x()
                .map_err(|error| ConnectorError::user(error.into()))?
                .into_parts();
            if !head
                .headers
                .get("x-amz-target")
                .is_some_and(|target| target.as_bytes().starts_with(b"AmazonSQS."))
            {
                let reply = Box::pin(call_elsewhere(&kernel, &caller, &head, body)).await?;
                return reply
                    .map(SdkBody::from)
                    .try_into()
                    .map_err(|error| ConnectorError::user(Box::new(error)));
            }
            let mut codec = Codec::new(&head);
            let result = match codec.decode(&head, body.bytes().unwrap_or_default()) {
                // The SDK retries an I/O error, as it would a real broken connection.
                Ok(request) => kernel
                    .call::<Queues>(&caller, request)
                    .await
                    .map_err(|error| ConnectorError::io(error.into()))?,
                Err(error) => Err(error),
            };
            codec
                .encode(result)
                .map(SdkBody::from)
                .try_into()
                .map_err(|error| ConnectorError::user(Box::new(error)))
        };
        HttpConnectorFuture::new(async move { kernel.as_harness(call(kernel.clone())).await })
    }
}

/// A call to any service but SQS.
async fn call_elsewhere(
    kernel: &Arc<Kernel>,
    caller: &Instance,
    head: &http::request::Parts,
    body: SdkBody,
) -> Result<http::Response<Bytes>, ConnectorError> {
    let body = aws_smithy_types::byte_stream::ByteStream::new(body).collect().await;
    let body = &body.map_err(|error| ConnectorError::user(error.into()))?.into_bytes();
    if let Some(reply) = canned_reply(kernel.spec().bus(), head) {
        return Ok(reply);
    }
    let service = &aws::service_of(head, body).unwrap_or_else(|| "s3".into());
    match (AwsRequest { kernel, caller, service, head, body }).answer().await {
        Ok(answer) => answer.map_err(|broken| ConnectorError::io(broken.into())),
        Err(unserved) => {
            kernel
                .abort(Abort::Broken(format!(
                    "`{}` {unserved}",
                    kernel.pipeline().actor(caller.who.actor)
                )))
                .await
        }
    }
}

#[derive(Debug)]
struct ScenarioTime(Clock);

impl aws_smithy_async::time::TimeSource for ScenarioTime {
    fn now(&self) -> SystemTime {
        self.0.time_of_day()
    }
}

/// The SDK draws its jitter from the thread's generator, and so does its logging. Seeding that just
/// before each draw keeps a run the same whatever is logged.
#[derive(Debug)]
struct SeedJitter(Mutex<fastrand::Rng>);

impl Intercept for SeedJitter {
    fn name(&self) -> &'static str {
        "SeedJitter"
    }

    fn read_after_attempt(
        &self,
        _: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        fastrand::seed(self.0.lock().u64(..));
        Ok(())
    }
}
