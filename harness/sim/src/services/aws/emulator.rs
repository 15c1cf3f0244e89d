//! Calls that go on to the user's own emulator, once the faults have had their say.

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, EXPECT, HOST, TRANSFER_ENCODING};

use super::errors::refusal;
use super::{AwsRequest, Served};
use crate::control::{Abort, Reason};
use crate::services::passthrough::{PassedCall, Passthrough};

pub(super) async fn pass_on(request: &AwsRequest<'_>, url: &str) -> Served {
    let AwsRequest { kernel, caller, service, body, .. } = request;
    let passed = PassedCall {
        to: kernel.pipeline().target(service),
        events: kernel.workload().mentioned(body),
        may_write: true,
        latency: None,
    };
    let pending = kernel.start_call::<Passthrough>(caller, passed).await;
    let mut reply = http::Response::default();
    if !pending.is_refused() {
        let _outside =
            kernel.control().skipping().keep_real_time(caller.who.actor, Reason::Outside);
        reply = match exchange(request, url).await {
            Ok(reply) => reply,
            Err(error) => {
                let reason = format!(
                    "the emulator of `{service}` at {url} did not answer ({error}); start it, or correct `services`"
                );
                kernel.abort(Abort::Broken(reason)).await
            }
        };
    }
    Ok(pending.arrive().await?.map_or_else(|rejection| refusal(request, &rejection), |()| reply))
}

/// Neither a proxy nor a redirect can lead this anywhere but to `url`, which is on loopback.
async fn exchange(
    AwsRequest { head, body, .. }: &AwsRequest<'_>,
    url: &str,
) -> reqwest::Result<http::Response<Bytes>> {
    let client = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .build()?;
    let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
    let mut headers = head.headers.clone();
    for name in [HOST, CONTENT_LENGTH, TRANSFER_ENCODING, CONNECTION, EXPECT] {
        headers.remove(name);
    }
    let address = format!("{}/{}", url.trim_end_matches('/'), path.trim_start_matches('/'));
    let theirs = client
        .request(head.method.clone(), address)
        .headers(headers)
        .body(body.to_vec())
        .send()
        .await?;
    let mut reply = http::Response::new(());
    *reply.status_mut() = theirs.status();
    *reply.headers_mut() = theirs.headers().clone();
    reply.headers_mut().remove(TRANSFER_ENCODING);
    let body = theirs.bytes().await?;
    Ok(reply.map(|()| body))
}
