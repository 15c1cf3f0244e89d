//! All the mistakes in one scenario, as the error that users see.

use std::fmt;

use annotate_snippets::{Level, Renderer};
pub use dlq_drill_text::problem::{Mark, Position, Problem, Source, suggest};

/// More than this would scroll the first ones away.
const MOST_SHOWN: usize = 10;

/// A scenario could not be read. It displays as each mistake, with its line and its fix.
#[derive(Clone)]
pub struct ScenarioError {
    pub(crate) sources: Vec<Source>,
    pub(crate) problems: Vec<Problem>,
}

impl ScenarioError {
    /// One mistake in another file that is written as a scenario is.
    #[doc(hidden)]
    pub fn of(source: Source, problem: Problem) -> Self {
        Self { sources: vec![source], problems: vec![problem] }
    }

    /// What the first mistake is, without its line.
    #[doc(hidden)]
    pub fn first_message(&self) -> String {
        self.problems[0].message.replace('\n', " ")
    }

    /// The report with colour, for a stream that strips it where it is not wanted.
    #[doc(hidden)]
    pub fn styled(&self) -> String {
        self.render(&Renderer::styled())
    }

    fn render(&self, renderer: &Renderer) -> String {
        let render = |problem: &Problem| problem.render(&self.sources, Level::ERROR, renderer);
        let mut parts: Vec<String> = self.problems.iter().take(MOST_SHOWN).map(render).collect();
        if self.problems.len() > MOST_SHOWN {
            parts.push(format!("and {} more", self.problems.len() - MOST_SHOWN));
        }
        parts.join("\n\n")
    }
}

impl fmt::Display for ScenarioError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

/// The same as `Display`, so that `unwrap` in a test prints something that can be acted on.
impl fmt::Debug for ScenarioError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for ScenarioError {}
