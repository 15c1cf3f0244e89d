//! `dlq-drill rule`: one rule's explanation, or a list of them all.

use dlq_drill_core::yaml::problem::suggest;

use super::{Exit, Stop, console};
use crate::rules::{RULES, Rule};

pub(super) fn rule(id: Option<&str>) -> Result<Exit, Stop> {
    let text = match id {
        None => RULES.iter().map(|rule| format!("{:28} {}\n", rule.id, rule.summary)).collect(),
        Some(id) => Rule::called(id).map(Rule::page).ok_or_else(|| {
            let help = suggest(id, RULES.iter().map(|rule| rule.id));
            Exit::BadInput.because(format!("there is no rule `{id}`; {help}"))
        })?,
    };
    console::print(&text);
    Ok(Exit::Passed)
}
