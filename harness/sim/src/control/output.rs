//! What the user's processes printed: for each actor, the first lines and the latest.

use std::collections::{BTreeMap, VecDeque};

use dlq_drill_core::pipeline::ActorId;
use dlq_drill_core::time::Millis;

/// How many lines are kept at each end.
const KEPT: usize = 10_000;
const SHOWN_BEFORE: usize = 10;
const SHOWN_AFTER: usize = 4;
/// Output and calls travel apart, so a line may be read a little after the call that followed it.
const LAG: Millis = 100;

#[derive(Clone, Debug)]
pub struct Line {
    pub at: Millis,
    /// Which of the actor's processes, from 1.
    pub process: u32,
    /// The invocation or the pod that it was running.
    pub instance: u32,
    pub text: String,
}

#[derive(Debug, Default)]
struct Kept {
    first: Vec<Line>,
    latest: VecDeque<Line>,
    left_out: u64,
}

#[derive(Debug, Default)]
pub struct Output(BTreeMap<ActorId, Kept>);

impl Output {
    pub fn push(&mut self, actor: ActorId, line: Line) {
        let kept = self.0.entry(actor).or_default();
        if kept.first.len() < KEPT {
            return kept.first.push(line);
        }
        kept.latest.push_back(line);
        if kept.latest.len() > KEPT {
            kept.latest.pop_front();
            kept.left_out += 1;
        }
    }

    /// Each actor that printed anything, and how many of its lines were not kept.
    pub fn actors(&self) -> impl Iterator<Item = (ActorId, u64)> {
        self.0.iter().map(|(actor, kept)| (*actor, kept.left_out))
    }

    pub fn lines(&self, actor: ActorId) -> impl DoubleEndedIterator<Item = &Line> {
        self.0.get(&actor).into_iter().flat_map(|kept| kept.first.iter().chain(&kept.latest))
    }

    /// Of the lines that are wanted, the last up to `at`, and both ends of those that came straight after.
    /// Frames in libraries are left out.
    pub fn around(
        &self,
        actor: ActorId,
        at: Millis,
        is_wanted: impl Fn(&Line) -> bool,
    ) -> Vec<&Line> {
        let mut is_shown = super::frames::without_libraries();
        let wanted: Vec<&Line> =
            self.lines(actor).filter(|line| is_wanted(line) && is_shown(&line.text)).collect();
        let wanted = || wanted.iter().copied();
        let before = wanted().rev().filter(|line| line.at <= at);
        let mut lines: Vec<&Line> = before.take(SHOWN_BEFORE).collect();
        lines.reverse();
        let after = wanted().filter(|line| line.at > at && line.at - at <= LAG);
        let mut after: Vec<&Line> = after.collect();
        // A logger that lags prints a whole traceback by then, and its end says the most.
        if after.len() > 2 * SHOWN_AFTER {
            after.drain(SHOWN_AFTER..after.len() - SHOWN_AFTER);
        }
        lines.extend(after);
        lines
    }

    /// The actor's last lines, to end a message with.
    pub fn ending(&self, actor: ActorId) -> String {
        let lines = self.around(actor, Millis::MAX, |_| true);
        if lines.is_empty() {
            return "It printed nothing.".into();
        }
        lines.iter().fold("Its last lines:".into(), |text, line| text + "\n  | " + &line.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_are_kept_and_the_middle_is_counted() {
        let mut output = Output::default();
        let actor = ActorId(1);
        for at in 0..25_000 {
            output.push(actor, Line { at, process: 1, instance: 1, text: at.to_string() });
        }
        let times: Vec<Millis> = output.lines(actor).map(|line| line.at).collect();
        assert_eq!(times, (0..10_000).chain(15_000..25_000).collect::<Vec<_>>());
        assert_eq!(output.actors().collect::<Vec<_>>(), [(actor, 5000)]);
        let around: Vec<Millis> =
            output.around(actor, 50, |_| true).iter().map(|line| line.at).collect();
        assert_eq!(around, (41..=54).chain(147..=150).collect::<Vec<_>>());
    }
}
