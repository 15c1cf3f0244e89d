//! What keeps events from passing one hop, or may.

use crate::files::Origin;

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// AWS deploys it, and then refuses each event.
    Denied,
    /// AWS deploys it, and a setting drops the events.
    Void,
    /// AWS would refuse to deploy it.
    Undeployable,
    /// It turns on the key, the role or the policy of this name, which the files do not settle.
    Unknown(String),
}

#[derive(Clone, Debug)]
pub struct Obstacle {
    pub standing: Standing,
    /// The hop, like `News -> Orders`.
    pub hop: String,
    /// What happens, in a few words.
    pub headline: String,
    pub why: String,
    pub fix: String,
    /// Where to mend it and where the hop is declared, each with the id of its resource.
    pub ends: [(String, Origin); 2],
}

impl Obstacle {
    /// Whether it is known to stop events in a stack that deploys.
    pub fn is_certain(&self) -> bool {
        matches!(self.standing, Standing::Denied | Standing::Void)
    }

    /// The name by which a team can vouch for it.
    pub fn turns_on(&self) -> Option<&str> {
        if let Standing::Unknown(name) = &self.standing { Some(name) } else { None }
    }

    /// It as a reason for doubt.
    pub fn doubt(&self) -> String {
        match self.turns_on() {
            Some(_) if !self.fix.is_empty() => format!("{}; {}", self.why, self.fix),
            Some(name) => format!(
                "{}; if that is known to be right, add `{name}` to `trust` in dlq-drill.yaml",
                self.why
            ),
            None => format!("it would not deploy: {}; {}", self.why, self.fix),
        }
    }

    pub(super) fn words(&mut self) -> impl Iterator<Item = &mut String> {
        let name = if let Standing::Unknown(name) = &mut self.standing { Some(name) } else { None };
        [&mut self.headline, &mut self.why, &mut self.fix].into_iter().chain(name)
    }
}
