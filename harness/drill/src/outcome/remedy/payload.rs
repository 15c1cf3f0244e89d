//! Fixes for an event that reached an endpoint with a dialect in another shape.
//!
//! Code may well wrap an event on purpose. The fix then tells the drill where to look, and never
//! turns off more of the check than it must: what is not checked can be dropped unseen.

use dlq_drill_core::facts::{Flaw, Shape};
use dlq_drill_core::scenario::spec::Endpoint;
use dlq_drill_core::units::Name;
use dlq_drill_core::yaml::write::inline;

use super::{Case, Remedy, in_code};

pub(super) fn flaw_remedy(case: &Case) -> Remedy {
    let actor = case.actor();
    let (key, endpoint) = publishes_to(case);
    let (Some(Flaw::NoId { shape, .. }) | Some(Flaw::Changed { shape, .. })) = case.flaw else {
        return in_code(format!("In `{actor}`, pass the whole event on, and not only its id."));
    };
    match (shape, case.flaw) {
        (Some(Shape::Intact { event_at, id_at } | Shape::Altered { event_at, id_at }), _) => {
            relocated(case, event_at, id_at)
        }
        (Some(Shape::Renamed { id_at, kept }), _) => {
            let kept: Vec<String> = kept.iter().map(|pointer| setting(pointer)).collect();
            with_hint(
                case,
                format!(
                    "The id arrived at `{id_at}`. If the event is meant to be reshaped, say so with `id_at`, and list the fields that stay where they were in `unchanged`: no other is checked."
                ),
                format!("id_at: {}, unchanged: [{}]", setting(id_at), kept.join(", ")),
            )
        }
        (Some(Shape::Batch), _) => in_code(format!(
            "In `{actor}`, publish each event by itself, or set the `{key}.dialect` whose batches it sends: this one held a list or several events."
        )),
        (None, Some(Flaw::Changed { pointer, .. })) => in_code(format!(
            "In `{actor}`, pass the whole event on: `{pointer}` was missing or changed. If that is meant, list the fields that must arrive in `{key}.unchanged`."
        )),
        (None, _) => in_code(format!(
            "In `{actor}`, pass the whole event on, with its id at `{}{}`.",
            endpoint.event_at(),
            endpoint.id_at()
        )),
    }
}

/// The endpoint that took the event, or else the bus, with its key as `--set` spells it.
fn publishes_to<'a>(case: &'a Case) -> (String, &'a Endpoint) {
    let name = case.sink.filter(|sink| case.spec.has_dialect(sink)).unwrap_or(Name::BUS);
    (case.spec.path_of(name).replace('/', "."), &case.spec.endpoints[name])
}

/// A fix that shows `settings` as keys of that endpoint.
fn with_hint(case: &Case, fix: String, settings: String) -> Remedy {
    let nest = |inner, key: &str| format!("{key}: {{ {inner} }}");
    Remedy { hint: Some(publishes_to(case).0.rsplit('.').fold(settings, nest)), ..in_code(fix) }
}

fn relocated(case: &Case, event_at: &str, id_at: &str) -> Remedy {
    let (key, endpoint) = publishes_to(case);
    let has_default_id = endpoint.id_at.is_none() && id_at == "/id" && !event_at.is_empty();
    let id_setting = format!("id_at: {}", setting(id_at));
    match event_at {
        "" if endpoint.event_at.is_some() => in_code(format!(
            "The event arrived with no envelope. In `{}`, put it at `{}`, or remove `{key}.event_at`.",
            case.actor(),
            endpoint.event_at()
        )),
        "" => with_hint(
            case,
            format!("The event's id is at `{id_at}`. Say so with `id_at`."),
            id_setting,
        ),
        _ if event_at == endpoint.event_at() => with_hint(
            case,
            format!("`id_at` counts from `{event_at}`, and from there the id is at `{id_at}`."),
            id_setting,
        ),
        _ => {
            let id_setting = if has_default_id { String::new() } else { format!(", {id_setting}") };
            with_hint(
                case,
                format!(
                    "The event arrived inside an envelope, at `{event_at}`. If that is meant, say so with `event_at`, which keeps its fields checked."
                ),
                format!("event_at: {}{id_setting}", setting(event_at)),
            )
        }
    }
}

/// A JSON pointer as the value of a key. It comes from a payload, so it may need quotes.
fn setting(pointer: &str) -> String {
    inline(&pointer.into())
}
