//! A model of Amazon SQS that does no I/O and reads no clock.
//!
//! This crate is internal. Depend on `dlq-drill`, whose API is the one that stays compatible.
//!
//! [`Sqs::call`] takes a typed [`Request`] and the time, and answers as SQS would. It also lists
//! every [`Change`] to a message, including those that SQS makes silently: expiry and dead-letter
//! moves. [`wire`] turns HTTP into requests and replies into HTTP, so that real SDKs can talk to
//! the model.
//!
//! Time is milliseconds since the Unix epoch and must not go back. Four days cost nothing:
//!
//! ```
//! use dlq_drill_sqs::{ChangeKind, Outgoing, Request, Sqs};
//!
//! let mut sqs = Sqs::new(1);
//! let mut changes = Vec::new();
//! sqs.call(0, &Request::create_queue("orders", []), &mut changes)?;
//! sqs.call(0, &Request::send("orders", Outgoing::new("hello")), &mut changes)?;
//!
//! let four_days = 4 * 24 * 60 * 60 * 1000;
//! assert_eq!(sqs.next_deadline(), Some(four_days));
//! sqs.advance(four_days, &mut changes);
//! assert_eq!(changes.last().unwrap().kind, ChangeKind::Expired);
//! # Ok::<(), dlq_drill_sqs::Error>(())
//! ```
//!
//! A receive never waits. To serve a long poll, repeat it at [`Sqs::next_receivable`] until
//! [`Sqs::wait_of`] has passed.

mod change;
mod content;
mod deduplication;
mod error;
mod name;
mod packed;
mod queue;
mod receipt;
mod request;
mod response;
mod service;
mod settings;
mod stored;
mod task_handle;
pub mod wire;

pub use change::{Change, ChangeKind};
pub use content::{AttributeValue, Attributes, Outgoing};
pub use deduplication::DEDUPLICATION_WINDOW;
pub use error::{Error, ErrorKind};
pub use name::{ACCOUNT, REGION, queue_arn};
pub use request::{Action, Batch, Entry, Handle, Receive, Request, Visibility};
pub use response::{BatchResult, Failed, Message, Response, Sent};
pub use service::{Sqs, Standing};
pub use stored::Originals;

/// Milliseconds since the Unix epoch.
pub type Millis = u64;
