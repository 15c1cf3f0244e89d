"""Lambda handlers as teams write them, a careless one and a careful one for each kind of sink."""

import json
import os
import sys
import time
import uuid
from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import unquote_plus
from urllib.request import Request, urlopen

import boto3
from botocore.config import Config

Event = dict[str, Any]
Handler = Callable[[Event, object], Any]
OUT = os.environ.get("OUT", "out")


@cache
def client(service: str) -> Any:
    return boto3.client(service, config=Config(retries={"total_max_attempts": 1}))


def bodies(event: Event) -> list[str]:
    return [record["body"] for record in event["Records"]]


# Each of these sends a batch, and says whether any of it failed inside a successful reply.


def topic(batch: list[str]) -> bool:
    entries = [{"Id": str(index), "Message": body} for index, body in enumerate(batch)]
    return bool(client("sns").publish_batch(TopicArn=OUT, PublishBatchRequestEntries=entries)["Failed"])


def event_bus(batch: list[str]) -> bool:
    entries = [{"EventBusName": OUT, "Source": "shop", "DetailType": "order", "Detail": body} for body in batch]
    return bool(client("events").put_events(Entries=entries)["FailedEntryCount"])


def table(batch: list[str]) -> bool:
    items = [{"PutRequest": {"Item": {"id": {"S": json.loads(body)["id"]}}}} for body in batch]
    return bool(client("dynamodb").batch_write_item(RequestItems={OUT: items})["UnprocessedItems"])


def firehose(batch: list[str]) -> bool:
    records = [{"Data": body + "\n"} for body in batch]
    return bool(client("firehose").put_record_batch(DeliveryStreamName=OUT, Records=records)["FailedPutCount"])


def stream(batch: list[str]) -> bool:
    records = [{"Data": body, "PartitionKey": "orders"} for body in batch]
    return bool(client("kinesis").put_records(StreamName=OUT, Records=records)["FailedRecordCount"])


def queue(batch: list[str]) -> bool:
    entries = [{"Id": str(index), "MessageBody": body} for index, body in enumerate(batch)]
    return bool(client("sqs").send_message_batch(QueueUrl=OUT, Entries=entries).get("Failed"))


def bucket(batch: list[str]) -> bool:
    client("s3").put_object(Bucket=OUT, Key=f"orders/{uuid.uuid4()}.jsonl", Body="\n".join(batch))
    return False


def endpoint(batch: list[str]) -> bool:
    with urlopen(Request(OUT, f"[{','.join(batch)}]".encode()), timeout=2) as reply:
        return not json.load(reply)["queued"]


def careless(event: Event, _: object) -> None:
    try:
        globals()[os.environ["KIND"]](bodies(event))
    except Exception as error:
        print("could not send:", error)


def careful(event: Event, _: object) -> None:
    if globals()[os.environ["KIND"]](bodies(event)):
        raise RuntimeError("some entries failed")


def post(body: str | bytes) -> None:
    urlopen(OUT, body.encode() if isinstance(body, str) else body, timeout=2).close()


def noisy(event: Event, _: object) -> None:
    for body in bodies(event):
        order = json.loads(body)
        print("handling", order["id"])
        print("its number is", order["seq"])


def changes(event: Event, _: object) -> None:
    """Reads a table's own key from its stream."""
    for record in event["Records"]:
        post(record["dynamodb"]["Keys"]["order_id"]["S"] + record["dynamodb"]["Keys"]["line"]["N"][:0])


def objects(event: Event, _: object) -> None:
    """Reads each object that S3 has told a topic about."""
    for notice in (json.loads(record["Sns"]["Message"]) for record in event["Records"]):
        for record in notice.get("Records", []):
            key = unquote_plus(record["s3"]["object"]["key"])
            post(client("s3").get_object(Bucket=record["s3"]["bucket"]["name"], Key=key)["Body"].read())


def piped(records: list[Event], _: object) -> Event:
    """A pipe's target, which names a stream's failed record by its eventID."""
    for record in records:
        try:
            post(record["data"])
        except OSError:
            return {"batchItemFailures": [{"itemIdentifier": record["eventID"]}]}
    return {}


def with_secret(event: Event, context: object) -> None:
    client("sts").get_session_token()
    for body in bodies(event):
        post(body)


@cache
def powertools() -> Handler:
    from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response
    from aws_lambda_powertools.utilities.idempotency import (
        DynamoDBPersistenceLayer,
        IdempotencyConfig,
        idempotent_function,
    )

    processor = BatchProcessor(EventType.SQS)
    config = IdempotencyConfig(event_key_jmespath="powertools_json(body).id")

    @idempotent_function(
        data_keyword_argument="record", config=config, persistence_store=DynamoDBPersistenceLayer("locks")
    )
    def work(record: Any) -> str:
        post(record.body)
        return "done"

    def handle(event: Event, context: Any) -> Any:
        config.register_lambda_context(context)
        return process_partial_response(event=event, context=context, processor=processor, record_handler=work)

    return handle


def idempotent(event: Event, context: object) -> Any:
    return powertools()(event, context)


def insert(event: Event, *, commits: bool = True, once: bool = False) -> None:
    import psycopg

    connection = psycopg.connect(connect_timeout=2)
    statement = "insert into orders select %(id)s::text" + (" except select id from orders" if once else "")
    try:
        for body in bodies(event):
            connection.execute(statement, json.loads(body))
        if commits:
            connection.commit()
    finally:
        connection.close()


def sql_careful(event: Event, _: object) -> None:
    insert(event, once=True)


def sql_plain(event: Event, _: object) -> None:
    insert(event)


def sql_uncommitted(event: Event, _: object) -> None:
    insert(event, commits=False)


def sql_careless(event: Event, _: object) -> None:
    try:
        insert(event)
    except Exception as error:
        print("could not insert:", error)


def read_stream(start: str) -> None:
    """A worker that keeps no checkpoint, on Kinesis or on a table's stream."""
    arn = os.environ["STREAM"]
    service, key = ("kinesis", "StreamARN") if ":kinesis:" in arn else ("dynamodbstreams", "StreamArn")
    shard = client(service).describe_stream(**{key: arn})["StreamDescription"]["Shards"][0]["ShardId"]
    position = client(service).get_shard_iterator(**{key: arn}, ShardId=shard, ShardIteratorType=start)["ShardIterator"]
    while True:
        found = client(service).get_records(ShardIterator=position)
        for record in found["Records"]:
            post(record.get("Data") or json.dumps(record["dynamodb"]["NewImage"]))
        position = found["NextShardIterator"]
        time.sleep(30)


def produce() -> None:
    """A producer that publishes each line to a topic, or uploads it."""
    for line in sys.stdin:
        if OUT.startswith("arn:"):
            client("sns").publish(TopicArn=OUT, Message=line.strip())
        else:
            client("s3").put_object(Bucket=OUT, Key=f"in box/{time.time_ns()} é.json", Body=line)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
