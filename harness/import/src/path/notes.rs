//! Advice about a path, which no drill has shown to lose an event.

use dlq_drill_core::time::spell_seconds;

use super::{Path, Shape};
use crate::files::Origin;
use crate::graph::{Edge, Field, Graph, Kind, Node, Relation};

#[derive(Clone, Debug)]
pub struct Note {
    pub rule: &'static str,
    /// The id of what it is about.
    pub resource: String,
    pub at: Origin,
    pub message: String,
}

/// Whether AWS writes along `edge` as itself, and not with a role that it is given.
fn needs_queue_policy(edge: &Edge) -> bool {
    matches!(edge.relation, Relation::Subscription | Relation::Notification | Relation::Target)
        && edge.part.get("RoleArn").is_null()
}

fn without_policy(queue: &Node, writer: &str) -> String {
    format!(
        "no policy for {} was seen in these files, and without one {writer} cannot write to it: the verdict takes it that there is one",
        queue.title()
    )
}

impl Path {
    pub(super) fn find_notes(&self, whole: &Graph) -> Vec<Note> {
        let mut notes = Vec::new();
        let mut note = |rule, node: &Node, at: Option<&Origin>, message| {
            let at = at.filter(|at| at.is_in_a_file()).unwrap_or(&node.resource.at).clone();
            notes.push(Note { rule, resource: node.id.clone(), at, message });
        };
        let source = self.source();
        let is_polled = matches!(self.shape, Shape::Queue | Shape::Stream);
        let function = self.consumer().filter(|node| node.kind == Kind::Function && is_polled);
        if let Some((edge, function)) = self.edge().zip(function) {
            let name = function.title();
            if edge.settings.is_off(Field::ReportItemFailures)
                && edge.settings.number(Field::Batch).is_some_and(|batch| batch > 1)
            {
                let message = format!(
                    "one failure makes {name} retry its whole batch; `ReportBatchItemFailures` would spare the rest, but only if the code returns `batchItemFailures`, and loses events if it catches errors and does not"
                );
                note("whole_batch_retried", function, Some(&edge.place()), message);
                let is_standard = self.shape == Shape::Queue && source.settings.is_off(Field::Fifo);
                if is_standard && self.failure_ends().is_empty() {
                    let message = format!(
                        "{} has no dead-letter queue, so an event that always fails comes back until it expires: the verdict takes it that {name} does not stop there, but tries the rest of the batch",
                        source.title()
                    );
                    note("no_dead_letter_queue", source, None, message);
                }
            }
            let key = &function.resource.key;
            let is_invoked = whole
                .edges
                .iter()
                .any(|edge| edge.to.key() == Some(key) && edge.relation != Relation::Poll);
            let has_destination = whole
                .edges_from(key, Relation::DeadLetter)
                .chain(whole.edges_from(key, Relation::OnFailure))
                .next()
                .is_some();
            if has_destination && !is_invoked {
                let message = format!(
                    "the dead-letter queue or failure destination of {name} is for asynchronous invocations, and gets nothing that came from {}",
                    source.title()
                );
                note("never_fires", function, None, message);
            }
            let times = source
                .settings
                .number(Field::VisibilityS)
                .zip(function.settings.number(Field::TimeoutS));
            if let Some((visibility, timeout)) =
                times.filter(|(visibility, timeout)| *visibility < 6 * timeout)
            {
                let [visibility, timeout] =
                    [visibility, timeout].map(|seconds| spell_seconds(seconds as f64));
                let message = format!(
                    "{} hides a message for {visibility}, and AWS advises six times the {timeout} that {name} may run",
                    source.title()
                );
                note(
                    "short_visibility",
                    source,
                    source.settings.origin(Field::VisibilityS),
                    message,
                );
            }
        }
        let mut writers = whole
            .edges
            .iter()
            .filter(|edge| edge.to.key() == Some(&source.resource.key) && needs_queue_policy(edge));
        if let Some(edge) =
            writers.next().filter(|_| source.kind == Kind::Queue && !source.has_policy)
        {
            let writer = whole.node(&edge.from).map_or("a source outside them", Node::title);
            note("no_policy_seen", source, None, without_policy(source, writer));
        }
        for queue in self
            .dead_letter_queues()
            .into_iter()
            .filter(|queue| whole.nodes.contains_key(&queue.resource.key))
        {
            let retentions = queue
                .settings
                .number(Field::RetentionS)
                .zip(source.settings.number(Field::RetentionS));
            if source.kind == Kind::Queue
                && source.settings.is_off(Field::Fifo)
                && retentions.is_some_and(|(own, source)| own <= source && own < 14 * 86_400)
            {
                let message = format!(
                    "{} keeps messages no longer than {} does, and counts from when they were first sent",
                    queue.title(),
                    source.title()
                );
                note(
                    "short_dead_letter_retention",
                    queue,
                    queue.settings.origin(Field::RetentionS),
                    message,
                );
            }
            let needs_policy = self.shape == Shape::Delivery && source.kind != Kind::Schedule;
            if needs_policy && !queue.has_policy {
                note("no_policy_seen", queue, None, without_policy(queue, source.title()));
            }
            if queue.alarms.is_empty() {
                note(
                    "no_alarm_seen",
                    queue,
                    None,
                    format!(
                        "these files have no alarm on {}; it may be in another stack",
                        queue.title()
                    ),
                );
            }
        }
        notes
    }
}
