"""Makes the same generated calls to `dlq-drill serve` and to moto, and compares what comes of them.

Arguments: the command, and moto's URL. Any difference that docs/fidelity.md does not list is an error.
"""

import json
import random
import string
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

PROGRAM, MOTO = sys.argv[1:3]
FILTERS, MESSAGES = 30, 40
chance = random.Random(1)
agreed: Counter[str] = Counter()
known: Counter[str] = Counter()
unknown: list[str] = []

WORDS = ["gold", "Gold", "golden", "tin", "10.0.0.7", "5"]
NUMBERS = [0, 5, 7.5]


def some_test(area: str, key: str) -> Any:
    """In SNS, moto fails on a value of an unexpected type, so there `b` has numbers and `a` words."""
    word, number = chance.choice(WORDS), chance.choice(NUMBERS)
    of_words = [word, word, {"prefix": word[:3]}, {"suffix": word[-2:]}, {"equals-ignore-case": word.title()}]
    of_words += [{"anything-but": it} for it in [word, [word, "tin"], {"prefix": word[:3]}]]
    of_numbers = [number, {"anything-but": [number]}, {"numeric": [">", 0, "<=", 5]}]
    of_numbers += [{"numeric": [chance.choice(["<", "<=", "=", ">", ">="]), number]}]
    of_any = [*of_words, *of_numbers, {"cidr": "10.0.0.0/24"}, {"wildcard": f"{word[0]}*{word[-1]}"}]
    tests = of_any if area == "rules" else of_numbers if key == "b" else of_words
    return chance.choice([*tests, {"exists": chance.random() < 0.5}])


def some_filter(area: str) -> dict[str, Any]:
    def field(key: str) -> dict[str, Any]:
        return {key: field("a") if key == "c" else [some_test(area, key) for _ in range(chance.choice([1, 1, 2]))]}

    if area != "body" and chance.random() < 0.1:  # There, moto fails on `$or`.
        return {"$or": [field("a"), field("b")]}
    keys = chance.sample("ab" if area == "attributes" else "abc", chance.choice([1, 1, 2]))
    return {key: field(key)[key] for key in keys}


def some_fields(area: str) -> dict[str, Any]:
    def value(key: str) -> Any:
        words = [*WORDS, chance.choice(WORDS) if area == "body" else chance.sample(WORDS, 2)]
        plain = chance.choice(words + NUMBERS if area == "rules" else NUMBERS if key == "b" else words)
        return {"a": plain} if key == "c" else plain

    return {key: value(key) for key in ("ab" if area == "attributes" else "abc") if chance.random() < 0.85}


def as_attribute(value: Any) -> dict[str, str]:
    kind = {str: "String", list: "String.Array"}.get(type(value), "Number")
    return {"DataType": kind, "StringValue": value if kind == "String" else json.dumps(value)}


@cache
def client(url: str, service: str) -> Any:
    return boto3.client(service, endpoint_url=url, config=Config(retries={"total_max_attempts": 1}))


def drain(url: str, queue: str) -> Iterator[dict[str, Any]]:
    sqs = client(url, "sqs")
    address = sqs.get_queue_url(QueueName=queue)["QueueUrl"]
    asked = {"MaxNumberOfMessages": 10, "VisibilityTimeout": 3600, "MessageAttributeNames": ["All"]}
    while found := sqs.receive_message(QueueUrl=address, **asked).get("Messages"):
        yield from found


def arn(url: str, service: str, name: str) -> str:
    return f"arn:aws:{service}:us-east-1:{'123456789012' if url == MOTO else '000000000000'}:{name}"


def compare(area: str, ours: Any, theirs: Any, case: Any, reason: str | None) -> None:
    if ours == theirs:
        agreed[area] += 1
    elif reason:
        known[f"{area}: {reason}"] += 1
    else:
        unknown.append(f"{area}: {json.dumps(case, default=str)}: ours {ours}, moto's {theirs}")


def leaves(pattern: dict[str, Any], fields: Any) -> Iterator[tuple[Any, Any]]:
    """Each test of a pattern, with the value that it is applied to."""
    for key, rule in pattern.items():
        value = fields.get(key) if isinstance(fields, dict) else None
        if key == "$or":
            for alternative in rule:
                yield from leaves(alternative, fields)
        elif isinstance(rule, dict):
            yield from leaves(rule, value)
        else:
            yield from ((test, value) for test in rule)


def is_after_an_operator(test: Any, pattern: Any) -> bool:
    if isinstance(pattern, dict):
        return any(is_after_an_operator(test, it) for it in pattern.values())
    return test in pattern and any(isinstance(it, dict) for it in pattern[: pattern.index(test)])


def why_filters_differ(area: str, pattern: dict[str, Any], fields: dict[str, Any]) -> str | None:
    """The first listed difference that this filter and message can meet."""
    for test, value in leaves(pattern, fields) if area != "rules" else []:
        kind = next(iter(test)) if isinstance(test, dict) else None
        if test == {"exists": False} and (not fields or (area == "body" and "c" in pattern and "c" not in fields)):
            return "`exists: false` with no attributes, or below a missing field"
        if test == {"exists": False} and area == "body" and value is None and is_after_an_operator(test, pattern):
            return "`exists: false` after an operator"
        if kind == "equals-ignore-case" and not test[kind].islower():
            return "`equals-ignore-case` with capitals"
        if kind not in [None, "exists"] and isinstance(value, list):
            return "an operator on a `String.Array`"
    return None


# What is routed: the filters, and the messages that each is offered.
ROUTED = {
    area: ([some_filter(area) for _ in range(FILTERS)], [some_fields(area) for _ in range(MESSAGES)])
    for area in ["attributes", "body", "rules"]
}


def scenario() -> dict[str, Any]:
    def subscriptions(area: str) -> list[Any]:
        filters = enumerate(ROUTED[area][0])
        return [{"to": f"{area}{index}", "raw": True, "filter": it, "filter_on": area} for index, it in filters]

    filters = enumerate(ROUTED["rules"][0])
    rules = [{"pattern": {"detail": it}, "targets": {"to": f"rules{index}"}} for index, it in filters]
    return {
        "queues": {f"{area}{index}": {} for area in ROUTED for index in range(FILTERS)}
        | {name: {} for name in ["wrapped", "bare", "enveloped", "notified"]},
        "topics": {area: {"subscriptions": subscriptions(area)} for area in ["attributes", "body"]}
        | {"plain": {"subscriptions": [{"to": "wrapped"}, {"to": "bare", "raw": True}]}, "ordered": {"fifo": True}},
        "event_buses": {"rules": {"rules": rules}, "whole": {"rules": {"targets": {"to": "enveloped"}}}},
        "tables": {"items": {"key": ["id"]}, "twice": {"key": ["id"]}},
        "buckets": {"objects": {}, "inbox": {"notify": {"to": "notified", "test_event": False}}},
        "firehoses": {"hose": {}},
        "streams": {"records": {"kind": "kinesis"}},
    }


def provision(wanted: dict[str, Any]) -> None:
    """Makes in moto what the scenario declares."""
    sns, events, s3 = (client(MOTO, service) for service in ["sns", "events", "s3"])
    for name in wanted["queues"]:
        client(MOTO, "sqs").create_queue(QueueName=name)
    sns.create_topic(Name="ordered.fifo", Attributes={"FifoTopic": "true"})
    for name in ["attributes", "body", "plain"]:
        topic = sns.create_topic(Name=name)["TopicArn"]
        for it in wanted["topics"][name]["subscriptions"]:
            settings = {"RawMessageDelivery": str(it.get("raw", False)).lower()}
            if "filter" in it:
                scope = "MessageBody" if name == "body" else "MessageAttributes"
                settings |= {"FilterPolicyScope": scope, "FilterPolicy": json.dumps(it["filter"])}
            sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn(MOTO, "sqs", it["to"]), Attributes=settings)
    everything = {"pattern": {"source": ["shop"]}, "targets": {"to": "enveloped"}}
    for name, rules in [("rules", wanted["event_buses"]["rules"]["rules"]), ("whole", [everything])]:
        events.create_event_bus(Name=name)
        for rule in rules:
            queue = rule["targets"]["to"]
            events.put_rule(Name=queue, EventBusName=name, EventPattern=json.dumps(rule["pattern"]))
            events.put_targets(Rule=queue, EventBusName=name, Targets=[{"Id": "1", "Arn": arn(MOTO, "sqs", queue)}])
    for name in wanted["tables"]:
        client(MOTO, "dynamodb").create_table(
            TableName=name,
            KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
        )
    for name in wanted["buckets"]:
        s3.create_bucket(Bucket=name)
    notified = [{"QueueArn": arn(MOTO, "sqs", "notified"), "Events": ["s3:ObjectCreated:*"]}]
    s3.put_bucket_notification_configuration(
        Bucket="inbox", NotificationConfiguration={"QueueConfigurations": notified}
    )
    list(drain(MOTO, "notified"))
    destination = {"RoleARN": "arn:aws:iam::123456789012:role/any", "BucketARN": "arn:aws:s3:::inbox"}
    client(MOTO, "firehose").create_delivery_stream(
        DeliveryStreamName="hose", ExtendedS3DestinationConfiguration=destination
    )
    client(MOTO, "kinesis").create_stream(StreamName="records", ShardCount=1)


def route(url: str, area: str) -> list[set[int]]:
    """The messages that each filter took."""
    for number, fields in enumerate(ROUTED[area][1]):
        body = json.dumps({"number": number} | ({} if area == "attributes" else fields))
        attributes = {key: as_attribute(it) for key, it in fields.items() if area == "attributes"}
        if area == "rules":
            entry = {"EventBusName": "rules", "Source": "shop", "DetailType": "order", "Detail": body}
            client(url, "events").put_events(Entries=[entry])
        else:
            client(url, "sns").publish(TopicArn=arn(url, "sns", area), Message=body, MessageAttributes=attributes)
    bodies = [[json.loads(it["Body"]) for it in drain(url, f"{area}{index}")] for index in range(FILTERS)]
    return [{it.get("detail", it)["number"] for it in taken} for taken in bodies]


def compare_filters(ours: str) -> None:
    for area, (filters, messages) in ROUTED.items():
        we_took, they_took = route(ours, area), route(MOTO, area)
        assert any(we_took), area
        for pattern, mine, theirs in zip(filters, we_took, they_took, strict=True):
            for number, fields in enumerate(messages):
                reason = why_filters_differ(area, pattern, fields)
                compare(area, number in mine, number in theirs, [pattern, fields], reason)


def shape(value: Any) -> Any:
    """A reply or an envelope without what is new each time."""
    fresh = {"MessageId", "Timestamp", "Signature", "SigningCertURL", "UnsubscribeURL", "TopicArn", "SequenceNumber"}
    fresh |= {"EventId", "id", "time", "account", "RecordId", "LastModified", "UploadId", "NextContinuationToken"}
    if isinstance(value, dict):
        return {key: "…" if key in fresh and isinstance(it, str) else shape(it) for key, it in value.items()}
    return [shape(it) for it in value] if isinstance(value, list) else value


def outcome(url: str, service: str, operation: str, arguments: dict[str, Any], fields: list[str]) -> Any:
    """The error's code, or else those fields of the reply."""
    if "TopicArn" in arguments:
        arguments = arguments | {"TopicArn": arn(url, "sns", arguments["TopicArn"])}
    try:
        reply = getattr(client(url, service), operation)(**arguments)
    except ClientError as error:
        return error.response["Error"]["Code"]
    reply["Body"] = reply["Body"].read() if "Body" in reply else None
    reply["Contents"] = [[it["Key"], it["Size"], it["ETag"]] for it in reply.get("Contents", [])]
    reply["Items"] = sorted(reply.get("Items", []), key=lambda it: it["id"]["S"])
    return shape({field: reply.get(field) for field in fields})


Call = tuple[str, str, dict[str, Any], list[str]]


def some_table_call() -> Call:
    def key() -> dict[str, Any]:
        return {"id": {"S": chance.choice("abcd")}}

    def item() -> dict[str, Any]:
        return key() | {"n": chance.choice([{"N": "1"}, {"N": "2.5"}, {"S": "x"}])}

    table = {"TableName": "items"}
    guard = chance.choice([{}, *({"ConditionExpression": f"attribute_{it}(id)"} for it in ["exists", "not_exists"])])
    change = {"UpdateExpression": chance.choice(["ADD n :v", "SET n = :v", "SET n = n + :v", "SET n = :missing"])}
    change |= {"ExpressionAttributeValues": {":v": {"N": "1"}}}
    names = chance.choice(["a", "bc", "abcd"])
    puts = [{"PutRequest": {"Item": item() | {"id": {"S": name}}}} for name in names]
    steps = [{"Put": table | {"Item": item()} | guard}, {"Delete": table | {"Key": key()}}]
    operation, arguments = chance.choice(
        [
            ("put_item", table | guard | {"Item": item(), "ReturnValues": "ALL_OLD"}),
            ("put_item", table | {"Item": chance.choice([{"n": {"N": "1"}}, {"id": {"N": "1"}}, {"id": {"S": ""}}])}),
            ("put_item", table | {"Item": key() | {"large": {"S": "x" * 410_000}}}),
            ("update_item", table | guard | change | {"Key": key(), "ReturnValues": "ALL_NEW"}),
            ("get_item", table | {"Key": key()}),
            ("delete_item", table | guard | {"Key": key(), "ReturnValues": "ALL_OLD"}),
            ("batch_write_item", {"RequestItems": {"items": puts}}),
            ("transact_write_items", {"TransactItems": steps}),
            ("scan", table),
        ]
    )
    return "dynamodb", operation, arguments, ["Attributes", "Item", "Items", "UnprocessedItems"]


def some_bucket_call() -> Call:
    keys = ["a", "b c+é", "dir/a", "dir/b&<", "other/a"]
    bucket = {"Bucket": "objects"}
    at = bucket | {"Key": chance.choice(keys)}
    body = {"Body": chance.randbytes(chance.choice([0, 3, 9])), "Metadata": {"who": chance.choice("xy")}}
    listing = chance.choice([{}, {"Prefix": "dir/"}, {"Delimiter": "/"}, {"MaxKeys": 1}, {"StartAfter": "b"}])
    operation, arguments = chance.choice(
        [
            ("put_object", at | body),
            ("put_object", at | body | {"IfNoneMatch": "*"}),
            ("get_object", at | chance.choice([{}, {}, {"Range": "bytes=1-4"}, {"Range": "bytes=-2"}])),
            ("head_object", at),
            (
                "copy_object",
                at | {"CopySource": bucket | {"Key": chance.choice([it for it in keys if it != at["Key"]])}},
            ),
            ("delete_object", at),
            ("delete_objects", bucket | {"Delete": {"Objects": [{"Key": it} for it in chance.sample(keys, 2)]}}),
            ("list_objects_v2", bucket | listing),
        ]
    )
    fields = [
        "ETag",
        "Body",
        "Metadata",
        "ContentLength",
        "ContentRange",
        "Contents",
        "CommonPrefixes",
        "IsTruncated",
        "Deleted",
    ]
    return "s3", operation, arguments, fields


def calls_at_the_limits() -> Iterator[tuple[str, Call]]:
    def batch(*messages: str, ids: str = "abcdefghijk") -> Call:
        entries = [{"Id": name, "Message": it} for name, it in zip(ids, messages, strict=False)]
        return (
            "sns",
            "publish_batch",
            {"TopicArn": "body", "PublishBatchRequestEntries": entries},
            ["Successful", "Failed"],
        )

    def publish(topic: str = "body", **arguments: str) -> Call:
        return "sns", "publish", {"TopicArn": topic, "Message": "{}"} | arguments, ["MessageId"]

    def put(count: int = 1, **changes: str) -> Call:
        entry = {"EventBusName": "rules", "Source": "shop", "DetailType": "order", "Detail": "{}"} | changes
        return "events", "put_events", {"Entries": [entry] * count}, ["FailedEntryCount", "Entries"]

    def hose(count: int, size: int) -> Call:
        arguments = {"DeliveryStreamName": "hose", "Records": [{"Data": b"x" * size}] * count}
        return "firehose", "put_record_batch", arguments, ["FailedPutCount", "RequestResponses"]

    def records(count: int, size: int) -> Call:
        arguments = {"StreamName": "records", "Records": [{"Data": b"x" * size, "PartitionKey": "k"}] * count}
        return "kinesis", "put_records", arguments, ["FailedRecordCount"]

    many = [{"PutRequest": {"Item": {"id": {"S": it}}}} for it in string.ascii_lowercase]
    twice = [{"PutRequest": {"Item": {"id": {"S": "a"}, "n": {"S": it}}}} for it in "xy"]
    yield from {
        "a message": publish(),
        "an empty message": publish(Message=""),
        "a message over 256 KiB": publish(Message="x" * 262_145),
        "a long subject": publish(Subject="x" * 101),
        "a deduplication id on a standard topic": publish(MessageDeduplicationId="d"),
        "a FIFO message": publish("ordered.fifo", MessageGroupId="g", MessageDeduplicationId="d"),
        "a FIFO message with no group": publish("ordered.fifo", MessageDeduplicationId="d"),
        "a FIFO message with no deduplication id": publish("ordered.fifo", MessageGroupId="g"),
        "a batch": batch("{}", "{}"),
        "a batch of 11": batch(*["{}"] * 11),
        "a batch with one id twice": batch("{}", "{}", ids="aa"),
        "a batch over 256 KiB": batch(*["x" * 200_000] * 2),
        "an event": put(),
        "11 events": put(11),
        "an event with no source": put(Source=""),
        "a detail that is no JSON": put(Detail="{"),
        "a detail that is a list": put(Detail="[]"),
        "events over 1 MB": put(3, Detail=json.dumps({"a": "x" * 400_000})),
        "a missing bus": put(EventBusName="missing"),
        "Firehose records": hose(2, 10),
        "501 Firehose records": hose(501, 1),
        "a Firehose record over 1,000 KiB": hose(1, 1_024_001),
        "Kinesis records": records(2, 10),
        "501 Kinesis records": records(501, 1),
        "a Kinesis record over 1 MiB": records(1, 1_048_577),
        "26 items in a batch": ("dynamodb", "batch_write_item", {"RequestItems": {"items": many}}, []),
        "one key twice in a batch": ("dynamodb", "batch_write_item", {"RequestItems": {"twice": twice}}, []),
    }.items()


# The calls at which moto is known to differ.
LISTED = {
    "an empty message",
    "a FIFO message with no group",
    "a batch over 256 KiB",
    "a detail that is a list",
    "events over 1 MB",
    "a missing bus",
    "501 Firehose records",
    "a Firehose record over 1,000 KiB",
    "26 items in a batch",
    "one key twice in a batch",
    "SNS's signature version",
    "EventBridge's account",
    "a notification's key",
}


def envelopes(url: str) -> dict[str, Any]:
    attributes = {"tier": as_attribute("gold"), "size": as_attribute(5)}
    client(url, "sns").publish(
        TopicArn=arn(url, "sns", "plain"), Message='{"a": "é"}', Subject="s", MessageAttributes=attributes
    )
    entry = {"EventBusName": "whole", "Source": "shop", "DetailType": "order", "Detail": '{"a": 1}', "Resources": ["r"]}
    client(url, "events").put_events(Entries=[entry])
    client(url, "s3").put_object(Bucket="inbox", Key="a b/é+.json", Body=b"{}")
    wrapped, bare, enveloped, notified = (next(drain(url, it)) for it in ["wrapped", "bare", "enveloped", "notified"])
    record = json.loads(notified["Body"])["Records"][0]
    notification, event = (shape(json.loads(it["Body"])) for it in [wrapped, enveloped])
    return {
        "SNS's signature version": notification.pop("SignatureVersion"),
        "SNS's envelope": notification,
        "a raw message": [bare["Body"], bare["MessageAttributes"]],
        "EventBridge's account": event.pop("account", None),
        "EventBridge's envelope": event,
        "a notification": [record["eventName"], record["s3"]["bucket"]["arn"]]
        + [record["s3"]["object"][key] for key in ["size", "eTag"]],
        "a notification's key": record["s3"]["object"]["key"],
    }


def compare_calls(ours: str) -> None:
    mine, theirs = envelopes(ours), envelopes(MOTO)
    for name in mine:
        compare("envelopes", mine[name], theirs[name], name, name if name in LISTED else None)
    for call in [some() for some in [some_table_call, some_bucket_call] for _ in range(300)]:
        service, operation, arguments, _ = call
        one, other = outcome(ours, *call), outcome(MOTO, *call)
        compare(service, one, other, [operation, str(arguments)[:300]], None)
    # Last, since moto stores some of what it should refuse.
    for name, call in calls_at_the_limits():
        compare("limits", outcome(ours, *call), outcome(MOTO, *call), name, name if name in LISTED else None)


def main() -> None:
    wanted = scenario()
    provision(wanted)
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump(wanted, file)
        file.flush()
        with subprocess.Popen([PROGRAM, "serve", file.name, "--port=0"], stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                ours = server.stdout.readline().split()[-1]
                compare_filters(ours)
                compare_calls(ours)
            finally:
                server.kill()
    print(*(f"agreed, {area}: {count}" for area, count in agreed.items()), sep="\n")
    print(*(f"listed, {reason}: {count}" for reason, count in sorted(known.items()) if count), sep="\n")
    print(*unknown, f"{len(unknown)} differences are not listed", sep="\n")
    sys.exit(bool(unknown))


main()
