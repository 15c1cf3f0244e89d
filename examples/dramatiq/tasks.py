"""A Dramatiq actor that publishes an event. Run as a script, this enqueues each line that it reads."""

import json
import os
import sys
from typing import Any
from urllib.request import urlopen

import dramatiq
from dramatiq.middleware import Retries
from dramatiq_sqs import SQSBroker

dramatiq.set_broker(SQSBroker(dead_letter=True, middleware=[Retries(max_retries=2, min_backoff=1000)]))


@dramatiq.actor(queue_name="orders")
def publish(event: dict[str, Any]) -> None:
    urlopen(os.environ["BUS_URL"], json.dumps(event).encode(), timeout=2).close()


if __name__ == "__main__":
    for line in sys.stdin:
        publish.send(json.loads(line))
