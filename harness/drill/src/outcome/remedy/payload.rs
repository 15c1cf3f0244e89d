//! Fixes for an event that reached the bus in another shape.
//!
//! Code may well wrap an event on purpose. The fix then tells the drill where to look, and never
//! turns off more of the check than it must: what is not checked can be dropped unseen.

use dlq_drill_core::facts::{Flaw, Shape};
use dlq_drill_core::yaml::write::inline;

use super::{Case, Remedy, in_code};

impl Case<'_> {
    pub(super) fn flaw_remedy(&self) -> Remedy {
        let actor = self.actor();
        let bus = &self.spec.bus;
        let (Some(Flaw::NoId { shape, .. }) | Some(Flaw::Changed { shape, .. })) = self.flaw else {
            return in_code(format!("In `{actor}`, pass the whole event on, and not only its id."));
        };
        match (shape, self.flaw) {
            (Some(Shape::Intact { event_at, id_at } | Shape::Altered { event_at, id_at }), _) => {
                self.relocated(event_at, id_at)
            }
            (Some(Shape::Renamed { id_at, kept }), _) => {
                let kept: Vec<String> = kept.iter().map(|pointer| setting(pointer)).collect();
                with_hint(
                    format!(
                        "The id arrived at `{id_at}`. If the event is meant to be reshaped, say so with `id_at`, and list the fields that stay where they were in `unchanged`: no other is checked."
                    ),
                    format!(
                        "bus: {{ id_at: {}, unchanged: [{}] }}",
                        setting(id_at),
                        kept.join(", ")
                    ),
                )
            }
            (Some(Shape::Batch), _) => in_code(format!(
                "In `{actor}`, publish each event by itself, or set the `bus.dialect` whose batches it sends: this one held a list or several events."
            )),
            (None, Some(Flaw::Changed { pointer, .. })) => in_code(format!(
                "In `{actor}`, pass the whole event on: `{pointer}` was missing or changed. If that is meant, list the fields that must arrive in `bus.unchanged`."
            )),
            (None, _) => in_code(format!(
                "In `{actor}`, pass the whole event on, with its id at `{}{}`.",
                bus.event_at(),
                bus.id_at()
            )),
        }
    }

    fn relocated(&self, event_at: &str, id_at: &str) -> Remedy {
        let bus = &self.spec.bus;
        let has_default_id = bus.id_at.is_none() && id_at == "/id" && !event_at.is_empty();
        let id_setting = format!("id_at: {}", setting(id_at));
        match event_at {
            "" if bus.event_at.is_some() => in_code(format!(
                "The event arrived with no envelope. In `{}`, put it at `{}`, or remove `bus.event_at`.",
                self.actor(),
                bus.event_at()
            )),
            "" => with_hint(
                format!("The event's id is at `{id_at}`. Say so with `id_at`."),
                format!("bus: {{ {id_setting} }}"),
            ),
            _ if event_at == bus.event_at() => with_hint(
                format!("`id_at` counts from `{event_at}`, and from there the id is at `{id_at}`."),
                format!("bus: {{ {id_setting} }}"),
            ),
            _ => {
                let id_setting =
                    if has_default_id { String::new() } else { format!(", {id_setting}") };
                with_hint(
                    format!(
                        "The event arrived inside an envelope, at `{event_at}`. If that is meant, say so with `event_at`, which keeps its fields checked."
                    ),
                    format!("bus: {{ event_at: {}{id_setting} }}", setting(event_at)),
                )
            }
        }
    }
}

/// A JSON pointer as the value of a key. It comes from a payload, so it may need quotes.
fn setting(pointer: &str) -> String {
    inline(&pointer.into())
}

fn with_hint(fix: String, line: String) -> Remedy {
    Remedy { hint: Some(line), ..in_code(fix) }
}
