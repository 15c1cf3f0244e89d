//! The crate through its public API: against `wiremock` for HTTP, and otherwise on a paused clock
//! with the real SDK talking to a model of SQS.

mod doubles;
mod http;
mod ladder;
mod redrive;
mod relay;
mod spool;
