//! The Lambda Runtime API, as one process sees it.
//!
//! A runtime asks for its next invocation and is kept waiting until there is one. It then posts a
//! response or an error, and asks again.

use std::ffi::OsString;
use std::path::Path;

use bytes::Bytes;
use dlq_drill_core::scenario::spec::places::function::MAX_REPLY;
use http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::kernel::Broken;
use crate::services::listener::{Answer, bare};

pub(super) const PREFIX: &str = "/2018-06-01/runtime/";
/// The path, after [`PREFIX`], at which a runtime waits.
pub(super) const NEXT: &str = "invocation/next";
pub(super) const INIT_ERROR: &str = "init/error";

/// A runtime's request for its next invocation.
pub(super) type Ask = oneshot::Sender<http::Response<Bytes>>;
/// A function's response, or its error.
type Returned = Result<Vec<u8>, FunctionError>;

/// What a runtime posted as the error of an invocation.
#[derive(Debug, thiserror::Error)]
#[error("the function failed")]
pub(crate) struct FunctionError(pub Vec<u8>);

impl FunctionError {
    fn too_large() -> Self {
        let message = format!(
            "Response payload size exceeded maximum allowed payload size ({} bytes).",
            MAX_REPLY.0
        );
        let error = serde_json::json!({"errorMessage": message, "errorType": "Function.ResponseSizeTooLarge"});
        Self(error.to_string().into())
    }
}

pub(super) struct RuntimeApi {
    asks: mpsc::UnboundedSender<Ask>,
    /// The request id of the invocation under way, and who waits for it.
    current: Mutex<Option<(String, oneshot::Sender<Returned>)>>,
}

/// The variables that Lambda gives the runtime of the function `name`.
pub(super) fn variables(
    name: &str,
    address: &str,
    folder: &Path,
) -> [(&'static str, OsString); 15] {
    [
        ("AWS_LAMBDA_RUNTIME_API", address.into()),
        ("AWS_LAMBDA_FUNCTION_NAME", name.into()),
        ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128".into()),
        ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST".into()),
        ("AWS_LAMBDA_LOG_GROUP_NAME", format!("/aws/lambda/{name}").into()),
        (
            "AWS_LAMBDA_LOG_STREAM_NAME",
            "2026/01/05/[$LATEST]5d1a7c3e0b6f4e928a41c9f2e7b60d15".into(),
        ),
        ("AWS_LAMBDA_INITIALIZATION_TYPE", "on-demand".into()),
        ("AWS_SESSION_TOKEN", "test".into()),
        ("AWS_XRAY_CONTEXT_MISSING", "LOG_ERROR".into()),
        ("AWS_XRAY_DAEMON_ADDRESS", "127.0.0.1:2000".into()),
        ("_AWS_XRAY_DAEMON_ADDRESS", "127.0.0.1".into()),
        ("_AWS_XRAY_DAEMON_PORT", "2000".into()),
        ("LAMBDA_RUNTIME_DIR", "/var/runtime".into()),
        ("LAMBDA_TASK_ROOT", folder.into()),
        ("TZ", ":UTC".into()),
    ]
}

/// An error that a runtime has posted, in one line.
pub(super) fn error_words(error: &[u8]) -> String {
    let error: serde_json::Value = serde_json::from_slice(error).unwrap_or_default();
    let line =
        |key: &str| error[key].as_str().and_then(|text| text.lines().next()).unwrap_or("unknown");
    format!("{}: {}", line("errorType"), line("errorMessage"))
}

impl RuntimeApi {
    /// Also gives the receiver of the runtime's requests for its next invocation.
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Ask>) {
        let (asks, asked) = mpsc::unbounded_channel();
        (Self { asks, current: Mutex::default() }, asked)
    }

    /// Waits for what the runtime posts about the invocation `id`.
    pub fn expect(&self, id: String) -> oneshot::Receiver<Returned> {
        let (tell, returned) = oneshot::channel();
        *self.current.lock() = Some((id, tell));
        returned
    }

    /// `path` is what follows [`PREFIX`].
    pub async fn answer(&self, path: &str, body: Option<Vec<u8>>) -> Answer {
        match path.split('/').collect::<Vec<_>>()[..] {
            ["invocation", "next"] => {
                let (ask, invocation) = oneshot::channel();
                self.asks.send(ask).map_err(|_| Broken)?;
                invocation.await.map_err(|_| Broken)
            }
            ["invocation", id, kind @ ("response" | "error")] => {
                let Some((_, tell)) = self.current.lock().take_if(|(current, _)| current == id)
                else {
                    return Ok(bare(StatusCode::BAD_REQUEST));
                };
                let (returned, status) = match body.filter(|body| body.len() as u64 <= MAX_REPLY.0)
                {
                    Some(response) if kind == "response" => (Ok(response), StatusCode::ACCEPTED),
                    Some(error) => (Err(FunctionError(error)), StatusCode::ACCEPTED),
                    None => (Err(FunctionError::too_large()), StatusCode::PAYLOAD_TOO_LARGE),
                };
                let _ = tell.send(returned);
                Ok(bare(status))
            }
            ["init", "error"] => Ok(bare(StatusCode::ACCEPTED)),
            _ => Ok(bare(StatusCode::NOT_FOUND)),
        }
    }
}
