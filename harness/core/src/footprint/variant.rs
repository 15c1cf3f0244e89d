//! One kind of write that the control made, and whether another write is of that kind.

use std::collections::BTreeSet;

use super::writings::Writing;
use crate::facts::{Mark, Trait};
use crate::text::listed;

/// What all the control's writes of one kind had in common.
#[derive(Clone, Debug)]
pub(super) struct Variant {
    pub mark: Mark,
    /// Whether its keys have words that were made up for each, which its form leaves out.
    pub has_noise: bool,
    /// The traits of the event's other writes of the same form, such as a claim that this one replaces.
    pub rivals: Vec<BTreeSet<Trait>>,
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
    listed(traits.take(3).map(|(name, word)| match word {
        Some(word) => format!("`{name}: {word}`"),
        None => format!("`{name}`"),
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
            self.mark.values.retain(|value| mark.values.contains(value));
        }
    }

    /// For a write that has this form.
    pub fn fit(&self, Writing { mark, follows_failure, .. }: &Writing) -> Fit {
        let ours = &self.mark;
        let lost_values: Vec<_> = ours.values.difference(&mark.values).take(3).collect();
        let lost_traits: Vec<&Trait> = ours.traits.difference(&mark.traits).collect();
        let lacks = || format!("it lacks {}", spell_traits(lost_traits.iter().copied()));
        let is_bare = ours.values.is_empty();
        let has_changed = lost_traits.iter().any(|(_, word)| word.is_some() || is_bare);
        let is_new_error = mark.has_error_body && !ours.has_error_body;
        if let Some(why) = self.absence(mark) {
            Fit::No(why.into())
        } else if !lost_values.is_empty() {
            Fit::No(format!("it lacks {}", listed(lost_values.iter().map(|it| format!("`{it}`")))))
        } else if self.rivals.iter().any(|rival| self.is_more_like(rival, mark)) {
            Fit::No(lacks())
        } else if is_new_error && has_changed {
            Fit::No(format!("it tells of an error, and {}", lacks()))
        } else if is_new_error && is_bare {
            Fit::Unsure("it tells of an error".into())
        } else if has_changed && *follows_failure {
            Fit::Unsure(format!("it followed a failed call, and {}", lacks()))
        } else {
            Fit::Yes
        }
    }

    /// Whether `mark` has what sets `rival` apart from this, and nothing of what sets this apart.
    fn is_more_like(&self, rival: &BTreeSet<Trait>, mark: &Mark) -> bool {
        let (ours, theirs) = (&self.mark.traits - rival, rival - &self.mark.traits);
        !ours.is_empty()
            && ours.is_disjoint(&mark.traits)
            && (theirs.is_empty() || !theirs.is_disjoint(&mark.traits))
    }
}
