//! A drill's facts, rewritten so that only the writes that leave an event's footprint deliver it.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::smallvec;

use super::learning::{Footprints, Part};
use super::nameless::nameless;
use super::variant::{Fit, spell};
use super::writings::{Standing, Writing, writings};
use crate::facts::{Contact, EventId, Fact, Refusal};
use crate::pipeline::{Pipeline, Target};
use crate::time::Millis;
use crate::workload::Workload;

/// What [`revise`] has found, beside its changes to the facts.
#[derive(Debug, Default)]
pub struct Revision {
    pub compared: BTreeSet<Target>,
    /// For each sink at which the drill cannot tell, what it saw.
    pub doubts: BTreeMap<Target, String>,
    /// The sinks at which some kind of event leaves only writes with no id, even with no fault.
    pub unseen: BTreeSet<Target>,
}

/// How one event's writes to one sink measure up to one footprint.
struct Comparison<'a> {
    parts: &'a [Part],
    /// For each write, how well it fits, and which part if any.
    fits: Vec<(Fit, Option<usize>)>,
    /// For each part, the keys that stand and fit it.
    keys: Vec<BTreeSet<u64>>,
}

impl<'a> Comparison<'a> {
    fn new(
        parts: &'a [Part],
        vocabulary: &BTreeSet<String>,
        writings: &[Writing],
        checks_fields: bool,
    ) -> Self {
        let mut this = Self { parts, fits: Vec::new(), keys: vec![BTreeSet::new(); parts.len()] };
        for writing in writings {
            let of_part = |(index, part): (usize, &Part)| {
                let alike =
                    part.variants.iter().filter(|it| it.has_form_of(&writing.mark, vocabulary));
                let fit = alike.map(|variant| variant.fit(writing)).max()?;
                Some((fit, part.is_required && !this.has(index), index))
            };
            let best = parts
                .iter()
                .enumerate()
                .rev()
                .filter_map(of_part)
                .max_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
            let (fit, part) =
                best.map_or_else(|| this.stranger(writing), |(fit, _, part)| (fit, Some(part)));
            let fit = if checks_fields && matches!(fit, Fit::Unsure(_)) { Fit::Yes } else { fit };
            if let Some(part) =
                part.filter(|_| fit == Fit::Yes && writing.standing == Standing::Stands)
            {
                this.keys[part].insert(writing.key);
            }
            this.fits.push((fit, part));
        }
        this.discount_tries(writings);
        this
    }

    fn has(&self, part: usize) -> bool {
        self.keys[part].len() >= self.parts[part].count
    }

    fn lacking(&self) -> impl Iterator<Item = usize> {
        (0..self.parts.len()).filter(|part| self.parts[*part].is_required && !self.has(*part))
    }

    /// Whether `part` has only the event's id, while another has its values.
    fn is_minor(&self, part: usize) -> bool {
        self.parts[part].is_bare() && self.parts.iter().any(|it| it.is_required && !it.is_bare())
    }

    /// Takes the earlier ones of a minor part's surplus items for what they are: a record of each try.
    fn discount_tries(&mut self, writings: &[Writing]) {
        for part in (0..self.parts.len()).filter(|part| self.is_minor(*part)).collect::<Vec<_>>() {
            let mut kept = BTreeSet::new();
            for (writing, (fit, its)) in writings.iter().zip(&mut self.fits).rev() {
                if *its == Some(part) && *fit == Fit::Yes && writing.mark.is_stored {
                    kept.extend((kept.len() < self.parts[part].count).then_some(writing.key));
                    if !kept.contains(&writing.key) {
                        *fit = Fit::No("it has only the event's id".into());
                    }
                }
            }
        }
    }

    /// For a write of a form that the control never used. It may stand for a part whose values it has.
    fn stranger(&self, Writing { mark, .. }: &Writing) -> (Fit, Option<usize>) {
        let how = format!("with no fault, nothing is written to a key like {}", spell(&mark.form));
        let could_be = |part: &usize| {
            let mut variants = self.parts[*part].variants.iter();
            variants.any(|it| it.mark.values.is_subset(&mark.values) && it.absence(mark).is_none())
        };
        match self.lacking().chain(0..self.parts.len()).find(could_be) {
            Some(part) if !mark.has_error_key => (Fit::Unsure(how), Some(part)),
            _ => (Fit::No(how), None),
        }
    }

    /// Whether the event was delivered.
    fn verdict(&self, writings: &[Writing]) -> Fit {
        let standing =
            || self.fits.iter().zip(writings).filter(|(_, it)| it.standing == Standing::Stands);
        let unsure = standing().find(|((fit, _), _)| matches!(fit, Fit::Unsure(_)));
        let could_be = |part| {
            standing().any(|((fit, its), _)| matches!(fit, Fit::Unsure(_)) && *its == Some(part))
        };
        let missing = self.lacking().filter(|part| !could_be(*part));
        match (missing.min_by_key(|part| self.is_minor(*part)), unsure) {
            (Some(part), _) => {
                let form = &self.parts[part].variants[0].mark.form;
                let like = if form.is_empty() {
                    String::new()
                } else {
                    format!(" to a key like {}", spell(form))
                };
                let how = format!("with no fault there is one more write{like}");
                match self.is_minor(part) {
                    true => Fit::Unsure(format!("{how}, which has only the event's id")),
                    false => Fit::No(how),
                }
            }
            _ if self.lacking().next().is_none() && self.keys.iter().any(|it| !it.is_empty()) => {
                Fit::Yes
            }
            (None, Some(((fit, _), _))) => fit.clone(),
            (None, None) => Fit::No(String::new()),
        }
    }

    /// How many deliveries the rows of a server come to.
    fn deliveries(&self) -> u32 {
        let each = self.parts.iter().zip(&self.keys).map(|(part, keys)| keys.len() / part.count);
        each.max().unwrap_or(0).max(1) as u32
    }
}

/// Turns each write in `facts` that is no delivery into a call that delivers nothing. An event is delivered
/// if it has left a footprint of any of the `controls`. Writes with nothing to compare them to stay.
pub fn revise(
    facts: &mut [(Millis, Fact)],
    controls: &[&Footprints],
    (pipeline, workload): (&Pipeline, &Workload),
    checks_fields: impl Fn(Target) -> bool,
) -> Revision {
    let mut revision = Revision::default();
    let nameless = nameless(facts);
    let has_nameless =
        |to, event| controls.iter().any(|it| it.nameless.contains(&(to, workload.kind(event))));
    let has_parts =
        |to, event| controls.iter().any(|it| it.parts.contains_key(&(to, workload.kind(event))));
    let unseen =
        nameless.made.iter().filter(|(to, it)| has_nameless(*to, *it) && !has_parts(*to, *it));
    revision.unseen = unseen.map(|(to, _)| *to).filter(|to| pipeline.routes.is_sink(*to)).collect();
    for ((to, event), writings) in writings(facts) {
        // The built-in code always writes the whole event, even where no control gave it any to write.
        let is_built_in = |writing: &Writing| {
            writing.actor.is_some_and(|it| {
                !pipeline.own_code.contains(&it) && !controls.iter().any(|c| c.has_writer(it))
            })
        };
        let (trusted, writings): (Vec<_>, Vec<_>) = writings.into_iter().partition(is_built_in);
        let compare = |control: &'_ &Footprints| {
            let parts = control.parts.get(&(to, workload.kind(event)))?;
            let comparison =
                Comparison::new(parts, &control.vocabulary, &writings, checks_fields(to));
            Some((comparison.verdict(&writings), comparison.fits.clone(), comparison.deliveries()))
        };
        let Some((verdict, fits, deliveries)) =
            controls.iter().rev().filter_map(compare).max_by(|a, b| rank(&a.0).cmp(&rank(&b.0)))
        else {
            if let Some(form) = controls.iter().find_map(|control| control.only_errors.get(&to)) {
                let at =
                    if form.is_empty() { String::new() } else { format!(", at {},", spell(form)) };
                revision.doubts.insert(to, format!("even with no fault, what is written there{at} has a word such as \"error\" or \"failed\""));
            }
            continue;
        };
        revision.compared.insert(to);
        let verdict = match verdict {
            Fit::Unsure(_) if checks_fields(to) => Fit::Yes,
            Fit::Yes if nameless.missed.contains(&(to, event)) && has_nameless(to, event) && !checks_fields(to) => {
                Fit::Unsure("with no fault a write with no id comes with it, and such a call was refused and not made again".into())
            }
            verdict => verdict,
        };
        let is_collected = controls.iter().any(|control| control.collections.contains(&to));
        if let (Fit::Unsure(how), []) = (&verdict, &trusted[..]) {
            revision
                .doubts
                .entry(to)
                .or_insert(format!("a write of event {event} may or may not deliver it: {how}"));
        }
        for (writing, (fit, part)) in writings.iter().zip(fits) {
            let fact = &mut facts[writing.fact].1;
            if is_collected && writing.is_replaced {
                disown_key(fact);
            }
            match (&verdict, fit) {
                _ if writing.actor.is_none() => recount(fact, event, &verdict, deliveries),
                (_, Fit::No(how)) | (Fit::Yes, Fit::Unsure(how)) => {
                    demote(fact, Contact::Trace, &how)
                }
                // The ledger sees for itself that this was deleted.
                _ if writing.standing == Standing::Erased => {}
                (Fit::No(how), _) => demote(fact, Contact::Partial, how),
                (_, _) => tell_apart(fact, part.filter(|_| !writing.mark.is_stored)),
            }
        }
    }
    revision
}

fn rank(fit: &Fit) -> u8 {
    match fit {
        Fit::No(_) => 0,
        Fit::Unsure(_) => 1,
        Fit::Yes => 2,
    }
}

fn demote(fact: &mut Fact, contact: Contact, how: &str) {
    let Fact::Wrote { event, by, to, how: write, .. } = *fact else { return };
    let events = smallvec![event];
    *fact = if write == crate::facts::Write::Absorbed {
        Fact::Refused {
            events,
            by,
            to,
            why: Refusal::ConditionFailed,
            inside_reply: false,
            error: None,
        }
    } else {
        Fact::Called { events, by, to, contact, error: (!how.is_empty()).then(|| how.into()) }
    };
}

/// Where events are added to what a key holds, one that replaces another is no upsert but a lost update.
fn disown_key(fact: &mut Fact) {
    if let Fact::Wrote { mark: Some(mark), .. } = fact {
        std::sync::Arc::make_mut(mark).has_own_key = false;
    }
}

/// Two requests to one path are no duplicate if they are different parts of one delivery.
fn tell_apart(fact: &mut Fact, part: Option<usize>) {
    if let (Fact::Wrote { key, .. }, Some(part)) = (fact, part) {
        *key ^= part as u64;
    }
}

fn recount(fact: &mut Fact, event: EventId, verdict: &Fit, deliveries: u32) {
    let Fact::Listed { rows, .. } = fact else { return };
    if let Ok(index) = rows.binary_search_by_key(&event, |(event, _)| *event) {
        match verdict {
            Fit::No(_) => drop(rows.remove(index)),
            _ => rows[index].1 = deliveries,
        }
    }
}
