//! Receipt handles. Each says which receive of which message it is for, so none is stored.

use crate::queue::Key;
use crate::{Error, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Receipt {
    pub queue_id: u64,
    pub key: Key,
    pub receive_count: u32,
}

impl Receipt {
    pub fn handle(self) -> String {
        let Self { queue_id, key, receive_count } = self;
        format!("AQEB{queue_id:x}-{:x}-{:x}-{receive_count:x}", key.enqueued_at, key.serial)
    }

    pub fn parse(handle: &str) -> Option<Self> {
        let mut parts = handle.strip_prefix("AQEB")?.split('-');
        let mut next = || u64::from_str_radix(parts.next()?, 16).ok();
        let receipt = Self {
            queue_id: next()?,
            key: Key { enqueued_at: next()?, serial: next()? },
            receive_count: next()?.try_into().ok()?,
        };
        parts.next().is_none().then_some(receipt)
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
