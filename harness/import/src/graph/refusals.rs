//! The writes that a function's code would be refused, since its role allows them on nothing at all.

use super::{Graph, Kind, Node};
use crate::access::{Access, Actor, Answer};
use crate::files::Origin;
use crate::stack::Resource;

#[derive(Clone, Debug)]
pub struct RefusedWrite {
    pub why: String,
    pub fix: String,
    /// The resource whose policy would have to allow it, and the place of that.
    pub at: (String, Origin),
}

/// The actions by which code can write to a place of this kind, the usual one first. A table has none here, since what
/// AWS's own policies allow on items is not known.
fn writes(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Queue => &["sqs:SendMessage"],
        Kind::Topic => &["sns:Publish"],
        Kind::Bus => &["events:PutEvents"],
        Kind::Stream => &["kinesis:PutRecord", "kinesis:PutRecords"],
        Kind::Bucket => &["s3:PutObject"],
        _ => &[],
    }
}

impl Graph {
    /// For each of `places`, why `function` may not write to it, if the files leave no doubt of that.
    pub(crate) fn refused_writes(
        &self,
        function: &Node,
        places: &[&Node],
    ) -> Vec<Option<RefusedWrite>> {
        let all: Vec<_> = self.resources.iter().map(|it| &**it).collect();
        let access = Access::new(&all, &self.shared, self.account.as_deref());
        // A place's own policy counts for the code's calls, though not for those that Lambda makes for it.
        let (code, role) = (
            Resource { kind: "code".into(), ..(*function.resource).clone() },
            function.resource.role(),
        );
        let refused = |place: &&Node| {
            let is_denied = |action: &&str| {
                matches!(access.may_ever(&code, &role, action), Answer::Denied(_))
                    && matches!(
                        access.may(Actor::Role(&code, &role), &[action], &place.resource, false),
                        Answer::Denied(_)
                    )
            };
            let actions = Some(writes(place.kind)).filter(|it| it.iter().all(is_denied))?;
            match access.may_ever(&code, &role, actions.first()?) {
                Answer::Denied(it) if !access.is_shared(&place.resource) => {
                    Some(RefusedWrite { why: it.why, fix: it.fix, at: it.at })
                }
                _ => None,
            }
        };
        places.iter().map(refused).collect()
    }
}
