//! One kind of write that the control made, and whether another write is of that kind.

use std::collections::{BTreeMap, BTreeSet};

use super::writings::Writing;
use crate::facts::{Aspect, Mark, Trait};
use crate::text::listed;

/// What all the control's writes of one kind had in common.
#[derive(Clone, Debug)]
pub(super) struct Variant {
    pub mark: Mark,
    /// Whether its keys have words that were made up for each, which its form leaves out.
    pub has_noise: bool,
    pub rivals: Vec<Rival>,
}

/// Another write of the same event and the same form, such as a claim that the finished item replaces.
#[derive(Clone, Debug)]
pub(super) struct Rival {
    pub traits: BTreeSet<Trait>,
    /// Those of them that no write of the variant itself has had.
    pub own: BTreeSet<Trait>,
}

/// How well a write does for a part of a footprint, the worst first. Each `String` says how it differs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    No(String),
    Unsure(String),
    Yes,
}

/// A form as a person would write it: `orders/{id}/json`.
pub(super) fn spell(form: &[String]) -> String {
    format!("`{}`", form.join(" "))
}

fn spell_traits<'a>(traits: impl Iterator<Item = &'a Trait>) -> String {
    // The most exact thing that is missing says it all for its field.
    let fields: BTreeMap<_, _> = traits.map(|(name, aspect)| (name, aspect)).collect();
    listed(fields.into_iter().take(3).map(|(name, aspect)| match aspect {
        Aspect::Word(value) | Aspect::Number(value) => format!("`{name}: {value}`"),
        Aspect::Exists | Aspect::IsFilled => format!("`{name}`"),
    }))
}

impl Variant {
    /// `vocabulary` has the words that the control used in more than one key.
    pub fn has_form_of(&self, mark: &Mark, vocabulary: &BTreeSet<String>) -> bool {
        let is_kept = |word: &&String| !self.has_noise || vocabulary.contains(*word);
        mark.form.iter().filter(is_kept).eq(&self.mark.form)
            && mark.has_error_key == self.mark.has_error_key
    }

    /// Why `mark` is not about its event in the way that this is, if it is not.
    pub fn absence(&self, mark: &Mark) -> Option<&'static str> {
        let id_at = &self.mark.id_at;
        if mark.is_empty && !self.mark.is_empty {
            Some("it is empty")
        } else if mark.id_at.is_disjoint(id_at) && !mark.others_at.is_disjoint(id_at) {
            Some("its body is about another event")
        } else if mark.id_at.is_empty() && !id_at.is_empty() {
            Some("its body does not have the event's id")
        } else {
            None
        }
    }

    /// Keeps only what `mark` has too.
    pub fn narrow(&mut self, mark: &Mark, is_trusted: bool) {
        self.mark.traits.retain(|it| mark.traits.contains(it));
        if is_trusted {
            self.rivals.iter_mut().for_each(|it| it.own.retain(|it| !mark.traits.contains(it)));
            self.mark.values.retain(|value| mark.values.contains(value));
        }
    }

    /// For a write that has this form.
    pub fn fit(&self, writing: &Writing) -> Fit {
        let (ours, mark) = (&self.mark, &writing.mark);
        let lost_values: Vec<_> = ours.values.difference(&mark.values).take(3).collect();
        let lost_traits = || ours.traits.difference(&mark.traits);
        let lacks = || format!("it lacks {}", spell_traits(lost_traits()));
        let is_bare = ours.values.is_empty();
        // A number may be a count of tries, and a field may be optional.
        let has_changed = lost_traits().any(|(name, aspect)| match aspect {
            Aspect::Number(_) => false,
            Aspect::Word(_) => true,
            Aspect::IsFilled => is_bare || mark.traits.contains(&(name.clone(), Aspect::Exists)),
            Aspect::Exists => is_bare,
        });
        let has_lost_field = lost_traits().any(|(_, aspect)| *aspect == Aspect::Exists);
        let is_new_error = mark.has_error_body && !ours.has_error_body;
        if let Some(why) = self.absence(mark) {
            Fit::No(why.into())
        } else if !lost_values.is_empty() {
            Fit::No(format!("it lacks {}", listed(lost_values.iter().map(|it| format!("`{it}`")))))
        } else if let Some(rival) = self.rivals.iter().find(|it| self.is_more_like(it, mark)) {
            Fit::No(match lost_traits().next() {
                Some(_) => lacks(),
                None => {
                    format!("it still has {}", spell_traits(rival.own.intersection(&mark.traits)))
                }
            })
        } else if is_new_error && (has_changed || has_lost_field) {
            Fit::No(format!("it tells of an error, and {}", lacks()))
        } else if is_new_error && (is_bare || writing.follows_failure) {
            Fit::Unsure("it tells of an error".into())
        } else if has_changed && writing.follows_failure_elsewhere {
            Fit::Unsure(format!("it followed a failed call, and {}", lacks()))
        } else {
            Fit::Yes
        }
    }

    /// Whether `mark` has what sets `rival` apart from this, and nothing of what sets this apart.
    fn is_more_like(&self, rival: &Rival, mark: &Mark) -> bool {
        let ours = &self.mark.traits - &rival.traits;
        let has_theirs = !rival.own.is_disjoint(&mark.traits);
        ours.is_disjoint(&mark.traits) && (has_theirs || (rival.own.is_empty() && !ours.is_empty()))
    }
}
