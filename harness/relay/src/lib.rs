//! Publish events, dead-letter the ones that will not go, and drain them later.
//!
//! - A [`Relay`] publishes a batch with retries and sends what fails to an SQS queue.
//! - A [`Worker`] feeds a relay from a queue. On Lambda, call [`Relay::handle`] from the handler.
//! - A [`Redrive`] drains a dead-letter queue, and deletes a message only once its target has it.
//! - A [`Spool`] keeps a producer's events on disk until their target takes them.
//!
//! All four go through one publish function, which judges each entry of a reply by itself, and any
//! [`Publisher`] can be their target: an [`HttpPublisher`], a [`QueuePublisher`] or your own.
//! Delivery is at least once, so every request carries an idempotency key. Waiting is done on
//! `tokio::time` alone, so the crate runs unchanged on a paused clock.
//!
//! ```no_run
//! use dlq_relay::{Event, HttpPublisher, QueuePublisher, Relay};
//! # async fn run(sqs: aws_sdk_sqs::Client, dlq_url: &str) -> Result<(), Box<dyn std::error::Error>> {
//! let bus = HttpPublisher::plain(reqwest::Client::new(), "https://bus.example/events".parse()?);
//! let relay = Relay::new(bus).dead_letter_to(QueuePublisher::new(sqs, dlq_url));
//!
//! let events = [Event::new("order-1", r#"{"total": 42}"#)];
//! for outcome in relay.handle(&events, None).await {
//!     // An error is an event that is neither on the bus nor in the queue: do not acknowledge it.
//!     outcome?;
//! }
//! # Ok(()) }
//! ```

mod dead_letter;
mod event;
mod http;
mod ladder;
mod pace;
mod publisher;
mod queue;
mod redrive;
mod relay;
mod retry;
mod source;
mod spool;
mod worker;

pub use dead_letter::{StreamPointer, StreamReader};
pub use event::{Attribute, Event};
pub use http::{EventBridge, HttpPublisher, Nakadi, SigV4, Transport, TransportError};
pub use publisher::{Answer, BatchLimit, Failure, FailureKind, Publisher};
pub use queue::QueuePublisher;
pub use redrive::{Pass, Redrive};
pub use relay::{Handled, Relay};
pub use retry::Retry;
pub use source::ReceiveError;
#[cfg(feature = "spool-file")]
pub use spool::FileStore;
pub use spool::{Flush, Spool, SpoolStore};
pub use tokio_util::sync::CancellationToken;
pub use worker::Worker;
