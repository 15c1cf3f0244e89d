"""One pass over the dead-letter queue. It stops at the first failure, until the next tick."""

import json
import os

import boto3
from nakadi import publish


def main() -> None:
    sqs, url = boto3.client("sqs"), os.environ["DLQ_URL"]
    while messages := sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, WaitTimeSeconds=1).get("Messages"):
        events = [json.loads(message["Body"]) for message in messages]
        failed = publish(events)
        for message, event in zip(messages, events, strict=True):
            if event not in failed:
                sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
        if failed:
            return


if __name__ == "__main__":
    main()
