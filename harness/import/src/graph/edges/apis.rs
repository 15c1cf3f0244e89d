//! API Gateway's integrations that send a request straight to a queue, a topic or a stream.

use super::Declaring;
use crate::graph::{End, Kind, Relation};
use crate::value::Value;

/// Each integration in an OpenAPI document.
fn integrations(body: &Value) -> Vec<Value> {
    let paths = body.document().get("paths");
    let methods = paths.entries().flat_map(|(_, path)| path.entries());
    methods
        .filter_map(|(_, method)| method.entry("x-amazon-apigateway-integration").cloned())
        .collect()
}

impl Declaring<'_> {
    pub(super) fn api(&mut self) {
        let all = &self.resource.properties;
        let found = match &*self.resource.kind {
            "ApiGateway::Method" => vec![all.get("Integration")],
            "ApiGateway::Integration" => {
                vec![all.with([("IntegrationResponses", self.responses())])]
            }
            "ApiGatewayV2::Integration" => vec![all.clone()],
            _ => integrations(&all.get("DefinitionBody").or(all.get("Body"))),
        };
        // Others read the place, or leave the action to their caller.
        let sends = |it: &Value| {
            ["SendMessage", "Publish", "PutRecord"]
                .iter()
                .any(|action| it.to_json().to_string().contains(action))
        };
        for integration in found.into_iter().filter(sends) {
            let parts = ["Uri", "IntegrationUri", "RequestParameters", "RequestTemplates"]
                .map(|key| integration.get(key));
            let is_place = |key: &_| {
                self.graph
                    .nodes
                    .get(key)
                    .is_some_and(|it| matches!(it.kind, Kind::Queue | Kind::Topic | Kind::Stream))
            };
            if let Some(place) = Value::list(parts).referred().into_iter().find(is_place) {
                let own = End::Node(self.resource.key.clone());
                self.edge(
                    own,
                    (End::Node(place), None),
                    Relation::Request,
                    &integration,
                    Vec::new(),
                );
            }
        }
    }

    /// Terraform's resources for the responses of this integration.
    fn responses(&self) -> Value {
        let own = self.resource;
        let is_its = |it: &Value| {
            it.get("ResourceId") == own.get("ResourceId")
                && it.get("HttpMethod") == own.get("HttpMethod")
        };
        let responses = self.all.iter().filter(|it| {
            it.kind == "ApiGateway::IntegrationResponse" && it.key.stack == own.key.stack
        });
        Value::list(responses.map(|it| it.properties.clone()).filter(is_its))
    }
}
