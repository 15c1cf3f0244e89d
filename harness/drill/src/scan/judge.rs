//! A path's verdict and figures.
//!
//! It fails only if it fails at both ends of every unknown setting, and with the kindest stand-in for
//! whatever cannot be seen. It passes only if nothing that decides a figure is unknown.

use dlq_drill_core::time::{DAY, Millis};
use dlq_drill_import::path::{Path, Shape};

use super::mend::Mending;
use super::trial::{Drilled, Figure, Poisoned, Trials, Unanswered, gravity};
use crate::{RunError, Verdict};

#[derive(Clone)]
pub(crate) struct Judged {
    pub path: Path,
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
    pub mending: Option<Mending>,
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

fn show_all(path: &Path, survive: Millis) -> Result<Vec<Shown>, Unanswered> {
    let show = |variant: Path| {
        let trials = Trials::new(&variant)?;
        Ok(Shown { is_kept: trials.keeps(survive)?, poisoned: trials.poison()? })
    };
    path.variants().map(show).collect()
}

/// What stops `path` from passing, whatever its drills show.
fn obstacles(path: &Path, survive: Millis) -> Vec<String> {
    let expiring = path.expiring_bucket().filter(|(_, days)| days.saturating_mul(DAY) <= survive);
    let expiring = expiring.map(|(bucket, _)| {
        format!(
            "a lifecycle rule of {} may delete its failures before the outage ends",
            bucket.title()
        )
    });
    let assumed = (path.shape == Shape::UnreadQueue)
        .then(|| "nothing in these files reads the queue, so its consumer is assumed".to_string());
    let unknowns = path.has_open_figures().then(|| path.unknowns());
    path.doubts
        .iter()
        .chain(&path.stand_ins)
        .cloned()
        .chain(unknowns.into_iter().flatten())
        .chain(expiring)
        .chain(assumed)
        .collect()
}

fn verdict_of(path: &Path, shown: &[Shown], survive: Millis) -> Verdict {
    let always_fails = shown.iter().all(|it| !it.is_kept)
        || shown.iter().all(|it| it.poisoned.costs_a_healthy_event());
    if always_fails && path.doubts.is_empty() {
        Verdict::Fail
    } else if shown.iter().all(Shown::passes) && obstacles(path, survive).is_empty() {
        Verdict::Pass
    } else {
        Verdict::Inconclusive
    }
}

/// The verdict alone, and whether every drill passed.
pub(super) fn verdict(path: &Path, survive: Millis) -> Result<(Verdict, bool), RunError> {
    match show_all(path, survive) {
        Ok(shown) => Ok((verdict_of(path, &shown, survive), shown.iter().all(Shown::passes))),
        Err(Unanswered::Because(_)) => Ok((Verdict::Inconclusive, false)),
        Err(Unanswered::Interrupted) => Err(RunError::Interrupted),
    }
}

impl Judged {
    pub(super) fn new(path: &Path, survive: Millis) -> Result<Self, RunError> {
        let blank = Self {
            path: path.clone(),
            name: path.file_name(),
            verdict: Verdict::Inconclusive,
            reasons: obstacles(path, survive),
            loses_in_outage: false,
            loses_to_poison: false,
            heals: None,
            keeps: None,
            poisoned: None,
            outage_drill: None,
            poison_drill: None,
            mending: None,
        };
        match blank.clone().drilled(survive) {
            Ok(judged) => Ok(judged),
            Err(Unanswered::Because(why)) => {
                Ok(Self { reasons: [vec![why], blank.reasons].concat(), ..blank })
            }
            Err(Unanswered::Interrupted) => Err(RunError::Interrupted),
        }
    }

    fn drilled(mut self, survive: Millis) -> Result<Self, Unanswered> {
        let path = &self.path;
        let shown = show_all(path, survive)?;
        self.verdict = verdict_of(path, &shown, survive);
        if self.verdict == Verdict::Fail {
            self.loses_in_outage = shown.iter().all(|it| !it.is_kept);
            self.loses_to_poison = shown.iter().all(|it| it.poisoned.costs_a_healthy_event());
        } else if self.verdict == Verdict::Inconclusive
            && !path.has_open_figures()
            && shown.iter().any(|it| it.passes() != shown[0].passes())
        {
            self.reasons.extend(path.unknowns());
        }
        if self.verdict == Verdict::Inconclusive && self.reasons.is_empty() {
            self.reasons
                .push("it turns on a default that AWS does not publish; set the batch size".into());
        }

        // What is stored must not fail for a value that was only tried; figures must not flatter.
        let is_harshest = self.verdict != Verdict::Inconclusive && !path.has_open_figures();
        let (mut variants, mut shown_each) = (path.variants(), shown.iter());
        let chosen = if is_harshest {
            variants.next_back().zip(shown_each.next_back())
        } else {
            variants.next().zip(shown_each.next())
        };
        let (variant, own) = chosen.expect("a path is its own only variant if nothing is unknown");
        let trials = Trials::new(&variant)?;
        self.outage_drill = Some(trials.outage_drill(survive, own.is_kept, &self.reasons)?);
        self.poison_drill = Some(trials.poison_drill(own.poisoned, &self.reasons)?);
        if !path.has_open_figures() {
            let [heals, mut keeps] = trials.figures(survive, own.is_kept)?;
            if let Some(life) = path
                .expiring_bucket()
                .map(|(_, days)| days.saturating_mul(DAY).max(heals.withstood))
                .filter(|life| *life < keeps.withstood)
            {
                keeps = Figure { withstood: life, too_long: Some(life) };
            }
            self.heals = Some(heals);
            // Past `heals`, a stand-in would only show itself.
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
        drop(variants);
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
