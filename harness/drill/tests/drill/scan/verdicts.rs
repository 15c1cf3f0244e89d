use serde_json::{Value, json};

use super::*;

/// A figure was withstood, so it is never above the limit; and it is within 1% or two retries of it.
#[track_caller]
fn assert_path(scan: &Value, heals: f64, keeps: f64, fates: [&str; 2], verdict: &str) {
    let path = &scan["paths"][0];
    for (figure, limit) in [("heals_s", heals), ("keeps_s", keeps)] {
        let seconds = path[figure].as_f64().unwrap_or_else(|| panic!("{path}"));
        assert!(
            seconds <= limit && seconds >= 0.989 * limit - 1.0,
            "{figure} should be {limit} in {path}"
        );
    }
    assert_eq!(
        json!([path["poison"], path["poison_neighbours"], path["verdict"]]),
        json!([fates[0], fates[1], verdict]),
        "{path}"
    );
}

fn redrive(receives: &str) -> String {
    format!(
        "RedrivePolicy: {{ deadLetterTargetArn: !GetAtt Dlq.Arn, maxReceiveCount: {receives} }}"
    )
}

fn reads_stream(source: &str, settings: &str, more: &str) -> String {
    let event = format!(
        "Events: {{ E: {{ Type: Kinesis, Properties: {{ Stream: !GetAtt S.Arn, StartingPosition: LATEST, {settings} }} }} }}"
    );
    template(
        &event,
        &format!("  S: {{ Type: AWS::Kinesis::Stream, Properties: {{ {source} }} }}\n{more}"),
    )
}

#[test]
fn a_queue_heals_until_its_last_receive_and_keeps_until_its_dead_letters_expire() {
    // The fifth receive is four visibility timeouts after the first, which the delay only puts off.
    let source = queue("Q", &format!("VisibilityTimeout: 60, DelaySeconds: 90, {}", redrive("5")));
    let (status, kept) = scan(&template(POLLS_Q, &(source.clone() + &queue("Dlq", ""))), &[]);
    assert_path(&kept, 240.0, 4.0 * DAY, ["parked", "delivered"], "pass");
    assert_eq!((status, errors(&kept).len()), (0, 0));

    let (status, short) =
        scan(&template(POLLS_Q, &(source + &queue("Dlq", "MessageRetentionPeriod: 86400"))), &[]);
    assert_path(&short, 240.0, DAY, ["parked", "delivered"], "fail");
    let error = errors(&short)[0];
    assert_eq!(
        json!([status, error["resource"], error["line"], error["proven"]]),
        json!([1, "Dlq", 6, true])
    );
    assert!(error["message"].as_str().unwrap().contains(
        "the dead-letter queue Dlq keeps them for 1d, counted from when they were first sent"
    ));
}

#[test]
fn the_verdict_turns_exactly_at_survive() {
    let plain = template(POLLS_Q, &queue("Q", "MessageRetentionPeriod: 7200"));
    let status = |survive| scan(&plain, &["--survive", survive]).0;
    // The last try is at most 30s before the two hours are over.
    assert_eq!([status("1h 59m"), status("2h")], [0, 1]);
}

#[test]
fn a_dead_letter_queue_that_is_reached_too_late_is_not_blamed() {
    let resources = queue("Q", &format!("MessageRetentionPeriod: 600, {}", redrive("100")))
        + &queue("Dlq", "MessageRetentionPeriod: 1209600");
    let (_, scan) = scan(&template(POLLS_Q, &resources), &[]);
    assert!(
        errors(&scan)[0]["message"].as_str().unwrap().contains(
            "Q keeps them for 10m, which is over before they have used up their receives"
        )
    );
}

#[test]
fn poison_in_a_fifo_queue_with_no_way_out_takes_its_group_with_it_at_any_batch_size() {
    for batch in [1, 10] {
        let event = POLLS_Q.replace("Q.Arn", &format!("Q.Arn, BatchSize: {batch}"));
        let (_, scan) =
            scan(&template(&event, &queue("Q", "FifoQueue: true, VisibilityTimeout: 900")), &[]);
        assert_path(&scan, 4.0 * DAY, 4.0 * DAY, ["aged_out", "aged_out"], "fail");
        assert!(scan["paths"][0]["scenario"].as_str().unwrap().ends_with("poison.yaml"));
    }
}

#[test]
fn an_asynchronous_function_keeps_three_minutes_unless_it_has_its_own_dead_letter_queue() {
    // Lambda retries after one minute and two more.
    assert_path(
        &scan(&template(ON_A_SCHEDULE, ""), &[]).1,
        180.0,
        180.0,
        ["lost", "delivered"],
        "fail",
    );
    let own =
        format!("{ON_A_SCHEDULE}, DeadLetterQueue: {{ Type: SQS, TargetArn: !GetAtt Dlq.Arn }}");
    assert_path(
        &scan(&template(&own, &queue("Dlq", "")), &[]).1,
        180.0,
        4.0 * DAY + 180.0,
        ["parked", "delivered"],
        "pass",
    );
    let rule_s =
        ON_A_SCHEDULE.replace("days)", "days), DeadLetterConfig: { Arn: !GetAtt Dlq.Arn }");
    let (_, scan) = scan(&template(&rule_s, &queue("Dlq", "")), &[]);
    assert!(errors(&scan)[0]["message"].as_str().unwrap().contains("loses ticks: Lambda gives up after 2 retries, and F has no dead-letter queue or failure destination; Dlq gets only what cannot be handed to Lambda"));
}

#[test]
fn a_pointer_keeps_only_as_long_as_its_records_and_a_bucket_for_ever() {
    // Two retries come after 1s and 2s more.
    let to = |place| {
        let kind = if place == "B" { "S3" } else { "SQS" };
        format!(
            "MaximumRetryAttempts: 2, DestinationConfig: {{ OnFailure: {{ Type: {kind}, Destination: !GetAtt {place}.Arn }} }}"
        )
    };
    let dlq = queue("Dlq", "MessageRetentionPeriod: 1209600");
    assert_path(
        &scan(&reads_stream("", &to("Dlq"), &dlq), &[]).1,
        3.0,
        DAY,
        ["stuck", "stuck"],
        "fail",
    );
    assert_path(
        &scan(&reads_stream("RetentionPeriodHours: 168", &to("Dlq"), &dlq), &[]).1,
        3.0,
        7.0 * DAY,
        ["stuck", "stuck"],
        "pass",
    );
    assert_path(
        &scan(
            &reads_stream("RetentionPeriodHours: 72", &to("B"), "  B: { Type: AWS::S3::Bucket }"),
            &[],
        )
        .1,
        3.0,
        370.0 * DAY,
        ["parked", "parked"],
        "pass",
    );
    // A week of retries outlasts the outage, but poison blocks the shard for all of it.
    assert_path(
        &scan(&reads_stream("RetentionPeriodHours: 168", "", ""), &[]).1,
        7.0 * DAY,
        7.0 * DAY,
        ["aged_out", "aged_out"],
        "fail",
    );
}

#[test]
fn a_topic_retries_a_firehose_for_23_days() {
    let resources = "  H: { Type: AWS::KinesisFirehose::DeliveryStream }
  T: { Type: AWS::SNS::Topic, Properties: { Subscription: [{ Protocol: firehose, Endpoint: !GetAtt H.Arn }] } }";
    let length = 100_000.0 * 20.02;
    assert_path(
        &scan(&template("", resources), &[]).1,
        length,
        length,
        ["lost", "delivered"],
        "pass",
    );
}

#[test]
fn what_cannot_be_seen_is_never_a_pass_and_never_an_error() {
    let outside = "RedrivePolicy: { deadLetterTargetArn: !ImportValue dlq, maxReceiveCount: 3 }";
    let reader = "  M: { Type: AWS::Lambda::EventSourceMapping, Properties: { FunctionName: !Ref F, EventSourceArn: !GetAtt Dlq.Arn } }";
    for (function, resources, words) in [
        (POLLS_Q, queue("Q", "MessageRetentionPeriod: !Ref Open"), "--var Open="),
        (POLLS_Q, queue("Q", &redrive("!Ref Open")) + &queue("Dlq", ""), "--var Open="),
        (POLLS_Q, queue("Q", outside), "no stack in these files exports dlq"),
        (
            POLLS_Q,
            queue("Q", &redrive("3")) + &queue("Dlq", "") + reader,
            "the code that reads that decides",
        ),
    ] {
        let (status, scan) = scan(&template(function, &resources), &[]);
        let path =
            scan["paths"].as_array().unwrap().iter().find(|path| path["source"] == "Q").unwrap();
        assert_eq!(
            (status, &path["verdict"], errors(&scan).len()),
            (1, &json!("inconclusive"), 0),
            "{path}"
        );
        assert!(path["reasons"].to_string().contains(words), "{path}");
    }
}

#[test]
fn an_unknown_value_that_makes_no_difference_leaves_the_verdict() {
    let verdict =
        |template: &str, options| scan(template, options).1["paths"][0]["verdict"].clone();
    assert_eq!(
        verdict(
            &template(
                &format!("Timeout: !Ref Open, {POLLS_Q}"),
                &queue("Q", "DelaySeconds: !Ref Open")
            ),
            &[]
        ),
        "pass"
    );
    assert_eq!(
        verdict(
            &template(
                &format!(
                    "EventInvokeConfig: {{ MaximumRetryAttempts: !Ref Open }}, {ON_A_SCHEDULE}"
                ),
                ""
            ),
            &[]
        ),
        "fail"
    );
    assert_eq!(verdict(&template("", &queue("Q", "MessageRetentionPeriod: 60")), &[]), "fail");
    assert_eq!(
        verdict(
            &template(POLLS_Q, &queue("Q", "MessageRetentionPeriod: !Ref Open")),
            &["--var", "Open=400000"]
        ),
        "pass"
    );
}

#[test]
fn finding_nothing_is_status_2_and_what_leaves_the_stack_is_not_judged() {
    let (status, scan) = scan(&template(&POLLS_Q.replace("!GetAtt Q.Arn", "!Ref Open"), ""), &[]);
    assert_eq!(
        json!([status, scan["paths"], scan["skipped"][0]["resource"]]),
        json!([1, [], "FE"])
    );
    Sandbox::with(&[]).run(&["scan"]).expect(2, &["no stack was found"]);
    Sandbox::with(&[]).run(&["scan", "--allow-empty"]).expect(0, &["nothing to scan"]);
    Sandbox::with(&[]).run(&["scan", "nowhere"]).expect(2, &["cannot read nowhere"]);
}

#[test]
fn a_pipe_that_does_not_wait_leaves_its_events_to_its_function() {
    let pipe = "  P: { Type: AWS::Pipes::Pipe, Properties: { RoleArn: !GetAtt R.Arn, Source: !GetAtt Q.Arn, Target: !GetAtt F.Arn, TargetParameters: { LambdaFunctionParameters: { InvocationType: FIRE_AND_FORGET } } } }
  R: { Type: AWS::IAM::Role, Properties: { ManagedPolicyArns: ['arn:aws:iam::aws:policy/AdministratorAccess'] } }";
    let stack = template("", &(queue("Q", "") + pipe));
    let (_, scanned) = scan(&stack, &[]);
    assert!(
        errors(&scanned)[0]["message"]
            .as_str()
            .unwrap()
            .starts_with("P -> F: an outage of over 3m")
    );
    assert_eq!(scan(&stack.replace("FIRE_AND_FORGET", "REQUEST_RESPONSE"), &[]).0, 0);
    let sandbox = Sandbox::with(&[("template.yaml", &stack)]);
    sandbox.run(&["import"]).expect(0, &[]);
    sandbox.run(&["run"]).expect(1, &["retries_exhausted"]);
}

#[test]
fn a_bucket_keeps_only_until_its_lifecycle_rule() {
    let stack = |days| {
        let bucket = format!(
            "  B: {{ Type: AWS::S3::Bucket, Properties: {{ LifecycleConfiguration: {{ Rules: [{{ Status: Enabled, ExpirationInDays: {days} }}] }} }} }}"
        );
        reads_stream(
            "RetentionPeriodHours: 72",
            "MaximumRetryAttempts: 2, DestinationConfig: { OnFailure: { Type: S3, Destination: !GetAtt B.Arn } }",
            &bucket,
        )
    };
    assert_path(&scan(&stack(30), &[]).1, 3.0, 30.0 * DAY, ["parked", "parked"], "pass");
    assert_path(&scan(&stack(1), &[]).1, 3.0, DAY, ["parked", "parked"], "inconclusive");
}

#[test]
fn a_fix_that_rests_on_an_unseen_destination_is_not_called_proven() {
    let function = "Events: { E: { Type: DynamoDB, Properties: { Stream: !GetAtt T.StreamArn, StartingPosition: LATEST,
        DestinationConfig: { OnFailure: { Destination: !ImportValue failures } } } } }";
    let table = "  T: { Type: AWS::DynamoDB::Table, Properties: { StreamSpecification: { StreamViewType: NEW_IMAGE } } }";
    let (_, scan) = scan(&template(function, table), &[]);
    let error = errors(&scan)[0];
    assert_eq!(error["proven"], false);
    assert!(error["message"].as_str().unwrap().contains("(not proven: "), "{error}");
}

#[test]
fn a_source_that_is_not_understood_is_skipped_and_not_blamed() {
    let function = "Events: { E: { Type: SNS, Properties: { Topic: !Ref Made } } }";
    let (status, scan) = scan(&template(function, "  Made: { Type: Custom::Topic }"), &[]);
    assert_eq!((status, errors(&scan).len()), (1, 0));
    assert!(scan["skipped"].to_string().contains("Made"), "{scan}");
}

#[test]
fn an_outside_topic_is_the_same_however_serverless_names_it() {
    for topic in
        ["arn:aws:sns:us-east-1:111111111111:t", "{ arn: 'arn:aws:sns:us-east-1:111111111111:t' }"]
    {
        let service = format!(
            "service: s\nprovider: {{ name: aws }}\nfunctions:\n  f:\n    events:\n      - sns: {topic}"
        );
        let ran = Sandbox::with(&[("serverless.yml", &service)]).run(&["scan"]);
        // Lambda's two retries, after one minute and two more.
        ran.expect(1, &["an outage of over 3m loses events"]);
    }
}

#[test]
fn a_source_whose_function_is_not_found_keeps_a_scan_from_passing() {
    let sources = [
        queue("Other", ""),
        "  Other: { Type: AWS::Kinesis::Stream, Properties: { RetentionPeriodHours: 168 } }\n"
            .into(),
    ];
    for source in sources {
        let reader = "  Reads: { Type: AWS::Lambda::EventSourceMapping, Properties: {
            EventSourceArn: !GetAtt Other.Arn, FunctionName: !ImportValue elsewhere } }";
        let stack = template(POLLS_Q, &(queue("Q", "") + &source + reader));
        let sandbox = Sandbox::with(&[("template.yaml", &stack)]);
        sandbox.run(&["scan"]).expect(1, &["1 ok", "1 unsure", "was not found in these files"]);
        sandbox.run(&["import"]).expect(0, &["wrote scenarios/Other.yaml"]);
        sandbox.run(&["run", "scenarios/Other.yaml"]).expect(1, &["INCONCLUSIVE"]);
    }
}

#[test]
fn a_pass_that_needs_the_code_to_try_a_whole_batch_says_so() {
    let says_so = |function: &str, resources: &str| {
        let sandbox = Sandbox::with(&[("template.yaml", &template(function, resources))]);
        let is_counted = sandbox.run(&["scan"]).expect(0, &[]).out.contains("1 assumption");
        assert_eq!(
            sandbox.run(&["scan", "-v"]).out.contains("tries the rest of the batch"),
            is_counted
        );
        is_counted
    };
    assert!(says_so(POLLS_Q, &queue("Q", "")));
    assert!(!says_so(POLLS_Q, &(queue("Q", &redrive("5")) + &queue("Dlq", ""))));
    assert!(!says_so(&POLLS_Q.replace("Q.Arn", "Q.Arn, BatchSize: 1"), &queue("Q", "")));
}

#[test]
fn the_legend_explains_each_fate_that_the_table_shows() {
    let legend = |resources: &str| {
        Sandbox::with(&[("template.yaml", &template(POLLS_Q, resources))]).run(&["scan", "-v"]).out
    };
    // Poison expires with no dead-letter queue, and rests in one if there is.
    let expiring = legend(&queue("Q", ""));
    let resting = legend(&(queue("Q", &redrive("5")) + &queue("Dlq", "")));
    assert!(
        expiring.contains("\n  aged out: ") && !expiring.contains("\n  parked: "),
        "{expiring}"
    );
    assert!(resting.contains("\n  parked: ") && !resting.contains("\n  aged out: "), "{resting}");
}

#[test]
fn a_function_of_serverless_goes_by_its_own_name_and_its_topic_does_not() {
    let service = "service: s\nprovider: { name: aws }\nfunctions:\n  make_thumbs:\n    events:\n      - sns: uploads";
    Sandbox::with(&[("serverless.yml", service)])
        .run(&["scan"])
        .expect(1, &["SNSTopicUploads -> make_thumbs "]);
}
