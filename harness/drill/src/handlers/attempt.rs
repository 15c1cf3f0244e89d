//! What came of giving the code one guess, and what to tell the user if it was rejected.

use dlq_drill_core::text::{listed, quote};
use dlq_drill_import::scenario::{Calm, Survey};
use dlq_drill_sim::Abort;

use super::guess::Guess;
use super::probe::Probed;
use super::survey::has_failed;
use super::world::World;

pub(super) const GIVE_SAMPLES: &str =
    "give it `samples` of its real events under `code` in dlq-drill.yaml";

const SURROUNDINGS: &str = "`env`, `items`, `objects` or `reply`";

pub(super) struct Attempt {
    pub probed: Probed,
    pub calm: Calm,
    pub survey: Survey,
    /// The tables and the buckets that it read, and that no event is in.
    pub stores: Vec<String>,
}

impl Attempt {
    pub fn is_accepted(&self) -> bool {
        self.probed.breakdown().is_none()
            && !has_failed(&self.probed.run)
            && !self.survey.writes.is_empty()
    }

    /// How far the code got.
    pub fn progress(&self) -> (bool, usize) {
        (self.probed.breakdown().is_none(), self.survey.read.len() + self.survey.order.len())
    }

    /// The package that the code lacks, and how to install it.
    pub fn missing_package(&self, world: &World) -> Option<String> {
        self.calm.code.iter().find_map(|code| {
            // If it has died of something else, the import that it did without is optional.
            let fatal = Some(self.probed.fatal_errors()).filter(|it| !it.is_empty());
            let errors = fatal.unwrap_or_else(|| self.probed.errors());
            let package = errors.into_iter().find_map(code.language?.missing)?;
            Some(format!(
                "it needs {}, which is not installed: {}",
                quote(package),
                world.project.installing(package, code)
            ))
        })
    }

    pub fn why_rejected(&self, guess: &Guess) -> String {
        let event = if guess.is_made_up() { "a made-up event" } else { "this event" };
        let is_given = self.calm.has_given_events();
        let variables: Vec<_> =
            self.calm.made_up.iter().take(3).map(|(it, _)| it.clone()).collect();
        let advice = |usual: &str| match is_given {
            true => format!(
                "give it events that it passes on, or the {SURROUNDINGS} that it needs for these, under `code` in dlq-drill.yaml"
            ),
            false if variables.is_empty() => usual.into(),
            false => {
                format!("{usual}, or else in `env` the true value of {}", listed(variables.clone()))
            }
        };
        let error = self.probed.errors().first().map(|it| it.trim_end_matches('.').to_string());
        let refusal = self.probed.run.facts.iter().find_map(|(_, fact)| match fact {
            dlq_drill_core::facts::Fact::Refused { error, .. }
            | dlq_drill_core::facts::Fact::Called { error, .. } => error.as_deref(),
            _ => None,
        });
        match (error.as_deref().or(refusal), &self.probed.run.abort) {
            (_, Some(Abort::Broken(why))) => why.clone(),
            (Some(error), _) if self.probed.breakdown().is_some() => {
                format!(
                    "its handler does not load ({error}); give it what that needs under `code` in dlq-drill.yaml, such as `env`, `workdir` or a `reply`"
                )
            }
            (Some(error), _) if has_failed(&self.probed.run) => format!(
                "it fails on {event} with no fault ({error}); {}",
                advice(&format!("{GIVE_SAMPLES}, or the {SURROUNDINGS} that it needs"))
            ),
            _ if has_failed(&self.probed.run) => {
                format!("it fails on {event} with no fault; {}", advice(GIVE_SAMPLES))
            }
            _ if !self.survey.blind.is_empty() => why_blind(&self.survey),
            (error, _) => format!(
                "it {} the {}{}; {}",
                if self.progress().1 == 0 { "makes no call for" } else { "passes on none of" },
                if is_given { "given events" } else { "events that were tried" },
                error.map(|it| format!(" ({it})")).unwrap_or_default(),
                advice(GIVE_SAMPLES)
            ),
        }
    }
}

pub(super) fn why_blind(survey: &Survey) -> String {
    let places = listed(survey.blind.iter().map(|it| quote(it)));
    format!(
        "it writes to {places} with no id that the drill can follow; {GIVE_SAMPLES}, with `id_at` on a field that it passes on"
    )
}
