//! Finding events that a consumer accepts, by running it with no faults and mending what it is given.
//!
//! The repository's saved events are tried first, and then a made-up one. An event that the code passes on is kept if
//! it takes the code to a call that no other has.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::time::{MINUTE, Millis};
use dlq_drill_core::units::Span;
use dlq_drill_import::scenario::{Calm, Learnt, Survey};
use dlq_drill_sim::{Abort, interrupt};

use super::attempt::{Attempt, GIVE_SAMPLES, why_blind};
use super::coverage::Coverage;
use super::first_guesses::{MOST_SAVED_RUNS, first_guesses};
use super::guess::{Guess, Sample, is_best_left_out};
use super::probe::{Sight, WAITS, is_unloaded, probed};
use super::shape::{Form, Mend};
use super::survey::{flagged, has_failed, is_a_log, set_logs_aside, survey};
use super::world::{STORED, World};
use crate::{Drill, RunError};

/// The most runs, beside those for saved events that nobody has named. Each starts the code.
const MOST_RUNS: usize = 120;
/// Work that an invocation leaves unfinished shows in the next, and a buffer is flushed after some round number.
const TO_THAW: u32 = 3;
const TO_FLUSH: u32 = 103;
/// The parts of what is made up that differ from one real event to the next.
const OF_EVENTS: [&str; 3] = ["event", "attributes", "labels"];
/// An event that the code passes on.
pub(super) struct Kind {
    pub guess: Guess,
    pub survey: Survey,
    /// The tables in which its first write has all that any has of the event, so that a later one only sets a flag.
    pub flagged: BTreeSet<String>,
    /// The stack of each call that it made, as far as a probe saw.
    stacks: BTreeSet<Vec<(String, usize)>>,
}

/// What was learnt of a consumer that passes events on.
pub(crate) struct Lesson {
    pub(super) kinds: Vec<Kind>,
    /// Made-up events that it skips, with no failure and no write, by the field that was last changed in each.
    pub(super) skipped: BTreeMap<String, Guess>,
    pub(super) coverage: Coverage,
    /// Whether there were events left to try.
    pub(super) is_cut_short: bool,
    pub(super) drill: Drill,
}

/// Why a consumer could not be drilled.
pub(crate) enum Unlearnt {
    Interrupted,
    Because {
        /// With the one thing to give it.
        why: String,
        /// What it was last given.
        tried: Option<Box<Learnt>>,
    },
}

impl Unlearnt {
    fn because(why: impl Into<String>) -> Self {
        Self::Because { why: why.into(), tried: None }
    }
}

impl From<RunError> for Unlearnt {
    fn from(error: RunError) -> Self {
        if let RunError::Interrupted = error {
            Self::Interrupted
        } else {
            Self::because(error.to_string())
        }
    }
}

/// When the first event has come to the code, at the latest.
pub(super) fn first_try(scenario: &Scenario) -> Millis {
    let spec = &scenario.spec;
    spec.queues.values().map(|it| it.delay.0).sum::<Millis>()
        + spec.relay.iter().map(|it| it.lambda.window.0).sum::<Millis>()
}

/// When its invocation is over.
pub(super) fn first_invocation(scenario: &Scenario) -> Millis {
    first_try(scenario)
        + scenario.spec.relay.iter().map(|it| it.lambda.timeout.0).sum::<Millis>()
        + MINUTE / 3
}

/// Runs the code of `world` until it is known what that accepts. `prepare` sets a drill's options.
pub(crate) fn learn(
    world: &mut World,
    prepare: impl FnOnce(Drill) -> Drill,
) -> Result<Lesson, Unlearnt> {
    let bare = world.bare();
    if let Some((_, why)) = bare.not_run.first().filter(|_| bare.code.is_empty()) {
        return Err(Unlearnt::because(format!("{why}, under `code` in dlq-drill.yaml")));
    } else if bare.code.is_empty() {
        return Err(Unlearnt::because("it has no code"));
    }
    let scenario = world.scenario(&bare.tree).map_err(Unlearnt::because)?;
    let pending = first_guesses(world, &bare, &scenario).into();
    let drill = prepare(Drill::of(scenario)).quick();
    let lesson = Lesson {
        kinds: Vec::new(),
        skipped: BTreeMap::new(),
        coverage: Coverage::default(),
        is_cut_short: false,
        drill,
    };
    let is_given = bare.has_given_events();
    Learner {
        world,
        lesson,
        pending,
        is_given,
        tried: Vec::new(),
        runs: [0; 2],
        has_resorted: false,
        best: None,
    }
    .run()
}

struct Learner<'a, 'b> {
    world: &'a mut World<'b>,
    lesson: Lesson,
    pending: VecDeque<Guess>,
    /// Whether the user has said which events to try.
    is_given: bool,
    tried: Vec<(Sample, super::shape::Shape, u32)>,
    /// Of saved events that nobody has named, and of the others.
    runs: [usize; 2],
    has_resorted: bool,
    /// The rejected guess that got furthest.
    best: Option<(Guess, Attempt)>,
}

impl Learner<'_, '_> {
    fn run(mut self) -> Result<Lesson, Unlearnt> {
        while let Some(guess) = self.pending.pop_front().or_else(|| self.last_resort()) {
            self.has_resorted |= guess.count == TO_FLUSH;
            let is_found = !guess.is_made_up() && !self.is_given;
            let known = (guess.sample.clone(), self.world.shape(&guess), guess.count);
            let is_filtered = !guess.mends.iter().all(|it| self.world.lets_through(it));
            if self.tried.contains(&known)
                || is_filtered
                || is_found && guess.count == 1 && self.runs[0] >= MOST_SAVED_RUNS
            {
                continue;
            } else if self.runs[1] >= MOST_RUNS {
                self.lesson.is_cut_short = true;
                break;
            }
            let attempt = match self.attempt(&guess) {
                // A file that nobody has named may be anything, and so may what the code compares a field with.
                Err(Unlearnt::Because { .. })
                    if (is_found || !guess.mends.is_empty())
                        && self.world.scenario(&self.calm(&guess).tree).is_err() =>
                {
                    continue;
                }
                attempt => attempt?,
            };
            let has_probe = attempt.calm.code.iter().all(|it| it.language.is_some());
            let mut lacks = self.lesson.drill.take_lacks();
            let has_supplied =
                self.world.fix_names(&mut lacks, &guess) | self.world.supply(lacks, has_probe);
            let is_mended = self.world.mend(&attempt.probed, &attempt.calm, &guess) || has_supplied;
            self.runs[usize::from(!is_found || is_mended)] += 1;
            if is_mended {
                self.pending.push_front(guess);
                continue;
            }
            self.tried.push(known);
            self.follow(guess, attempt)?;
        }
        self.set_logs_aside()?;
        match self.best {
            _ if !self.lesson.kinds.is_empty() => Ok(self.lesson),
            Some((guess, attempt)) => {
                let tried = Some(self.world.learnt(&guess, None, false).into());
                Err(Unlearnt::Because { why: attempt.why_rejected(&guess), tried })
            }
            None => {
                Err(Unlearnt::because(format!("it asks for more with every try; {GIVE_SAMPLES}")))
            }
        }
    }

    /// Many of the event that got furthest, if the code has passed none on and has not failed either.
    fn last_resort(&self) -> Option<Guess> {
        let (guess, attempt) = self.best.as_ref().filter(|_| self.lesson.kinds.is_empty())?;
        let is_quiet = attempt.probed.breakdown().is_none()
            && !has_failed(&attempt.probed.run)
            && attempt.survey.order.is_empty();
        (is_quiet && !self.has_resorted).then(|| Guess { count: TO_FLUSH, ..guess.clone() })
    }

    fn set_logs_aside(&mut self) -> Result<(), Unlearnt> {
        let bare = self.world.bare();
        let spec = self.world.scenario(&bare.tree).map_err(Unlearnt::because)?.spec;
        let kinds = &mut self.lesson.kinds;
        if bare.to.is_empty() {
            set_logs_aside(&spec, kinds.iter_mut().map(|it| &mut it.survey));
        }
        let is_only_logged =
            kinds.iter().flat_map(|it| &it.survey.writes).all(|(_, it)| is_a_log(&spec, it));
        let other = bare
            .variables
            .iter()
            .filter(|(place, _)| !is_a_log(&spec, place))
            .map(|(_, it)| it)
            .min();
        if let Some(other) =
            other.filter(|_| is_only_logged && !kinds.is_empty() && bare.to.is_empty())
        {
            let why = format!(
                "the events that were tried get only to its log, and none to {other}; {GIVE_SAMPLES}, or its `to` if the log is where they belong"
            );
            let tried = Some(self.world.learnt(&kinds[0].guess, None, false).into());
            return Err(Unlearnt::Because { why, tried });
        }
        let only_logged: Vec<_> = kinds.extract_if(.., |it| it.survey.writes.is_empty()).collect();
        match only_logged.iter().find(|it| !it.survey.blind.is_empty()) {
            Some(kind) if kinds.is_empty() => Err(Unlearnt::because(why_blind(&kind.survey))),
            _ => Ok(()),
        }
    }

    fn calm(&self, guess: &Guess) -> Calm {
        let has_probe =
            self.lesson.drill.scenario().spec.relay.iter().any(|it| it.handler.is_some());
        self.world.calm(&self.world.learnt(guess, None, has_probe))
    }

    /// Runs `guess` for as long as a first try can take.
    fn attempt(&self, guess: &Guess) -> Result<Attempt, Unlearnt> {
        let calm = self.calm(guess);
        let one = self.world.scenario(&calm.tree).map_err(Unlearnt::because)?;
        let mut scenario = self
            .world
            .scenario(&guess.in_turn(calm.tree.clone(), &one))
            .map_err(Unlearnt::because)?;
        let length = u64::from(guess.count) * first_invocation(&one);
        let spec = Arc::make_mut(&mut scenario.spec);
        spec.max_time = Some(Span(length));
        if guess.count > 1 {
            spec.relay.iter_mut().for_each(|it| drop(it.env.insert(WAITS.into(), "yes".into())));
        }
        spec.relay
            .iter_mut()
            .filter(|it| spec.streams.contains_key(it.source()))
            .for_each(|it| it.lambda.max_retries = Some(dlq_drill_core::units::Limit(Some(0))));
        let mut drill = self.lesson.drill.with(scenario);
        drill.lists_calls = Some(0);
        let probed = probed(&drill, |it| it.play_to_any_end(None, |_| {}))?;
        match probed.run.abort {
            _ if interrupt::is_raised() => Err(Unlearnt::Interrupted),
            Some(Abort::WallClock) => {
                Err(Unlearnt::because("it did not finish one event within `--timeout`"))
            }
            _ => {
                let (spec, mut stores) = (&drill.scenario().spec, Vec::new());
                let survey = survey(spec, &probed.run, &calm.to);
                let places = spec
                    .tables
                    .keys()
                    .chain(spec.buckets.keys())
                    .filter(|it| spec.origins().all(|to| to != *it));
                stores
                    .extend(places.map(ToString::to_string).filter(|it| survey.read.contains(it)));
                Ok(Attempt { survey, stores, probed, calm })
            }
        }
    }

    /// Keeps what came of `guess`, and queues the guesses that follow from it.
    fn follow(&mut self, guess: Guess, attempt: Attempt) -> Result<(), Unlearnt> {
        let Attempt { probed, survey, .. } = &attempt;
        let needed = probed.sights.iter().filter_map(|it| {
            if let Sight::Needs { at, form } = it {
                Some(Mend::Form { at: at.clone(), form: *form })
            } else {
                None
            }
        });
        let mended = guess.with(needed);
        if self.world.feed_by_bucket(
            &mended,
            &self.world.scenario(&attempt.calm.tree).map_err(Unlearnt::because)?,
        ) {
            let bare = self.world.bare();
            self.pending = first_guesses(
                self.world,
                &bare,
                &self.world.scenario(&bare.tree).map_err(Unlearnt::because)?,
            )
            .into();
            (self.tried, self.runs[0], self.lesson.kinds) = (Vec::new(), 0, Vec::new());
            return Ok(());
        } else if self.world.shape(&mended) != self.world.shape(&guess) {
            self.pending.push_front(mended);
            return Ok(());
        }
        let other_id = guess.with_other_id().filter(|_| !survey.blind.is_empty());
        let stores: Vec<_> = attempt
            .stores
            .iter()
            .map(|it| {
                guess.with([Mend::Form { at: format!("{STORED}/{it}/note"), form: Form::Text }])
            })
            .collect();
        if guess.count > 1 {
            let is_known = |it: &Kind| it.survey.writes.is_superset(&survey.writes);
            // One such event alone met no failure, so any failure here is of work that was frozen.
            if !survey.writes.is_empty() && !self.lesson.kinds.iter().any(is_known) {
                self.keep(guess, attempt);
            }
            return Ok(());
        }
        if attempt.is_accepted() {
            self.pending.extend(guess.variants(probed, &OF_EVENTS));
            self.pending.extend(stores);
            other_id.into_iter().for_each(|it| self.pending.push_front(it));
            let in_turn = Guess { count: TO_THAW, ..guess.clone() };
            let flagged = guess.with_each_flag(probed);
            if self.keep(guess, attempt) {
                self.pending.extend(flagged);
                self.pending.push_back(in_turn);
            }
            return Ok(());
        } else if let Some(why) =
            attempt.missing_package(self.world).filter(|_| self.lesson.kinds.is_empty())
        {
            return Err(Unlearnt::because(why));
        }
        let from_errors = guess.with(probed.mends_from_errors(&self.world.shape(&guess)));
        if is_unloaded(&probed.run) {
            self.pending.clear();
        }
        let next: Vec<_> =
            [from_errors].into_iter().chain(guess.variants(probed, &[""])).chain(stores).collect();
        // An id is worth moving only once the code has all the fields that it asks for.
        let next = next.into_iter().chain(other_id).collect::<Vec<_>>();
        next.into_iter().rev().for_each(|it| self.pending.push_front(it));
        let is_skipped = guess.is_made_up()
            && attempt.progress() == (true, 0)
            && probed.errors().is_empty()
            && !has_failed(&probed.run);
        let is_by_a_value = probed
            .sights
            .iter()
            .any(|it| matches!(it, Sight::Compares { at, .. } if at.starts_with("event")));
        let field = guess.mends.last().map_or("", Mend::at);
        if is_skipped && (is_by_a_value || is_best_left_out(field)) {
            self.lesson.skipped.entry(field.into()).or_insert_with(|| guess.clone());
        }
        if self.best.as_ref().is_none_or(|(_, best)| attempt.progress() >= best.progress()) {
            self.best = Some((guess, attempt));
        }
        Ok(())
    }

    /// Whether it takes the code anywhere new.
    fn keep(&mut self, guess: Guess, Attempt { probed, survey, .. }: Attempt) -> bool {
        self.lesson.coverage.note_accepted(&probed);
        let flagged = flagged(&probed.run);
        let new = Kind {
            guess,
            survey,
            flagged,
            stacks: probed.run.traced.into_iter().map(|it| it.stack).collect(),
        };
        let covers = |one: &Kind, other: &Kind| {
            one.stacks.is_superset(&other.stacks)
                && one.survey.writes.is_superset(&other.survey.writes)
                && one.survey.read.is_superset(&other.survey.read)
        };
        let is_new = !self.lesson.kinds.iter().any(|it| covers(it, &new));
        if is_new {
            self.lesson.kinds.retain(|it| !covers(&new, it));
            self.lesson.kinds.push(new);
        }
        is_new
    }
}

impl Lesson {
    /// Whether `kind` may be only our guess, of which the code gives notice, while it delivers real events elsewhere.
    pub(super) fn may_be_only_noticed(&self, kind: &Kind) -> bool {
        let is_noticed = |it: &Kind| {
            it.survey.writes.iter().all(|(_, place)| it.survey.like_notices.contains(place))
        };
        let has_a_value =
            |it: &Kind| it.guess.mends.iter().any(|it| matches!(it, Mend::Value { .. }));
        kind.guess.is_made_up()
            && !has_a_value(kind)
            && is_noticed(kind)
            && self.kinds.iter().any(|it| has_a_value(it) && !is_noticed(it))
    }

    /// For the event that gets to the most places.
    pub fn widest(&self, world: &World) -> Learnt {
        let kind = self
            .kinds
            .iter()
            .rev()
            .max_by_key(|it| it.survey.writes.len())
            .expect("the code passes an event on");
        world.learnt(&kind.guess, Some(&kind.survey), false)
    }
}
