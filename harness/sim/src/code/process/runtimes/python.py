"""A Lambda runtime for Python handlers, which needs nothing but the standard library."""

from __future__ import annotations

import decimal
import importlib
import json
import logging
import os
import socket
import sys
import time
import traceback
from typing import Any, Callable


class RuntimeApi:
    """Plain sockets, so that whatever the handler does to `http.client` leaves this alone."""

    def __init__(self) -> None:
        host, port = os.environ["AWS_LAMBDA_RUNTIME_API"].rsplit(":", 1)
        self.connection = socket.create_connection((host, int(port)), timeout=None)
        self.replies = self.connection.makefile("rb")

    def call(self, method: str, path: str, body: bytes = b"") -> tuple[dict[str, str], bytes]:
        head = f"{method} /2018-06-01/runtime/{path} HTTP/1.1\r\nhost: lambda\r\ncontent-length: {len(body)}\r\n\r\n"
        self.connection.sendall(head.encode() + body)
        if not self.replies.readline():
            sys.exit("the Runtime API hung up")
        headers = {}
        for line in iter(lambda: self.replies.readline().strip(), b""):
            name, _, value = line.decode().partition(":")
            headers[name.lower()] = value.strip()
        return headers, self.replies.read(int(headers.get("content-length", 0)))

    def fail(self, path: str, kind: str, message: str) -> None:
        _, error, frames = sys.exc_info()
        # The first frame is this runtime's.
        stack = traceback.format_tb(frames)[1:] if error else []
        print(f"Traceback (most recent call last):\n{''.join(stack)}[ERROR] {kind}: {message}")
        report = {"errorMessage": message, "errorType": kind, "stackTrace": stack}
        self.call("POST", f"{path}/error", json.dumps(report).encode())


class CognitoIdentity:
    cognito_identity_id = None
    cognito_identity_pool_id = None


class LambdaContext:
    def __init__(self, headers: dict[str, str]) -> None:
        self.aws_request_id = headers["lambda-runtime-aws-request-id"]
        self.invoked_function_arn = headers["lambda-runtime-invoked-function-arn"]
        self.function_name = os.environ.get("AWS_LAMBDA_FUNCTION_NAME")
        self.function_version = os.environ.get("AWS_LAMBDA_FUNCTION_VERSION")
        self.memory_limit_in_mb = os.environ.get("AWS_LAMBDA_FUNCTION_MEMORY_SIZE")
        self.log_group_name = os.environ.get("AWS_LAMBDA_LOG_GROUP_NAME")
        self.log_stream_name = os.environ.get("AWS_LAMBDA_LOG_STREAM_NAME")
        self.identity = CognitoIdentity()
        self.client_context = None
        self.tenant_id = None
        self._deadline = int(headers["lambda-runtime-deadline-ms"])

    def get_remaining_time_in_millis(self) -> int:
        return max(self._deadline - int(time.time() * 1000), 0)

    def log(self, message: object) -> None:
        sys.stdout.write(str(message))


def number(value: object) -> float:
    if isinstance(value, decimal.Decimal):
        return float(value)
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


def load(api: RuntimeApi) -> Callable[[Any, LambdaContext], Any]:
    path, _, name = os.environ["_HANDLER"].rpartition(".")
    try:
        module = importlib.import_module(path.replace("/", "."))
    except ImportError as error:
        api.fail("init", "Runtime.ImportModuleError", f"Unable to import module '{path}': {error}")
    except SyntaxError as error:
        api.fail("init", "Runtime.UserCodeSyntaxError", f"Syntax error in module '{path}': {error}")
    except Exception as error:
        api.fail("init", type(error).__name__, str(error))
    else:
        handler: Callable[[Any, LambdaContext], Any] | None = getattr(module, name, None)
        if handler is not None:
            return handler
        api.fail("init", "Runtime.HandlerNotFound", f"Handler '{name}' missing on module '{path}'")
    sys.exit(1)


def main() -> None:
    sys.path.insert(0, os.environ["LAMBDA_TASK_ROOT"])
    # Lambda gives the root logger a handler, so `logging.basicConfig` does nothing there.
    logging.basicConfig(stream=sys.stdout, format="[%(levelname)s] %(message)s")
    api = RuntimeApi()
    handler = load(api)
    while True:
        headers, event = api.call("GET", "invocation/next")
        context = LambdaContext(headers)
        path = f"invocation/{context.aws_request_id}"
        try:
            result = handler(json.loads(event), context)
        except Exception as error:
            api.fail(path, type(error).__name__, str(error))
            continue
        try:
            response = result if isinstance(result, bytes) else json.dumps(result, default=number).encode()
        except Exception as error:
            api.fail(path, "Runtime.MarshalError", f"Unable to marshal response: {error}")
        else:
            api.call("POST", f"{path}/response", response)


main()
