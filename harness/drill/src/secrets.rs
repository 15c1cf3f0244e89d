//! What a scenario's programs can know that must be in no output.

use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::secret::{Secrets, is_secret};

/// The values that it takes from the shell, and those of `.env` files, which programs load by themselves.
pub(crate) fn of(scenario: &Scenario) -> Secrets {
    let mut secrets = dlq_drill_sim::shell_secrets(&scenario.spec);
    for (_, command) in scenario.spec.commands() {
        let entries = dlq_drill_import::dotenv_entries(&command.folder(&scenario.workdir()));
        // What the scenario itself spells out, such as a queue's name, is public.
        let private = entries.iter().filter(|(_, value)| !scenario.text().contains(value));
        for (name, value) in private.filter(|(name, value)| is_secret(name, value)) {
            secrets.add(&format!("${name}"), value);
        }
    }
    secrets
}
