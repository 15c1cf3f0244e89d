//! One try at an event that the code accepts, and the tries that follow from what came of it.

use std::path::PathBuf;

use dlq_drill_core::scenario::tree::{Tree, map, word};
use dlq_drill_core::scenario::{Scenario, plausible};
use dlq_drill_core::time::spell;

use super::learn::first_invocation;
use super::probe::{Probed, Sight};
use super::shape::{Form, Ids, Mend};

/// A field with such a word in its name, if it is there at all, is likely to make the code skip the event or ask for more.
const BEST_LEFT_OUT: &str = "error errors err exception failed failure fault test skip dry ignore deleted cancelled canceled \
                             next cursor more marker retry attempts duplicate warmup warmer ping";

pub(super) fn is_best_left_out(at: &str) -> bool {
    let name = at.rsplit('/').next().unwrap_or_default();
    let is_listed = |word: &String| BEST_LEFT_OUT.split_whitespace().any(|it| it == word);
    // S3's test event is known by `Event`.
    name == "Event" || plausible::words(name).iter().any(is_listed)
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Sample {
    MadeUp(Ids),
    /// The event with this `number` in a file. Its id is at the first of the pointers, and the others are still to be tried.
    Saved {
        file: PathBuf,
        number: usize,
        ids: Vec<String>,
    },
    /// A file that is put in a bucket.
    Object(PathBuf),
    /// The `body` that `dlq-drill.yaml` has.
    Given,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Guess {
    pub sample: Sample,
    pub mends: Vec<Mend>,
    /// How many such events are sent, each to an invocation of its own.
    pub count: u32,
}

impl Guess {
    pub fn of(sample: Sample) -> Self {
        Self { sample, mends: Vec::new(), count: 1 }
    }

    pub fn is_made_up(&self) -> bool {
        matches!(self.sample, Sample::MadeUp(_))
    }

    /// It with those of `more` that can apply to its sample.
    pub fn with(&self, more: impl IntoIterator<Item = Mend>) -> Self {
        let more = more.into_iter().filter(|it| self.is_made_up() || !it.at().starts_with("event"));
        Self {
            sample: self.sample.clone(),
            mends: self.mends.iter().cloned().chain(more).collect(),
            count: self.count,
        }
    }

    /// `tree`, which has one of its events, with all of them. One comes when the last is done with, whatever `scenario` waits for.
    pub fn in_turn(&self, mut tree: Tree, scenario: &Scenario) -> Tree {
        if self.count > 1 {
            let length = spell(u64::from(self.count) * first_invocation(scenario));
            let mut events = Tree::from(tree.root.items("events")[0].clone());
            events.overlay(&map([("count", word(self.count)), ("for", word(length))]).root);
            tree.put("events", Tree::from_iter([events.on_own_line()]), "");
        }
        tree
    }

    /// The same event with its id elsewhere, for code that passed on none.
    pub fn with_other_id(&self) -> Option<Self> {
        let sample = match &self.sample {
            Sample::MadeUp(Ids::WhereNamed) => Sample::MadeUp(Ids::Everywhere),
            Sample::Saved { file, number, ids } if ids.len() > 1 => {
                Sample::Saved { file: file.clone(), number: *number, ids: ids[1..].into() }
            }
            _ => return None,
        };
        Some(Self { sample, ..self.clone() })
    }

    /// One with each field that the code asked for and that may well make it skip the event.
    pub fn with_each_flag(&self, probed: &Probed) -> Vec<Self> {
        let flags = probed.sights.iter().filter_map(|it| match it {
            Sight::Asks { at, form }
                if at.starts_with("event") && is_best_left_out(at) && !at.ends_with("/Event") =>
            {
                Some(Mend::Form { at: at.clone(), form: *form })
            }
            _ => None,
        });
        let has_one = self.mends.iter().any(|it| is_best_left_out(it.at()));
        flags.filter(|_| !has_one).map(|it| self.with([it])).collect()
    }

    /// Those that may take the code down another branch: one with all the fields that it asked for, and one for each
    /// value that it compared a field with, the last first. Only parts whose way starts with one of `within` are changed.
    pub fn variants(&self, probed: &Probed, within: &[&str]) -> Vec<Self> {
        let is_wanted =
            |at: &str| within.iter().any(|it| at.starts_with(it)) && !is_best_left_out(at);
        let asked = probed.sights.iter().filter_map(|it| match it {
            Sight::Asks { at, form } if is_wanted(at) => {
                Some(Mend::Form { at: at.clone(), form: *form })
            }
            _ => None,
        });
        let asked: Vec<_> = asked.collect();
        let compared = probed.sights.iter().filter_map(|it| match it {
            Sight::Compares { at, value } if is_wanted(at) => {
                Some(Mend::Value { at: at.clone(), value: value.clone() })
            }
            _ => None,
        });
        let mut compared: Vec<_> = compared.collect();
        let order: Vec<_> = compared.iter().map(|it| it.at().to_string()).collect();
        compared.sort_by_key(|it| std::cmp::Reverse(order.iter().position(|at| at == it.at())));
        // Code that takes several shapes of event asks for the envelope of each, and can use only one.
        let is_an_envelope = |it: &Mend| {
            ["/Records", "/Message", "/detail", "/body", "/awslogs"]
                .iter()
                .any(|end| it.at().ends_with(end))
        };
        let (envelopes, plain): (Vec<_>, Vec<_>) = asked.into_iter().partition(is_an_envelope);
        let fuller = [plain]
            .into_iter()
            .chain(envelopes.into_iter().map(|it| vec![it]))
            .filter(|it| !it.is_empty());
        fuller.chain(compared.into_iter().map(|it| vec![it])).map(|it| self.with(it)).collect()
    }
}

/// The fields of every made-up event: an id, and a value by which a whole copy is told from a note of that id.
pub(super) fn plain_event() -> Vec<Mend> {
    ["event/id", "event/note"].map(|at| Mend::Form { at: at.into(), form: Form::Text }).into()
}
