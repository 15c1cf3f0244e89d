//! The names that nearly every service is written with.

pub(super) use dlq_drill_core::facts::{EventId, Events, Fact, Refusal, Who, Write};
pub(super) use dlq_drill_core::faults::Refused;
pub(super) use dlq_drill_core::pipeline::{Call, Pipeline, PlaceId, Target};
pub(super) use dlq_drill_core::scenario::kinds::*;
pub(super) use dlq_drill_core::scenario::spec::Spec;
pub(super) use dlq_drill_core::time::Millis;
pub(super) use dlq_drill_core::units::Size;

pub(super) use super::adapter::{Adapter, Client, Sending};
pub(super) use super::aws::{Api, AwsRequest, Served, Stop};
pub(super) use super::event_tracking::Arrived;
pub(super) use super::hosting::Hosting;
pub(super) use super::intake::{Inlet, Intake, Put, Taking};
pub(super) use super::message::{Message, Rejection};
pub(super) use super::service::{
    Applied, Description, Outcome, Ruling, Service, ServiceContext, Timed,
};
