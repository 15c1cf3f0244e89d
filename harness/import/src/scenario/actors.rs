//! Functions, pipes and assumed workers, as relays.

use dlq_drill_core::scenario::tree::{Annotation, Tree, map, word};

use super::Draft;
use super::settings::{self, Keys, Owner, remarked};
use crate::graph::{Edge, Field, Kind, Node, Relation, Run};

/// What fits in a function's longest time-out.
const LONGEST_RETRY_S: u64 = 880;
const OF_FUNCTIONS: Keys =
    &[("timeout", Field::TimeoutS), ("reserved_concurrency", Field::ReservedConcurrency)];
const OF_POLLERS: Keys = &[
    ("batch", Field::Batch),
    ("window", Field::WindowS),
    ("report_item_failures", Field::ReportItemFailures),
    ("concurrency", Field::MaxConcurrency),
];
const OF_STREAM_POLLERS: Keys = &[
    ("max_retries", Field::MaxRetries),
    ("max_age", Field::MaxAgeS),
    ("bisect", Field::Bisect),
    ("parallelization", Field::Parallelization),
];
const OF_INVOCATIONS: Keys =
    &[("max_retries", Field::AsyncMaxRetries), ("max_age", Field::AsyncMaxAgeS)];

/// The properties of `function` that lift a limit.
fn put_modes(platform: &mut Tree, function: &Node) {
    if function.resource.get("CapacityProviderConfig").is_given() {
        platform.put("managed_instances", word(true), "");
    }
    if function.resource.get("RecursiveLoop").is("Allow") {
        platform.put("recursive_loop", word("allow"), "");
    }
}

impl<'a> Draft<'a> {
    /// The function or pipe at the end of `edge`, reading `from`.
    pub fn poller(&mut self, from: &str, edge: &'a Edge) {
        let Some(node) = self.graph.node(&edge.to) else { return };
        let is_of_stream = self.graph.kind(&edge.from) != Some(Kind::Queue);
        let name = self.taken.take(node.title());
        let (mut relay, mut platform) = (Tree::default(), Tree::default());
        relay.put("name", word(&name), node);
        let filter = edge.settings.is_on(Field::Filtered).then_some("its filter is left out");
        relay.put("from", word(from), remarked(&edge.place(), filter));

        settings::put(&mut platform, node, OF_FUNCTIONS);
        put_modes(&mut platform, node);
        let keys = [OF_POLLERS, if is_of_stream { OF_STREAM_POLLERS } else { &[] }].concat();
        settings::put(&mut platform, Owner { is_of_stream, ..edge.into() }, &keys);
        if edge.part.get("ProvisionedPollerConfig").is_given() && !is_of_stream {
            platform.put("provisioned_pollers", word(true), "");
        }
        // AWS takes a larger batch only with a window.
        if !is_of_stream
            && edge.settings.number(Field::WindowS).is_none()
            && edge.settings.number(Field::Batch).is_some_and(|batch| batch > 10)
        {
            platform.put("window", word("1s"), "unknown");
        }
        if let Some(end) = edge.settings.link(Field::OnFailure) {
            let at = edge.settings.origin(Field::OnFailure).map(Annotation::from);
            let target = self.dead_letter_target(end, false, node.kind == Kind::Function);
            platform.put("on_failure", word(target), at.unwrap_or_default());
        }
        if node.kind == Kind::Pipe {
            let flows = self.flows_from(&node.resource.key);
            let to = match flows.first().and_then(|edge| self.graph.node(&edge.to)) {
                Some(target) => self.place(target),
                None => self.dependency(&format!("{name}-target")),
            };
            relay.put("to", word(to), "");
            relay.put("pipe", platform, "");
        } else {
            self.on_lambda(node, &name, &mut relay, platform);
        }
        self.relays.push(relay);
    }

    /// A function that is invoked asynchronously.
    pub fn function(&mut self, node: &'a Node, name: String) -> String {
        let (mut relay, mut platform) = (Tree::default(), Tree::default());
        relay.put("name", word(&name), node);
        settings::put(&mut platform, node, &[OF_FUNCTIONS, OF_INVOCATIONS].concat());
        put_modes(&mut platform, node);
        for (key, relation) in
            [("dead_letter_queue", Relation::DeadLetter), ("on_failure", Relation::OnFailure)]
        {
            if let Some(edge) = self.graph.edges_from(&node.resource.key, relation).next() {
                let may_be_bucket = relation == Relation::OnFailure;
                let target = self.dead_letter_target(&edge.to, false, may_be_bucket);
                platform.put(key, word(target), &edge.place());
            }
        }
        self.on_lambda(node, &name, &mut relay, platform);
        self.relays.push(relay);
        name
    }

    fn on_lambda(&mut self, node: &'a Node, name: &str, relay: &mut Tree, mut platform: Tree) {
        self.code(node, name, relay);
        let entry = self.with_code.and_then(|it| it.project.entry(node));
        entry.iter().flat_map(|it| it.relay.items("lambda")).for_each(|it| platform.overlay(it));
        relay.put("lambda", platform, "");
    }

    /// A state machine or a task, played by a function that Lambda never tries again.
    pub fn execution(&mut self, title: &str, run: &Run) -> String {
        let name = self.taken.take(title);
        let (mut relay, mut platform) = (Tree::default(), Tree::default());
        relay.put("name", word(&name), "a function plays each execution");
        self.stand_in(&name, &mut relay);
        if run.retries_s > 0 {
            let wait = word(format!("{}s", run.retries_s.min(LONGEST_RETRY_S)));
            let keys = [
                ("attempts", word(2)),
                ("backoff", wait.clone()),
                ("max_backoff", wait),
                ("jitter", word(false)),
            ];
            relay.put("retry", map(keys), "as long as its least patient task tries");
        }
        platform.put("timeout", word("15m"), "");
        platform.put("max_retries", word(0), "");
        if let Some(seconds) = run.kept_s {
            let queue = self.taken.take(&format!("{name}-failed"));
            self.declare(
                "queues",
                &queue,
                map([("retention", word(format!("{seconds}s")))]),
                &*run.why,
            );
            platform.put("dead_letter_queue", word(queue), "");
        }
        relay.put("lambda", platform, "");
        self.relays.push(relay);
        name
    }

    pub fn worker(&mut self, node: &'a Node, queue: &str) {
        let name = self.taken.take(&format!("{queue}-worker"));
        let mut relay = Tree::default();
        relay.put("name", word(&name), "assumed: this queue triggers nothing in the files");
        relay.put("from", word(queue), "");
        let given = self.with_code.and_then(|it| it.project.entry(node)).map(|it| &it.relay);
        if given.is_some_and(|it| it.has("run")) {
            relay.put("worker", Tree::default(), "");
        } else {
            let lambda = map([("report_item_failures", word(true))]);
            relay.put("lambda", lambda, "like a worker, it deletes only what succeeds");
        }
        self.code(node, &name, &mut relay);
        self.relays.push(relay);
    }

    /// Code that needs one dependency, and fails when that does.
    pub fn stand_in(&mut self, name: &str, relay: &mut Tree) {
        let dependency = self.dependency(&format!("{name}-dependency"));
        relay.put("to", word(dependency), "a stand-in plays the code, and needs only this");
        relay.put("retry", map([("attempts", word(1))]), "");
    }
}
