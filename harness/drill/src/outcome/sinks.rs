//! The fates at each sink, and what a reader must know to weigh them.

use std::collections::BTreeMap;

use dlq_drill_core::ledger::Account;
use dlq_drill_core::scenario::kinds::{FUNCTION, QUEUE, SERVER, SERVICE};
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::text::{counted, listed};
use dlq_drill_sim::Finished;
use serde::{Deserialize, Serialize};

use crate::{Measure, World};

/// What became of the events that were owed to one sink. The five fates add up to `owed`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SinkFates {
    /// Events that routes led to it, and that no filter turned away.
    pub owed: u64,
    /// Those that it has had.
    pub delivered: u64,
    /// Those with a copy for it in a place that nothing reads.
    pub parked: u64,
    /// Those with a copy for it anywhere else.
    pub stuck: u64,
    /// Those whose last copy for it expired.
    pub aged_out: u64,
    /// Those whose last copy for it went any other way.
    pub lost: u64,
    /// Deliveries after each event's first.
    pub duplicates: u64,
}

impl SinkFates {
    /// The heads of a table of sinks.
    pub(crate) const COLUMNS: [&str; 7] =
        ["owed", "delivered", "parked", "stuck", "aged_out", "lost", "duplicates"];

    pub(crate) fn row(self) -> [u64; 7] {
        [
            self.owed,
            self.delivered,
            self.parked,
            self.stuck,
            self.aged_out,
            self.lost,
            self.duplicates,
        ]
    }
}

pub(super) fn fates(account: &Account) -> BTreeMap<String, SinkFates> {
    let of_sink = |(sink, own): (_, &Account)| {
        use Measure::*;
        let [delivered, parked, stuck, aged_out, lost, duplicates] =
            [Delivered, Parked, Stuck, AgedOut, Lost, Duplicates]
                .map(|measure| own.measures[&measure] as u64);
        (
            account.pipeline().name_of(sink).into(),
            SinkFates { owed: own.owed(), delivered, parked, stuck, aged_out, lost, duplicates },
        )
    };
    account.by_sink().map(of_sink).collect()
}

pub(super) fn notes(spec: &Spec, run: &Finished) -> Vec<String> {
    let quoted = |names: Vec<&str>| {
        (!names.is_empty()).then(|| listed(names.iter().map(|name| format!("`{name}`"))))
    };
    let sinks =
        || run.account.by_sink().map(|(sink, account)| (run.pipeline.name_of(sink), account));
    let is_lenient = |name: &&str| {
        spec.strictness(name).is_none()
            && !run.review.compared.contains(*name)
            && spec.queues.get(*name).is_none_or(|queue| queue.sink)
    };
    let (servers, lenient) = sinks()
        .filter(|(_, account)| {
            account.measures[&Measure::Delivered] > 0.0 || run.pipeline.own_code.is_empty()
        })
        .map(|(name, _)| name)
        .filter(is_lenient)
        .partition(|name| spec.kind(name) == Some(&SERVER));
    let mut notes = Vec::new();
    notes.extend(quoted(lenient).map(|names| {
        format!(
            "only ids were checked at {names}; `unchanged` or `event_at` there checks fields too"
        )
    }));
    notes.extend(
        quoted(servers)
            .map(|names| format!("only ids were checked at {names}, in what `list` printed")),
    );
    let compared = run.review.compared.iter().filter(|name| spec.strictness(name).is_none());
    notes.extend(quoted(compared.map(String::as_str).collect()).map(|names| {
        format!("a delivery at {names} is what your code writes there when nothing fails")
    }));
    for (name, account) in sinks() {
        let count = account.measures[&Measure::Overwritten] as u64;
        notes.extend((count > 0).then(|| format!("`{name}` had {} that a later one then replaced, which counts as delivered; `expect.overwritten` can forbid it", counted(count, "event"))));
    }
    let assumed = run.account.measures[&Measure::AssumedRetries];
    let witnessed = match run.pipeline.own_code.is_empty() || run.lacks_witnesses() {
        true => "",
        false => {
            ", but your code ran every try of one event of each kind, so only a count that it keeps across events grew more slowly than it would"
        }
    };
    notes.extend((assumed > 0.0).then(|| format!("{} retries were assumed to fail as those before them had, and not run{witnessed}; `--every-retry` runs them", dlq_drill_core::text::spell_count(assumed))));
    for (actor, why) in run.real_clocks.iter().filter(|_| spec.world == World::Embedded) {
        notes.push(format!(
            "`{}` ran on the real clock, since {why}, and did not see the time that was skipped",
            run.pipeline.actor(*actor)
        ));
    }
    notes.extend(run.notes.iter().cloned());
    let is_embedded = |kind| ![&QUEUE, &FUNCTION, &SERVER, &SERVICE].contains(&kind);
    let embedded = spec.kinds().filter(|&(name, kind)| {
        spec.world != World::Embedded && name != "bus" && is_embedded(kind)
    });
    notes.extend(
        quoted(embedded.map(|(name, _)| name).collect())
            .map(|names| format!("the emulator played SQS, and {names} stayed embedded")),
    );
    notes
}
