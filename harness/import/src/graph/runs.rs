//! What becomes of an event that has started a state machine or a task.
//!
//! A rule's delivery is over once that has started, so its own retries and dead letters never see a failure.

use dlq_drill_core::time::{DAY, SECOND, spell};

use super::{Edge, Field, Graph, Kind, Node, Relation};
use crate::value::Value;

/// For how long a failed Standard execution can be redriven.
const REDRIVE_S: u64 = 14 * DAY / SECOND;

#[derive(Clone, Debug)]
pub struct Run {
    /// For how many seconds its least patient task is tried again.
    pub retries_s: u64,
    /// For how many the event is kept after that. None if it is gone.
    pub kept_s: Option<u64>,
    /// Why it is kept no longer.
    pub why: String,
    /// Why that may be too kind.
    pub doubt: Option<String>,
}

pub(super) fn type_of(machine: &Node) -> Value {
    machine.resource.get("StateMachineType").or(machine.resource.get("Type")).or("STANDARD".into())
}

pub(super) fn describe(graph: &mut Graph) {
    let runs: Vec<_> = graph.edges.iter().map(|edge| run(edge, graph)).collect();
    graph.edges.iter_mut().zip(runs).for_each(|(edge, run)| edge.run = run);
}

fn run(edge: &Edge, graph: &Graph) -> Option<Run> {
    if edge.relation != Relation::Target && !edge.is_fire_and_forget() {
        return None;
    } else if ["EcsParameters", "EcsTarget", "TargetParameters.EcsTaskParameters"]
        .iter()
        .any(|key| edge.part.get(key).is_given())
    {
        return Some(Run {
            retries_s: 0,
            kept_s: None,
            why: "a task that fails is not run again, and nothing keeps its event".into(),
            doubt: None,
        });
    }
    let node = graph.node(&edge.to).filter(|node| node.kind == Kind::StateMachine)?;
    let (name, kind) = (node.title(), type_of(node));
    let mut failed = match kind.is("EXPRESS") {
        true => Run {
            retries_s: 0,
            kept_s: None,
            why: format!("a failed execution of {name} cannot be redriven, since it is Express"),
            doubt: None,
        },
        false => Run {
            retries_s: 0,
            kept_s: Some(REDRIVE_S),
            why: format!("a failed execution of {name} can be redriven for 14d"),
            doubt: None,
        },
    };
    failed.doubt =
        kind.first_unknown().map(|reason| format!("the type of {name} is unknown: {reason}"));
    let definition =
        node.resource.get("Definition").or(node.resource.get("DefinitionString")).document();
    if definition.get("States").as_map().is_none() {
        let why =
            format!("the definition of {name} was not read, and may swallow or keep what fails");
        return Some(Run { kept_s: Some(REDRIVE_S), doubt: Some(why), ..failed });
    }
    let machine = Machine { graph, node, failed };
    let tasks = machine.tasks(&definition);
    let retries_s = tasks.iter().map(|it| it.retries_s).min()?;
    let doubt = tasks.iter().find_map(|it| it.doubt.clone());
    Some(Run { retries_s, doubt, ..tasks.into_iter().min_by_key(|it| it.kept_s)? })
}

struct Machine<'a> {
    graph: &'a Graph,
    node: &'a Node,
    /// What an execution that fails leaves.
    failed: Run,
}

/// The first of a state's retriers or catchers that takes any error of its task.
fn handler(state: &Value, key: &str) -> Option<Value> {
    let takes_any = |it: &&Value| {
        it.get("ErrorEquals")
            .each()
            .iter()
            .any(|name| name.is("States.ALL") || name.is("States.TaskFailed"))
    };
    state.get(key).each().iter().find(takes_any).cloned()
}

fn retries_s(state: &Value) -> u64 {
    let Some(retry) = handler(state, "Retry") else { return 0 };
    let number = |key, default| retry.get(key).number().unwrap_or(default);
    let wait = |count| {
        (number("IntervalSeconds", 1.0) * number("BackoffRate", 2.0).powi(count))
            .min(number("MaxDelaySeconds", f64::MAX))
    };
    (0..number("MaxAttempts", 3.0).min(10_000.0) as i32).map(wait).sum::<f64>().min(1e9) as u64
}

/// The states that can be reached from `start` while nothing fails, with their names.
fn reached(states: &Value, start: &Value) -> Vec<(String, Value)> {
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

impl Machine<'_> {
    /// What comes of the lasting failure of each task of `flow`.
    fn tasks(&self, flow: &Value) -> Vec<Run> {
        let states = flow.get("States");
        let of_state = |(name, state): (String, Value)| {
            let inner =
                state.get("Branches").or(state.get("ItemProcessor")).or(state.get("Iterator"));
            let own = state.get("Type").is("Task").then(|| self.failed.clone());
            let caught = handler(&state, "Catch")
                .and_then(|it| self.caught(&name, &reached(&states, &it.get("Next"))));
            let runs: Vec<_> =
                inner.each().iter().flat_map(|it| self.tasks(it)).chain(own).collect();
            // A failure that an inner state has dealt with does not come out here.
            runs.into_iter().map(move |run| match run.why == self.failed.why {
                true => Run {
                    retries_s: run.retries_s + retries_s(&state),
                    ..caught.clone().unwrap_or(run)
                },
                false => run,
            })
        };
        reached(&states, &flow.get("StartAt")).into_iter().flat_map(of_state).collect()
    }

    /// What the states `after` the catcher of the state `name` do with the event. None if they only fail.
    fn caught(&self, name: &str, after: &[(String, Value)]) -> Option<Run> {
        let of_type =
            |kind| after.iter().map(|(_, it)| it).filter(move |it| it.get("Type").is(kind));
        let (machine, fails) = (self.node.title(), of_type("Fail").next().is_some());
        let run = |kept_s, why, doubt| Some(Run { retries_s: 0, kept_s, why, doubt });
        let is_work = |it: &(String, Value)| {
            ["Task", "Map", "Parallel"].iter().any(|kind| it.1.get("Type").is(kind))
        };
        let queue = of_type("Task").find_map(|task| self.queue(task));
        match queue.and_then(|queue| Some((queue, queue.settings.number(Field::RetentionS)?))) {
            _ if fails && self.failed.kept_s.is_some() => None,
            Some((queue, seconds)) => run(
                Some(seconds),
                format!(
                    "{} keeps what {machine} catches for {}",
                    queue.title(),
                    spell(seconds * SECOND)
                ),
                None,
            ),
            None if after.iter().any(is_work) => {
                let doubt = format!(
                    "the tasks after the Catch of {name} in {machine} decide whether its event is kept"
                );
                run(Some(REDRIVE_S), doubt.clone(), Some(doubt))
            }
            None if fails => None,
            None => run(
                None,
                format!(
                    "the Catch of {name} ends {machine} as a success, and nothing keeps the event"
                ),
                None,
            ),
        }
    }

    /// The queue that `task` sends to.
    fn queue(&self, task: &Value) -> Option<&Node> {
        let url = task.get("Parameters").or(task.get("Arguments")).get("QueueUrl");
        let placeholder =
            url.text().and_then(|it| Some(it.strip_prefix("${")?.strip_suffix('}')?.to_string()));
        let url = placeholder
            .map_or(url, |name| self.node.resource.get("DefinitionSubstitutions").get(&name));
        url.referred().iter().find_map(|key| self.graph.nodes.get(key))
    }
}
