"""A family of handlers and workers. `CHOICES` picks how one writes, retries, gives up, buffers and acknowledges.

Each keeps a true record in `record`: `sending` before the write that completes a delivery, and then
`delivered` or `refused` if it learns which.
"""

import collections
import json
import os
import random
import string
import threading
import time
import uuid
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

Event = dict[str, Any]

CHOICES: dict[str, str] = json.loads(os.environ["CHOICES"])
AWS, QUEUE, OUT = os.environ["AWS_ENDPOINT_URL"], os.environ["QUEUE"], os.environ.get("OUT", "")
# The folder of the clock is another in each run, which tells the drill's lines from its control's.
RUN = os.path.dirname(os.environ["DLQ_DRILL_CLOCK"])
failures: collections.Counter[str] = collections.Counter()
kept: list[Event] = []
session = {"until": time.time() + 3000, "previous": None}


def note(what: str, event: Event) -> None:
    with open("record", "a") as record:
        record.write(f"{RUN} {what} {event['id']}\n")


def send(url: str, body: object, method: str = "POST", target: str = "") -> Any:
    data = body.encode() if isinstance(body, str) else json.dumps(body).encode()
    headers = {"X-Amz-Target": target, "Content-Type": "application/x-amz-json-1.0"} if target else {}
    with urlopen(Request(url, data, headers, method=method), timeout=25) as reply:
        return json.loads(reply.read() or "{}")


def sqs(action: str, **fields: object) -> Any:
    return send(AWS, {"QueueUrl": QUEUE, **fields}, target=f"AmazonSQS.{action}")


def store(key: str, fields: Event, **more: str) -> None:
    """Writes to whichever kind of sink the drill has."""
    if CHOICES["sink"] == "tables":
        item = {name: {"S": json.dumps(value)} for name, value in fields.items()} | {"pk": {"S": key}}
        send(AWS, {"TableName": "out", "Item": item, **more}, target="DynamoDB_20120810.PutItem")
    elif CHOICES["sink"] == "buckets":
        send(f"{AWS}/out/{key}", fields, "PUT")
    else:
        send(f"{OUT}/{key}", fields)


def complete(event: Event, key: str, fields: Event) -> None:
    note("sending", event)
    try:
        store(key, fields)
    except HTTPError:
        note("refused", event)
        raise
    note("delivered", event)


def write(event: Event, attempt: int) -> None:
    how, id_ = CHOICES["write"], event["id"]
    if how == "claim" and CHOICES["sink"] == "tables":
        try:
            store(f"orders/{id_}", {"status": "PENDING"}, ConditionExpression="attribute_not_exists(pk)")
        except HTTPError as error:
            if b"ConditionalCheckFailed" not in error.read():
                raise
            if CHOICES["claimed"] == "skip":
                return
    if how == "parts":
        store(f"heads/{id_}", {"id": id_, "seq": event["seq"]})
    price = send(os.environ["PRICES"], {})
    if how == "varying":
        word = "".join(random.choices(string.ascii_lowercase, k=8))
        key = f"orders/{time.strftime('%Y/%b/%d/%H')}/{uuid.uuid4()}/{id_}.json"
        complete(event, key, {"order": event, "at": time.time(), "attempt": attempt, "trace": word})
    elif how == "slim":
        complete(event, f"orders/{id_}", {"order_id": id_, "status": "DONE", "price": price})
    elif how == "branching":
        complete(event, f"{['even', 'odd'][event['seq'] % 2]}/{id_}", event)
    elif how == "chained":
        previous, session["previous"] = session["previous"], id_
        complete(event, f"orders/{id_}", {**event, "previous": previous})
    else:
        complete(event, f"orders/{id_}", {**event, "status": "DONE"})


def deliver(event: Event, receives: int, age: float) -> None:
    """Returns if the message may be deleted."""
    if CHOICES["login"] != "none" and time.time() > float(session["until"] or 0):
        if CHOICES["login"] == "lapses":
            return
        session["until"] = time.time() + 3000
    for left in reversed(range(3 if CHOICES["retry"] == "thrice" else 1)):
        try:
            return write(event, receives)
        except OSError as error:
            if left:
                time.sleep(0.5)
                continue
            failures[event["id"]] += 1
            how = CHOICES["failure"]
            if how == "log":
                store(f"errors/{event['id']}", {"id": event["id"], "error": str(error)})
            elif how == "mark":
                store(f"orders/{event['id']}", {"order_id": event["id"], "status": "FAILED"})
            elif how == "keep":
                kept.append(event)
            elif how == "log_and_raise":
                store(f"errors/{event['id']}", {"id": event["id"], "error": str(error)})
                raise
            elif not {"swallow": 1, "count": failures[event["id"]] >= 50, "exact": receives == 60}.get(how):
                if how != "age" or age < 2400:
                    raise


def flush() -> None:
    for _ in range(len(kept)):
        event = kept.pop(0)
        try:
            write(event, 0)
        except OSError:
            kept.append(event)


def handle_message(body: str, attributes: dict[str, str]) -> None:
    age = time.time() - int(attributes["SentTimestamp"]) / 1000
    deliver(json.loads(body), int(attributes["ApproximateReceiveCount"]), age)


def handle(event: Event, _: object) -> Event:
    flush()
    failed = []
    for record in event["Records"]:
        try:
            handle_message(record["body"], record["attributes"])
        except OSError:
            if CHOICES["ack"] == "batch":
                raise
            failed.append({"itemIdentifier": record["messageId"]})
    return {"batchItemFailures": failed}


def flush_for_ever() -> None:
    while True:
        time.sleep(600)
        flush()


def work(message: Event) -> None:
    ack = CHOICES["ack"]
    if ack != "after":
        sqs("DeleteMessage", ReceiptHandle=message["ReceiptHandle"])
    if ack in ("soon", "late"):
        delay = 30 if ack == "soon" else 5000
        threading.Timer(delay, handle_message, [message["Body"], message["Attributes"]]).start()
        return
    handle_message(message["Body"], message["Attributes"])
    if ack == "after":
        sqs("DeleteMessage", ReceiptHandle=message["ReceiptHandle"])


note("started", {"id": ""})
if __name__ == "__main__":
    threading.Thread(target=flush_for_ever, daemon=True).start()
    while True:
        batch = sqs("ReceiveMessage", WaitTimeSeconds=20, MaxNumberOfMessages=10, AttributeNames=["All"])
        for each in batch.get("Messages", []):
            try:
                work(each)
            except OSError as problem:
                print(problem)
