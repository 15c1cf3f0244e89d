#!/usr/bin/env python3
"""Writes the constraints of each operation that the drill serves, from botocore's service models.

With `--check` it writes nothing, and fails if a file is not what it would write. To serve one
more operation, add it to SERVED and run this with the Python of `ci/python-envs`.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import botocore.session  # type: ignore[import-untyped]

FOLDER = Path(__file__).parent.parent / "harness/sim/src/services/aws/models"
SERVED = {
    "dynamodb": "BatchGetItem BatchWriteItem CreateTable DeleteItem DescribeTable DescribeTimeToLive GetItem "
    "ListTables PutItem Query Scan TransactGetItems TransactWriteItems UpdateItem",
    "dynamodbstreams": "DescribeStream GetRecords GetShardIterator ListStreams",
    "events": "PutEvents",
    "firehose": "DescribeDeliveryStream PutRecord PutRecordBatch",
    "kinesis": "DescribeStream DescribeStreamSummary GetRecords GetShardIterator ListShards PutRecord PutRecords",
    "lambda": "Invoke",
    "s3": "AbortMultipartUpload CompleteMultipartUpload CopyObject CreateMultipartUpload DeleteObject DeleteObjects "
    "GetObject HeadBucket HeadObject ListObjects ListObjectsV2 PutObject UploadPart",
    "sns": "CreateTopic GetTopicAttributes ListTopics Publish PublishBatch",
}
CONSTRAINTS = ["min", "max", "pattern", "enum", "required"]
PARTS = ["member", "key", "value"]

Json = dict[str, Any]


def table(service: str) -> str:
    """The operations' inputs, and each shape that those lead to, one to a line."""
    model = botocore.session.get_session().get_service_data(service)
    is_rest = model["metadata"]["protocol"].startswith("rest")
    shapes: Json = {}

    def says_nothing(member: Json) -> bool:
        """A header or a query's field is text, whatever its type."""
        shape = model["shapes"][member["shape"]]
        return is_rest and shape["type"] not in ("structure", "list") and not any(it in shape for it in CONSTRAINTS)

    def reference(member: Json) -> Json:
        name = member["shape"]
        if name not in shapes:
            shape = model["shapes"][name]
            kept = shapes[name] = {key: shape[key] for key in ["type", *CONSTRAINTS] if key in shape}
            kept |= {part: reference(shape[part]) for part in PARTS if part in shape}
            if "members" in shape:
                members = shape["members"].items()
                required = shape.get("required", [])
                kept["members"] = {key: reference(it) for key, it in members if key in required or not says_nothing(it)}
        return {key: member[key] for key in ["shape", "location", "locationName"] if key in member}

    inputs = {name: reference(model["operations"][name]["input"])["shape"] for name in SERVED[service].split()}
    lines = [f"{json.dumps(name)}:{json.dumps(shapes[name], separators=(',', ':'))}" for name in sorted(shapes)]
    return f'{{"operations":{json.dumps(inputs)},\n"shapes":{{\n' + ",\n".join(lines) + "\n}}\n"


def main() -> None:
    for service in SERVED:
        file, text = FOLDER / f"{service}.json", table(service)
        if sys.argv[1:] != ["--check"]:
            file.write_text(text)
        elif file.read_text() != text:
            sys.exit(f"{file.name} differs from botocore's model; run ci/aws_models.py")


if __name__ == "__main__":
    main()
