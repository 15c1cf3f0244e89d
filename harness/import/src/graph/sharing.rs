//! Which of the values that a patch might change also decide something else.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::{Field, Graph};
use crate::files::Origin;
use crate::stack::Resource;
use crate::value::Value;

/// The properties that a patch sets, in lower case and without underscores.
const PATCHED: [&str; 5] = [
    "messageretentionperiod",
    "messageretentionseconds",
    "retentionperiodhours",
    "retentionperiod",
    "maximumrecordageinseconds",
];

/// Adds where each number in `value` is written, unless it is one of those properties.
fn other_uses<'a>(value: &'a Value, places: &mut HashSet<(&'a Path, Range<usize>)>) {
    places.extend(
        value
            .origin
            .as_ref()
            .filter(|_| value.number().is_some())
            .map(|origin| (&*origin.file.path, origin.span.clone())),
    );
    let others = value
        .entries()
        .filter(|(key, _)| !PATCHED.contains(&&*key.replace('_', "").to_lowercase()));
    others.map(|(_, value)| value).chain(value.items()).for_each(|inner| other_uses(inner, places));
}

pub(super) fn mark<'a>(
    graph: &mut Graph,
    resources: &'a [Arc<Resource>],
    worked_from: impl Iterator<Item = &'a Origin>,
) {
    let mut places: HashSet<_> =
        worked_from.map(|origin| (&*origin.file.path, origin.span.clone())).collect();
    resources.iter().for_each(|resource| other_uses(&resource.properties, &mut places));
    // So does a value that several blocks take, although each for the same property.
    let mut first_user = HashMap::new();
    let own = graph.nodes.values().map(|it| (&it.resource, it.settings.origin(Field::RetentionS)));
    let users =
        own.chain(graph.edges.iter().map(|it| (&it.resource, it.settings.origin(Field::MaxAgeS))));
    let mut taken_twice = HashSet::new();
    for (user, origin) in users.filter_map(|(user, origin)| Some((user, origin?))) {
        let call = user.call.as_ref().map_or(&user.at, |call| &call.at);
        let [place, user @ ..] =
            [origin, &user.at, call].map(|it| (it.file.path.clone(), it.span.clone()));
        if *first_user.entry(place.clone()).or_insert(user.clone()) != user {
            taken_twice.insert(place);
        }
    }
    places.extend(taken_twice.iter().map(|(path, span)| (&**path, span.clone())));
    let nodes =
        graph.nodes.values_mut().filter_map(|node| node.settings.0.get_mut(&Field::RetentionS));
    for setting in nodes
        .chain(graph.edges.iter_mut().filter_map(|edge| edge.settings.0.get_mut(&Field::MaxAgeS)))
    {
        setting.is_shared = setting
            .origin
            .as_ref()
            .is_some_and(|origin| places.contains(&(&*origin.file.path, origin.span.clone())));
    }
}
