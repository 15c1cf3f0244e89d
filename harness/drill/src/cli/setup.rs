//! The options that say how a scenario is run, which several commands share.
//!
//! They are applied on top of the file: `--set` while it is read, so that the changed scenario is
//! validated as a whole, and the others on the [`Drill`].

use std::path::Path;

use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::units::{Span, UnitError};

use super::{Exit, Stop};
use crate::{Drill, World};

#[derive(clap::Args)]
pub(super) struct Setup {
    /// Change a value of each scenario, like faults.0.outage.for=2h
    #[arg(long = "set", value_name = "PATH=VALUE")]
    settings: Vec<String>,
    /// Use this seed in place of each scenario's own
    #[arg(long)]
    seed: Option<u64>,
    /// Run in this world in place of each scenario's own
    #[arg(long, ignore_case = true)]
    world: Option<World>,
    /// The address of a running SQS emulator; implies `--world endpoint`
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// The wall-clock limit for each scenario, at which it is inconclusive
    #[arg(long, default_value = "10m", value_parser = positive_span, value_name = "DURATION")]
    timeout: Span,
    /// Keep the clock at wall speed even while your processes are idle
    #[arg(long)]
    no_skip: bool,
    /// Really run every retry, however often it has failed in the same way
    #[arg(long)]
    every_retry: bool,
    /// Run only about 30 of your code's repeated retries, and assume that the rest fail too
    #[arg(long, conflicts_with = "every_retry")]
    quick: bool,
}

/// Why a text is not a time limit. Clap prints it after the option's name, on the same line.
#[derive(Debug, thiserror::Error)]
pub(super) enum TimeoutError {
    #[error("{}", .0.to_string().replace('\n', "; "))]
    Malformed(#[from] UnitError),
    #[error("it cannot be zero")]
    Zero,
}

pub(super) fn positive_span(text: &str) -> Result<Span, TimeoutError> {
    let span: Span = text.parse()?;
    if span.0 == 0 { Err(TimeoutError::Zero) } else { Ok(span) }
}

impl Setup {
    /// Refuses options that contradict each other, before any file is touched.
    pub fn check(&self) -> Result<(), Stop> {
        match self.world {
            Some(world) if self.endpoint.is_some() && world != World::Endpoint => {
                Err(Exit::BadInput.because(format!(
                    "`--endpoint` has no use in the {world} world; remove one of the two"
                )))
            }
            _ => Ok(()),
        }
    }

    /// The options that make a scenario another one.
    pub fn changes(&self) -> String {
        format!("{:?}", (&self.settings, self.seed, self.world))
    }

    /// The drill of the scenario at `path`, with these options applied.
    pub fn drill(&self, path: &Path) -> Result<Drill, Stop> {
        let mut drill =
            Drill::of(Scenario::load(path, &self.settings)?).timeout(self.timeout.duration());
        if let Some(seed) = self.seed {
            drill = drill.seed(seed);
        }
        if let Some(world) = self.world {
            drill = drill.world(world);
        }
        if let Some(url) = &self.endpoint {
            drill = drill.endpoint(url);
        }
        if self.every_retry {
            drill = drill.every_retry();
        } else if self.quick {
            drill = drill.quick();
        }
        Ok(if self.no_skip { drill.no_skip() } else { drill })
    }
}
