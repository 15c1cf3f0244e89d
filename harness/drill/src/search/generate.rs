//! One run's faults. They follow from the seed and the run's number alone, so any thread or
//! machine can make any run.

use std::ops::Range;

use proptest::sample::subsequence;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::aim::{Aim, Route};
use super::plan::{Entry, Field, Value};
use crate::clock::{Millis, SECOND};
use crate::random;
use crate::scenario::scalar;
use crate::scenario::spec::FaultKind;

pub(super) fn faults(aim: &Aim<'_>, run: u64) -> Vec<Entry> {
    let seed =
        [0, 1, 2, 3].map(|part| random::derive(aim.spec.seed, ("search", run, part)).to_le_bytes());
    let random = TestRng::from_seed(RngAlgorithm::ChaCha, seed.as_flattened());
    let runner = TestRunner::new_with_rng(Config::default(), random);
    let windows = aim.spec.faults.iter().map(|it| it.window());
    let windows = windows.map(|it| it.start..it.end.unwrap_or(it.start + 1)).collect();
    Generator { aim, runner, windows }.schedule()
}

struct Generator<'a> {
    aim: &'a Aim<'a>,
    runner: TestRunner,
    /// Of the faults so far, for the next to overlap or follow.
    windows: Vec<Range<Millis>>,
}

impl Generator<'_> {
    fn draw<S: Strategy>(&mut self, strategy: S) -> S::Value {
        strategy.new_tree(&mut self.runner).expect("no strategy here rejects a value").current()
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.draw(0..choices.len())].clone()
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.draw(proptest::bool::weighted(probability))
    }

    fn maybe(&mut self, probability: f64, key: &str, choices: &[&str]) -> Option<Field> {
        self.chance(probability).then(|| Field::text(key, self.pick(choices)).optional())
    }

    fn schedule(mut self) -> Vec<Entry> {
        let aim = self.aim;
        // With whole kinds switched off, the rest meet each other far more often.
        let mut kinds = self.draw(subsequence(aim.kinds.clone(), 1..=aim.kinds.len()));
        let count = self.draw(1..=aim.spec.search.max_faults as usize);
        let mut faults = Vec::new();
        // Most of a pipeline is idle until the bus has been down.
        if count > 1 && aim.kinds.contains(&FaultKind::Outage) && self.chance(0.6) {
            let fields = [Field::text("target", "bus")].into_iter().chain(self.window()).collect();
            faults.push(Entry { kind: Some(FaultKind::Outage), fields });
        }
        while faults.len() < count && !kinds.is_empty() {
            let kind = self.pick(&kinds);
            faults.push(Entry { kind: Some(kind), fields: self.fields(kind) });
            // A second dose might find no healthy event left.
            kinds.retain(|it| *it != kind || kind != FaultKind::Poison);
        }
        faults
    }

    fn fields(&mut self, kind: FaultKind) -> Vec<Field> {
        let (aim, mut fields) = (self.aim, Vec::new());
        match kind {
            FaultKind::Outage => {
                fields = self.calls(&aim.routes);
                fields.extend(self.maybe(0.6, "as", &["denied", "reset", "hang"]));
            }
            FaultKind::Throttle => {
                fields = self.calls(&aim.routes);
                fields.push(Field::text("limit", self.pick(&["1/m", "1/s", "5/s"])));
                if matches!(&fields[0].value, Value::Text(it) if it == "bus") {
                    fields.extend(self.maybe(0.4, "retry_after", &["1s", "10s", "10m"]));
                }
            }
            FaultKind::Delay => {
                fields = self.calls(&aim.routes);
                fields.push(Field::span("add", self.length()));
            }
            FaultKind::LostAck => fields = self.calls(&aim.routes),
            FaultKind::PartialFailure => fields = self.calls(&aim.batched),
            FaultKind::Redelivery => {
                fields.push(Field::text("target", scalar(self.pick(&aim.redeliverable))));
                fields.extend(self.maybe(0.4, "share", &["10%", "50%"]));
            }
            FaultKind::Pause => {
                let actors: Vec<&str> = aim.spec.actor_names().collect();
                fields.push(Field::text("target", scalar(self.pick(&actors))));
            }
            FaultKind::Poison => {
                let count = Field::count("count", self.draw(1..=aim.healthy.min(3)));
                // A large event costs as much as several whole runs.
                let kinds = if self.chance(0.3) { &aim.poisons } else { &aim.poisons[..2] };
                return vec![count, Field::text("kind", self.pick(kinds)).optional()];
            }
            FaultKind::Crash => return self.crash(),
        }
        fields.extend(self.window());
        fields
    }

    /// A crash waits for its moment, and so needs no end.
    fn crash(&mut self) -> Vec<Field> {
        let mut fields = vec![Field::text("target", scalar(self.pick(&self.aim.mortal)))];
        fields.extend(self.maybe(0.75, "when", &["after_receive", "after_publish"]));
        fields.extend(self.maybe(0.25, "signal", &["term"]));
        if self.chance(0.3) {
            fields.push(Field::count("times", self.draw(2..=8u64)).optional());
        }
        let start = self.start();
        self.windows.push(start..start + 1);
        fields.extend((start > 0).then(|| Field::span("at", start).optional()));
        fields
    }

    /// The target and the narrowing of a fault that hits one of `routes` at least.
    fn calls(&mut self, routes: &[Route<'_>]) -> Vec<Field> {
        let to_bus: Vec<Route> = routes.iter().copied().filter(|it| it.target == "bus").collect();
        let routes = if !to_bus.is_empty() && self.chance(0.3) { &to_bus } else { routes };
        let Route { by, call, target } = self.pick(routes);
        let is_queue = target != "bus";
        let target = if is_queue && self.chance(0.2) { "sqs" } else { target };
        let mut fields = vec![Field::text("target", scalar(target))];
        fields.extend(self.maybe(if is_queue { 0.5 } else { 0.0 }, "calls", &[call]));
        fields.extend(self.maybe(0.3, "by", &[&scalar(by)]));
        fields.extend(self.maybe(0.25, "share", &["10%", "50%", "90%"]));
        if self.chance(0.2) {
            fields.push(Field::count("times", self.draw(1..=10u64)).optional());
        }
        fields
    }

    fn window(&mut self) -> Vec<Field> {
        let (mut start, mut length) = (self.start(), self.length());
        // Two faults at once are seldom enough unless they also last together.
        if let Some(last) = self.windows.last().cloned().filter(|_| self.chance(0.3)) {
            (start, length) = (last.start, length.max(last.end - last.start));
        }
        let start = start.min(self.aim.horizon - 1);
        let length = length.min(self.aim.spec.search.longest.0).min(self.aim.horizon - start);
        self.windows.push(start..start + length);
        let at = (start > 0).then(|| Field::span("at", start).optional());
        at.into_iter().chain([Field::span("for", length)]).collect()
    }

    /// While events are made; or with, during or after an earlier fault; or at a timer or a tick.
    fn start(&mut self) -> Millis {
        let spec = self.aim.spec;
        let events = &spec.events[self.draw(0..spec.events.len())];
        let event = if self.chance(0.3) { 0 } else { self.draw(0..events.total().max(1)) };
        let mut start = events.time(event);
        if !self.windows.is_empty() && self.chance(0.8) {
            let earlier = self.pick(&self.windows.clone());
            let (during, timer) = (self.draw(earlier.clone()), self.pick(&self.aim.timers));
            let Range { start: with, end: after } = earlier;
            start = self.pick(&[with, with, with, during, after, after, with + timer]);
            if !spec.redrive.is_empty() && self.chance(0.3) {
                let cron = &spec.redrive[self.draw(0..spec.redrive.len())].cron;
                start = cron.tick_after(start).unwrap_or(start);
            }
        }
        // A call or two into whatever begins then.
        if self.chance(0.2) {
            start += self.draw(1..=2 * spec.bus.latency.0 + 5);
        }
        start.min(self.aim.horizon - 1)
    }

    /// Around one of the pipeline's timers, or else of any order of magnitude.
    fn length(&mut self) -> Millis {
        let longest = self.aim.spec.search.longest.0;
        let length = if self.chance(0.7) {
            let timer = self.pick(&self.aim.timers);
            let nudge = (timer / 10).clamp(1, SECOND);
            self.pick(&[timer - nudge, timer, timer + nudge, 2 * timer + nudge, 5 * timer])
        } else {
            let most = longest >> self.draw(0..=(longest / 100).max(1).ilog2());
            self.draw(most / 2..=most)
        };
        length.clamp(1, longest)
    }
}
