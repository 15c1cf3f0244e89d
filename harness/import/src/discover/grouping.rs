//! Which stacks are deployed together, as which environment, and which of them decide the status.

use std::collections::{BTreeSet, HashMap};

use super::copies;
use crate::choice::names::{
    is_beside_production, is_lesser, is_production, is_production_itself, is_same, is_usual,
};
use crate::choice::{Choice, DEFAULT};
use crate::stack::{Skipped, Stack};

/// What a stack's paths count for in one environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It is judged in another environment, and is here only for the others to refer to.
    Context,
    Decides,
    /// It has a production too, which decides.
    Counted,
}

/// One stack as one of its environments.
#[derive(Clone, Debug)]
pub(super) struct Member {
    /// Its index among the stacks.
    pub stack: usize,
    /// What its other environments are known by too.
    pub family: String,
    pub choice: Choice,
    decides: bool,
    /// Whether it stands beside every environment that its family does not have.
    pub is_shared: bool,
    /// Whether the name is not from its own files.
    is_borrowed: bool,
}

/// The members that are deployed together, each by its index.
pub(super) struct Group {
    pub name: Option<String>,
    pub members: Vec<(usize, Role)>,
}

impl Member {
    fn is(&self, name: &str) -> bool {
        self.choice.name.as_deref().is_some_and(|own| is_same(own, name))
    }
}

/// The choices of a stack whose folder says that it is the `environment`.
fn in_folder(stack: &Stack, environment: &str) -> Vec<Choice> {
    let all = stack.choices.all();
    let (saved, named) = all.split_at(stack.choices.saved.len());
    let name = |it: &Choice| it.name.clone().unwrap_or_default();
    // The folder may have the values of other environments too, as when its files are links.
    let is_another =
        |it: &Choice| is_usual(&name(it)) && it.is_production() != is_production(environment);
    let mut own: Vec<_> = saved.iter().filter(|it| !is_another(it)).cloned().collect();
    if own.is_empty() {
        own.push(
            named
                .iter()
                .find(|it| is_same(&name(it), environment))
                .cloned()
                .unwrap_or_else(|| stack.choices.in_folder(environment)),
        );
    }
    let renamed = |it: Choice| match name(&it) {
        own if own == DEFAULT || is_same(&own, environment) => {
            Choice { name: Some(environment.into()), ..it }
        }
        own if is_usual(&own) => it,
        own => Choice { name: Some(format!("{environment}/{own}")), ..it },
    };
    own.into_iter().map(renamed).collect()
}

/// Every environment of each of `stacks`, from their first readings. `wanted` is the one that the user asks for.
pub(super) fn members(stacks: &[&Stack], wanted: Option<&str>) -> Vec<Member> {
    let copies = copies::of(stacks);
    let mut members = Vec::new();
    for (index, (stack, copy)) in stacks.iter().zip(&copies).enumerate() {
        let mut choices = copy
            .as_ref()
            .map_or_else(|| stack.choices.all(), |it| in_folder(stack, &it.environment));
        choices.extend(choices.is_empty().then(Choice::default));
        let is_alone = copy.is_none() && choices.len() == 1;
        members.extend(choices.into_iter().map(|choice| Member {
            stack: index,
            family: copy.as_ref().map_or(&stack.name, |it| &it.family).clone(),
            is_shared: is_alone || choice.name.as_deref() == Some(DEFAULT),
            choice,
            decides: true,
            is_borrowed: false,
        }));
    }
    // A stack that takes any name is deployed under that of the repository's production too.
    let production = members
        .iter()
        .filter_map(|it| it.choice.name.clone())
        .filter(|it| is_production(it))
        .min_by_key(String::len);
    let production = stacks.iter().find_map(|it| it.choices.saved_production()).or(production);
    for (index, stack) in stacks.iter().enumerate().filter(|(index, _)| copies[*index].is_none()) {
        let own = || members.iter().filter(|it| it.stack == index);
        let other = stack.choices.has_unnamed().then_some("prod");
        let name = match wanted {
            Some(name) if !own().any(|it| is_wanted(it, name)) => Some(name),
            None if !own().any(|it| it.choice.is_production()) => production.as_deref().or(other),
            _ => None,
        };
        if let Some(choice) = name.and_then(|name| stack.choices.as_any(name)) {
            // If only names turn on the environment, the others would be judged the same.
            let is_needless = |it: &Member| {
                it.stack == index && (it.choice.name.is_none() || !stack.choices.has_unnamed())
            };
            members.retain(|it| !is_needless(it));
            let is_shared = members.iter().all(|it| it.stack != index);
            members.iter_mut().filter(|it| it.stack == index).for_each(|it| it.is_shared = false);
            members.push(Member {
                stack: index,
                family: stack.name.clone(),
                choice,
                decides: true,
                is_shared,
                is_borrowed: true,
            });
        }
    }
    let is_chosen =
        |it: &Member| wanted.map_or(it.choice.is_production(), |name| is_wanted(it, name));
    let chosen: HashMap<_, _> = members
        .iter()
        .filter(|it| {
            is_chosen(it)
                && (wanted.is_some() || it.choice.name.as_deref().is_some_and(is_production_itself))
        })
        .map(|it| (it.family.clone(), it.is_borrowed))
        .collect();
    let has_production: BTreeSet<_> =
        members.iter().filter(|it| it.choice.is_production()).map(|it| it.family.clone()).collect();
    for member in &mut members {
        let name = member.choice.name.as_deref().unwrap_or_default();
        member.decides = match chosen.get(&member.family) {
            _ if is_chosen(member) => true,
            // A name that we do not know may be its real production.
            Some(true) if wanted.is_none() => !is_lesser(name),
            Some(_) => wanted.is_none() && is_beside_production(name),
            // A stack with one production stands beside each of the others' productions.
            None if wanted.is_some_and(is_production) && is_same(name, "prod") => true,
            // What is plainly of another environment is not the one that was asked for.
            None if wanted.is_some() => {
                member.is_shared || !has_production.contains(&member.family) && !is_lesser(name)
            }
            None => true,
        };
    }
    members.retain(|it| it.decides || wanted.is_none());
    members
}

/// `--env prod` means `prod-eu` too, and `--env eu` does not.
fn is_wanted(member: &Member, name: &str) -> bool {
    member.is(name) || member.choice.is_production() && is_same(name, "prod")
}

/// Whether some stack has the environment `name`. One that takes any name would take a slip too.
pub(super) fn has(members: &[Member], name: &str) -> bool {
    members.iter().any(|it| is_wanted(it, name) && (!it.is_borrowed || is_usual(name)))
}

/// The stacks that a tool has written out only for other environments than production, whose own settings are not seen.
pub(super) fn without_production(
    stacks: &[&Stack],
    members: &[Member],
) -> impl Iterator<Item = Skipped> {
    let has_production = |family: Option<&String>| {
        members
            .iter()
            .any(|it| it.choice.is_production() && family.is_none_or(|own| it.family == *own))
    };
    let mut families = BTreeSet::new();
    let lacking = members.iter().filter(move |it| {
        let is_another = it.choice.name.as_deref().is_some_and(is_lesser) || has_production(None);
        stacks[it.stack].made_for.is_some()
            && is_another
            && !has_production(Some(&it.family))
            && families.insert(&it.family)
    });
    lacking.map(|it| {
let stack = stacks[it.stack];
let why = "it was written out for another environment than production; do that for production too, or choose this one with `--env`";
let file = stack.resources.first().map_or(stack.name.clone(), |it| it.at.file.name.clone());
Skipped::file(file, why)
})
}

/// The environments, production first.
pub(super) fn groups(members: &[Member]) -> Vec<Group> {
    let is_only_shared = |it: &Member| it.is_shared && it.decides && !it.choice.is_production();
    let mut names: Vec<&str> = Vec::new();
    // What is `default` beside others, with no production anywhere, is an environment like those.
    let has_production = members.iter().any(|it| it.choice.is_production());
    let has_others =
        |one: &Member| members.iter().any(|it| it.family == one.family && !it.is_shared);
    for member in members.iter().filter(|it| {
        !is_only_shared(it)
            || has_others(it)
                && (!has_production
                    || members
                        .iter()
                        .any(|other| other.family == it.family && other.choice.is_production()))
    }) {
        names.extend(
            member.choice.name.as_deref().filter(|name| !names.iter().any(|it| is_same(it, name))),
        );
    }
    names.sort_by_key(|name| (!is_production(name), *name != DEFAULT, is_lesser(name)));
    // Read as one environment, a stack with two sets of values would have only the last.
    let has_twins = members.windows(2).any(|it| it[0].stack == it[1].stack);
    if names.is_empty() && has_twins {
        names.push(DEFAULT);
    } else if names.is_empty() {
        return vec![Group {
            name: None,
            members: (0..members.len()).map(|it| (it, Role::Decides)).collect(),
        }];
    }
    let mut families = HashMap::<&str, Vec<&Member>>::new();
    members.iter().for_each(|it| families.entry(&it.family).or_default().push(it));
    let role = |member: &Member, name: &str, having_it: &BTreeSet<&String>| {
        let family = &families[&*member.family];
        let is_only_production = || {
            member.choice.is_production()
                && family
                    .iter()
                    .all(|it| !it.choice.is_production() || it.choice.name == member.choice.name)
        };
        if member.is(name) {
            Some(if member.decides { Role::Decides } else { Role::Counted })
        } else if having_it.contains(&member.family) {
            None
        } else if member.is_shared && member.decides || is_only_production() && !is_lesser(name) {
            Some(if is_production(name) || !has_production { Role::Decides } else { Role::Context })
        } else {
            None
        }
    };
    let group = |name: &str| {
        let mut stacks = BTreeSet::new();
        let having_it = members.iter().filter(|it| it.is(name)).map(|it| &it.family).collect();
        let own = members.iter().enumerate();
        let own = own.filter_map(|(index, it)| Some((index, role(it, name, &having_it)?)));
        // Two spellings of one name, in one stack, cannot be deployed together.
        own.partition::<Vec<_>, _>(|(index, _)| stacks.insert(members[*index].stack))
    };
    let mut groups = Vec::new();
    for name in names {
        let (first, second) = group(name);
        for (index, role) in second {
            let mut own = first.clone();
            own.iter_mut()
                .filter(|(it, _)| members[*it].stack == members[index].stack)
                .for_each(|it| *it = (index, role));
            groups.push(Group { name: members[index].choice.name.clone(), members: own });
        }
        groups.push(Group { name: Some(name.into()), members: first });
    }
    // `prod` alone adds nothing to `prod-eu` and `prod-us`, which have its stacks too.
    let is_part = |one: &Group, other: &Group| {
        one.members.len() < other.members.len()
            && one.members.iter().all(|it| other.members.contains(it))
    };
    let is_needless: Vec<_> =
        groups.iter().map(|one| groups.iter().any(|other| is_part(one, other))).collect();
    groups
        .into_iter()
        .zip(is_needless)
        .filter(|(_, is_needless)| !is_needless)
        .map(|(it, _)| it)
        .collect()
}
