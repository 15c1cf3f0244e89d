//! SQS's errors, with the names and statuses that SDKs match on.

use std::fmt::Display;

/// An error reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {message}", kind.code())]
pub struct Error {
    /// Which error it is.
    pub kind: ErrorKind,
    /// What was wrong, for a person.
    pub message: String,
}

impl Error {
    /// An error of `kind`.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidParameterValue, message)
    }

    /// A refusal in the form that SQS mostly uses, and that clients match on.
    pub(crate) fn value(parameter: &str, value: impl Display, reason: impl Display) -> Self {
        Self::invalid(format!(
            "Value {value} for parameter {parameter} is invalid. Reason: {reason}."
        ))
    }

    pub(crate) fn no_action(action: &str) -> Self {
        let message = format!("The action {action} is not valid for this endpoint.");
        Self::new(ErrorKind::InvalidAction, message)
    }

    pub(crate) fn missing(parameter: &str) -> Self {
        let message = format!("The request must contain the parameter {parameter}.");
        Self::new(ErrorKind::MissingParameter, message)
    }
}

/// `value`, if it is given and within `0..=max`.
pub(crate) fn at_most(parameter: &str, value: Option<i64>, max: u64) -> Result<Option<u64>, Error> {
    value.map(|value| within(parameter, value, 0, max)).transpose()
}

/// `value`, if it is within `min..=max`.
pub(crate) fn within(parameter: &str, value: i64, min: u64, max: u64) -> Result<u64, Error> {
    u64::try_from(value).ok().filter(|value| (min..=max).contains(value)).ok_or_else(|| {
        // SQS words the same fault in several ways.
        let reason = match parameter {
            "WaitTimeSeconds" => format!("Must be >= {min} and <= {max}, if provided"),
            "DelaySeconds" => format!("{parameter} must be >= {min} and <= {max}"),
            _ => format!("Must be between {min} and {max}, if provided"),
        };
        Error::value(parameter, value, reason)
    })
}

macro_rules! kinds {
    ($($kind:ident: $shape:literal, $code:literal, $status:literal;)*) => {
        /// The errors that SQS gives.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum ErrorKind {
            $(#[doc = concat!("`", $code, "`, status ", $status, ".")] $kind,)*
        }

        impl ErrorKind {
            /// The name in a JSON reply's `__type`.
            pub(crate) fn shape(self) -> &'static str {
                match self { $(Self::$kind => $shape,)* }
            }

            /// The code of the Query protocol, which SDKs report under either protocol.
            pub fn code(self) -> &'static str {
                match self { $(Self::$kind => $code,)* }
            }

            /// The HTTP status.
            pub fn status(self) -> u16 {
                match self { $(Self::$kind => $status,)* }
            }

            /// The kind with this shape name or Query code.
            pub(crate) fn named(name: &str) -> Option<Self> {
                [$(Self::$kind),*].into_iter().find(|kind| kind.shape() == name || kind.code() == name)
            }
        }
    };
}

kinds! {
    AccessDenied: "AccessDeniedException", "AccessDenied", 403;
    BatchEntryIdsNotDistinct: "BatchEntryIdsNotDistinct", "AWS.SimpleQueueService.BatchEntryIdsNotDistinct", 400;
    BatchRequestTooLong: "BatchRequestTooLong", "AWS.SimpleQueueService.BatchRequestTooLong", 400;
    EmptyBatchRequest: "EmptyBatchRequest", "AWS.SimpleQueueService.EmptyBatchRequest", 400;
    InternalFailure: "InternalFailure", "InternalFailure", 500;
    InvalidAction: "InvalidAction", "InvalidAction", 400;
    InvalidAttributeName: "InvalidAttributeName", "InvalidAttributeName", 400;
    InvalidAttributeValue: "InvalidAttributeValue", "InvalidAttributeValue", 400;
    InvalidBatchEntryId: "InvalidBatchEntryId", "AWS.SimpleQueueService.InvalidBatchEntryId", 400;
    InvalidMessageContents: "InvalidMessageContents", "InvalidMessageContents", 400;
    InvalidParameterValue: "InvalidParameterValueException", "InvalidParameterValue", 400;
    MissingAction: "MissingAction", "MissingAction", 400;
    MissingParameter: "MissingRequiredParameterException", "MissingParameter", 400;
    OverLimit: "OverLimit", "OverLimit", 403;
    PurgeQueueInProgress: "PurgeQueueInProgress", "AWS.SimpleQueueService.PurgeQueueInProgress", 403;
    QueueDeletedRecently: "QueueDeletedRecently", "AWS.SimpleQueueService.QueueDeletedRecently", 400;
    QueueDoesNotExist: "QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue", 400;
    QueueNameExists: "QueueNameExists", "QueueAlreadyExists", 400;
    ReceiptHandleIsInvalid: "ReceiptHandleIsInvalid", "ReceiptHandleIsInvalid", 400;
    RequestThrottled: "RequestThrottled", "RequestThrottled", 403;
    ResourceNotFound: "ResourceNotFoundException", "ResourceNotFoundException", 404;
    Serialization: "SerializationException", "MalformedInput", 400;
    ServiceUnavailable: "ServiceUnavailable", "ServiceUnavailable", 503;
    TooManyEntriesInBatchRequest: "TooManyEntriesInBatchRequest", "AWS.SimpleQueueService.TooManyEntriesInBatchRequest", 400;
    UnknownOperation: "UnknownOperationException", "UnknownOperationException", 404;
}

impl ErrorKind {
    /// Whose fault it is, in the protocol's words.
    pub(crate) fn party(self) -> &'static str {
        if self.is_sender_fault() { "Sender" } else { "Receiver" }
    }

    pub(crate) fn is_sender_fault(self) -> bool {
        self.status() < 500
    }
}
