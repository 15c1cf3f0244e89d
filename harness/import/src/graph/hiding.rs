//! Taking secrets out of all the words in a graph, once they have served to link its resources.

use std::sync::Arc;

use super::{End, Graph, Settings, State};
use crate::hole::{self, Gap, Hole};
use crate::secret::Hider;
use crate::stack::Resource;
use crate::value::{Data, Value};

impl Graph {
    pub(crate) fn hide(&mut self, hider: &Hider) {
        for node in self.nodes.values_mut() {
            node.doubts.iter_mut().for_each(|gap| hider.hide_gap(gap));
            node.alarms.iter_mut().for_each(|metric| hider.hide(metric));
            hide_settings(&mut node.settings, hider);
            hide_resource(&mut node.resource, hider);
        }
        for edge in &mut self.edges {
            hide_end(&mut edge.from, hider);
            hide_end(&mut edge.to, hider);
            hide_settings(&mut edge.settings, hider);
            hide_resource(&mut edge.resource, hider);
            // A target that is outside the files is called by the last part of its ARN.
            let arn = edge.part.get("Arn");
            if let Some(text) = arn.spelt().filter(|_| arn.is_secret()) {
                let text = hole::shown(&text);
                let mut parts: Vec<_> = text.splitn(6, ':').map(String::from).collect();
                parts.iter_mut().skip(5).for_each(|name| hider.hide(name));
                let arn = arn.with_data(Data::Text(parts.join(":").into()));
                edge.part = edge.part.with([("Arn", arn)]);
            }
        }
        self.skipped.iter_mut().for_each(|skipped| hider.hide(&mut skipped.why));
    }
}

/// The environment is the one property whose gaps are told after the graph is made.
fn hide_resource(resource: &mut Arc<Resource>, hider: &Hider) {
    let variables = resource.get("Environment.Variables");
    if resource.doubt.is_none() && variables.gap().is_none() {
        return;
    }
    let resource = Arc::make_mut(resource);
    resource.doubt.iter_mut().for_each(|gap| hider.hide_gap(gap));
    let variables = match variables.as_map() {
        Some(map) => Value::map(map.iter().map(|(name, value)| (name, hide_gaps(value, hider)))),
        None => hide_gaps(&variables, hider),
    };
    let environment = Value::map([("Variables", variables)]);
    resource.properties = resource.properties.with([("Environment", environment)]);
}

/// A single value, with no secret in the reasons why it or its parts are unknown.
fn hide_gaps(value: &Value, hider: &Hider) -> Value {
    let hidden = |mut gap: Gap| {
        hider.hide_gap(&mut gap);
        gap
    };
    let piece = |(known, hole): (&str, Option<Hole>)| match hole {
        Some(Hole::Unknown(gap)) => format!("{known}{}", Hole::Unknown(hidden(gap)).token()),
        Some(hole) => format!("{known}{}", hole.token()),
        None => known.into(),
    };
    value.with_data(match &value.data {
        Data::Unknown(gap) => Data::Unknown(hidden((**gap).clone()).into()),
        Data::Text(text) => Data::Text(hole::pieces(text).map(piece).collect::<String>().into()),
        _ => return value.clone(),
    })
}

fn hide_end(end: &mut End, hider: &Hider) {
    if let End::External(gap) = end {
        hider.hide_gap(gap);
    }
}

fn hide_settings(settings: &mut Settings, hider: &Hider) {
    for setting in settings.0.values_mut() {
        match &mut setting.state {
            State::Unknown(gap) => hider.hide_gap(gap),
            State::Link(end) => hide_end(end, hider),
            _ => {}
        }
    }
}
