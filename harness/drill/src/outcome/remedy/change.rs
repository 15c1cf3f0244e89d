//! One change to a scenario's pipeline, and the changes that a [`Case`] can ask for.

use std::fmt::Display;
use std::sync::Arc;

use dlq_drill_core::scenario::spec::places::queue::MAX_RETENTION;
use dlq_drill_core::scenario::spec::{Redrive, Relay, Spec};
use dlq_drill_core::scenario::{Scenario, TemplateFix};
use dlq_drill_core::time::{HOUR, MINUTE, Millis, SECOND};
use dlq_drill_core::units::Span;

use super::Case;

/// The settings that the user's own code does not read.
const BUILT_IN: [&str; 6] =
    ["dead_letter_to", "rejects_to", "retry", "heartbeat", "rate", "concurrency"];
/// Lengths of time that a person would choose.
const ROUND: [Millis; 14] = [
    SECOND,
    2 * SECOND,
    5 * SECOND,
    10 * SECOND,
    30 * SECOND,
    MINUTE,
    2 * MINUTE,
    5 * MINUTE,
    10 * MINUTE,
    15 * MINUTE,
    30 * MINUTE,
    HOUR,
    6 * HOUR,
    12 * HOUR,
];

/// The shortest round length that is at least `length`, up to 12 hours.
pub(super) fn round_up(length: Millis) -> Span {
    Span(ROUND.into_iter().find(|round| *round >= length).unwrap_or(12 * HOUR))
}

/// The longest that is at most `length`, down to a second.
pub(super) fn round_down(length: Millis) -> Span {
    Span(ROUND.into_iter().rfind(|round| *round <= length).unwrap_or(SECOND))
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Change {
    /// As `--set` takes it.
    pub path: String,
    pub value: String,
    /// The same as a line of a scenario.
    pub line: String,
    /// Whether it adds a place, a redrive or an alarm.
    pub is_new: bool,
    /// Whether it sets a key of the built-in code, for an actor that runs the user's.
    pub is_unread: bool,
    /// The fix of a template that it makes, together with the changes after it.
    pub in_template: Option<TemplateFix>,
}

impl Change {
    /// Sets `key`, which may have dots, of what is at `owner`. In a line, `label` picks that out of a list.
    pub(super) fn of(owner: &[&str], label: &str, key: &str, value: impl Display) -> Self {
        let value = value.to_string();
        let nest = |inner: String, key: &str| format!("{key}: {{ {inner} }}");
        let mut keys = key.rsplit('.');
        let innermost = format!("{}: {value}", keys.next().unwrap_or(key));
        let setting = format!("{label}{}", keys.fold(innermost, nest));
        let line = owner
            .iter()
            .rev()
            .copied()
            .filter(|step| step.parse::<usize>().is_err())
            .fold(setting, nest);
        Self {
            path: format!("{}.{key}", owner.join(".")),
            value,
            line,
            is_new: false,
            is_unread: false,
            in_template: None,
        }
    }

    /// Sets `key` of a place, which is one of `list`.
    pub(super) fn of_place(list: &str, name: &str, key: &str, value: impl Display) -> Self {
        Self::of(&[list, name], "", key, value)
    }

    pub(super) fn new_place(list: &str, name: &str, value: &str) -> Self {
        Self { is_new: true, ..Self::of(&[list], "", name, value) }
    }

    /// Adds `entry` to `list`, which has `length` entries.
    pub(super) fn new_entry(list: &str, length: usize, entry: String) -> Self {
        Self {
            path: format!("{list}.{length}"),
            line: format!("{list}: [{entry}]"),
            value: entry,
            is_new: true,
            is_unread: false,
            in_template: None,
        }
    }

    /// A queue that keeps its messages for as long as SQS can.
    pub(super) fn new_queue(name: &str, is_fifo: bool) -> Self {
        let keys = if is_fifo { "{ fifo: true, retention: 14d }" } else { "{ retention: 14d }" };
        Self::new_place("queues", name, keys)
    }

    /// Sets `key` of the actor `name`, which is one of `all` under `list`.
    fn of_actor(list: &str, all: &[&str], name: &str, key: &str, value: impl Display) -> Self {
        let index = all.iter().position(|known| *known == name).unwrap_or(0).to_string();
        let label = if all.len() > 1 { format!("name: {name}, ") } else { String::new() };
        Self::of(&[list, &index], &label, key, value)
    }

    pub(super) fn of_relay(spec: &Spec, name: &str, key: &str, value: impl Display) -> Self {
        let all: Vec<_> = spec.relay.iter().map(|relay| &*relay.name).collect();
        Self::of_actor("relay", &all, name, key, value)
    }

    /// For the subscription or the rule's target that leads to `to`, and lies at `path`.
    pub(super) fn of_forwarder(path: &str, to: &str, key: &str, value: impl Display) -> Self {
        Self::of(&path.split('/').collect::<Vec<_>>(), &format!("to: {to}, "), key, value)
    }

    pub fn setting(&self) -> String {
        format!("{}={}", self.path, self.value)
    }

    /// The fixes of a template that `changes` make.
    pub fn in_template(changes: &[Self]) -> Vec<TemplateFix> {
        changes.iter().filter_map(|change| change.in_template.clone()).collect()
    }
}

/// `scenario` with `settings`, and with the seed and the world that it had.
pub(crate) fn with_settings(scenario: &Scenario, settings: &[String]) -> Option<Scenario> {
    let mut changed = scenario.set(settings.iter().map(String::as_str)).ok()?;
    let spec = Arc::make_mut(&mut changed.spec);
    (spec.seed, spec.world) = (scenario.spec.seed, scenario.spec.world);
    spec.should_fail.clear();
    Some(changed)
}

pub(crate) fn settings(changes: &[Change]) -> Vec<String> {
    changes.iter().map(Change::setting).collect()
}

/// `scenario` with `changes`, unless that is invalid, or no different.
pub(crate) fn applied(scenario: &Scenario, changes: &[Change]) -> Option<Scenario> {
    with_settings(scenario, &settings(changes)).filter(|changed| !changed.is_same_as(scenario))
}

/// `name`, with a number if a place or an actor has it.
pub(super) fn free_name(spec: &Spec, name: &str) -> String {
    let is_free =
        |name: &String| spec.kind(name).is_none() && spec.actor_names().all(|actor| actor != name);
    let names = (2..).map(|number| format!("{name}-{number}"));
    [name.to_string()].into_iter().chain(names).find(is_free).expect("numbers do not run out")
}

/// Whether `key` is a setting of the built-in code, and other code plays the actor `name`.
fn is_unread(case: &Case, name: &str, key: &str) -> bool {
    (case.spec.stand_in || case.is_own_code(name)) && BUILT_IN.iter().any(|it| key.starts_with(it))
}

pub(super) fn on_relay(case: &Case, key: &str, value: impl Display) -> Change {
    let key = key.replace("lambda", case.relay().map_or("lambda", Relay::platform_key));
    on_relay_named(case, case.relay().map_or("", |relay| &relay.name), &key, value)
}

pub(super) fn on_relay_named(case: &Case, name: &str, key: &str, value: impl Display) -> Change {
    Change {
        is_unread: is_unread(case, name, key),
        ..Change::of_relay(case.spec, name, key, value)
    }
}

pub(super) fn on_redrive(case: &Case, redrive: &Redrive, key: &str, value: impl Display) -> Change {
    let all: Vec<_> = case.spec.redrive.iter().map(|redrive| &*redrive.name).collect();
    let change = Change::of_actor("redrive", &all, &redrive.name, key, value);
    Change { is_unread: is_unread(case, &redrive.name, key), ..change }
}

/// For the redrive if the finding is about one, and else for the relay.
pub(super) fn on_actor(case: &Case, key: &str, value: impl Display + Copy) -> Change {
    case.redrive()
        .map_or_else(|| on_relay(case, key, value), |redrive| on_redrive(case, redrive, key, value))
}

pub(super) fn spool(case: &Case) -> Change {
    Change {
        is_unread: case.is_own_code("producer"),
        ..Change::of(&["producer"], "", "spool", true)
    }
}

pub(super) fn longest_retention(queue: &str) -> Change {
    Change::of_place("queues", queue, "retention", Span(MAX_RETENTION))
}

/// Has `redrive` tick this often, in the way in which its ticks are written now.
pub(super) fn ticks(case: &Case, redrive: &Redrive, every: Span) -> Change {
    if redrive.cron.schedule.is_none() {
        return on_redrive(case, redrive, "cron.every", every);
    }
    let schedule = match every.0 / MINUTE {
        0 | 1 => "* * * * *".into(),
        minutes @ 2..60 => format!("*/{minutes} * * * *"),
        minutes => format!("0 */{} * * *", minutes / 60),
    };
    on_redrive(case, redrive, "cron.schedule", format!("'{schedule}'"))
}
