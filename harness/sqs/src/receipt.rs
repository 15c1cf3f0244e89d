//! Receipt handles. Each says which receive of which message it is for, so none is stored.
//!
//! A handle is thus still readable after its message has gone or been received again. The service
//! compares it with the message as it is now, to tell a stale handle from one that was never valid.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::queue::Key;
use crate::{Error, ErrorKind};

/// Real handles are standard base64. With this start and the padding, each of ours has a `+`, a `/`
/// and a `=`, so a client that does not escape them fails every time instead of most times.
const PREFIX: &str = "AQEBa+b/";
/// Three numbers of eight bytes and one of four.
const LENGTH: usize = 28;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Receipt {
    pub queue_id: u64,
    pub key: Key,
    /// Which receive it came from. A later one makes it stale.
    pub receive_count: u32,
}

impl Receipt {
    /// The text that the caller is given.
    pub fn handle(self) -> String {
        let Self { queue_id, key, receive_count } = self;
        let mut bytes = [0; LENGTH];
        bytes[..8].copy_from_slice(&queue_id.to_be_bytes());
        bytes[8..16].copy_from_slice(&key.enqueued_at.to_be_bytes());
        bytes[16..24].copy_from_slice(&key.serial.to_be_bytes());
        bytes[24..].copy_from_slice(&receive_count.to_be_bytes());
        let mut handle = String::with_capacity(PREFIX.len() + LENGTH.div_ceil(3) * 4);
        handle.push_str(PREFIX);
        BASE64_STANDARD.encode_string(bytes, &mut handle);
        handle
    }

    /// None if `handle` is not in the form of ours.
    pub fn parse(handle: &str) -> Option<Self> {
        let mut bytes = [0; LENGTH];
        let length = BASE64_STANDARD.decode_slice(handle.strip_prefix(PREFIX)?, &mut bytes).ok()?;
        let (queue_id, rest) = bytes[..length].split_first_chunk()?;
        let (enqueued_at, rest) = rest.split_first_chunk()?;
        let (serial, receive_count) = rest.split_first_chunk()?;
        Some(Self {
            queue_id: u64::from_be_bytes(*queue_id),
            key: Key {
                enqueued_at: u64::from_be_bytes(*enqueued_at),
                serial: u64::from_be_bytes(*serial),
            },
            receive_count: u32::from_be_bytes(receive_count.try_into().ok()?),
        })
    }

    /// The receipt behind `handle`, if the queue `queue_id` gave it out.
    pub fn of(queue_id: u64, handle: &str) -> Result<Self, Error> {
        if handle.is_empty() {
            return Err(Error::missing("ReceiptHandle"));
        }
        Self::parse(handle).filter(|receipt| receipt.queue_id == queue_id).ok_or_else(|| {
            let message =
                format!("The input receipt handle \"{handle}\" is not a valid receipt handle.");
            Error::new(ErrorKind::ReceiptHandleIsInvalid, message)
        })
    }
}
