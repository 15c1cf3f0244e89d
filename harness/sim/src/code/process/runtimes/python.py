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
        request_id = path.partition("/")[2]
        report = {"errorMessage": message, "errorType": kind, "requestId": request_id, "stackTrace": stack}
        self.call("POST", f"{path}/error", json.dumps(report).encode())


class CognitoIdentity:
    cognito_identity_id = None
    cognito_identity_pool_id = None


class LambdaContext:
    current_request_id = ""

    def __init__(self, headers: dict[str, str]) -> None:
        self.aws_request_id = LambdaContext.current_request_id = headers["lambda-runtime-aws-request-id"]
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

    def w3c(self) -> dict[str, str]:
        return {}

    def log(self, message: object) -> None:
        sys.stdout.write(str(message))


def as_json(value: object) -> str:
    """`value` as AWS's runtime writes it. That is with simplejson, which takes more than `json` does."""
    if isinstance(value, decimal.Decimal):
        return "NaN" if value.is_nan() else str(value)
    if isinstance(value, bytes):
        value = value.decode()
    if isinstance(value, (str, int, float)) or value is None:
        return json.dumps(value, ensure_ascii=sys.version_info < (3, 12))
    if not isinstance(value, list) and callable(getattr(value, "_asdict", None)):
        value = getattr(value, "_asdict")()  # noqa: B009
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_key(key)}: {as_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(as_json, value)) + "]"
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


def as_key(key: object) -> str:
    if isinstance(key, (str, bytes)):
        return as_json(key)
    if isinstance(key, (int, float)) or key is None:
        return f'"{as_json(key)}"'
    raise TypeError(f"keys must be str, int, float, bool or None, not {type(key).__name__}")


def add_request_id(record: logging.LogRecord) -> bool:
    """A handler's own format may name these."""
    record.__dict__.update(aws_request_id=LambdaContext.current_request_id, tenant_id=None)
    return True


def load(api: RuntimeApi) -> Callable[[Any, LambdaContext], Any]:
    path, _, name = os.environ["_HANDLER"].rpartition(".")
    if path.split(".")[0] in sys.builtin_module_names:
        api.fail("init", "Runtime.BuiltInModuleConflict", f"Cannot use built-in module {path} as a handler module")
        sys.exit(1)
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
    logging.getLogger().handlers[0].addFilter(add_request_id)
    os.environ.setdefault("AWS_EXECUTION_ENV", f"AWS_Lambda_python{sys.version_info[0]}.{sys.version_info[1]}")
    api = RuntimeApi()
    of_probe = {"__name__": "probe"}
    while len(sys.argv) > 1:
        exec(sys.argv.pop(1), of_probe)
    handler = load(api)
    while True:
        headers, event = api.call("GET", "invocation/next")
        context = LambdaContext(headers)
        os.environ["_X_AMZN_TRACE_ID"] = headers["lambda-runtime-trace-id"]
        path = f"invocation/{context.aws_request_id}"
        try:
            result = handler(json.loads(event), context)
        except Exception as error:
            api.fail(path, type(error).__name__, str(error))
            continue
        try:
            response = result if isinstance(result, bytes) else as_json(result).encode()
        except Exception as error:
            api.fail(path, "Runtime.MarshalError", f"Unable to marshal response: {error}")
        else:
            api.call("POST", f"{path}/response", response)


main()
