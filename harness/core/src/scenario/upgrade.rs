//! Old spellings in stored scenarios, rewritten as a file is read so that no other code knows them.

use crate::yaml::{Node, Value};

/// Rewrites the placeholder `{{sqs.url}}` as `{{aws.url}}`.
pub(super) fn upgrade(node: &mut Node) {
    match &mut node.value {
        Value::Text(text) if text.contains("sqs.url") => {
            let renamed = |rest: &str| match rest.split_once("}}") {
                Some((name, _)) if name.trim() == "sqs.url" => rest.replacen("sqs", "aws", 1),
                _ => rest.into(),
            };
            let mut parts = text.split("{{");
            let first = parts.next().map(String::from);
            *text = first.into_iter().chain(parts.map(renamed)).collect::<Vec<_>>().join("{{");
        }
        Value::List(items) => items.iter_mut().for_each(upgrade),
        Value::Map(entries) => entries.iter_mut().for_each(|(_, value)| upgrade(value)),
        Value::Text(_) | Value::Empty => {}
    }
}

#[cfg(test)]
mod tests {
    use crate::scenario::Scenario;

    #[test]
    fn the_old_name_of_the_address_of_aws_reads_as_the_new_one() {
        let read = |name: &str| {
            let text = "events: { count: 1 }\nqueues: { q: {} }\n\
                        relay: { from: q, run: [relay, 'sqs.url}} {{bus.url}} {{NAME}}/a'] }";
            let scenario = Scenario::from_yaml(&text.replace("NAME", name)).unwrap();
            let setting = "relay.env.A='{{ NAME }}'".replace("NAME", name);
            format!("{:?}", scenario.set([&*setting]).unwrap().spec)
        };
        assert_eq!(read("sqs.url"), read("aws.url"));
        assert!(read("sqs.url").contains("sqs.url}} {{bus.url}} {{aws.url}}/a"));
    }
}
