//! One run's faults. They follow from the seed and the run's number alone, so any thread or
//! machine can make any run.
//!
//! A sound pipeline survives any one fault, and loses events when two meet: the bus is down, and
//! then the dead-letter queue is too. So the draws are far from uniform. A run uses only some of
//! the kinds, a fault tends to start with, during or just after another, and its length tends to be
//! near one of the pipeline's timers.
//!
//! Every draw moves the stream on, so reordering two of them changes what each seed finds.

use std::ops::{Range, RangeInclusive};

use dlq_drill_core::faults::{Draw, FaultKind};
use dlq_drill_core::random;
use dlq_drill_core::scenario::kinds::*;
use dlq_drill_core::time::{Millis, SECOND};

use proptest::sample::subsequence;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::aim::{Aim, Route};
use super::plan::{EventsOrFault, Field};

/// The faults to add in run number `run`.
pub(super) fn faults(aim: &Aim<'_>, run: u64) -> Vec<EventsOrFault> {
    let seed =
        [0, 1, 2, 3].map(|part| random::derive(aim.spec.seed, ("search", run, part)).to_le_bytes());
    let random = TestRng::from_seed(RngAlgorithm::ChaCha, seed.as_flattened());
    let runner = TestRunner::new_with_rng(Config::default(), random);
    let windows = aim.spec.faults.iter().map(|fault| fault.window());
    let windows =
        windows.map(|window| window.start..window.end.unwrap_or(window.start + 1)).collect();
    Generator { aim, runner, windows, fields: Vec::new() }.schedule()
}

/// The state of one run's drawing. Each kind of fault writes its keys to it through [`Draw`].
struct Generator<'a> {
    aim: &'a Aim<'a>,
    /// Only its random stream is used. Shrinking is our own.
    runner: TestRunner,
    /// Of the faults so far, for the next to overlap or follow.
    windows: Vec<Range<Millis>>,
    /// The keys of the fault that is being drawn.
    fields: Vec<Field>,
}

impl Generator<'_> {
    fn draw<S: Strategy>(&mut self, strategy: S) -> S::Value {
        strategy.new_tree(&mut self.runner).expect("no strategy here rejects a value").current()
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.draw(0..choices.len())].clone()
    }

    /// From one fault up to `search.max_faults`.
    fn schedule(mut self) -> Vec<EventsOrFault> {
        let aim = self.aim;
        // With whole kinds switched off, the rest meet each other far more often.
        let mut kinds = self.draw(subsequence(aim.kinds.clone(), 1..=aim.kinds.len()));
        let count = self.draw(1..=aim.spec.search.max_faults as usize);
        let mut faults = Vec::new();
        // Most of a pipeline is idle until a sink has been down.
        if count > 1
            && !aim.sinks.is_empty()
            && aim.kinds.contains(&FaultKind::Outage)
            && self.chance(0.6)
        {
            let sink = if let [only] = aim.sinks[..] { only } else { self.pick(&aim.sinks) };
            self.fields.push(Field::text("target", sink));
            self.window();
            faults.push(self.finish(FaultKind::Outage));
        }
        while faults.len() < count && !kinds.is_empty() {
            let kind = self.pick(&kinds);
            kind.draw(&mut self, &aim.offer);
            faults.push(self.finish(kind));
            // A second dose might find no healthy event left.
            kinds.retain(|other| *other != kind || kind != FaultKind::Poison);
        }
        faults
    }

    /// Makes a fault of the keys that have been drawn since the last one.
    fn finish(&mut self, kind: FaultKind) -> EventsOrFault {
        EventsOrFault { kind: Some(kind), fields: std::mem::take(&mut self.fields) }
    }

    /// The target and the narrowing of a fault that hits one of `routes` at least.
    /// Says whether that speaks HTTP.
    fn aim_at(&mut self, routes: &[Route<'_>]) -> bool {
        let to_sinks: Vec<Route> =
            routes.iter().copied().filter(|route| self.aim.sinks.contains(&route.target)).collect();
        let routes = if !to_sinks.is_empty() && self.chance(0.3) { &to_sinks } else { routes };
        let Route { by, call, target, kind } = self.pick(routes);
        let is_queue = kind == &QUEUE;
        let target =
            if is_queue && self.chance(0.2) && !self.aim.spares_a_queue() { "sqs" } else { target };
        self.fields.push(Field::text("target", target));
        self.maybe(
            if [&QUEUE, &TABLE, &BUCKET].contains(&kind) { 0.5 } else { 0.0 },
            "calls",
            &[call],
        );
        if self.aim.shelters(target) {
            self.fields.push(Field::text("by", by));
        } else {
            self.maybe(0.3, "by", &[by]);
        }
        self.maybe(0.25, "share", &["10%", "50%", "90%"]);
        if self.chance(0.2) {
            self.count("times", 1..=10);
            self.optional();
        }
        self.aim.spec.speaks_http(target)
    }

    /// Writes `at`, and notes the fault's time for later ones to meet.
    fn place(&mut self, window: Range<Millis>) {
        self.fields.extend((window.start > 0).then(|| Field::span("at", window.start).optional()));
        self.windows.push(window);
    }

    /// While events are made; or with, during or after an earlier fault; or at a timer or a tick.
    fn moment(&mut self) -> Millis {
        let spec = self.aim.spec;
        let events = &spec.events[self.draw(0..spec.events.len())];
        let event = if self.chance(0.3) { 0 } else { self.draw(0..events.total().max(1)) };
        let mut start = events.time(event);
        if !self.windows.is_empty() && self.chance(0.8) {
            let earlier = self.pick(&self.windows.clone());
            let during = self.draw(earlier.clone());
            let timer = self.pick(&self.aim.timers);
            let Range { start: with, end: after } = earlier;
            start = self.pick(&[with, with, with, during, after, after, with + timer]);
            if !spec.redrive.is_empty() && self.chance(0.3) {
                let cron = &spec.redrive[self.draw(0..spec.redrive.len())].cron;
                start = cron.tick_after(start).unwrap_or(start);
            }
        }
        // A call or two into whatever begins then.
        if self.chance(0.2) {
            start += self.draw(1..=2 * spec.bus().latency.0 + 5);
        }
        start.min(self.aim.horizon - 1)
    }

    /// Around one of the pipeline's timers, or else of any order of magnitude.
    fn duration(&mut self) -> Millis {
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

impl Draw for Generator<'_> {
    fn calls(&mut self) -> bool {
        self.aim_at(&self.aim.routes)
    }

    fn batch_calls(&mut self) {
        self.aim_at(&self.aim.batched);
    }

    fn window(&mut self) {
        let mut start = self.moment();
        let mut length = self.duration();
        // Two faults at once are seldom enough unless they also last together.
        if let Some(last) = self.windows.last().cloned().filter(|_| self.chance(0.3)) {
            start = last.start;
            length = length.max(last.end - last.start);
        }
        let start = start.min(self.aim.horizon - 1);
        let length = length.min(self.aim.spec.search.longest.0).min(self.aim.horizon - start);
        self.place(start..start + length);
        self.fields.push(Field::span("for", length));
    }

    fn start(&mut self) {
        let start = self.moment();
        self.place(start..start + 1);
    }

    fn one_of(&mut self, key: &str, choices: &[&str]) {
        let choice = self.pick(choices);
        self.fields.push(Field::text(key, choice));
    }

    fn length(&mut self, key: &str) {
        let length = self.duration();
        self.fields.push(Field::span(key, length));
    }

    fn count(&mut self, key: &str, range: RangeInclusive<u64>) {
        let count = self.draw(range);
        self.fields.push(Field::count(key, count));
    }

    fn optional(&mut self) {
        self.fields.last_mut().expect("a key has been written").is_optional = true;
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.draw(proptest::bool::weighted(probability))
    }
}
