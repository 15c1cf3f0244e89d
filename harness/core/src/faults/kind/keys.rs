//! The keys that faults share: a window of time, and for a call fault a scope.
//!
//! Serde cannot flatten a struct into another and still refuse unknown keys. So the shared keys are
//! written into each fault's struct by a macro, and read back through [`Keys`].

use schemars::JsonSchema;

use crate::pipeline::{ActorId, Call, Pipeline, Target};
use crate::time::Millis;
use crate::units::{Name, Share};

/// The shared keys of a fault. The macros implement it.
pub trait Keys {
    /// When it is in force.
    fn window(&self) -> Window;
    /// The keys that `call_fault!` declares; none for any other fault.
    fn scope(&self) -> Option<Scope<'_>>;
}

/// Includes its start and not its end.
/// With no end, it lasts for the rest of the run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub start: Millis,
    pub end: Option<Millis>,
}

impl Window {
    pub fn contains(self, time: Millis) -> bool {
        self.start <= time && self.end.is_none_or(|end| time < end)
    }
}

/// Which calls a fault is aimed at, as the scenario says it.
#[derive(Clone, Copy, Debug)]
pub struct Scope<'a> {
    pub target: &'a Name,
    pub share: Share,
    pub times: Option<u64>,
    pub skip: u64,
    pub calls: Option<&'a [Call]>,
    pub by: Option<&'a [Name]>,
}

impl Scope<'_> {
    /// Whether it treats each call that it is aimed at as it does the last.
    pub fn is_steady(&self) -> bool {
        self.share == Share::percent(100) && self.times.is_none() && self.skip == 0
    }
}

/// A [`Scope`] with its names turned into ids.
#[derive(Clone, Debug)]
pub struct Reach {
    /// None for every queue.
    target: Option<Target>,
    calls: Option<Vec<Call>>,
    by: Option<Vec<ActorId>>,
}

impl Reach {
    /// Resolves the names once, so that each call is matched by comparing numbers.
    pub fn new(scope: Scope<'_>, pipeline: &Pipeline) -> Self {
        Self {
            target: (&**scope.target != "sqs").then(|| pipeline.target(scope.target)),
            calls: scope.calls.map(<[_]>::to_vec),
            by: scope
                .by
                .map(|names| names.iter().flat_map(|name| pipeline.actors_called(name)).collect()),
        }
    }

    /// `caller` is none for one that the scenario does not name.
    pub fn covers(&self, to: Target, call: Call, caller: Option<ActorId>) -> bool {
        self.target.map_or(to.is_sqs(), |target| target == to)
            && self.calls.as_ref().is_none_or(|calls| calls.contains(&call))
            && self.by.as_ref().is_none_or(|by| caller.is_some_and(|caller| by.contains(&caller)))
    }
}

/// For the schema only: the reader takes one entry wherever it takes a list.
#[derive(JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum OneOrList<T> {
    One(T),
    List(Vec<T>),
}

/// Declares a fault's struct, with `at` and `for` after the given fields. The comments on the fields
/// are what an editor shows for the keys.
macro_rules! fault {
    ($name:ident { $($fields:tt)* }) => {
        $crate::faults::fault!($name { $($fields)* }, scope: |_| None);
    };
    ($name:ident { $($fields:tt)* }, scope: $scope:expr) => {
        #[derive(Clone, Debug, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($fields)*
            /// When it starts. Default: 0s.
            #[serde(default)]
            at: $crate::units::Span,
            /// How long it lasts. Default: the rest of the run.
            #[serde(rename = "for")]
            length: Option<$crate::units::Span>,
        }

        impl $crate::faults::Keys for $name {
            fn window(&self) -> $crate::faults::Window {
                let end = self.length.map(|length| self.at.0 + length.0);
                $crate::faults::Window { start: self.at.0, end }
            }

            fn scope(&self) -> Option<$crate::faults::Scope<'_>> {
                let scope: fn(&Self) -> Option<$crate::faults::Scope<'_>> = $scope;
                scope(self)
            }
        }
    };
}

/// [`fault!`] for one that hits calls. Adds `target`, and the keys that narrow it.
macro_rules! call_fault {
    ($name:ident { $($fields:tt)* }) => {
        $crate::faults::fault!($name {
            /// `bus`, any other place, or `sqs` for every queue.
            target: $crate::units::Name,
            $($fields)*
            /// Drawn for each call, or for each entry in a partial failure. Default: 100%.
            #[serde(default)]
            share: $crate::units::Share,
            /// Hits only the first so many calls.
            times: Option<u64>,
            /// Lets so many matching calls through first.
            #[serde(default)]
            skip: u64,
            /// Hits only these calls, batch forms included. A write is a `send`, and a read a `receive`.
            #[schemars(with = "Option<crate::faults::OneOrList<crate::pipeline::Call>>")]
            calls: Option<Vec<$crate::pipeline::Call>>,
            /// Hits only the calls of these relays, redrives, topics, event buses or buckets, or of `producer`.
            #[schemars(with = "Option<crate::faults::OneOrList<crate::units::Name>>")]
            by: Option<Vec<$crate::units::Name>>,
        }, scope: |fault| Some($crate::faults::Scope {
            target: &fault.target,
            share: fault.share,
            times: fault.times,
            skip: fault.skip,
            calls: fault.calls.as_deref(),
            by: fault.by.as_deref(),
        }));
    };
}

pub(crate) use {call_fault, fault};
