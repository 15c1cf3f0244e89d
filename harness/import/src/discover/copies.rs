//! Stacks that are copies of one another for several environments, as their files' names show:
//! `envs/prod` beside `envs/dev`, or `Shop-PROD.template.json` beside `Shop-CODE.template.json`.

use std::collections::HashSet;

use crate::choice::names::{is_a_region, is_lesser, is_plain, is_production, is_usual, word_spans};
use crate::stack::Stack;

/// A stack's environment, and what it has in common with its copies, like `envs/*/queues`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Copy {
    pub family: String,
    pub environment: String,
}

/// Whether most of the resources of `one` and `other` have the same ids.
fn is_alike(one: &Stack, other: &Stack) -> bool {
    let [one, other] =
        [one, other].map(|it| it.resources.iter().map(|it| &it.key.id).collect::<HashSet<_>>());
    2 * one.intersection(&other).count() > one.len().max(other.len())
}

/// What `name` has in place of the environment, between `before` and `after`.
fn between<'a>(name: &'a str, before: &str, after: &str) -> Option<&'a str> {
    name.strip_prefix(before)?.strip_suffix(after).filter(|it| !it.is_empty() && !it.contains('/'))
}

/// The stretches of `name` that may be its environment: a word of a folder's or a file's name, or all of that name.
fn candidates(name: &str) -> Vec<(&str, &str, &str)> {
    let mut spans = Vec::new();
    for word in word_spans(name).filter(|it| is_usual(&name[it.clone()])) {
        // In `live/dev`, `live` is only the folder of all that is deployed.
        if name[word.clone()].eq_ignore_ascii_case("live") && is_usual(&name[word.end..]) {
            continue;
        }
        let start = name[..word.start].rfind('/').map_or(0, |it| it + 1);
        let end = name[word.end..].find('/').map_or(name.len(), |it| word.end + it);
        spans.extend(
            Some(start..end).filter(|it| is_plain(&name[it.clone()])).into_iter().chain([word]),
        );
    }
    spans.sort_by_key(|it| (!is_production(&name[it.clone()]), it.len()));
    spans.into_iter().map(|it| (&name[..it.start], &name[it.clone()], &name[it.end..])).collect()
}

/// For each of `stacks`, the environment that it is a copy for, if it is one.
pub(super) fn of(stacks: &[&Stack]) -> Vec<Option<Copy>> {
    let made = |stack: &&Stack| {
        stack.made_for.clone().map(|(family, environment)| Copy { family, environment })
    };
    let mut copies: Vec<_> = stacks.iter().map(made).collect();
    // The folders that hold one environment, each as what comes before that one's name, and the name.
    let mut folders = Vec::new();
    let mut order: Vec<_> = (0..stacks.len()).collect();
    order.sort_by_key(|it| !is_production(&stacks[*it].name));
    for index in order {
        let stack = stacks[index];
        for (before, own, after) in candidates(&stack.name) {
            let is_folder = (before.is_empty() || before.ends_with('/'))
                && (after.is_empty() || after.starts_with('/'));
            // Inside a longer name, `live` may be any word, as in `live-chat` beside `test-chat`.
            let is_certain = is_folder || !own.eq_ignore_ascii_case("live");
            let is_copy = |(other, name): &(usize, &str)| {
                let by_resources =
                    || (is_production(own) || is_plain(name)) && is_alike(stack, stacks[*other]);
                copies[*other].is_none()
                    && (*other == index || is_certain && is_plain(name) || by_resources())
            };
            let named = stacks
                .iter()
                .enumerate()
                .filter_map(|(at, it)| Some((at, between(&it.name, before, after)?)));
            let family: Vec<_> = named.filter(is_copy).collect();
            if copies[index].is_some() || family.len() < 2 && !(is_folder && is_production(own)) {
                continue;
            }
            for (member, name) in family {
                copies[member] =
                    Some(Copy { family: format!("{before}*{after}"), environment: name.into() });
                folders
                    .extend((after.is_empty() || after.starts_with('/')).then_some((before, name)));
            }
        }
    }
    for (stack, copy) in stacks.iter().zip(&mut copies).filter(|(_, copy)| copy.is_none()) {
        *copy = folders.iter().find_map(|(before, name)| {
            let after = stack
                .name
                .strip_prefix(before)?
                .strip_prefix(name)
                .filter(|it| it.starts_with('/'))?;
            Some(Copy { family: format!("{before}*{after}"), environment: name.to_string() })
        });
    }
    for index in 0..stacks.len() {
        copies[index] = in_another_tree(index, stacks, &copies).or(copies[index].take());
    }
    copies
}

/// The stack at `index` as a copy of a production whose path differs in its account or its region too, as
/// `non-prod/us-east-1/qa/queues` does from `prod/eu-west-1/queues`.
fn in_another_tree(index: usize, stacks: &[&Stack], copies: &[Option<Copy>]) -> Option<Copy> {
    let (stack, own) = (stacks[index], &copies[index]);
    let environment = stack.name.rsplit('/').find(|it| is_plain(it) && is_lesser(it))?;
    let productions = stacks.iter().zip(copies).filter_map(|(stack, copy)| {
        Some((stack, copy.as_ref().filter(|it| is_production(&it.environment))?))
    });
    let has_one = |own: &Copy| productions.clone().any(|(_, it)| it.family == own.family);
    if is_production(&stack.name) || own.as_ref().is_some_and(has_one) {
        return None;
    }
    let bare = |name: &str| {
        let steps = name.split('/').filter(|it| !is_usual(it) && !is_a_region(it));
        steps.collect::<Vec<_>>().join("/")
    };
    let (_, production) = productions
        .clone()
        .find(|(it, _)| bare(&it.name) == bare(&stack.name) && is_alike(stack, it))?;
    Some(Copy { family: production.family.clone(), environment: environment.into() })
}
