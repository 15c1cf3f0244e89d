"""The three functions of template.yaml. Each passes its records on, and lets an error reach Lambda."""

import json
import os
from typing import Any
from urllib.request import urlopen


def post(variable: str, body: str) -> None:
    urlopen(os.environ[variable], body.encode(), timeout=2).close()


def ship(event: Any, _context: Any) -> None:
    for record in event["Records"]:
        post("CARRIER_URL", record["body"])


def scan(event: Any, _context: Any) -> None:
    for record in event["Records"]:
        post("SCANNER_URL", json.dumps(record["s3"]["object"]))


def publish(event: Any, _context: Any) -> None:
    for record in event["Records"]:
        post("FEED_URL", json.dumps(record["dynamodb"]["NewImage"]))
