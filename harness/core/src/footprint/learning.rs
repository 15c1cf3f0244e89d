//! The footprints that a control has left, for each sink and each kind of event.
//!
//! The first event of a kind gives a footprint's parts. Each later one may only make it more lenient: it
//! narrows a part to what they share, shows another way to write it, or shows that it is not needed.
//! So code whose writes vary is not failed for that.

use std::collections::{BTreeMap, BTreeSet};

use super::nameless::nameless;
use super::variant::{Rival, Variant};
use super::writings::{Standing, Writing, Writings, writings};
use crate::facts::{EventId, Fact, Mark};
use crate::pipeline::{ActorId, Target};
use crate::time::Millis;
use crate::workload::Kind;

/// With fewer writes than this, a word that is in only one key may still be no accident.
const FEWEST_FOR_NOISE: usize = 6;

/// How an event of a control was sent, from what shows its footprint best to what shows it worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pace {
    Alone,
    AsWritten,
    /// With many others at once. Code that mixes up a batch must not be learnt from.
    InBurst,
}

/// One run of a control.
pub struct Sampled<'a> {
    pub facts: &'a [(Millis, Fact)],
    /// Each event's kind, as the drill itself numbers them, and its pace.
    pub describe: &'a dyn Fn(EventId) -> (Kind, Pace),
}

/// One of the writes that make up a delivery.
#[derive(Debug)]
pub(super) struct Part {
    /// Any one of these will do.
    pub variants: Vec<Variant>,
    /// How many items or objects of this sort an event has.
    pub count: usize,
    pub is_required: bool,
}

impl Part {
    /// Whether it has only the event's id, as a lock, a notice or a line of an audit does.
    pub fn is_bare(&self) -> bool {
        self.variants.iter().all(|variant| variant.mark.values.is_empty())
    }
}

/// What a control has shown.
#[derive(Debug, Default)]
pub struct Footprints {
    pub(super) parts: BTreeMap<(Target, Kind), Vec<Part>>,
    /// The words that were in more than one key.
    pub(super) vocabulary: BTreeSet<String>,
    /// Where all that was written of some kind of event looked like an error, with the form of its key.
    pub(super) only_errors: BTreeMap<Target, Vec<String>>,
    pub(super) writers: BTreeSet<ActorId>,
    /// Where a kind of event came with writes that name no event.
    pub(super) nameless: BTreeSet<(Target, Kind)>,
    /// Where events were added to an item or an object that went on holding earlier ones.
    pub(super) collections: BTreeSet<Target>,
}

impl Footprints {
    /// At a sink that `checks_fields`, the user has said what a delivery is, so none is taken for an error.
    pub fn learn(runs: &[Sampled<'_>], checks_fields: impl Fn(Target) -> bool) -> Self {
        let mut examples = Vec::new();
        let (mut with_nameless, mut collections) = (BTreeSet::new(), BTreeSet::new());
        for run in runs {
            let made = nameless(run.facts).made.into_iter();
            with_nameless.extend(made.map(|(to, event)| (to, (run.describe)(event).0)));
            let each = writings(run.facts);
            collections.extend(with_collections(&each));
            let each = each.into_iter();
            examples.extend(each.map(|((to, event), its)| (to, (run.describe)(event), its)));
        }
        examples.sort_by_key(|(_, (_, pace), _)| *pace);
        let all = || examples.iter().flat_map(|(.., writings)| writings);
        let mut learnt = Self {
            vocabulary: vocabulary(all()),
            writers: all().filter_map(|writing| writing.actor).collect(),
            nameless: with_nameless,
            collections,
            ..Self::default()
        };
        let mut erring = BTreeMap::new();
        for (to, (kind, pace), writings) in &examples {
            let is_error = |it: &&Writing| {
                !checks_fields(*to) && (it.mark.tells_of_error() || it.follows_mistake)
            };
            let (errors, sound): (Vec<_>, Vec<_>) = writings.iter().partition(is_error);
            erring.extend(errors.first().map(|error| ((*to, *kind), error.mark.form.clone())));
            let own = essential(&sound);
            if !own.is_empty() {
                let parts = learnt.parts.entry((*to, *kind)).or_default();
                Learner { parts, vocabulary: &learnt.vocabulary, all: &sound }.take(&own, *pace);
            }
        }
        erring.retain(|key, _| !learnt.parts.contains_key(key));
        learnt.only_errors = erring.into_iter().map(|((to, _), form)| (to, form)).collect();
        learnt.parts.values_mut().for_each(merge_twins);
        learnt
    }

    /// Whether `actor` wrote to any sink.
    pub fn has_writer(&self, actor: ActorId) -> bool {
        self.writers.contains(&actor)
    }
}

/// The sinks at which one key has come to hold events that were first written at different times.
fn with_collections(writings: &Writings) -> BTreeSet<Target> {
    let mut first_times = BTreeMap::<_, BTreeSet<Millis>>::new();
    for ((to, _), own) in writings {
        let is_held = |it: &&Writing| it.mark.is_stored && !it.is_replaced;
        for writing in own.iter().filter(is_held).filter(|it| it.standing == Standing::Stands) {
            let first = own.iter().find(|it| it.key == writing.key).unwrap_or(writing);
            first_times.entry((*to, writing.key)).or_default().insert(first.at);
        }
    }
    first_times.into_iter().filter(|(_, times)| times.len() > 1).map(|((to, _), _)| to).collect()
}

fn vocabulary<'a>(writings: impl Iterator<Item = &'a Writing>) -> BTreeSet<String> {
    let keys: BTreeMap<_, _> = writings.map(|it| ((it.key, &it.mark.form), it.fact)).collect();
    let mut uses = BTreeMap::<&String, usize>::new();
    keys.keys().flat_map(|(_, form)| *form).for_each(|word| *uses.entry(word).or_default() += 1);
    // A key that many events share has no made-up word in it.
    let has_noise = keys.len() >= FEWEST_FOR_NOISE
        && uses.values().filter(|n| **n == 1).count() * 2 >= keys.len();
    uses.into_iter()
        .filter(|(_, count)| *count > 1 || !has_noise)
        .map(|(it, _)| it.clone())
        .collect()
}

/// Of one event's writes, those that stand at the end, without those that only name it or announce it.
fn essential<'a>(writings: &[&'a Writing]) -> Vec<&'a Writing> {
    let standing = || writings.iter().copied().filter(|it| it.standing == Standing::Stands);
    let outdoes = |one: &Mark, other: &Mark| {
        let is_mention =
            other.id_at.is_disjoint(&one.id_at) && !other.others_at.is_disjoint(&one.id_at);
        let says_less =
            !other.is_stored && other.values.is_subset(&one.values) && other.values != one.values;
        one.form == other.form
            && (says_less || is_mention && one.others_at.is_disjoint(&other.id_at))
    };
    let is_outdone = |it: &Writing| standing().any(|other| outdoes(&other.mark, &it.mark));
    standing().filter(|writing| !is_outdone(writing)).collect()
}

/// Two requests that differed only by chance are one that was made twice.
fn merge_twins(parts: &mut Vec<Part>) {
    for mut part in std::mem::take(parts) {
        let essence = |part: &Part| {
            let mark = &part.variants[0].mark;
            (mark.form.clone(), mark.values.clone(), mark.traits.clone())
        };
        match parts.iter_mut().find(|known| essence(known) == essence(&part)) {
            Some(twin)
                if part.variants[0].mark.is_stored && part.is_required && twin.is_required =>
            {
                twin.count += part.count;
            }
            Some(twin) => twin.variants.append(&mut part.variants),
            None => parts.push(part),
        }
    }
}

struct Learner<'a> {
    parts: &'a mut Vec<Part>,
    vocabulary: &'a BTreeSet<String>,
    /// All the writes of the event that is being learnt from.
    all: &'a [&'a Writing],
}

impl Learner<'_> {
    fn variant(&self, mark: &Mark) -> Variant {
        let form: Vec<String> =
            mark.form.iter().filter(|it| self.vocabulary.contains(*it)).cloned().collect();
        let rivals = self.all.iter().filter(|it| it.mark.form == mark.form && *it.mark != *mark);
        Variant {
            has_noise: form.len() < mark.form.len(),
            mark: Mark { form, ..mark.clone() },
            rivals: rivals
                .map(|it| Rival {
                    traits: it.mark.traits.clone(),
                    own: &it.mark.traits - &mark.traits,
                })
                .collect(),
        }
    }

    fn add_parts(&mut self, marks: &[&Mark], is_required: bool) {
        let variants: Vec<Variant> = marks.iter().map(|mark| self.variant(mark)).collect();
        self.parts.extend(variants.into_iter().map(|it| Part {
            variants: vec![it],
            count: 1,
            is_required,
        }));
    }

    /// Learns from one event's essential writes.
    fn take(&mut self, writings: &[&Writing], pace: Pace) {
        let marks: Vec<&Mark> = writings.iter().map(|writing| &*writing.mark).collect();
        if self.parts.is_empty() {
            return self.add_parts(&marks, true);
        }
        let is_trusted = pace != Pace::InBurst;
        let (mut is_seen, mut novel) = (vec![false; self.parts.len()], Vec::new());
        for mark in marks {
            match self.closest(mark, &is_seen) {
                Some((part, variant)) => {
                    is_seen[part] = true;
                    self.parts[part].variants[variant].narrow(mark, is_trusted);
                }
                None if self.is_novel(mark) => novel.push(mark),
                None => {}
            }
        }
        let variants: Vec<Variant> = novel.iter().map(|mark| self.variant(mark)).collect();
        let has_left_any = is_seen.contains(&true);
        let mut is_substitute = false;
        let parts = self.parts.iter_mut().zip(is_seen);
        for (part, _) in parts.filter(|(part, is_seen)| part.is_required && !is_seen) {
            is_substitute = true;
            part.variants.extend(variants.iter().cloned());
            part.is_required = !(variants.is_empty() && has_left_any && is_trusted);
        }
        if !is_substitute {
            self.add_parts(&novel, false);
        }
    }

    /// The part and the variant that `mark` is one more case of.
    fn closest(&self, mark: &Mark, is_seen: &[bool]) -> Option<(usize, usize)> {
        let parts = self.parts.iter().enumerate();
        let all =
            parts.flat_map(|(part, it)| (0..).zip(&it.variants).map(move |(n, it)| (part, n, it)));
        let is_alike = |variant: &Variant| {
            let id_at = &variant.mark.id_at;
            variant.has_form_of(mark, self.vocabulary)
                && variant.absence(mark).is_none()
                && (id_at.is_empty() || !id_at.is_disjoint(&mark.id_at))
        };
        let distance = |part: usize, Variant { mark: known, .. }: &Variant| {
            let values = known.values.symmetric_difference(&mark.values).count();
            (is_seen[part], values, known.traits.symmetric_difference(&mark.traits).count())
        };
        let alike = all.filter(|(.., variant)| is_alike(variant));
        alike
            .min_by_key(|(part, _, variant)| distance(*part, variant))
            .map(|(part, n, _)| (part, n))
    }

    /// Whether `mark` is another way to write the event, and not a known write that has gone wrong.
    fn is_novel(&self, mark: &Mark) -> bool {
        let mut known = self.parts.iter().flat_map(|part| &part.variants);
        !known.any(|it| it.has_form_of(mark, self.vocabulary) && it.absence(mark).is_some())
    }
}
