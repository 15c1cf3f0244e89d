//! The reasons for which a run ends without a verdict.

/// Why a run's books cannot be trusted, or could not be kept.
#[derive(Clone, Debug, PartialEq)]
pub enum Abort {
    WallClock,
    Interrupted,
    /// The world does not hold what the calls say that it should.
    Audit(String),
    /// The world, or the harness itself, stopped working.
    Broken(String),
}

impl Abort {
    /// For a panic of the harness itself.
    pub fn panicked(panic: &(dyn std::any::Any + Send)) -> Self {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Self::Broken(format!(
            "dlq-drill itself panicked ({}); please report this with the scenario",
            text.unwrap_or("no message")
        ))
    }
}
