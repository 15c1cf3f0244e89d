//! Functions, pipes and assumed workers, as relays.

use super::Draft;
use super::sheet::Lines;
use crate::graph::{Edge, Field, Kind, Node, Relation};

impl<'a> Draft<'a> {
    /// The function or pipe at the end of `edge`, reading `from`.
    pub fn poller(&mut self, from: &str, edge: &'a Edge) {
        let Some(node) = self.graph.node(&edge.to) else { return };
        let is_stream = self.graph.kind(&edge.from) != Some(Kind::Queue);
        let name = self.sheet.name(node.title());
        let mut relay = Lines::default();
        relay.line(format!("name: {name}"), &node.resource.at);
        let filter =
            if edge.settings.is_on(Field::Filtered) { "; its filter is left out" } else { "" };
        relay.line(format!("from: {from}"), format!("{}{filter}", edge.place()));

        let mut platform = own_settings(node);
        let mut keys = vec![
            ("batch", Field::Batch),
            ("window", Field::WindowS),
            ("report_item_failures", Field::ReportItemFailures),
            ("concurrency", Field::MaxConcurrency),
        ];
        if is_stream {
            keys.extend([
                ("max_retries", Field::MaxRetries),
                ("max_age", Field::MaxAgeS),
                ("bisect", Field::Bisect),
                ("parallelization", Field::Parallelization),
            ]);
        }
        platform.settings(&edge.settings, is_stream, &keys);
        // AWS takes a larger batch only with a window.
        if !is_stream
            && edge.settings.number(Field::WindowS).is_none()
            && edge.settings.number(Field::Batch).is_some_and(|batch| batch > 10)
        {
            platform.line("window: 1s", "unknown");
        }
        if let Some(end) = edge.settings.link(Field::OnFailure) {
            let comment =
                edge.settings.origin(Field::OnFailure).map(ToString::to_string).unwrap_or_default();
            platform.line(
                format!("on_failure: {}", self.refuge(end, false, node.kind == Kind::Function)),
                comment,
            );
        }
        if node.kind == Kind::Pipe {
            let target = self
                .flows_from(&node.resource.key)
                .first()
                .and_then(|edge| self.graph.node(&edge.to));
            let to = match target {
                Some(target) => self.place(target),
                None => self.dependency(&format!("{name}-target")),
            };
            relay.line(format!("to: {to}"), "");
            relay.nest("pipe", "", platform);
        } else {
            self.code(node, &name, &mut relay);
            relay.nest("lambda", "", platform);
        }
        self.sheet.section("relay").item(relay);
        self.pollers.push(name);
    }

    /// A function that is invoked asynchronously.
    pub fn function(&mut self, node: &'a Node, name: String) -> String {
        let mut relay = Lines::default();
        relay.line(format!("name: {name}"), &node.resource.at);
        let mut platform = own_settings(node);
        platform.settings(
            &node.settings,
            false,
            &[("max_retries", Field::AsyncMaxRetries), ("max_age", Field::AsyncMaxAgeS)],
        );
        for (key, relation) in
            [("dead_letter_queue", Relation::DeadLetter), ("on_failure", Relation::OnFailure)]
        {
            if let Some(edge) = self.graph.edges_from(&node.resource.key, relation).next() {
                platform.line(
                    format!(
                        "{key}: {}",
                        self.refuge(&edge.to, false, relation == Relation::OnFailure)
                    ),
                    edge.place(),
                );
            }
        }
        self.code(node, &name, &mut relay);
        relay.nest("lambda", "", platform);
        self.sheet.section("relay").item(relay);
        name
    }

    pub fn worker(&mut self, queue: &str) {
        let name = self.sheet.name(&format!("{queue}-worker"));
        let mut relay = Lines::default();
        relay.line(format!("name: {name}"), "assumed: nothing in the files reads this queue");
        relay.line(format!("from: {queue}"), "");
        self.stand_in(&name, &mut relay);
        relay.line(
            "lambda: { report_item_failures: true }",
            "like a worker, it deletes only what succeeds",
        );
        self.sheet.section("relay").item(relay);
        self.pollers.push(name);
    }

    /// Code that needs one dependency, and fails when that does.
    pub fn stand_in(&mut self, name: &str, relay: &mut Lines) {
        relay.line(
            format!("to: {}", self.dependency(&format!("{name}-dependency"))),
            "a stand-in plays the code, and needs only this",
        );
        relay.line("retry: { attempts: 1 }", "");
    }
}

fn own_settings(function: &Node) -> Lines {
    let mut lines = Lines::default();
    lines.settings(
        &function.settings,
        false,
        &[("timeout", Field::TimeoutS), ("reserved_concurrency", Field::ReservedConcurrency)],
    );
    lines
}
