//! What to call each path: as little as tells it from the others.

use std::collections::{BTreeMap, BTreeSet};

use dlq_drill_import::graph::Node;

use super::Judged;

/// The words of a label that say nothing beside its resource's type.
const EMPTY_WORDS: [&str; 6] = ["this", "main", "default", "resource", "aws", "self"];

/// The parts of a Terraform address or a construct's path that a person would say. `module.jobs.aws_sqs_queue.this[0]` is `jobs`.
fn steps(title: &str) -> Vec<String> {
    let mut is_quoted = false;
    let is_address = title.starts_with("module.") || title.starts_with("aws_");
    let parts = title.split(|letter| {
        is_quoted ^= letter == '"';
        !is_quoted && letter == if is_address { '.' } else { '/' }
    });
    let parts: Vec<_> = parts.collect();
    let mut steps = Vec::new();
    for pair in parts.chunks(if is_address { 2 } else { 1 }) {
        let (kind, own) = (if is_address { pair[0] } else { "" }, pair[pair.len() - 1]);
        let (label, key) = own.split_once('[').filter(|_| is_address).unwrap_or((own, ""));
        let is_empty = |word: &str| {
            EMPTY_WORDS.contains(&&*word.to_lowercase()) || kind.split('_').any(|it| it == word)
        };
        // In a module, a label that ends or starts as its type does, like `app_sqs_queue`, tells less than the module's name.
        let own_kind = kind.trim_start_matches("aws_");
        let repeats_type = !steps.is_empty()
            && kind.starts_with("aws_")
            && (label.ends_with(own_kind) || label.starts_with(own_kind));
        steps.extend(
            (!repeats_type && !label.split(['_', '-']).all(is_empty))
                .then(|| without_hash(label).to_string()),
        );
        steps.extend(
            Some(key.trim_matches([']', '"']))
                .filter(|it| !["", "0", "*"].contains(it))
                .map(String::from),
        );
    }
    if steps.is_empty() { vec![title.into()] } else { steps }
}

/// CDK ends each logical id with eight digits of a hash.
fn without_hash(id: &str) -> &str {
    let is_hash =
        |it: &str| it.bytes().all(|it| it.is_ascii_digit() || (b'A'..=b'F').contains(&it));
    id.len()
        .checked_sub(8)
        .and_then(|at| id.split_at_checked(at))
        .filter(|(name, hash)| !name.is_empty() && is_hash(hash))
        .map_or(id, |(name, _)| name)
}

/// The names that `title` goes by, the shortest first.
fn names(title: &str) -> Vec<String> {
    if let Some(declarer) = title.strip_prefix("the source of ") {
        return names(declarer).iter().map(|it| format!("the source of {it}")).collect();
    }
    let (steps, glue) = (steps(title), if title.contains("aws_") { "." } else { "/" });
    (1..=steps.len())
        .map(|count| steps[steps.len() - count..].join(glue))
        .chain([title.into()])
        .collect()
}

/// The shortest name of each resource among `titles` that no other has, by its title.
pub(crate) fn shortest<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> BTreeMap<&'a str, String> {
    let all: BTreeMap<_, _> = nodes
        .into_iter()
        .map(|it| (it.title(), (it.kind.to_string(), names(it.title()))))
        .collect();
    let mut counts = BTreeMap::<_, usize>::new();
    for (kind, names) in all.values() {
        names
            .iter()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .for_each(|name| *counts.entry((kind, name)).or_default() += 1);
    }
    let own = |title: &str, (kind, names): &(String, Vec<String>)| {
        names.iter().find(|it| counts[&(kind, *it)] == 1).cloned().unwrap_or(title.into())
    };
    all.iter().map(|(title, names)| (*title, own(title, names))).collect()
}

/// Gives each of `paths` its title. Those that would share one get their stack's name, or their environment's.
pub(super) fn shorten(paths: &mut [Judged]) {
    let ends = paths.iter().flat_map(|it| [Some(it.path.source()), it.path.consumer()]).flatten();
    let short = shortest(ends);
    let title = |it: &Judged| {
        let consumer =
            it.path.consumer().map_or(it.path.consumer_title(), |it| short[it.title()].clone());
        format!("{} -> {consumer}", short[it.path.source().title()])
    };
    let titles: Vec<_> = paths.iter().map(title).collect();
    let alike = |own: usize| {
        (0..paths.len())
            .filter(|it| titles[*it] == titles[own] && paths[*it].deployment.decides)
            .map(|it| &paths[it])
            .collect::<Vec<_>>()
    };
    let apart = |index: usize| {
        let (own, others) = (&paths[index].deployment, alike(index));
        let theirs: BTreeSet<_> = others
            .iter()
            .filter(|it| it.deployment.family != own.family)
            .flat_map(|it| it.deployment.family.split('/'))
            .collect();
        let stack = own
            .family
            .rsplit('/')
            .find(|it| !theirs.contains(it))
            .or(own.family.rsplit('/').next())
            .filter(|_| !theirs.is_empty());
        let has_twin = others.iter().any(|it| {
            it.deployment.likeness == own.likeness
                && it.deployment.environments.first() != own.environments.first()
        });
        let environment = own.environments.first().filter(|_| has_twin || !own.decides);
        let marks: Vec<_> = stack.into_iter().chain(environment.map(String::as_str)).collect();
        if marks.is_empty() {
            titles[index].clone()
        } else {
            format!("{} ({})", titles[index], marks.join(", "))
        }
    };
    let titles: Vec<_> = (0..paths.len()).map(apart).collect();
    paths.iter_mut().zip(titles).for_each(|(path, title)| path.title = title);
}

/// `text` about `judged`, with a short name for each of its resources.
pub(crate) fn abridged(text: &str, judged: &Judged) -> String {
    let short = shortest(judged.path.graph.nodes.values());
    // Only a whole word is a title: `Orders` is also the start of `OrdersRole`.
    let word = |word: &str| {
        let bare = word.trim_end_matches([',', ';', ':', '.', ' ']);
        short.get(bare).map_or(word.into(), |name| word.replacen(bare, name, 1))
    };
    text.split_inclusive(' ').map(word).collect()
}

/// Whether `written` is a name of the path: its title at any length.
pub(super) fn means(written: &str, judged: &Judged) -> bool {
    let is_named = |written: &str, title: &str| names(title).iter().any(|it| it == written.trim());
    let by_ends = |(from, to)| {
        is_named(from, judged.path.source().title()) && is_named(to, &judged.path.consumer_title())
    };
    written.trim() == judged.title
        || written.split_once("->").or(written.split_once('→')).is_some_and(by_ends)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_leaves_out_types_hashes_and_labels_that_say_nothing() {
        let shortest = |title| super::names(title).remove(0);
        assert_eq!(shortest("module.jobs.aws_sqs_queue.this[0]"), "jobs");
        assert_eq!(shortest("module.a.aws_lambda_function.lambda_function[\"x.y\"]"), "x.y");
        assert_eq!(shortest("aws_sqs_queue.queue"), "aws_sqs_queue.queue");
        assert_eq!(shortest("Apps/OrdersQueue1A2B3C4D"), "OrdersQueue");
    }
}
