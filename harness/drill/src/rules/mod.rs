//! The rules: what `check` advises against in a scenario, and what `scan` reports of a template.
//!
//! Each rule is one file, which has its explanation and its check, and one fixture, which shows the risk
//! and its fix as a diff. `dlq-drill rule`, `docs/rules.md` and SARIF are all made from those. A rule
//! runs no drill: what a scan's drills showed comes to it as [`Evidence`].

mod finding;
mod subject;

use dlq_drill_core::scenario::Scenario;
use dlq_drill_import::{Broken, Skipped};

pub use finding::Advice;
pub(crate) use finding::{Level, Place, RuleFinding};
use subject::Subject;
pub(crate) use subject::{CodeLoss, Evidence, Loss, Losses};

macro_rules! rules {
    ($($id:ident,)*) => {
        $(mod $id;)*

        /// Every rule, in the order in which the findings about one line are listed.
        pub(crate) const RULES: &[Rule] = &[$(Rule {
            id: stringify!($id),
            fixture: include_str!(concat!("fixtures/", stringify!($id), ".diff")),
            ..$id::RULE
        }),*];
    };
}

rules! {
    hop_denied,
    delivers_nothing,
    code_loses_events,
    outage_loses_events,
    stopped_consumer,
    dead_letters_expire,
    object_expires,
    poison_loses_neighbours,
    inconclusive,
    not_judged,
    unreadable_file,
    unknown_value,
    whole_batch_retried,
    no_dead_letter_queue,
    never_fires,
    pointer_outlives_stream,
    short_visibility,
    no_policy_seen,
    short_dead_letter_retention,
    low_max_receives,
    ladder_outlasts_timeout,
    no_discard_path,
    queue_after_stream,
    polls_past_reservation,
    starts_at_latest,
    undelivered_is_dropped,
    cron_near_retention,
    no_alarm,
    unused_place,
}

pub(crate) struct Rule {
    /// The name of its file.
    pub id: &'static str,
    /// What a scan calls it, if that is not its id.
    pub id_in_scans: Option<&'static str>,
    pub level: Level,
    /// The risk, in one sentence.
    pub summary: &'static str,
    /// Why that matters, and what to do about it.
    pub explanation: &'static str,
    /// A scenario or a template that has the risk, as a diff that fixes it.
    pub fixture: &'static str,
    check: Check,
}

/// What a rule looks at.
enum Check {
    /// A scenario file.
    Scenario(fn(&Subject) -> Vec<RuleFinding>),
    /// A pipeline, whether that is a scenario file or a path of a template.
    Pipeline(fn(&Subject) -> Vec<RuleFinding>),
    /// A path of a template, with what its drills showed.
    Path(fn(&Evidence) -> Vec<RuleFinding>),
    /// A template that could not be read.
    File(fn(&Broken) -> RuleFinding),
    /// Something in the files that is on no path.
    Skipped(fn(&Skipped) -> RuleFinding),
}

impl Rule {
    /// The `rules!` list fills in the id and the fixture.
    const fn new(
        level: Level,
        check: Check,
        summary: &'static str,
        explanation: &'static str,
    ) -> Self {
        Self { id: "", id_in_scans: None, level, summary, explanation, fixture: "", check }
    }

    pub fn called(id: &str) -> Option<&'static Self> {
        RULES.iter().find(|rule| rule.id == id || rule.id_in_scans == Some(id))
    }

    /// Its section of the manual, in Markdown.
    pub fn page(&self) -> String {
        let Self { id, level, summary, explanation, fixture, .. } = self;
        let commands = match self.check {
            Check::Scenario(_) => "`check`",
            Check::Pipeline(_) => "`check` and `scan`",
            Check::Path(_) | Check::File(_) | Check::Skipped(_) => "`scan`",
        };
        let alias = self.id_in_scans.map(|it| format!(" A scan calls it `{it}`."));
        format!(
            "## {id}\n\n{summary}\n\nLevel: {level}. Reported by {commands}.{}\n\n{explanation}\n\n```diff\n{fixture}```\n",
            alias.unwrap_or_default()
        )
    }

    /// Where that section is published.
    pub fn url(&self) -> String {
        let version = env!("CARGO_PKG_VERSION");
        format!("https://docs.rs/dlq-drill/{version}/dlq_drill/rules_page/#{}", self.id)
    }
}

/// What `check` finds by each rule, under that rule's name and level.
fn findings(is_scan: bool, check: impl Fn(&Check) -> Vec<RuleFinding>) -> Vec<RuleFinding> {
    let of_rule = |rule: &Rule| {
        let (id, level) = (rule.id_in_scans.filter(|_| is_scan).unwrap_or(rule.id), rule.level);
        check(&rule.check).into_iter().map(move |it| RuleFinding { rule: id, level, ..it })
    };
    RULES.iter().flat_map(of_rule).collect()
}

/// The advice on a scenario file, in the order of its lines.
pub(crate) fn advice(scenario: &Scenario) -> Vec<Advice> {
    let found = findings(false, |check| match check {
        Check::Scenario(check) | Check::Pipeline(check) => check(&Subject::new(scenario, None)),
        _ => Vec::new(),
    });
    let mut advice: Vec<_> = found.into_iter().map(|it| Advice::new(it, scenario)).collect();
    advice.sort_by_key(|advice| advice.line);
    advice
}

/// The findings about one path of a template.
pub(crate) fn of_path(evidence: &Evidence) -> Vec<RuleFinding> {
    findings(true, |check| match (check, evidence.scenario) {
        (Check::Path(check), _) => check(evidence),
        (Check::Pipeline(check), Some(scenario)) => check(&Subject::new(scenario, Some(evidence))),
        _ => Vec::new(),
    })
}

pub(crate) fn of_file(broken: &Broken) -> Vec<RuleFinding> {
    findings(true, |check| match check {
        Check::File(check) => vec![check(broken)],
        _ => Vec::new(),
    })
}

pub(crate) fn of_skipped(skipped: &Skipped) -> Vec<RuleFinding> {
    findings(true, |check| match check {
        Check::Skipped(check) => vec![check(skipped)],
        _ => Vec::new(),
    })
}
