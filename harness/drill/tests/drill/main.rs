//! Drills through the public API and the command line. Each expected figure is worked out from its
//! scenario, given that a call to SQS takes 1 ms and a call to the bus 10 ms.

mod advice;
mod bugs;
mod calls;
mod cli;
mod cron;
mod docs;
mod fast_forward;
mod faults;
mod fixes;
mod generated_docs;
mod lambda;
mod layers;
mod limit;
mod ordered;
mod own_code;
mod own_files;
mod planted;
mod reader;
mod replay;
mod reports;
mod robustness;
mod rules;
mod scan;
mod search;
mod serve;
mod sinks;
mod stories;
mod streams;
#[path = "../support/mod.rs"]
mod support;
mod trust;
mod verdict;
mod witnesses;
mod workload;
