"""A Celery task that publishes an event. Run as a script, this enqueues each line that it reads."""

import json
import os
import sys
import time
from typing import Any
from urllib.request import urlopen

from celery import Celery

app = Celery("tasks", broker="sqs://")
app.conf.task_default_queue = "orders"
app.conf.task_acks_late = True
app.conf.broker_transport_options = {"predefined_queues": {"orders": {"url": os.environ["QUEUE_URL"]}}}
# The fix. By default even a late acknowledgement deletes a task that has failed for good.
app.conf.task_acks_on_failure_or_timeout = os.environ.get("KEEP_FAILED_TASKS") != "true"


@app.task(name="publish", autoretry_for=[OSError], max_retries=2, default_retry_delay=0)
def publish(event: dict[str, Any]) -> None:
    time.sleep(float(os.environ.get("WORK_SECONDS", "0")))
    urlopen(os.environ["BUS_URL"], json.dumps(event).encode(), timeout=2).close()


if __name__ == "__main__":
    for line in sys.stdin:
        publish.delay(json.loads(line))
