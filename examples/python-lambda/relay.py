"""Two Lambda functions that publish a table's changes, and dead-letter what they cannot."""

import json
import os
from typing import Any

import boto3
from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.data_classes import DynamoDBStreamEvent
from nakadi import Event, post, publish

logger = Logger(service="relay")
sqs = boto3.client("sqs")


def changes(event: dict[str, Any]) -> list[Event]:
    return [record.dynamodb.new_image for record in DynamoDBStreamEvent(event).records if record.dynamodb]


def dead_letter(events: list[Event]) -> None:
    for event in events:
        sqs.send_message(QueueUrl=os.environ["DLQ_URL"], MessageBody=json.dumps(event, default=int))


def careless_handler(event: dict[str, Any], _context: object) -> None:
    """The bug: a 207 is a 2xx too, and nobody reads which events it says have failed."""
    events = changes(event)
    try:
        post(events)
        logger.info("published %d events", len(events))
    except OSError:
        dead_letter(events)


def handler(event: dict[str, Any], _context: object) -> None:
    failed = publish(changes(event))
    dead_letter(failed)
    logger.info("dead-lettered %d events", len(failed))
