//! The control of a drill: the user's code with no faults, which shows what a delivery looks like.
//!
//! It is played after the drill and under other ids, so nothing that it leaves on disk or in a server can
//! change what the drill sees. The drill's facts are then [revised](footprint::revise) and counted again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use dlq_drill_core::doubt::{Doubt, Reason};
use dlq_drill_core::facts::{Contact, Ending, EventId, Fact, Write};
use dlq_drill_core::faults::Fault;
use dlq_drill_core::footprint::{self, Footprints, Pace, Review, Sampled};
use dlq_drill_core::pipeline::{ActorId, Target};
use dlq_drill_core::scenario::spec::{Events, Relay, Spec};
use dlq_drill_core::time::{HOUR, MINUTE, Millis, SECOND};
use dlq_drill_core::units::{Name, Span};
use dlq_drill_core::workload::Kind;
use dlq_drill_sim::{Anomaly, Finished, PROBE};
use parking_lot::Mutex;

use crate::{Cause, Drill, Measure, RunError, World};

/// How often each kind of event is sent alone, the most of one entry, and how many are then sent at once.
const TIMES_ALONE: u64 = 3;
const MOST_ALONE: u64 = 48;
const BURST: u64 = 25;
/// How long a control may go on after its last event and its slowest schedule.
const TIME_TO_FINISH: Millis = 2 * HOUR;

/// The controls that a drill and those made from it have played. A search needs the same one many times.
#[derive(Default)]
pub(crate) struct Controls(Mutex<HashMap<u64, Arc<Control>>>);

/// How the events of a control come to the code.
#[derive(Clone, Copy, Debug)]
enum Way<'a> {
    /// As the scenario sends them.
    AsWritten,
    /// Put straight in this place, which has none when nothing fails.
    PutIn(&'a Name),
    /// As the dead letters that this actor reads, since no other can deliver them. That gives code which
    /// needs Lambda's record of a failure, or its pointer to a stream, the real thing.
    LeftTo(&'a Name),
}

/// What is kept of one.
#[derive(Default)]
struct Control {
    footprints: Footprints,
    /// The sinks that had any event, and those that took writes with no id in them.
    reached: BTreeSet<Target>,
    written_blind: BTreeSet<Target>,
    /// The user's actors that met events and made no call with an id in it, with their last words.
    silent: Vec<(String, Option<String>)>,
    /// The events that it lost, if that breaks a bound.
    lost: u64,
    last_guess: Option<String>,
    notes: Vec<String>,
    /// Why it showed nothing.
    failure: Option<String>,
}

fn checks_fields(spec: &Spec, run: &Finished, sink: Target) -> bool {
    spec.strictness(run.pipeline.name_of(sink)).is_some()
}

/// Who has written an event to a sink whose writes could be held against a footprint.
fn writers(run: &Finished) -> BTreeSet<Option<ActorId>> {
    let writer = |(_, fact): &(_, Fact)| match fact {
        Fact::Wrote { by, how, .. } if *how != Write::Published => Some(Some(by.actor)),
        // A list of bare ids has no more to show.
        Fact::Listed { marks, .. } => marks
            .iter()
            .any(|(_, it)| it.traits.iter().any(|(name, _)| name != "#0"))
            .then_some(None),
        _ => None,
    };
    run.facts.iter().filter_map(writer).collect()
}

/// The actors that failed on a record behind which every event lay. What they wrote was then no event.
fn kept_from_events(spec: &Spec, run: &Finished) -> BTreeSet<ActorId> {
    let mut behind: BTreeMap<ActorId, BTreeSet<EventId>> = BTreeMap::new();
    for (_, fact) in &run.facts {
        if let Fact::Noted { events, by, cause: Some(Cause::ShardBlocked), .. } = fact {
            behind.entry(by.actor).or_default().extend(events);
        }
    }
    behind.retain(|_, events| events.len() as u64 == spec.event_count());
    behind.into_keys().collect()
}

/// Whether `error` is one that real events would meet just as made-up ones do: the code uses a name that
/// it never defined, or a part of a table's change record that AWS does not send it.
fn is_whatever_the_event(spec: &Spec, actor: &str, error: &str) -> bool {
    let source = spec.relay.iter().find(|relay| *relay.name == *actor).map(Relay::source);
    let reads_changes = spec.change_streams().any(|stream| Some(stream) == source);
    let parts = ["SequenceNumber", "StreamViewType", "NewImage", "OldImage"];
    let lacks_part = parts.iter().any(|part| error.starts_with(&format!("KeyError: '{part}'")));
    error.starts_with("ReferenceError:")
        || error.starts_with("NameError:")
        || (reads_changes && lacks_part)
}

/// The actors whose conduct does not turn on the events being made up. Most made a call with an event's
/// id in it, and so can read the events that they are given.
fn speakers(spec: &Spec, run: &Finished) -> BTreeSet<ActorId> {
    let speaker = |(_, fact): &(_, Fact)| match fact {
        // The drill can tell what is wrong with this code, and it is not the events.
        Fact::PollFailed { by, why, .. }
        | Fact::Called { by, contact: Contact::Refused(why), .. }
            if why.own_mistake().is_some() =>
        {
            Some(by.actor)
        }
        Fact::Ended { who, how: Ending::TimedOut, .. } => Some(who.actor),
        Fact::Ended { who, said: Some(error), .. }
            if is_whatever_the_event(spec, run.pipeline.actor(who.actor), error) =>
        {
            Some(who.actor)
        }
        Fact::Wrote { by, .. } | Fact::Noted { by, cause: Some(Cause::KeyNotDecoded), .. } => {
            Some(by.actor)
        }
        Fact::Stored { events, by: Some(by), .. }
        | Fact::Relayed { events, by, .. }
        | Fact::Refused { events, by, .. }
        | Fact::Mangled { events, by, .. }
        | Fact::Called { events, by, .. }
            if !by.is_platform()
                && (!events.is_empty() || matches!(fact, Fact::Mangled { .. })) =>
        {
            Some(by.actor)
        }
        _ => None,
    };
    run.facts.iter().filter_map(speaker).chain(kept_from_events(spec, run)).collect()
}

/// The sinks that were owed events and had none.
fn unreached(run: &Finished) -> Vec<Target> {
    let sinks = run
        .account
        .by_sink()
        .filter(|(_, it)| it.owed() > 0 && it.measures[&Measure::Delivered] == 0.0);
    sinks.map(|(sink, _)| sink).collect()
}

/// `spec` with no faults and other ids, to be played at once and in memory.
fn calm(spec: &Spec, seed: u64, events: Vec<Events>) -> Spec {
    let mut calm =
        Spec { seed, events, world: World::Embedded, faults: Vec::new(), ..spec.clone() };
    calm.relay.iter_mut().for_each(|relay| drop(relay.env.shift_remove(PROBE)));
    let slowest = spec.redrive.iter().map(|redrive| redrive.cron.longest_gap()).max();
    calm.max_time = Some(Span(calm.last_event_time() + slowest.unwrap_or(0) + TIME_TO_FINISH));
    calm
}

/// Faults that keep every actor but `actor` from the places that it sends to.
fn outages_for_all_but(spec: &Spec, actor: &Name) -> Vec<Fault> {
    let (own, others): (Vec<_>, Vec<_>) = spec.destinations().partition(|(by, _)| *by == actor);
    let rivals =
        others.into_iter().filter(|(_, to)| own.iter().any(|(_, it)| it.place == to.place));
    rivals.map(|(by, to)| Fault::outage_for(by, &to.place)).collect()
}

/// Each entry's kinds of event one by one, `gap` apart, and then each entry in a burst.
fn alone_and_in_bursts(spec: &Spec, gap: Millis, to: Option<&Name>) -> Vec<Events> {
    let mut at = 0;
    let mut like = |events: &Events, count: u64, gap: Millis, rest: Millis| {
        let start = std::mem::replace(&mut at, 0);
        at = start + count * gap + rest;
        let to = to.cloned().or_else(|| spec.destination(events).cloned());
        let length = (gap > 0).then_some(Span(count * gap));
        Events { count: Some(count), rate: None, length, at: Span(start), to, ..events.clone() }
    };
    let used = |events: &Events| (events.loaded.len() as u64).clamp(1, events.total().max(1));
    let mut entries = Vec::new();
    for events in &spec.events {
        entries.push(like(events, (used(events) * TIMES_ALONE).min(MOST_ALONE), gap, 0));
    }
    entries.extend(spec.events.iter().map(|events| like(events, BURST, 0, gap)));
    entries
}

impl Drill {
    /// Holds `run` against its control, unless that could add nothing.
    pub(crate) fn review(&self, run: &mut Finished) -> Result<(), RunError> {
        let spec = &self.scenario().spec;
        let writers = writers(run);
        let has_not_loaded = run.anomalies.values().any(|it| matches!(it, Anomaly::DidNotLoad(_)));
        let is_needed = !writers.is_empty() || !unreached(run).is_empty();
        if run.pipeline.own_code.is_empty() || run.abort.is_some() || has_not_loaded || !is_needed {
            return Ok(());
        }
        let control = self.control(run, Way::AsWritten)?;
        // A redrive meets no event when nothing fails, so its own control puts them where it reads.
        let sources = spec.redrive.iter().map(|it| (&it.name, Some(&it.from)));
        let sources = sources.chain(spec.relay.iter().map(|it| (&it.name, it.from.as_ref())));
        let mut others = Vec::new();
        for (name, from) in sources {
            let actor = run.pipeline.actor_id(name);
            let is_unknown =
                run.pipeline.own_code.contains(&actor) && !control.footprints.has_writer(actor);
            if let Some(from) = from.filter(|_| is_unknown && writers.contains(&Some(actor))) {
                let direct = self.control(run, Way::PutIn(from))?;
                others.push(match direct.footprints.has_writer(actor) {
                    true => direct,
                    false => self.control(run, Way::LeftTo(name))?,
                });
            }
        }
        let controls = [&control].into_iter().chain(&others);
        let footprints: Vec<&Footprints> = controls.map(|control| &control.footprints).collect();
        let mut review = revise(spec, run, &footprints);
        review.lost_anyway = if spec.faults.is_empty() { 0 } else { control.lost };
        control.explain(spec, run, &mut review);
        run.review = review;
        Ok(())
    }

    /// The control of `run` in which events come this `way`.
    fn control(&self, run: &Finished, way: Way) -> Result<Arc<Control>, RunError> {
        let spec = &self.scenario().spec;
        let needs_samples = !writers(run).is_empty();
        let about =
            (calm(spec, 0, spec.events.clone()), way, needs_samples, spec.faults.is_empty());
        let key = dlq_drill_core::random::derive(0, format!("{about:?}"));
        let mut known = self.controls.0.lock();
        if let Some(control) = known.get(&key) {
            return Ok(control.clone());
        }
        let control = match self.play_control(run, way, needs_samples) {
            Err(RunError::Broken(why) | RunError::Refused(why)) => {
                Control { failure: Some(why), ..Control::default() }
            }
            control => control?,
        };
        Ok(known.entry(key).or_insert(Arc::new(control)).clone())
    }

    fn play_control(
        &self,
        run: &Finished,
        way: Way,
        needs_samples: bool,
    ) -> Result<Control, RunError> {
        let spec = &self.scenario().spec;
        let (source, faults) = match way {
            Way::AsWritten => (None, Vec::new()),
            Way::PutIn(place) => (Some(place), Vec::new()),
            Way::LeftTo(actor) => (None, outages_for_all_but(spec, actor)),
        };
        let is_as_written = matches!(way, Way::AsWritten);
        let play = |seed: u64, events| {
            let control = Spec { faults: faults.clone(), ..calm(spec, spec.seed ^ seed, events) };
            let finished = self.play_as_control(control)?;
            match finished.abort {
                Some(_) => Err(RunError::Broken("it reached the wall-clock limit".into())),
                None => Ok(finished),
            }
        };
        let is_own_control = spec.faults.is_empty() || !is_as_written;
        let mut as_written =
            (!is_own_control).then(|| play(1 << 63, spec.events.clone())).transpose()?;
        let window = spec.relay.iter().map(|relay| relay.lambda.window.0).max().unwrap_or(0);
        // A program with no virtual clock may have to be waited for in real time.
        let gap = window + if run.real_clocks.is_empty() { MINUTE } else { SECOND };
        let seed = (1 << 62) + source.map_or(0, |it| 1 + run.pipeline.place_id(it).index() as u64);
        let samples = needs_samples
            .then(|| play(seed, alone_and_in_bursts(spec, gap, source)))
            .transpose()?;

        let plain = as_written.as_ref().unwrap_or(run);
        let describe_plain = |event: EventId| (plain.workload.kind(event), Pace::AsWritten);
        let describe_sample = |event: EventId| {
            let kind = samples.as_ref().expect("they were played").workload.kind(event);
            let pace = if kind.entry < spec.events.len() { Pace::Alone } else { Pace::InBurst };
            (Kind { entry: kind.entry % spec.events.len(), ..kind }, pace)
        };
        let mut runs = Vec::from_iter(
            samples.iter().map(|it| Sampled { facts: &it.facts, describe: &describe_sample }),
        );
        runs.extend(
            is_as_written.then_some(Sampled { facts: &plain.facts, describe: &describe_plain }),
        );
        let footprints = Footprints::learn(&runs, |sink| checks_fields(spec, run, sink));
        if let Some(as_written) = &mut as_written {
            revise(spec, as_written, &[&footprints]);
        }
        Ok(Control::of(spec, as_written.as_ref().unwrap_or(run), footprints))
    }
}

/// Counts `run` again, with only the writes that leave one of the `footprints` as deliveries.
fn revise(spec: &Spec, run: &mut Finished, footprints: &[&Footprints]) -> Review {
    let mut facts = std::mem::take(&mut run.facts);
    let revision =
        footprint::revise(&mut facts, footprints, (&run.pipeline, &run.workload), |sink| {
            checks_fields(spec, run, sink)
        });
    run.facts = facts;
    if !revision.compared.is_empty() {
        run.count_again(spec);
    }
    let doubts = revision.doubts.iter().map(|(sink, seen)| {
        let name = run.pipeline.name_of(*sink);
        Doubt::new(Reason::UnclearDelivery, format!("the drill cannot tell what is a delivery at `{name}`, since {seen}; if that is no delivery, make the code fail the event instead, and if it is one, give `{name}` the `unchanged` fields that a delivery must have"))
    });
    let compared = revision.compared.iter().map(|sink| run.pipeline.name_of(*sink).into());
    let doubt_of_losses =
        revision.unseen.first().map(|sink| written_blind(run.pipeline.name_of(*sink)));
    let doubts = doubts.chain(doubt_of_losses.clone()).collect();
    Review { doubts, compared: compared.collect(), doubt_of_losses, ..Review::default() }
}

fn written_blind(name: &str) -> Doubt {
    let words = format!(
        "your code writes to `{name}` with no event's id that the drill can read, or only deletes there, so the drill cannot see which events arrive; put the id in the write as it is, point `events.id_at` at a field that it passes on, or for an HTTP DELETE add that to `methods`"
    );
    Doubt::new(Reason::UnreadableWrite, words)
}

impl Control {
    /// `run` is the scenario as it is written, with no faults.
    fn of(spec: &Spec, run: &Finished, footprints: Footprints) -> Self {
        let speakers = speakers(spec, run);
        let kept_from_events = kept_from_events(spec, run);
        let blind = run.facts.iter().filter_map(|(_, fact)| match fact {
            Fact::Called { by, to, contact: Contact::Unrecognised, .. }
                if !kept_from_events.contains(&by.actor) =>
            {
                Some(*to)
            }
            _ => None,
        });
        let own = run.pipeline.own_code.iter().copied();
        let silent = own.filter(|it| {
            run.account.has_started(*it) && run.account.has_met_event(*it) && !speakers.contains(it)
        });
        let last_words = |actor| {
            let lines = || run.output.lines(actor).rev().map(|line| line.text.trim());
            let error = lines().find(|line| line.to_lowercase().contains("error"));
            error.or_else(|| lines().find(|line| !line.is_empty())).map(String::from)
        };
        let unreached = unreached(run);
        let lost = crate::outcome::checks(spec, &run.account).into_iter();
        let mut lost = lost.filter(|it| {
            it.measure == Measure::Lost
                && it.held == Some(false)
                && it.actual > it.max
                && it.max.is_some()
        });
        Self {
            footprints,
            reached: run
                .account
                .by_sink()
                .map(|(sink, _)| sink)
                .filter(|it| !unreached.contains(it))
                .collect(),
            written_blind: blind.collect(),
            silent: silent
                .map(|actor| (run.pipeline.actor(actor).into(), last_words(actor)))
                .collect(),
            lost: lost
                .next()
                .and_then(|check| check.actual)
                .filter(|_| !run.is_cut_short)
                .unwrap_or(0.0) as u64,
            last_guess: run.last_guess.clone(),
            notes: run.notes.clone(),
            failure: None,
        }
    }

    /// Adds to `review` what follows for the sinks that no event reached in `run`.
    fn explain(&self, spec: &Spec, run: &Finished, review: &mut Review) {
        if let Some(why) = &self.failure {
            let why = why.lines().next().unwrap_or_default();
            let words = format!("its control, which has no faults, gave no result: {why}");
            return review.doubts.push(Doubt::new(Reason::NoControl, words));
        }
        let is_invented = spec.events.iter().all(|it| it.samples.is_none() && it.body.is_none());
        let speakers = speakers(spec, run);
        let silent =
            self.silent.iter().find(|(it, _)| !speakers.contains(&run.pipeline.actor_id(it)));
        let never = unreached(run).into_iter().filter(|sink| !self.reached.contains(sink));
        for (sink, name) in never.map(|sink| (sink, run.pipeline.name_of(sink))) {
            if review.doubts.contains(&written_blind(name)) {
                continue;
            }
            let doubt_of_losses = if self.written_blind.contains(&sink) {
                Some(written_blind(name))
            } else if let Some(guess) = &self.last_guess {
                Some(Doubt::new(
                    Reason::MadeUpReply,
                    format!("no event reaches `{name}` even with no fault, and {guess}"),
                ))
            } else {
                silent.filter(|_| is_invented).map(|(actor, words)| {
                    let words = words.as_ref().map(|it| format!(" (it said {it:?})")).unwrap_or_default();
                    Doubt::new(Reason::MadeUpEvents, format!("even with no fault, `{actor}` passes on none of the events that the drill makes up{words}; check that it waits for its calls before it returns, and give it one of your own, with `events.samples` or `events.body`"))
                })
            };
            review.doubts.push(doubt_of_losses.clone().unwrap_or_else(|| {
                Doubt::new(Reason::NeverDelivered, format!("no event reaches `{name}` even with no fault, so nothing shows that your code can deliver one"))
            }));
            review.doubt_of_losses = review.doubt_of_losses.take().or(doubt_of_losses);
        }
        // The control shows nothing of what the code makes of a value that it asks for only after a failure.
        if let Some(guess) = run.last_guess.as_ref().filter(|it| !self.notes.contains(it)) {
            let doubt = Doubt::new(Reason::MadeUpReply, format!("after a failure, {guess}"));
            review.doubts.push(doubt.clone());
            review.doubt_of_losses.get_or_insert(doubt);
        }
        if review.doubt_of_losses.is_some() {
            review.lost_anyway = 0;
        }
    }
}
