//! What becomes of an event that has started a state machine or a task.
//!
//! A rule's delivery is over once that has started, so its own retries and dead letters never see a failure.

use dlq_drill_core::time::{DAY, SECOND, spell};

use super::definition::{
    callee, definition_of, handler, has_event, inner_flows, reached, retries_s,
};
use super::{Edge, Field, Graph, Kind, Node, Relation, hops};
use crate::access::{Access, Actor, Answer};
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

pub(super) fn describe(graph: &mut Graph, access: &Access) {
    let runs: Vec<_> = graph.edges.iter().map(|edge| run(edge, graph, access)).collect();
    graph.edges.iter_mut().zip(runs).for_each(|(edge, run)| edge.run = run);
}

/// The settings of the ECS task that `edge` starts, if it starts one.
pub(super) fn ecs_task(edge: &Edge) -> Option<Value> {
    let keys = ["EcsParameters", "EcsTarget", "TargetParameters.EcsTaskParameters"];
    keys.iter().map(|key| edge.part.get(key)).find(Value::is_given)
}

fn run(edge: &Edge, graph: &Graph, access: &Access) -> Option<Run> {
    if edge.relation != Relation::Target && !edge.is_fire_and_forget() {
        return None;
    } else if ecs_task(edge).is_some() {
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
    let definition = definition_of(node);
    if definition.get("States").as_map().is_none() {
        let why =
            format!("the definition of {name} was not read, and may swallow or keep what fails");
        return Some(Run { kept_s: Some(REDRIVE_S), doubt: Some(why), ..failed });
    }
    let machine = Machine { graph, access, node, failed };
    let tasks = machine.tasks(&definition);
    let retries_s = tasks.iter().map(|it| it.retries_s).min()?;
    let doubt = tasks.iter().find_map(|it| it.doubt.clone());
    Some(Run { retries_s, doubt, ..tasks.into_iter().min_by_key(|it| it.kept_s)? })
}

struct Machine<'a> {
    graph: &'a Graph,
    access: &'a Access<'a>,
    node: &'a Node,
    /// What an execution that fails leaves.
    failed: Run,
}

impl Machine<'_> {
    /// What comes of the lasting failure of each task of `flow`.
    fn tasks(&self, flow: &Value) -> Vec<Run> {
        let states = flow.get("States");
        let of_state = |(name, state): (String, Value)| {
            let inner = inner_flows(&state);
            let own = state.get("Type").is("Task").then(|| self.failed.clone());
            let caught = handler(&state, "Catch")
                .and_then(|it| self.caught(&name, &it, &reached(&states, &it.get("Next"))));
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

    /// What the states `after` the `catcher` of the state `name` do with the event. None if they only fail.
    fn caught(&self, name: &str, catcher: &Value, after: &[(String, Value)]) -> Option<Run> {
        let is =
            |state: &Value, kinds: &[&str]| kinds.iter().any(|kind| state.get("Type").is(kind));
        let (machine, fails) = (self.node.title(), after.iter().any(|it| is(&it.1, &["Fail"])));
        if fails && self.failed.kept_s.is_some() {
            return None;
        }
        let work =
            after.iter().enumerate().filter(|(_, it)| is(&it.1, &["Task", "Map", "Parallel"]));
        let each: Vec<_> =
            work.map(|(index, (_, task))| self.kept_by(task, name, catcher, index == 0)).collect();
        let lost = || {
            let why = format!(
                "the Catch of {name} ends {machine} as a success, and nothing keeps the event"
            );
            (!fails).then_some(Run { retries_s: 0, kept_s: None, why, doubt: None })
        };
        each.into_iter()
            .max_by_key(|it| (it.kept_s.is_some(), it.doubt.is_none(), it.kept_s))
            .or_else(lost)
    }

    /// What `task`, which comes after the `catcher` of the state `name`, keeps of the event.
    fn kept_by(&self, task: &Value, name: &str, catcher: &Value, is_next: bool) -> Run {
        let machine = self.node.title();
        let run = |kept_s, why, doubt| Run { retries_s: 0, kept_s, why, doubt };
        let unsure = |doubt: String| run(Some(REDRIVE_S), doubt.clone(), Some(doubt));
        let place =
            callee(task, self.node, self.graph).map(|it| it.0).filter(|it| it.kind == Kind::Queue);
        let Some((queue, seconds)) =
            place.and_then(|it| Some((it, it.settings.number(Field::RetentionS)?)))
        else {
            return unsure(format!(
                "the tasks after the Catch of {name} in {machine} decide whether its event is kept"
            ));
        };
        let (title, role) = (queue.title(), self.node.resource.role());
        let answer =
            hops::may_write(self.access, Actor::Role(&self.node.resource, &role), queue, false);
        match (answer, has_event(catcher, task, is_next)) {
            (Answer::Denied(refusal), _) => Run {
                why: format!("the Catch of {name} cannot send to {title}: {}", refusal.why),
                ..self.failed.clone()
            },
            (_, Some(false)) => {
                let why = format!(
                    "what the Catch of {name} sends to {title} has no event in it; send `$$.Execution.Input`"
                );
                run(None, why, None)
            }
            (_, None) => unsure(format!(
                "what the Catch of {name} sends to {title} may lack the event; `$$.Execution.Input` in it would settle that"
            )),
            (Answer::Unknown { why, .. } | Answer::Ungranted { why, .. }, _)
                if self.failed.kept_s.is_none() =>
            {
                unsure(why)
            }
            _ => run(
                Some(seconds),
                format!("{title} keeps what {machine} catches for {}", spell(seconds * SECOND)),
                None,
            ),
        }
    }
}
