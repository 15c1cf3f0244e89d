//! What a run with no faults shows of a pipeline's code, and the faults that follow from it.

use std::collections::BTreeSet;

use dlq_drill_core::scenario::tree::{Tree, map, word};
use dlq_drill_core::time::{HOUR, MINUTE, Millis, spell};

/// The calls that were made when every invocation succeeded.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// Each relay, with a place that it wrote to or tried to.
    pub writes: BTreeSet<(String, String)>,
    pub read: BTreeSet<String>,
    /// The places that were sent entries which can fail alone.
    pub batched: BTreeSet<String>,
}

/// A round starts when the last one's environments are gone, so that what they had cached is fetched again.
const LONGEST_ROUND: Millis = 90 * MINUTE;
/// What is parked in the first round is then still in a queue of four days when the long outage ends.
const ALL_ROUNDS: Millis = 23 * HOUR;

/// A scenario's faults, and the times at which a full batch is sent.
pub(super) struct Rounds {
    pub faults: Vec<Tree>,
    pub starts: Vec<Millis>,
}

impl Survey {
    pub(super) fn is_written(&self, place: &str) -> bool {
        self.writes.iter().any(|(_, it)| it == place)
    }

    /// One round with no fault, one for each way in which each call can fail, and then three days without the `sinks`.
    /// Failing all at once would park the events before most of the code is reached.
    pub(super) fn rounds<'a>(
        &self,
        dependencies: &[String],
        sinks: impl Iterator<Item = &'a String>,
    ) -> Rounds {
        // An SDK may retry an outage until the time-out, which hides what the code does with an error. It does not retry a denial.
        let (denied, send) = (("as", "denied"), ("calls", "send"));
        let mut short: Vec<(_, _, Vec<_>)> = Vec::new();
        let read = dependencies.iter().filter(|it| self.read.contains(*it));
        short.extend(read.map(|place| ("outage", place, vec![("calls", "receive"), denied])));
        let written: BTreeSet<_> = self.writes.iter().map(|(_, place)| place).collect();
        for &place in &written {
            short.extend([("outage", place, vec![send, denied]), ("throttle", place, vec![send])]);
            let is_tried_at_the_end = written.len() == 1 && dependencies.contains(place);
            short.extend((!is_tried_at_the_end).then(|| ("outage", place, vec![send])));
            short.extend(
                self.batched
                    .contains(place)
                    .then(|| ("partial_failure", place, vec![("share", "50%")])),
            );
        }
        // A place that is not called when nothing fails may be where the code parks events, which must last there too.
        let sinks: Vec<_> = sinks.collect();
        let may_park =
            dependencies.iter().any(|it| !sinks.contains(&it) && !self.read.contains(it));
        let count = short.len() as u64 + 1 + u64::from(may_park);
        let round = LONGEST_ROUND.min(ALL_ROUNDS / count / MINUTE * MINUTE).max(4 * MINUTE);
        let fault = |kind, place: &String, keys: &[(&str, &str)], at, length: String| {
            let keys = keys.iter().map(|(key, value)| (*key, word(value)));
            let window = [("at", word(spell(at))), ("for", word(length))];
            let mut fault = Tree::default();
            fault.put(
                kind,
                map([("target", word(place))].into_iter().chain(keys).chain(window)),
                "",
            );
            fault
        };
        let down =
            sinks.iter().map(|place| fault("outage", place, &[send], count * round, "3d".into()));
        let denied_for_long = written
            .iter()
            .filter(|_| may_park)
            .map(|place| fault("outage", place, &[send, denied], (count - 1) * round, "3d".into()));
        // Where two overlap, the first one's error is given.
        let long = down.chain(denied_for_long);
        let short = short.iter().zip(1..).map(|((kind, place, keys), number)| {
            fault(kind, place, keys, number * round, spell((round / 9 / MINUTE).max(1) * MINUTE))
        });
        Rounds {
            faults: long.chain(short).collect(),
            starts: (0..=count).map(|it| it * round).collect(),
        }
    }
}
