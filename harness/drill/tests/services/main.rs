//! Tests that need Docker, Python packages or Chromium. They are ignored unless asked for, and then
//! fail if what they need is missing. `.ci/run` provides it all. A test here that needs none of
//! these is not ignored.

mod clocks;
mod code;
mod differential;
mod environment;
mod file_times;
mod generated;
mod handlers;
mod imported;
mod network;
mod postgres;
mod processes;
mod python;
mod shards;
mod sinks;
mod sleepers;
mod static_clocks;
mod strictness;
#[path = "../support/mod.rs"]
mod support;
mod templates;
mod worlds;
