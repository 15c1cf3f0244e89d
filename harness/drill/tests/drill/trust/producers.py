"""Producers that need only the standard library. The first argument names one."""

import json
import os
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen


def call(action: str, **arguments: object) -> None:
    headers = {"X-Amz-Target": f"AmazonSQS.{action}", "Content-Type": "application/x-amz-json-1.0"}
    body = json.dumps({"QueueUrl": os.environ["QUEUE"], **arguments}).encode()
    urlopen(Request(os.environ["AWS_ENDPOINT_URL"], body, headers), timeout=5).close()


def slow_starter() -> None:
    time.sleep(1.5)
    for line in sys.stdin:
        call("SendMessage", MessageBody=line)


def one_deduplication_id() -> None:
    for line in sys.stdin:
        call("SendMessage", MessageBody=line, MessageGroupId="all", MessageDeduplicationId="same")


def unchecked_batches() -> None:
    for line in sys.stdin:
        call("SendMessageBatch", Entries=[{"Id": "0", "MessageBody": line}])


def unflushed_pairs() -> None:
    """Sends two at a time, and forgets an odd one out."""
    for pair in zip(sys.stdin, sys.stdin, strict=False):
        call("SendMessageBatch", Entries=[{"Id": str(index), "MessageBody": line} for index, line in enumerate(pair)])


def outbox() -> None:
    """Writes its event down before it sends it, and at its start sends what it finds written."""
    kept = Path("outbox")
    if not kept.exists():
        kept.write_text(sys.stdin.readline())
    call("SendMessage", MessageBody=kept.read_text())


if __name__ == "__main__":
    globals()[sys.argv[1]]()
