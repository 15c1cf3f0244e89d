//! What a state machine's definition says: its tasks, what they call, and how they retry and catch.

use super::{Graph, Kind, Node};
use crate::value::Value;

pub(super) fn definition_of(machine: &Node) -> Value {
    machine.resource.get("Definition").or(machine.resource.get("DefinitionString")).document()
}

fn arguments(task: &Value) -> Value {
    task.get("Parameters").or(task.get("Arguments"))
}

/// The function, the queue or the topic that `task` of `machine` calls, with the name that it calls it by.
pub(super) fn callee<'a>(
    task: &Value,
    machine: &Node,
    graph: &'a Graph,
) -> Option<(&'a Node, Value)> {
    let (resource, given) = (task.get("Resource"), arguments(task));
    let calls = |name| resource.spelt().is_some_and(|it| it.contains(name));
    let named = match () {
        _ if calls("lambda:invoke") => given.get("FunctionName"),
        _ if calls("sqs:sendMessage") => given.get("QueueUrl"),
        _ if calls("sns:publish") => given.get("TopicArn"),
        _ => resource,
    };
    let placeholder =
        named.text().and_then(|it| Some(it.strip_prefix("${")?.strip_suffix('}')?.to_string()));
    let named = placeholder
        .map_or(named, |name| machine.resource.get("DefinitionSubstitutions").get(&name));
    let is_callable = |it: &&Node| matches!(it.kind, Kind::Function | Kind::Queue | Kind::Topic);
    Some((named.referred().iter().find_map(|key| graph.nodes.get(key).filter(is_callable))?, named))
}

/// What the tasks of `machine` call while nothing fails.
pub(super) fn callees<'a>(machine: &Node, graph: &'a Graph) -> Vec<(&'a Node, Value)> {
    let (mut found, mut flows) = (Vec::new(), vec![definition_of(machine)]);
    while let Some(flow) = flows.pop() {
        for (_, state) in reached(&flow.get("States"), &flow.get("StartAt")) {
            flows.extend(inner_flows(&state).each().iter().cloned());
            found.extend(callee(&state, machine, graph));
        }
    }
    found
}

pub(super) fn inner_flows(state: &Value) -> Value {
    state.get("Branches").or(state.get("ItemProcessor")).or(state.get("Iterator"))
}

/// Whether the message that `task` sends after `catcher` has the event in it. None if that cannot be told.
/// `is_next` tells that no state comes between them.
pub(super) fn has_event(catcher: &Value, task: &Value, is_next: bool) -> Option<bool> {
    let given = arguments(task);
    let body = ["MessageBody", "MessageBody.$"]
        .into_iter()
        .find_map(|key| Some((key, given.entry(key)?)))?;
    let mut reads = Vec::new();
    paths_read(body.0, body.1, &mut reads);
    let is_reshaped = !is_next
        || task.entry("InputPath").is_some()
        || ["Output", "Assign"].iter().any(|key| catcher.entry(key).is_some());
    // The error takes the place of the state's input unless it is given a place in that, or none.
    let error_at = catcher.entry("ResultPath").map_or(Some("$".into()), Value::text);
    let has_it = |path: &String| match (path.as_str(), error_at.as_deref()) {
        ("$$" | "$$.Execution" | "$$.Execution.Input" | "$states.context.Execution.Input", _) => {
            Some(true)
        }
        (path, _) if path.contains(".Execution.Input") => None,
        (path, _) if path.starts_with("$$") || path.starts_with("$states.context") => Some(false),
        _ if is_reshaped => None,
        ("$states.input", Some("$")) => Some(false),
        (path, Some(error)) if format!("{path}.").starts_with(&format!("{error}.")) => Some(false),
        ("$" | "$.detail", _) => Some(true),
        _ => None,
    };
    let answers: Vec<_> = reads.iter().map(has_it).collect();
    if answers.contains(&Some(true)) {
        Some(true)
    } else {
        (!answers.contains(&None) && body.1.first_unknown().is_none()).then_some(false)
    }
}

/// Adds each path or variable that `value`, under `key`, takes data from.
fn paths_read(key: &str, value: &Value, found: &mut Vec<String>) {
    if let Some(text) = value.spelt().filter(|text| key.ends_with(".$") || text.starts_with("{%")) {
        let words = text.split(|it: char| !it.is_alphanumeric() && !"$._[]".contains(it));
        let is_function = |word: &str| text.contains(&format!("{word}("));
        found.extend(words.filter(|it| it.starts_with('$') && !is_function(it)).map(String::from));
    }
    value.entries().for_each(|(key, inner)| paths_read(key, inner, found));
    value.items().iter().for_each(|inner| paths_read("", inner, found));
}

/// The first of a state's retriers or catchers that takes any error of its task.
pub(super) fn handler(state: &Value, key: &str) -> Option<Value> {
    let takes_any = |it: &&Value| {
        it.get("ErrorEquals")
            .each()
            .iter()
            .any(|name| name.is("States.ALL") || name.is("States.TaskFailed"))
    };
    state.get(key).each().iter().find(takes_any).cloned()
}

pub(super) fn retries_s(state: &Value) -> u64 {
    let Some(retry) = handler(state, "Retry") else { return 0 };
    let number = |key, default| retry.get(key).number().unwrap_or(default);
    let wait = |count| {
        (number("IntervalSeconds", 1.0) * number("BackoffRate", 2.0).powi(count))
            .min(number("MaxDelaySeconds", f64::MAX))
    };
    (0..number("MaxAttempts", 3.0).min(10_000.0) as i32).map(wait).sum::<f64>().min(1e9) as u64
}

/// The states that can be reached from `start` while nothing fails, with their names.
pub(super) fn reached(states: &Value, start: &Value) -> Vec<(String, Value)> {
    let (mut found, mut waiting) = (indexmap::IndexMap::new(), vec![start.clone()]);
    while let Some(name) = waiting.pop() {
        let Some((name, state)) =
            name.text().and_then(|name| Some((name.clone(), states.entry(&name)?)))
        else {
            continue;
        };
        if found.insert(name, state.clone()).is_none() {
            waiting.extend(
                state
                    .get("Choices")
                    .each()
                    .iter()
                    .map(|it| it.get("Next"))
                    .chain([state.get("Next"), state.get("Default")]),
            );
        }
    }
    found.into_iter().collect()
}
