//! What a function names, and where Lambda sends the results of its asynchronous invocations.

use super::Declaring;
use crate::graph::{End, InvokeConfig, Kind, Relation};
use crate::stack::Resource;
use crate::value::Value;

impl Declaring<'_> {
    pub(super) fn function(&mut self) {
        use Kind::*;
        let Resource { key, properties, .. } = &**self.resource;
        let own = End::Node(key.clone());
        self.plain_edge(&own, &properties.get("DeadLetterConfig.TargetArn"), Relation::DeadLetter);
        let variables = properties.get("Environment.Variables");
        let mentioned = |(name, value): (&String, &Value)| {
            let keys = self.links.mentioned(
                value,
                &key.stack,
                &[Queue, Topic, Stream, Bus, Table, Bucket],
            );
            keys.into_iter().map(|key| (name.clone(), key)).collect::<Vec<_>>()
        };
        let environment: Vec<_> = variables.entries().flat_map(mentioned).collect();
        let mut places: Vec<_> = environment
            .iter()
            .map(|(_, key)| key.clone())
            .filter(|key| !matches!(self.graph.nodes[key].kind, Table | Bucket))
            .collect();
        places.sort();
        places.dedup();
        for place in places {
            self.edge(own.clone(), (End::Node(place), None), Relation::Env, properties, Vec::new());
        }
        self.graph.environments.insert(key.clone(), environment);
    }

    pub(super) fn invoke_config(&mut self) {
        let all = &self.resource.properties;
        let (function, by_name) = self.owner(&all.get("FunctionName"), Kind::Function);
        let written = all.get("Qualifier");
        let alias = self.named(&written, Kind::Other).1.or(written.spelt());
        let qualifier = alias.filter(|alias| !["", "$LATEST"].contains(&&**alias)).or(by_name);
        if let Some(node) = function.key().and_then(|key| self.graph.nodes.get_mut(key)) {
            let config = InvokeConfig { resource: self.resource.clone(), qualifier };
            if node.invoke_configs.is_empty() || config.qualifier.is_none() {
                node.settings.0.extend(InvokeConfig::settings(all));
            }
            node.invoke_configs.push(config);
        }
        self.plain_edge(
            &function,
            &all.get("DestinationConfig.OnFailure.Destination"),
            Relation::OnFailure,
        );
        self.plain_edge(
            &function,
            &all.get("DestinationConfig.OnSuccess.Destination"),
            Relation::OnSuccess,
        );
        // Lambda invokes a destination that is a function asynchronously too.
        for result in ["OnFailure", "OnSuccess"] {
            let to = self.named(
                &all.get(&format!("DestinationConfig.{result}.Destination")),
                Kind::Function,
            );
            if self.graph.kind(&to.0) == Some(Kind::Function) {
                self.invocation(to);
            }
        }
    }
}
