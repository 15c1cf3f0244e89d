//! What a run with no faults shows of a pipeline's code, and the faults that follow from it.

use std::collections::BTreeSet;

use dlq_drill_core::scenario::tree::{Tree, map, word};
use dlq_drill_core::time::{HOUR, MINUTE, Millis, SECOND, spell};

/// The calls that were made when every invocation succeeded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Survey {
    /// Each relay, with a place that it passed events on to.
    pub writes: BTreeSet<(String, String)>,
    /// The places that were written to beside those, with only an id or with none: locks, counters and notices.
    pub aside: BTreeSet<String>,
    /// The tables and the buckets that got only an id.
    pub id_only: BTreeSet<String>,
    /// Those of the sinks that could well be notices: chats, and places that got only the id.
    pub like_notices: BTreeSet<String>,
    /// Those of `aside` that got no id.
    pub blind: BTreeSet<String>,
    /// The places that were written to, in the order of their first writes.
    pub order: Vec<String>,
    pub read: BTreeSet<String>,
    /// The places that were sent entries which can fail alone.
    pub batched: BTreeSet<String>,
}

/// A round starts when the last one's environments are gone, so that what they had cached is fetched again.
const LONGEST_ROUND: Millis = 90 * MINUTE;
/// What is parked in the first round is then still in a queue of four days when the long outage ends.
const ALL_ROUNDS: Millis = 23 * HOUR;

/// How long after a round's batch its lone event comes. That is no usual visibility time-out, so their retries stay apart.
const LONE_EVENT_AFTER: Millis = 37 * SECOND;

/// A scenario's faults, and the keys of its entries of `events`.
pub(super) struct Rounds {
    pub faults: Vec<Tree>,
    pub events: Vec<Vec<(&'static str, Tree)>>,
}

/// A kind of fault, and its keys.
type Failing = (&'static str, &'static [(&'static str, &'static str)]);

// An SDK may retry an outage until the time-out, which hides what the code does with an error. It does not retry a denial.
const DOWN: Failing = ("outage", &[("calls", "send")]);
const DENIED: Failing = ("outage", &[("calls", "send"), ("as", "denied")]);
const THROTTLED: Failing = ("throttle", &[("calls", "send")]);
const ENTRIES_FAIL: Failing = ("partial_failure", &[("share", "50%")]);
const OF_READS: [Failing; 2] =
    [("outage", &[("calls", "receive")]), ("outage", &[("calls", "receive"), ("as", "denied")])];

impl Survey {
    pub fn is_written(&self, place: &str) -> bool {
        self.writes.iter().any(|(_, it)| it == place)
    }

    /// One round with no fault, one for each way in which each call can fail, and then three days without each of the `sinks`.
    /// Failing all at once would park the events before most of the code is reached.
    pub(super) fn rounds(&self, dependencies: &[String], mut sinks: Vec<&String>) -> Rounds {
        let read = dependencies.iter().filter(|it| self.read.contains(*it));
        let mut steps: Vec<_> = read.flat_map(|place| OF_READS.map(|it| (place, it))).collect();
        for place in
            self.writes.iter().map(|(_, it)| it).chain(&self.aside).collect::<BTreeSet<_>>()
        {
            steps.extend([(place, DENIED), (place, THROTTLED)]);
            steps.extend((!sinks.contains(&place)).then_some((place, DOWN)));
            steps.extend(self.batched.contains(place).then_some((place, ENTRIES_FAIL)));
        }
        let short = steps.len();
        // A place that is not called when nothing fails may be where the code parks events, which must last there too.
        let may_park = dependencies
            .iter()
            .any(|it| !sinks.contains(&it) && !self.read.contains(it) && !self.aside.contains(it));
        // The sink that is written last goes down first, since no event would get to it behind another's outage.
        sinks.sort_by_key(|sink| self.order.iter().position(|it| it == *sink));
        for place in sinks.into_iter().rev() {
            steps.extend((may_park && self.is_written(place)).then_some((place, DENIED)));
            steps.push((place, DOWN));
        }
        let count = steps.len() as u64;
        let round = LONGEST_ROUND.min(ALL_ROUNDS / count.max(1) / MINUTE * MINUTE).max(9 * MINUTE);
        let fault = |(index, (place, (kind, keys))): (usize, (&String, Failing))| {
            let length =
                if index < short { spell(round / 9 / MINUTE * MINUTE) } else { "3d".into() };
            let keys = keys.iter().map(|(key, value)| (*key, word(value)));
            let window = [("at", word(spell((index as u64 + 1) * round))), ("for", word(length))];
            let mut fault = Tree::default();
            fault.put(
                kind,
                map([("target", word(place))].into_iter().chain(keys).chain(window)),
                "",
            );
            fault
        };
        let batch = |number| vec![("count", word(10)), ("at", word(spell(number * round)))];
        // A batch may time out where one event would come to the code's own handling of an error.
        let lone = vec![
            ("count", word(count)),
            ("at", word(spell(round + LONE_EVENT_AFTER))),
            ("for", word(spell(count * round))),
        ];
        Rounds {
            // Where two overlap, the one that is listed first gives its error.
            faults: steps.into_iter().enumerate().rev().map(fault).collect(),
            events: (0..=count).map(batch).chain([lone]).collect(),
        }
    }
}
