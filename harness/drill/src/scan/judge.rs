//! A path's verdict and figures.
//!
//! It fails only if it fails at both ends of every unknown setting, and with the kindest stand-in for
//! whatever cannot be seen. It passes only if nothing that decides a figure is unknown.

use std::sync::Arc;

use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::scenario::tree::Tree;
use dlq_drill_core::time::{DAY, Millis};
use dlq_drill_import::Deployment;
use dlq_drill_import::graph::Graph;
use dlq_drill_import::path::{ObjectLife, Path};
use dlq_drill_import::scenario::PathPipeline;

use super::patch::PathFix;
use super::rows::Candidate;
use super::trial::{Drilled, Figure, Poisoned, Trials, Unanswered, gravity};
use crate::handlers::CodeVerdict;
use crate::rules::{CodeLoss, Losses};
use crate::{RunError, Verdict};

#[derive(Clone)]
pub(crate) struct Judged {
    pub path: Path,
    pub deployment: Deployment,
    /// The number of the first environment that has it, and all that is deployed there.
    pub environment: usize,
    pub whole: Arc<Graph>,
    /// The outage that it must keep its events through.
    pub survive: Millis,
    /// Its title, as short as tells it from the others.
    pub title: String,
    pub pipeline: PathPipeline,
    /// That, typed. None if AWS would not take its settings.
    pub scenario: Option<Scenario>,
    /// The folder of its drills.
    pub name: String,
    pub verdict: Verdict,
    /// What that would be if every hop were allowed and every object kept, which is all that a patch can change.
    pub by_settings: Verdict,
    /// Why little comes of it, if it fails and that is so.
    pub minor: Option<&'static str>,
    /// Why it is inconclusive, or else what is unknown and made no difference.
    pub reasons: Vec<String>,
    pub losses: Losses,
    pub heals: Option<Figure>,
    pub keeps: Option<Figure>,
    /// For how long its events are kept while a consumer that polls does not run at all.
    pub stopped: Option<Millis>,
    pub poisoned: Option<Poisoned>,
    pub outage_drill: Option<Drilled>,
    pub poison_drill: Option<Drilled>,
    /// The drill that shows it to fail if neither of those does, with its name.
    pub other_drill: Option<(&'static str, Drilled)>,
    pub fix: Option<PathFix>,
    /// None unless its real consumer was to be drilled.
    pub code: Option<CodeVerdict>,
}

/// What one variant of a path showed.
#[derive(Clone, Copy)]
struct Shown {
    losses: Losses,
    poisoned: Poisoned,
}

impl Shown {
    fn passes(&self) -> bool {
        self.losses == Losses::default()
    }
}

/// The losses that every variant has.
fn certain(shown: &[Shown]) -> Losses {
    let all = |has: fn(&Losses) -> bool| shown.iter().all(|it| has(&it.losses));
    let outage = all(|it| it.outage);
    Losses {
        outage,
        poison: all(|it| it.poison),
        stop: !outage && all(|it| it.stop),
        arrival: !outage && all(|it| it.arrival),
    }
}

fn show_all(
    pipeline: &PathPipeline,
    variants: &[Scenario],
    survive: Millis,
) -> Result<Vec<Shown>, Unanswered> {
    let show = |variant| {
        let trials = Trials::new(pipeline, variant)?;
        let poisoned = trials.poison()?;
        let losses = Losses {
            outage: !trials.keeps(survive)?,
            poison: poisoned.costs_a_healthy_event(),
            stop: trials
                .stopped()
                .is_some_and(|(kept, can_be_raised)| kept < survive && can_be_raised),
            arrival: trials.expires_on_arrival(),
        };
        Ok(Shown { losses, poisoned })
    };
    variants.iter().map(show).collect()
}

/// Whether the figures of a path turn on an unknown setting. It can then fail, but not pass.
fn has_open_figures(tree: &Tree) -> bool {
    tree.unknowns().any(|(_, unknown)| unknown.decides_figures)
}

/// What stops `path` from passing with the settings of `tree`, whatever its drills show.
fn doubts(path: &Path, tree: &Tree, survive: Millis) -> Vec<String> {
    let expiring = path.expiring_bucket().filter(|(_, days)| days.saturating_mul(DAY) <= survive);
    let expiring = expiring.map(|(bucket, _)| {
        format!(
            "a lifecycle rule of {} may delete its failures before the outage ends",
            bucket.title()
        )
    });
    let unknowns = has_open_figures(tree).then(|| tree.why_unknown());
    path.doubts
        .iter()
        .chain(&path.stand_ins)
        .cloned()
        .chain(unknowns.into_iter().flatten())
        .chain(expiring)
        .collect()
}

/// The life of the objects that the events of `path` name, if that is under `survive`.
pub(super) fn short_life(path: &Path, survive: Millis) -> Option<&ObjectLife> {
    path.object_life.as_ref().filter(|life| life.length < survive)
}

/// What stops `path` from passing, whatever its settings.
fn doubts_of_hops(path: &Path, survive: Millis) -> Vec<String> {
    let life = short_life(path, survive).filter(|life| !life.is_certain);
    let life = life.map(|it| format!("a lifecycle rule of {} may delete the object that an event names before the outage ends", it.bucket[1]));
    let mut doubts: Vec<_> = path.hops.open.iter().map(|it| it.doubt()).chain(life).collect();
    doubts.dedup();
    doubts
}

fn verdict_of(path: &Path, tree: &Tree, shown: &[Shown], survive: Millis) -> Verdict {
    if certain(shown) != Losses::default() && path.doubts.is_empty() {
        Verdict::Fail
    } else if shown.iter().all(Shown::passes) && doubts(path, tree, survive).is_empty() {
        Verdict::Pass
    } else {
        Verdict::Inconclusive
    }
}

/// The verdict alone on `path` with the settings of `scenario`, and whether every drill passed.
pub(super) fn verdict(
    path: &Path,
    pipeline: &PathPipeline,
    scenario: &Scenario,
    survive: Millis,
) -> Result<(Verdict, bool), RunError> {
    let variants = scenario.variants().map_err(Unanswered::from);
    match variants.and_then(|variants| show_all(pipeline, &variants, survive)) {
        Ok(shown) => {
            Ok((verdict_of(path, &scenario.tree, &shown, survive), shown.iter().all(Shown::passes)))
        }
        Err(Unanswered::Because(_)) => Ok((Verdict::Inconclusive, false)),
        Err(Unanswered::Interrupted) => Err(RunError::Interrupted),
    }
}

/// The longest outage that heals by itself with the settings of `scenario`, which keeps events through `survive`.
pub(super) fn heals(
    pipeline: &PathPipeline,
    scenario: &Scenario,
    survive: Millis,
) -> Option<Figure> {
    Trials::new(pipeline, scenario).and_then(|trials| trials.heals_within(survive)).ok()
}

/// The longest outage, up to `survive`, through which the settings of `scenario` keep events.
pub(super) fn keeps(
    pipeline: &PathPipeline,
    scenario: &Scenario,
    survive: Millis,
) -> Option<Millis> {
    let trials = Trials::new(pipeline, scenario).ok()?;
    if trials.keeps(survive).ok()? {
        Some(survive)
    } else {
        Some(trials.figures(survive, false).ok()?[1].withstood)
    }
}

/// Whether `judged` would pass, if its consumer kept events through an outage.
pub(super) fn fails_only_in_an_outage(judged: &Judged) -> bool {
    let Judged { path, pipeline, survive, scenario: Some(scenario), .. } = judged else {
        return false;
    };
    let only_outage = Losses { outage: true, ..Losses::default() };
    let shown = || show_all(pipeline, &scenario.variants().ok()?, *survive).ok();
    judged.losses == only_outage
        && path.hops.all().next().is_none()
        && path.object_life.is_none()
        && doubts(path, &scenario.tree, *survive).is_empty()
        && shown().is_some_and(|all| all.iter().all(|it| it.losses == only_outage))
}

impl Judged {
    pub(super) fn new(candidate: &Candidate) -> Result<Self, RunError> {
        let Candidate { path, deployment, environment, whole, survive, pipeline } = candidate;
        let (survive, pipeline) = (*survive, pipeline.clone());
        let scenario = Scenario::from_tree(pipeline.tree.clone());
        let blank = Self {
            path: path.clone(),
            deployment: deployment.clone(),
            environment: *environment,
            whole: whole.clone(),
            survive,
            title: path.title(),
            scenario: scenario.clone().ok(),
            name: path.file_name(),
            verdict: Verdict::Inconclusive,
            by_settings: Verdict::Inconclusive,
            minor: None,
            reasons: [doubts(path, &pipeline.tree, survive), doubts_of_hops(path, survive)]
                .concat(),
            pipeline,
            losses: Losses::default(),
            stopped: None,
            other_drill: None,
            heals: None,
            keeps: None,
            poisoned: None,
            outage_drill: None,
            poison_drill: None,
            fix: None,
            code: None,
        };
        match scenario.map_err(Unanswered::from).and_then(|it| blank.clone().drilled(&it, survive))
        {
            Ok(judged) => Ok(judged.concluded(survive)),
            // The setting that does not deploy has been named in the template's own terms.
            Err(Unanswered::Because(_)) if !path.hops.undeployable.is_empty() => Ok(blank),
            Err(Unanswered::Because(why)) => {
                Ok(Self { reasons: [vec![why], blank.reasons].concat(), ..blank }
                    .concluded(survive))
            }
            Err(Unanswered::Interrupted) => Err(RunError::Interrupted),
        }
    }

    /// Adds to what its settings showed what follows from its hops and its objects.
    fn concluded(mut self, survive: Millis) -> Self {
        let path = &self.path;
        if path.is_only_a_hop && self.by_settings == Verdict::Fail {
            (self.by_settings, self.losses) = (Verdict::Pass, Losses::default());
        }
        let is_blocked = !path.hops.blocked.is_empty();
        let is_short_lived = short_life(path, survive).is_some_and(|life| life.is_certain);
        let is_open = !doubts_of_hops(path, survive).is_empty();
        let minor = path
            .why_minor(self.keeps.map(|it| it.withstood))
            .filter(|_| !is_blocked && self.by_settings == Verdict::Fail);
        self.verdict = match self.by_settings {
            _ if (is_blocked || is_short_lived) && path.doubts.is_empty() => Verdict::Fail,
            // A path that may never deliver is neither sound nor minor.
            verdict if is_open && (verdict == Verdict::Pass || minor.is_some()) => {
                Verdict::Inconclusive
            }
            verdict => verdict,
        };
        self.minor = minor.filter(|_| self.verdict == Verdict::Fail);
        if self.verdict != Verdict::Fail {
            self.losses = Losses::default();
        }
        let life = path.object_life.as_ref().filter(|life| life.is_certain).map(|life| life.length);
        if let Some(most) = is_blocked.then_some(0).or(life) {
            let figures =
                self.heals.iter_mut().chain(&mut self.keeps).filter(|it| it.withstood > most);
            figures.for_each(|it| *it = Figure { withstood: most, too_long: Some(most) });
            self.stopped = self.stopped.map(|it| it.min(most));
            self.poisoned = self.poisoned.filter(|_| !is_blocked);
        }
        self
    }

    /// Why its stored drills cannot pass.
    fn unsettled(&self, survive: Millis) -> Vec<String> {
        let blocked = self.path.hops.blocked.iter().map(|it| it.headline.clone());
        let life = short_life(&self.path, survive).filter(|life| life.is_certain);
        let life = life
            .map(|it| format!("{} deletes the object that an event names sooner", it.bucket[1]));
        self.reasons.iter().cloned().chain(blocked).chain(life).collect()
    }

    fn drilled(mut self, scenario: &Scenario, survive: Millis) -> Result<Self, Unanswered> {
        let (path, variants) = (&self.path, scenario.variants()?);
        let has_open_figures = has_open_figures(&scenario.tree);
        let shown = show_all(&self.pipeline, &variants, survive)?;
        self.by_settings = verdict_of(path, &scenario.tree, &shown, survive);
        if self.by_settings == Verdict::Fail {
            self.losses = certain(&shown);
        } else if self.by_settings == Verdict::Inconclusive
            && !has_open_figures
            && shown.iter().any(|it| it.passes() != shown[0].passes())
        {
            self.reasons.extend(scenario.tree.why_unknown());
        }
        if self.by_settings == Verdict::Inconclusive && self.reasons.is_empty() {
            self.reasons
                .push("it turns on a default that AWS does not publish; set the batch size".into());
        }

        // An unsure path is stored with its kindest values, so that it does not fail for a value that
        // was only tried. Any other gets its harshest, so that its figures are not too good.
        let is_harshest = self.by_settings != Verdict::Inconclusive && !has_open_figures;
        let chosen = if is_harshest { variants.len() - 1 } else { 0 };
        let (trials, own) = (Trials::new(&self.pipeline, &variants[chosen])?, shown[chosen]);
        let (unsettled, is_kept) = (self.unsettled(survive), !own.losses.outage);
        self.outage_drill = Some(trials.outage_drill(survive, is_kept, &unsettled)?);
        self.poison_drill = Some(trials.poison_drill(own.poisoned, &unsettled)?);
        self.other_drill = match path.hops.blocked.first() {
            Some(obstacle) => {
                trials.refusal_drill(&obstacle.headline).ok().map(|it| ("refused", it))
            }
            None if self.losses.stop => Some(("stopped", trials.stop_drill(survive)?)),
            None if self.losses.arrival => Some(("arrival", trials.arrival_drill()?)),
            None => None,
        };
        if !has_open_figures {
            self.stopped = trials.stopped().map(|(kept, _)| kept);
            let [heals, mut keeps] = trials.figures(survive, is_kept)?;
            if let Some(life) = path
                .expiring_bucket()
                .map(|(_, days)| days.saturating_mul(DAY).max(heals.withstood))
                .filter(|life| *life < keeps.withstood)
            {
                keeps = Figure { withstood: life, too_long: Some(life) };
            }
            self.heals = Some(heals);
            // If a stand-in takes the failures, a figure above `heals` would be the stand-in's own.
            self.keeps = Some(keeps)
                .filter(|_| path.stand_ins.is_empty() || keeps.withstood == heals.withstood);
        }
        let worst = shown
            .iter()
            .map(|it| it.poisoned)
            .max_by_key(|it| (gravity(it.neighbours), gravity(it.own)));
        let is_agreed = shown.iter().all(|it| it.poisoned == shown[0].poisoned);
        self.poisoned = worst.filter(|_| {
            (path.stand_ins.is_empty() || self.losses.poison) && (is_agreed || is_harshest)
        });
        Ok(self)
    }

    pub fn code_loss(&self) -> Option<&CodeLoss> {
        Some(&self.code.as_ref()?.failure.as_ref()?.loss)
    }

    /// The file of its code's drill, below the output folder.
    pub fn code_file(&self) -> Option<String> {
        self.code.as_ref()?.scenario.as_ref().map(|_| format!("{}/code.yaml", self.name))
    }

    /// For how long it keeps events: if a stop is what loses them, only as long as that takes.
    pub fn shown_keeps(&self) -> Option<Figure> {
        let stopped = self.stopped.filter(|_| self.losses.stop);
        stopped.map(|it| Figure { withstood: it, too_long: Some(it) }).or(self.keeps)
    }

    /// The file of the drill that its verdict rests on, below the output folder.
    pub fn scenario_file(&self) -> Option<String> {
        let usual = if self.losses.poison && !self.losses.outage { "poison" } else { "outage" };
        let trial = self.other_drill.as_ref().map_or(usual, |(name, _)| name);
        self.outage_drill.as_ref().map(|_| format!("{}/{trial}.yaml", self.name))
    }

    /// Its drills, each with its name below the output folder.
    pub fn drills(&self) -> impl Iterator<Item = (&'static str, &Drilled)> {
        [("outage", &self.outage_drill), ("poison", &self.poison_drill)]
            .into_iter()
            .filter_map(|(trial, drilled)| Some((trial, drilled.as_ref()?)))
            .chain(self.other_drill.as_ref().map(|(trial, drilled)| (*trial, drilled)))
    }
}

#[cfg(test)]
mod tests {
    use dlq_drill_core::time::HOUR;
    use dlq_drill_import::graph::Standing;

    use super::super::tests::{BRIEF, SURVIVE, TICKS, life, obstacle};
    use super::*;
    use crate::Verdict::{Fail, Inconclusive, Pass};

    #[test]
    fn a_loss_at_every_end_of_the_unknown_settings_fails_and_one_at_some_is_no_pass() {
        let none = Losses::default();
        let verdict = |path: &Path, ends: [Losses; 2]| {
            let shown = ends.map(|losses| Shown { losses, poisoned: BRIEF.poisoned.unwrap() });
            verdict_of(path, &BRIEF.pipeline.tree, &shown, SURVIVE)
        };
        let mut doubted = BRIEF.path.clone();
        doubted.doubts.push("it may not be deployed".into());
        assert_eq!([&BRIEF.path, &doubted].map(|it| verdict(it, [none; 2])), [Pass, Inconclusive]);
        for loss in [
            Losses { outage: true, ..none },
            Losses { poison: true, ..none },
            Losses { stop: true, ..none },
            Losses { arrival: true, ..none },
        ] {
            assert_eq!(verdict(&BRIEF.path, [loss, loss]), Fail);
            assert_eq!(verdict(&BRIEF.path, [none, loss]), Inconclusive);
            assert_eq!(verdict(&doubted, [loss, loss]), Inconclusive);
        }
    }

    #[test]
    fn a_hop_or_an_object_s_life_overrules_settings_that_pass_or_lose_little() {
        type Change = fn(&mut Path);
        let changes: [(Change, _); 5] = [
            (|it| it.hops.blocked = obstacle(Standing::Denied), Fail),
            (|it| it.hops.open = obstacle(Standing::Unknown("Key".into())), Inconclusive),
            (|it| it.object_life = life(HOUR, true), Fail),
            (|it| it.object_life = life(HOUR, false), Inconclusive),
            (|it| (it.is_only_a_hop, it.hops.blocked) = (true, obstacle(Standing::Void)), Fail),
        ];
        let concluded = |judged: &Judged, by_settings, change: Change| {
            let mut judged = Judged { by_settings, ..judged.clone() };
            change(&mut judged.path);
            let judged = judged.concluded(SURVIVE);
            (judged.verdict, judged.minor.is_some())
        };
        for (number, (change, verdict)) in changes.into_iter().enumerate() {
            assert_eq!(concluded(&BRIEF, Pass, change), (verdict, false), "change {number}");
            assert_eq!(concluded(&BRIEF, Fail, change), (Fail, false), "change {number}");
        }
        for (change, verdict) in &changes[..2] {
            assert_eq!(concluded(&TICKS, Fail, *change), (*verdict, false));
        }
        // Only a loss is excused where other paths follow the events on.
        assert_eq!(concluded(&BRIEF, Inconclusive, |it| it.is_only_a_hop = true).0, Inconclusive);
        assert_eq!(concluded(&BRIEF, Pass, |it| it.object_life = life(SURVIVE, true)).0, Pass);
    }
}
