"""Breaks each constraint of each served operation, one at a time, and checks that the drill says so.

Arguments: the URL of `dlq-drill serve`, and the folder of `aws_models.py`. The constraints come from
botocore itself, so this does not trust the drill's table.
"""

import re
import sys
from collections.abc import Iterator
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

URL, CI = sys.argv[1:3]
sys.path.insert(0, CI)
from aws_models import SERVED  # noqa: E402

LARGEST = 300_000
SAMPLES = {"string": "abc", "blob": b"abc", "boolean": False, "timestamp": 0}
NAMES = {"Bucket": "abc-bucket", "CopySource": "abc-bucket/abc"}


def sample(shape: Any) -> Any:
    """A value of about the right form. Other violations in it do no harm, since each is named."""
    if shape.type_name == "structure":
        return {name: NAMES.get(name) or sample(shape.members[name]) for name in shape.required_members}
    if shape.type_name == "list":
        return [sample(shape.member)]
    if shape.type_name == "map":
        return {"abc": sample(shape.value)}
    return shape.enum[0] if getattr(shape, "enum", None) else SAMPLES.get(shape.type_name, 1)


def of_size(shape: Any, size: int) -> Any:
    if shape.type_name == "list":
        return sample(shape) * size
    if shape.type_name == "map":
        return {f"abc{number}": sample(shape.value) for number in range(size)}
    return {"string": "a" * size, "blob": b"a" * size}[shape.type_name] if shape.type_name in SAMPLES else size


def violations(shape: Any, within: tuple[str, ...] = ()) -> Iterator[tuple[Any, str]]:
    """Each value that breaks one constraint in `shape`, with words that the refusal must have."""
    if shape.name in within:
        return
    limits, within = shape.metadata, (*within, shape.name)
    is_number = shape.type_name in ("integer", "long", "double")
    if "min" in limits and (is_number or limits["min"] > 0):
        yield of_size(shape, limits["min"] - 1), f"greater than or equal to {limits['min']}"
    if "max" in limits and (is_number or limits["max"] < LARGEST or shape.type_name == "blob"):
        yield of_size(shape, limits["max"] + 1), f"less than or equal to {limits['max']}"
    if limits.get("enum"):
        yield "none-of-these", "enum value set|storage class"
    if "pattern" in limits and not re.fullmatch(limits["pattern"], "! ?"):
        yield "! ?", "regular expression"
    if shape.type_name == "list":
        yield from (([value], words) for value, words in violations(shape.member, within))
    elif shape.type_name == "map":
        yield from (({key: sample(shape.value)}, words) for key, words in violations(shape.key, within))
        yield from (({"abc": value}, words) for value, words in violations(shape.value, within))
    elif shape.type_name == "structure":
        for name, member in shape.members.items():
            place = member.serialization.get("location")
            if place == "uri" or name == "ChecksumAlgorithm":
                continue  # A wrong path makes it another call, and the SDK cannot send an unknown checksum.
            for value, words in violations(member, within):
                if not (place and value in ("", [])):  # An empty header is not sent.
                    yield sample(shape) | {name: value}, words
            if name in shape.required_members and not place and name != shape.serialization.get("payload"):
                yield {key: it for key, it in sample(shape).items() if key != name}, "not be null"


def is_refused(client: Any, operation: str, request: dict[str, Any], words: str) -> bool:
    try:
        client._make_api_call(operation, request)
    except ClientError as error:
        status, said = error.response["ResponseMetadata"]["HTTPStatusCode"], str(error)
        # The reply to a HEAD has no words, and S3 has one error for any body that it cannot take.
        return status == 400 and (operation.startswith("Head") or re.search(f"{words}|MalformedXML", said) is not None)
    return False


tried, let_through = 0, []
config = Config(parameter_validation=False, retries={"total_max_attempts": 1})
for service, operations in SERVED.items():
    client = boto3.client(service, endpoint_url=URL, config=config)
    # The SDK would refuse some requests itself, while it works out which host is meant.
    if service != "s3":
        client._ruleset_resolver = None
    for operation in operations.split():
        for request, words in violations(client.meta.service_model.operation_model(operation).input_shape):
            tried += 1
            if not is_refused(client, operation, request, words):
                let_through.append(f"{service} {operation} ({words}): {request}"[:300])
print("\n".join(let_through))
print(f"{tried} constraints were broken; {len(let_through)} were let through")
sys.exit(tried < 500 or bool(let_through))
