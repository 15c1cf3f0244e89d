//! The fixes that a template can make with no help from the code.
//!
//! The remedies choose them and make them in a scenario, and the importer writes them into the user's files.

#[derive(Clone, Debug, PartialEq)]
pub enum TemplateFix {
    /// The queue or the Kinesis stream of this name keeps events for this many seconds.
    Retention(String, u64),
    /// The stream's reader gives up on a record after this many seconds, while it still exists.
    MaxAge(u64),
    /// The source queue gets a dead-letter queue, after this many receives.
    RedrivePolicy(u64),
    /// The function gets a dead-letter queue.
    FunctionQueue,
    /// The subscription, the target or the pipe gets a dead-letter queue.
    DeliveryQueue,
    /// What the stream's reader gives up on goes, whole, to a bucket.
    FailureBucket,
}

impl TemplateFix {
    /// Lower for a changed number than for a new resource, and highest for one that replaces another.
    pub fn cost(&self) -> usize {
        match self {
            Self::Retention(..) => 1,
            Self::MaxAge(_) => 2,
            Self::RedrivePolicy(_) | Self::FunctionQueue | Self::DeliveryQueue => 4,
            Self::FailureBucket => 5,
        }
    }
}
