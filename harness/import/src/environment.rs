//! The stacks that are deployed together as one environment, and which of their paths decide the status.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::discover::{Deployed, Role};
use crate::graph::Graph;
use crate::path::Path;
use crate::stack::{Format, Skipped};

#[derive(Debug)]
pub struct Environment {
    /// None if no stack has environments.
    pub name: Option<String>,
    pub graph: Arc<Graph>,
    /// The nearest first.
    pub stacks: Vec<StackIn>,
}

/// What a stack is in one environment.
#[derive(Debug)]
pub struct StackIn {
    pub name: String,
    pub format: Format,
    /// What it is known by in every environment.
    pub family: String,
    /// Its own name for the environment.
    pub environment: Option<String>,
    role: Role,
}

/// Where a path is deployed.
#[derive(Clone, Debug, PartialEq)]
pub struct Deployment {
    /// Empty if its stacks have no environments.
    pub environments: Vec<String>,
    /// How many of those, from the first, decide the status.
    pub deciding: usize,
    /// Whether its verdict decides the status.
    pub decides: bool,
    /// Its stack, and itself, as they are known in every environment.
    pub family: String,
    pub likeness: String,
}

impl Environment {
    pub(crate) fn new(name: Option<String>, graph: Graph, deployed: &[Deployed]) -> Self {
        let stack = |it: &Deployed| StackIn {
            name: it.stack.name.clone(),
            format: it.stack.format,
            family: it.family.clone(),
            environment: it.environment.clone(),
            role: it.role,
        };
        let mut stacks: Vec<_> = deployed.iter().map(stack).collect();
        stacks.sort_by_key(|stack| stack.name.len());
        Self { name, graph: Arc::new(graph), stacks }
    }

    /// Whether any of its stacks decides the status.
    pub fn decides(&self) -> bool {
        self.stacks.iter().any(|it| it.role == Role::Decides)
    }

    /// Its paths, and all that was seen and is none. What is judged in another environment is left out.
    pub fn paths(&self) -> (Vec<(Path, Deployment)>, Vec<Skipped>) {
        let (paths, mut skipped) = self.graph.paths();
        skipped.extend(self.graph.skipped.iter().cloned());
        let decides = |name: &String| {
            self.stacks.iter().any(|it| it.name == *name && it.role == Role::Decides)
        };
        skipped.retain_mut(|it| it.stack.take().is_none_or(|name| decides(&name)));
        (
            paths
                .into_iter()
                .filter_map(|path| Some((path.clone(), self.deployment(&path)?)))
                .collect(),
            skipped,
        )
    }

    fn deployment(&self, path: &Path) -> Option<Deployment> {
        let names: BTreeSet<_> = path.resources().map(|it| &it.key.stack).collect();
        let stacks: Vec<_> = self.stacks.iter().filter(|it| names.contains(&it.name)).collect();
        let role = stacks.iter().map(|it| it.role).max().filter(|it| *it != Role::Context)?;
        let own = stacks.iter().find(|it| it.name == path.stack())?;
        let named = [own]
            .into_iter()
            .chain(&stacks)
            .filter(|it| it.role == role)
            .find_map(|it| it.environment.clone());
        let file = path.declared_at().file.name.replace(&own.name, &own.family);
        let ends = [Some(path.source()), path.consumer()]
            .map(|it| it.map(|it| it.resource.key.id.clone()));
        Some(Deployment {
            deciding: usize::from(named.is_some() && role == Role::Decides),
            environments: named.into_iter().collect(),
            decides: role == Role::Decides,
            family: own.family.clone(),
            likeness: format!("{} {file} {ends:?} {}", own.family, path.declarer().key.id),
        })
    }
}
