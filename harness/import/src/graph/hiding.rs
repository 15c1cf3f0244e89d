//! Taking secrets out of all the words in a graph, once they have served to link its resources.

use std::sync::Arc;

use super::{End, Graph, Obstacle, Settings, State};
use crate::secret::Hider;
use crate::stack::Resource;
use crate::unknown::{self, Blank, Unknown};
use crate::value::{Data, Value};

impl Graph {
    pub(crate) fn hide(&mut self, hider: &Hider) {
        for node in self.nodes.values_mut() {
            node.doubts.iter_mut().for_each(|reason| hider.hide_reason(reason));
            node.alarms.iter_mut().for_each(|metric| hider.hide(metric));
            hide_settings(&mut node.settings, hider);
            hide_resource(&mut node.resource, hider);
        }
        for edge in &mut self.edges {
            hide_end(&mut edge.from, hider);
            hide_end(&mut edge.to, hider);
            hide_settings(&mut edge.settings, hider);
            hide_resource(&mut edge.resource, hider);
            let obstacles = edge.obstacle.iter_mut().chain(&mut edge.dead_letter_obstacle);
            obstacles.flat_map(Obstacle::words).for_each(|words| hider.hide(words));
            edge.run
                .iter_mut()
                .flat_map(|run| run.doubt.iter_mut().chain([&mut run.why]))
                .for_each(|words| hider.hide(words));
            // A target that is outside the files is called by the last part of its ARN.
            let arn = edge.part.get("Arn");
            if let Some(text) = arn.spelt().filter(|_| arn.is_secret()) {
                let text = unknown::shown(&text);
                let mut parts: Vec<_> = text.splitn(6, ':').map(String::from).collect();
                parts.iter_mut().skip(5).for_each(|name| hider.hide(name));
                let arn = arn.with_data(Data::Text(parts.join(":").into()));
                edge.part = edge.part.with([("Arn", arn)]);
            }
        }
        for skipped in &mut self.skipped {
            hider.hide(&mut skipped.why);
            // A remote module goes by its source, which may have a login or a token.
            if skipped.resource.contains(['@', '?']) {
                hider.hide(&mut skipped.resource);
            }
        }
    }
}

/// The environment is the one property whose reasons are told after the graph is made.
fn hide_resource(resource: &mut Arc<Resource>, hider: &Hider) {
    let variables = resource.get("Environment.Variables");
    if resource.doubt.is_none() && variables.first_unknown().is_none() {
        return;
    }
    let resource = Arc::make_mut(resource);
    resource.doubt.iter_mut().for_each(|reason| hider.hide_reason(reason));
    let variables = match variables.as_map() {
        Some(map) => Value::map(map.iter().map(|(name, value)| (name, hide_reasons(value, hider)))),
        None => hide_reasons(&variables, hider),
    };
    let environment = Value::map([("Variables", variables)]);
    resource.properties = resource.properties.with([("Environment", environment)]);
}

/// A single value, with no secret in the reasons why it or its parts are unknown.
fn hide_reasons(value: &Value, hider: &Hider) -> Value {
    let hidden = |mut reason: Unknown| {
        hider.hide_reason(&mut reason);
        reason
    };
    let piece = |(known, blank): (&str, Option<Blank>)| match blank {
        Some(Blank::Unknown(reason)) => {
            format!("{known}{}", Blank::Unknown(hidden(reason)).token())
        }
        Some(blank) => format!("{known}{}", blank.token()),
        None => known.into(),
    };
    value.with_data(match &value.data {
        Data::Unknown(reason) => Data::Unknown(hidden((**reason).clone()).into()),
        Data::Text(text) => Data::Text(unknown::pieces(text).map(piece).collect::<String>().into()),
        _ => return value.clone(),
    })
}

fn hide_end(end: &mut End, hider: &Hider) {
    if let End::External(reason) = end {
        hider.hide_reason(reason);
    }
}

fn hide_settings(settings: &mut Settings, hider: &Hider) {
    for setting in settings.0.values_mut() {
        match &mut setting.state {
            State::Unknown(reason) => hider.hide_reason(reason),
            State::Link(end) => hide_end(end, hider),
            _ => {}
        }
    }
}
