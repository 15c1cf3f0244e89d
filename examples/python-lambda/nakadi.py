"""Publishing to Nakadi, which the relay and the drain share."""

import json
import os
from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.request import Request, urlopen

Event = dict[str, Any]


@cache
def token() -> str:
    with urlopen(os.environ["TOKEN_URL"], data=b"grant_type=client_credentials", timeout=2) as reply:
        return str(json.load(reply)["access_token"])


def post(events: list[Event]) -> list[dict[str, str]]:
    """Raises unless the status is 2xx. Nakadi has a result for each event only if some failed."""
    now = datetime.now(UTC).isoformat()
    batch = [{**event, "metadata": {"eid": event["id"], "occurred_at": now}} for event in events]
    headers = {"Authorization": f"Bearer {token()}", "Content-Type": "application/json"}
    # DynamoDB gives every number as a Decimal, and these events have only whole ones.
    body = json.dumps(batch, default=int).encode()
    with urlopen(Request(os.environ["NAKADI_URL"], body, headers), timeout=2) as reply:
        return list(json.loads(reply.read() or "[]"))


def publish(events: list[Event]) -> list[Event]:
    """Gives back the events that Nakadi is not known to have."""
    try:
        results = post(events)
    except OSError as error:
        print(f"{len(events)} events not published: {error}")
        return events
    failed = {result["eid"] for result in results if result["publishing_status"] != "submitted"}
    return [event for event in events if event["id"] in failed]
