//! Puts what a rerun with a fix showed into words and a diff.

use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::text::spell_count;

use crate::{Difference, Measure, Outcome, Proof};

impl Proof {
    /// The summary is about `measure`, or else about the events that are gone.
    pub(super) fn new(
        scenario: &Scenario,
        settings: &[String],
        before: &Outcome,
        after: &Outcome,
        measure: Option<Measure>,
    ) -> Self {
        let count = |measure| spell_count(after.measure(measure).unwrap_or(0.0));
        let produced = count(Measure::Produced);
        let summary = match measure {
            None | Some(Measure::Lost | Measure::AgedOut) => {
                format!("{} of {produced} are lost", spell_count(super::rerun::gone(after)))
            }
            Some(Measure::Stuck) => format!("{} of {produced} are stuck", count(Measure::Stuck)),
            Some(measure) => match after.measure(measure) {
                Some(value) => format!("`{measure}` is {}", measure.spell(value)),
                None => format!("`{measure}` no longer applies"),
            },
        };
        let mut measures: Vec<_> = Measure::FATES
            .into_iter()
            .chain(before.checks.iter().map(|check| check.measure))
            .collect();
        measures.sort();
        measures.dedup();
        let differences = measures.into_iter().map(|measure| Difference {
            measure,
            before: before.measure(measure),
            after: after.measure(measure),
        });
        let diff = scenario.text_with(settings).map(|text| {
            let name = scenario.path().map_or("scenario".into(), |path| path.to_string_lossy());
            let old =
                format!("{}\n", scenario.text().strip_suffix('\n').unwrap_or(scenario.text()));
            similar::TextDiff::from_lines(&old, &text)
                .unified_diff()
                .context_radius(2)
                .header(&name, &name)
                .to_string()
        });
        Self { summary, measures: differences.filter(|it| it.before != it.after).collect(), diff }
    }
}
