//! Where the user's code reads and writes when nothing fails.

use dlq_drill_core::facts::{Contact, Fact};
use dlq_drill_core::pipeline::{ActorId, Call, Target};
use dlq_drill_import::scenario::Survey;

use super::control::calm;
use crate::{Drill, Measure};

impl Drill {
    /// Plays the events that are sent at the start, with no faults. None if none arrives or any invocation fails, since the code may
    /// then have stopped short of a place that it needs.
    pub(crate) fn survey(&self) -> Option<Survey> {
        let mut scenario = self.scenario.clone();
        let first = scenario.spec.events.iter().filter(|it| it.at.0 == 0).cloned().collect();
        scenario.spec = calm(&scenario.spec, scenario.spec.seed, first).into();
        let drill = Self { lists_calls: Some(0), ..self.with(scenario) };
        let run = drill.quick().play_alone(None, |_| {}).ok()?;
        let has_delivered =
            run.account.by_sink().any(|(_, it)| it.measures[&Measure::Delivered] > 0.0);
        if run.abort.is_some()
            || !has_delivered
            || run.account.measures[&Measure::InvocationErrors] > 0.0
        {
            return None;
        }
        let place = |to: Target| run.pipeline.name_of(to).to_string();
        let write = |by: ActorId, to| (run.pipeline.actor(by).to_string(), place(to));
        let mut survey = Survey::default();
        for call in &run.calls {
            survey.order.extend((call.call == Call::Send).then(|| place(call.to)));
            survey.writes.extend((call.call == Call::Send).then(|| write(call.by, call.to)));
            survey.read.extend((call.call == Call::Receive).then(|| place(call.to)));
            survey
                .batched
                .extend((call.call == Call::Send && call.has_entries).then(|| place(call.to)));
        }
        // A write that was refused, or that had no event's id, may be a delivery that has gone wrong.
        survey.writes.extend(run.facts.iter().filter_map(|(_, fact)| match fact {
            Fact::Called { contact: Contact::Read, .. } => None,
            Fact::Called { by, to, .. }
            | Fact::Refused { by, to, .. }
            | Fact::Mangled { by, to, .. } => Some(write(by.actor, *to)),
            _ => None,
        }));
        Some(survey)
    }
}
