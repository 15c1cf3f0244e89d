"""Small programs to drill. The first argument names one, and Lambda's runtime calls the handlers."""

import base64
import gzip
import importlib
import io
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import boto3

sqs = boto3.client("sqs")
QUEUE = os.environ.get("QUEUE", "")


def publish(body: str) -> bool:
    try:
        urlopen(os.environ["BUS"], body.encode(), timeout=1).close()
    except OSError:
        return False
    return True


def receive(url: str, wait: int = 20) -> list[Any]:
    return list(sqs.receive_message(QueueUrl=url, WaitTimeSeconds=wait).get("Messages", []))


def messages() -> Iterator[Any]:
    while True:
        yield from receive(QUEUE)


def delete(message: Any, url: str = QUEUE) -> None:
    sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])


def poller(backoff: str) -> None:
    for message in messages():
        while not publish(message["Body"]):
            time.sleep(float(backoff))
        delete(message)


def leaver(most_receives: str = "inf", most_seconds: str = "inf") -> None:
    """Leaves a message that fails to its visibility timeout, until it has come too often or is too old."""
    while True:
        reply = sqs.receive_message(QueueUrl=QUEUE, MaxNumberOfMessages=10, WaitTimeSeconds=20, AttributeNames=["All"])
        for message in reply.get("Messages", []):
            receives = int(message["Attributes"]["ApproximateReceiveCount"])
            age = time.time() - int(message["Attributes"]["SentTimestamp"]) / 1000
            if publish(message["Body"]) or receives >= float(most_receives) or age >= float(most_seconds):
                delete(message)


def releaser() -> None:
    """Releases a message that fails, and leaves the rest of its batch hidden."""
    while True:
        for message in sqs.receive_message(QueueUrl=QUEUE, MaxNumberOfMessages=10, WaitTimeSeconds=5).get(
            "Messages", []
        ):
            if not publish(message["Body"]):
                sqs.change_message_visibility(
                    QueueUrl=QUEUE, ReceiptHandle=message["ReceiptHandle"], VisibilityTimeout=0
                )
                break
            delete(message)


def early_deleter() -> None:
    for message in messages():
        delete(message)
        threading.Timer(1, publish, [message["Body"]]).start()


def retrier() -> None:
    """Keeps what fails, compressed, in a queue of its own that it polls in turn."""
    own = sqs.create_queue(QueueName="own", Attributes={"DelaySeconds": "2"})["QueueUrl"]
    while True:
        for message in receive(QUEUE, 1):
            if not publish(message["Body"]):
                packed = base64.b64encode(gzip.compress(message["Body"].encode())).decode()
                sqs.send_message(QueueUrl=own, MessageBody=json.dumps({"gz": packed}))
            delete(message)
        for message in receive(own, 1):
            if publish(gzip.decompress(base64.b64decode(json.loads(message["Body"])["gz"])).decode()):
                delete(message, own)


def policy_setter() -> None:
    """Gives its queue a dead-letter queue, and leaves what fails."""
    made = sqs.create_queue(QueueName="made")["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=made, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    policy = json.dumps({"deadLetterTargetArn": arn, "maxReceiveCount": "1"})
    sqs.set_queue_attributes(QueueUrl=QUEUE, Attributes={"RedrivePolicy": policy, "VisibilityTimeout": "1"})
    for message in messages():
        if publish(message["Body"]):
            delete(message)


def shortener() -> None:
    sqs.set_queue_attributes(QueueUrl=QUEUE, Attributes={"MessageRetentionPeriod": "60"})


def drain(work: str = "0") -> None:
    """On SIGTERM it finishes the message in hand."""
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    while not stopping.is_set() and (received := receive(QUEUE, 1)):
        if not publish(received[0]["Body"]):
            return
        time.sleep(float(work))
        delete(received[0])


def producer() -> None:
    for line in sys.stdin:
        try:
            sqs.send_message(QueueUrl=QUEUE, MessageBody=line)
        except sqs.exceptions.ClientError as error:
            print("dropped:", error)


class Payloads:
    """Stands in for S3, with a file for each object."""

    def put_object(self, Body: bytes, Bucket: str, Key: str) -> None:
        Path(Key).write_bytes(Body)

    def get_object(self, Bucket: str, Key: str) -> object:
        return {"Body": io.BytesIO(Path(Key).read_bytes()), "ResponseMetadata": {"HTTPStatusCode": 200}}


def extended(role: str, *arguments: str) -> None:
    """Plays `role` through AWS's extended client, which wraps each receipt handle in its own."""
    global sqs
    importlib.import_module("sqs_extended_client")
    sqs = boto3.Session().client("sqs")
    sqs.s3_client, sqs.large_payload_support, sqs.always_through_s3 = Payloads(), "payloads", True
    globals()[role](*arguments)


def crasher() -> None:
    sqs.list_queues()
    raise RuntimeError("no such table")


def quitter() -> None:
    """Ends at its first empty poll."""
    while received := receive(QUEUE):
        publish(received[0]["Body"])
        delete(received[0])


def from_queue(event: Any, context: Any) -> object:
    assert 0 < context.get_remaining_time_in_millis() <= 10_000
    for record in event["Records"]:
        assert record["messageAttributes"]["tenant"]["stringValue"] == "a", record
    print("environment", os.getpid())
    time.sleep(float(os.environ.get("WORK", "0")))
    failed = [record["messageId"] for record in event["Records"] if not publish(record["body"])]
    return {"batchItemFailures": [{"itemIdentifier": it} for it in failed]}


def put_events(event: Any, _: object) -> None:
    entries = [{"Source": "orders", "DetailType": "made", "Detail": record["body"]} for record in event["Records"]]
    assert boto3.client("events").put_events(Entries=entries)["FailedEntryCount"] == 0


def from_kinesis(event: Any, _: object) -> object:
    for record in event["Records"]:
        if not publish(base64.b64decode(record["kinesis"]["data"]).decode()):
            return {"batchItemFailures": [{"itemIdentifier": record["kinesis"]["sequenceNumber"]}]}
    return None


def slow_once(event: Any, _: object) -> None:
    if not publish(json.dumps(event)):
        time.sleep(3)
        publish(json.dumps(event))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
