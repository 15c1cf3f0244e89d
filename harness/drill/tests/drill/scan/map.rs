//! The page that maps a scan, as it is without its script. `services/browse.py` uses its filters.

use super::{ON_A_SCHEDULE, POLLS_Q, queue, template};
use crate::support::Sandbox;

/// The markup of each pipeline, from the top of the page.
fn pipelines(template: &str) -> Vec<String> {
    let sandbox = Sandbox::with(&[("template.yaml", template)]);
    sandbox.run(&["scan"]);
    let page = sandbox.read("reports/index.html");
    between(&page, "<section class=\"card", "</section>").into_iter().map(String::from).collect()
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    text.split(start).skip(1).map(|rest| rest.split(end).next().unwrap()).collect()
}

/// The tooltips of the elements that start with `start`, sorted.
fn tooltips<'a>(pipeline: &'a str, start: &str) -> Vec<&'a str> {
    let elements = between(pipeline, start, "</title>").into_iter();
    let mut all: Vec<_> = elements.map(|it| it.split_once("<title>").unwrap().1).collect();
    all.sort();
    all
}

const BOX: &str = "<g class=\"stop";
const ARROW: &str = "<path class=\"hop";
const DASHED_ARROW: &str = " failures\" d=";
const MARK: &str = "<a class=\"mark";
const FAILING_MARK: &str = "<a class=\"mark fail";

/// A function that polls each of `queues`.
fn reader(name: &str, queues: &[&str]) -> String {
    let event = |it| format!("{it}: {{ Type: SQS, Properties: {{ Queue: !GetAtt {it}.Arn }} }}");
    let events = queues.iter().map(event).collect::<Vec<_>>().join(", ");
    format!(
        "  {name}: {{ Type: AWS::Serverless::Function, Properties: {{ Events: {{ {events} }} }} }}\n"
    )
}

const REDRIVES: &str =
    "RedrivePolicy: { deadLetterTargetArn: !GetAtt Dlq.Arn, maxReceiveCount: 5 }";
const KEEPS_14_DAYS: &str = "MessageRetentionPeriod: 1209600";

#[test]
fn the_map_links_to_each_drill() {
    let sandbox = Sandbox::copy_of("examples/shop");
    sandbox.run(&["scan"]).expect(1, &[]);
    let page = sandbox.read("reports/index.html").replace("&#x2f;", "/");
    let links: Vec<_> =
        page.split("<a href=\"./").skip(1).filter_map(|rest| rest.split('"').next()).collect();
    assert_eq!(links.len(), 3 * 2 + 1);
    assert!(links.iter().all(|link| sandbox.path("reports").join(link).is_file()), "{links:?}");
}

#[test]
fn the_pipeline_that_loses_events_soonest_comes_first_with_its_failing_hop_marked() {
    // With no dead-letter queue, a queue keeps events for as long as its retention.
    let resources = [
        queue("Q", KEEPS_14_DAYS),
        queue("Day", "MessageRetentionPeriod: 86400"),
        reader("G", &["Day"]),
        queue("Hours", "MessageRetentionPeriod: 7200"),
        reader("H", &["Hours"]),
    ];
    let pipelines = pipelines(&template(POLLS_Q, &resources.concat()));
    let all = |start| pipelines.iter().map(|it| tooltips(it, start)).collect::<Vec<_>>();
    assert_eq!(
        all(MARK),
        [["Hours → H: ✕ keeps 2h"], ["Day → G: ✕ keeps 1d"], ["Q → F: ✓ keeps 14d"]]
    );
    assert_eq!(all(FAILING_MARK).iter().map(Vec::len).collect::<Vec<_>>(), [1, 1, 0]);
    assert_eq!(all(DASHED_ARROW), [["H → dropped"], ["G → dropped"], ["F → dropped"]]);
    for pipeline in &pipelines {
        let target = between(pipeline, "href=\"#", "\"")[0];
        let details = between(pipeline, &format!("id=\"{target}\""), "</dl>")[0];
        assert_eq!(details.contains("<dt>Fix</dt>"), pipeline.contains(FAILING_MARK));
    }
}

#[test]
fn a_shared_function_and_a_shared_dead_letter_queue_are_each_drawn_once() {
    let resources = [
        ["Q", "A", "B"].map(|it| queue(it, REDRIVES)).concat(),
        reader("G", &["A", "B"]),
        queue("Dlq", KEEPS_14_DAYS),
    ];
    let [pipeline] = &pipelines(&template(POLLS_Q, &resources.concat()))[..] else { panic!() };
    assert_eq!(tooltips(pipeline, BOX), ["A", "B", "Dlq", "F", "G", "Q"]);
    assert_eq!(tooltips(pipeline, ARROW), ["A → G", "B → G", "F → Dlq", "G → Dlq", "Q → F"]);
    assert_eq!(tooltips(pipeline, DASHED_ARROW), ["F → Dlq", "G → Dlq"]);
}

#[test]
fn a_topic_that_fans_out_is_drawn_once_and_only_its_denied_hop_is_marked_as_failing() {
    let topic = "  T: { Type: AWS::SNS::Topic, Properties: { Subscription: [{ Protocol: sqs, Endpoint: !GetAtt Q.Arn }, { Protocol: sqs, Endpoint: !GetAtt Shut.Arn }] } }
  P: { Type: AWS::SQS::QueuePolicy, Properties: { Queues: [!Ref Q], PolicyDocument: { Statement: [{ Effect: Allow, Principal: { Service: sns.amazonaws.com }, Action: 'sqs:SendMessage', Resource: '*' }] } } }\n";
    let resources = queue("Q", "") + &queue("Shut", "") + &reader("G", &["Shut"]) + topic;
    let [pipeline] = &pipelines(&template(POLLS_Q, &resources))[..] else { panic!() };
    assert_eq!(tooltips(pipeline, BOX), ["F", "G", "Q", "Shut", "T", "dropped", "dropped"]);
    assert_eq!(tooltips(pipeline, MARK), ["Q → F: ✓ keeps 4d", "T → Shut: ✕ denied"]);
}

#[test]
fn a_hop_that_turns_on_an_unknown_value_is_marked_as_unsure() {
    let pipelines = pipelines(&template(POLLS_Q, &queue("Q", "MessageRetentionPeriod: !Ref Open")));
    assert_eq!(tooltips(&pipelines[0], "<a class=\"mark inconclusive"), ["Q → F: ? unsure"]);
}

#[test]
fn a_dead_letter_queue_that_feeds_its_own_function_is_drawn_as_a_cycle() {
    let resources = queue("Q", REDRIVES) + &queue("Dlq", "") + &reader("G", &["Q", "Dlq"]);
    let [pipeline] = &pipelines(&template("", &resources))[..] else { panic!() };
    assert_eq!(tooltips(pipeline, BOX), ["Dlq", "G", "Q", "dropped"]);
    assert_eq!(tooltips(pipeline, ARROW), ["Dlq → G", "G → Dlq", "G → dropped", "Q → G"]);
}

#[test]
fn what_was_not_judged_is_counted_and_harmless_skips_are_folded() {
    let resources = "  T: { Type: AWS::SNS::Topic }
  Mail: { Type: AWS::SNS::Subscription, Properties: { TopicArn: !Ref T, Protocol: email } }
  M: { Type: AWS::Lambda::EventSourceMapping, Properties: { EventSourceArn: !Ref Open, FunctionName: !Ref F } }";
    let sandbox = Sandbox::with(&[("template.yaml", &template(ON_A_SCHEDULE, resources))]);
    sandbox.run(&["scan"]);
    let page = sandbox.read("reports/index.html");
    let unjudged = between(&page, "<section id=\"unjudged\">", "</section>")[0];
    assert!(unjudged.starts_with("<h2>1 not judged") && unjudged.contains("<li>M "), "{unjudged}");
    let harmless = between(&page, "<details id=\"harmless\" class=\"aside\">", "</details>")[0];
    assert!(harmless.starts_with("<summary>1 skipped") && harmless.contains("<li>Mail "));
}
