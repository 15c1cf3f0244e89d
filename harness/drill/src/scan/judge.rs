//! A path's verdict and figures.
//!
//! It fails only if it fails at both ends of every unknown setting, and with the kindest stand-in for
//! whatever cannot be seen. It passes only if nothing that decides a figure is unknown.

use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::scenario::tree::Tree;
use dlq_drill_core::time::{DAY, Millis};
use dlq_drill_import::path::{Path, Shape};
use dlq_drill_import::scenario::PathPipeline;

use super::patch::PathFix;
use super::trial::{Drilled, Figure, Poisoned, Trials, Unanswered, gravity};
use crate::{RunError, Verdict};

#[derive(Clone)]
pub(crate) struct Judged {
    pub path: Path,
    pub pipeline: PathPipeline,
    /// That, typed. None if AWS would not take its settings.
    pub scenario: Option<Scenario>,
    /// The folder of its drills.
    pub name: String,
    pub verdict: Verdict,
    /// Why it is inconclusive, or else what is unknown and made no difference.
    pub reasons: Vec<String>,
    pub loses_in_outage: bool,
    pub loses_to_poison: bool,
    pub heals: Option<Figure>,
    pub keeps: Option<Figure>,
    pub poisoned: Option<Poisoned>,
    pub outage_drill: Option<Drilled>,
    pub poison_drill: Option<Drilled>,
    pub fix: Option<PathFix>,
}

/// What one variant of a path showed.
#[derive(Clone, Copy)]
struct Shown {
    is_kept: bool,
    poisoned: Poisoned,
}

impl Shown {
    fn passes(&self) -> bool {
        self.is_kept && !self.poisoned.costs_a_healthy_event()
    }
}

fn show_all(
    pipeline: &PathPipeline,
    variants: &[Scenario],
    survive: Millis,
) -> Result<Vec<Shown>, Unanswered> {
    let show = |variant| {
        let trials = Trials::new(pipeline, variant)?;
        Ok(Shown { is_kept: trials.keeps(survive)?, poisoned: trials.poison()? })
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
    let assumed = (path.shape == Shape::UnreadQueue)
        .then(|| "nothing in these files reads the queue, so its consumer is assumed".to_string());
    let unknowns = has_open_figures(tree).then(|| tree.why_unknown());
    path.doubts
        .iter()
        .chain(&path.stand_ins)
        .cloned()
        .chain(unknowns.into_iter().flatten())
        .chain(expiring)
        .chain(assumed)
        .collect()
}

fn verdict_of(path: &Path, tree: &Tree, shown: &[Shown], survive: Millis) -> Verdict {
    let always_fails = shown.iter().all(|it| !it.is_kept)
        || shown.iter().all(|it| it.poisoned.costs_a_healthy_event());
    if always_fails && path.doubts.is_empty() {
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

impl Judged {
    pub(super) fn new(path: &Path, survive: Millis) -> Result<Self, RunError> {
        let pipeline = path.pipeline();
        let scenario = Scenario::from_tree(pipeline.tree.clone());
        let blank = Self {
            path: path.clone(),
            scenario: scenario.clone().ok(),
            name: path.file_name(),
            verdict: Verdict::Inconclusive,
            reasons: doubts(path, &pipeline.tree, survive),
            pipeline,
            loses_in_outage: false,
            loses_to_poison: false,
            heals: None,
            keeps: None,
            poisoned: None,
            outage_drill: None,
            poison_drill: None,
            fix: None,
        };
        match scenario.map_err(Unanswered::from).and_then(|it| blank.clone().drilled(&it, survive))
        {
            Ok(judged) => Ok(judged),
            Err(Unanswered::Because(why)) => {
                Ok(Self { reasons: [vec![why], blank.reasons].concat(), ..blank })
            }
            Err(Unanswered::Interrupted) => Err(RunError::Interrupted),
        }
    }

    fn drilled(mut self, scenario: &Scenario, survive: Millis) -> Result<Self, Unanswered> {
        let (path, variants) = (&self.path, scenario.variants()?);
        let has_open_figures = has_open_figures(&scenario.tree);
        let shown = show_all(&self.pipeline, &variants, survive)?;
        self.verdict = verdict_of(path, &scenario.tree, &shown, survive);
        if self.verdict == Verdict::Fail {
            self.loses_in_outage = shown.iter().all(|it| !it.is_kept);
            self.loses_to_poison = shown.iter().all(|it| it.poisoned.costs_a_healthy_event());
        } else if self.verdict == Verdict::Inconclusive
            && !has_open_figures
            && shown.iter().any(|it| it.passes() != shown[0].passes())
        {
            self.reasons.extend(scenario.tree.why_unknown());
        }
        if self.verdict == Verdict::Inconclusive && self.reasons.is_empty() {
            self.reasons
                .push("it turns on a default that AWS does not publish; set the batch size".into());
        }

        // An unsure path is stored with its kindest values, so that it does not fail for a value that
        // was only tried. Any other gets its harshest, so that its figures are not too good.
        let is_harshest = self.verdict != Verdict::Inconclusive && !has_open_figures;
        let chosen = if is_harshest { variants.len() - 1 } else { 0 };
        let (trials, own) = (Trials::new(&self.pipeline, &variants[chosen])?, shown[chosen]);
        self.outage_drill = Some(trials.outage_drill(survive, own.is_kept, &self.reasons)?);
        self.poison_drill = Some(trials.poison_drill(own.poisoned, &self.reasons)?);
        if !has_open_figures {
            let [heals, mut keeps] = trials.figures(survive, own.is_kept)?;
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
            (path.stand_ins.is_empty() || self.loses_to_poison) && (is_agreed || is_harshest)
        });
        Ok(self)
    }

    /// The file of the drill that its verdict rests on, below the output folder.
    pub fn scenario_file(&self) -> Option<String> {
        let trial = if self.loses_to_poison && !self.loses_in_outage { "poison" } else { "outage" };
        self.outage_drill.as_ref().map(|_| format!("{}/{trial}.yaml", self.name))
    }

    /// Its drills, each with its name below the output folder.
    pub fn drills(&self) -> impl Iterator<Item = (&'static str, &Drilled)> {
        [("outage", &self.outage_drill), ("poison", &self.poison_drill)]
            .into_iter()
            .filter_map(|(trial, drilled)| Some((trial, drilled.as_ref()?)))
    }
}
