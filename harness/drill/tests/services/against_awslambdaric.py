"""Runs generated handlers on the drill's Python runtime and on AWS's, and compares what Lambda is told.

Argument: the drill's runtime.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

chance = random.Random(1)
VALUES = ["None", "True", "7", "2**70", "1.5", "float('nan')", "''", "'é\\n\"'", "b'ab'", "b'\\xff'", "Decimal('1.10')"]
VALUES += ["date(2026, 1, 5)", "{1}", "object()", "Point(1, 2)", "range(2)", "bytearray(b'a')", "event"]
VALUES += ["context.function_name", "context.aws_request_id", "context.identity.cognito_identity_id"]
VALUES += ["context.get_remaining_time_in_millis() > 0", "os.environ['_X_AMZN_TRACE_ID']", "context.nothing"]
KEYS = ["'a'", "'b'", "1", "2.5", "None", "True", "b'k'", "(1, 2)"]
ERRORS = ["KeyError('id')", "ValueError()", "Own('é', 2)", "OSError(2, 'gone')", "StopIteration()"]
HEAD = """import os
from collections import namedtuple
from datetime import date
from decimal import Decimal
Point = namedtuple('Point', 'x y')
class Own(Exception): pass
def handle(event, context): return globals()[f"h{event['n']}"](event, context)
"""


def value(depth: int) -> str:
    def items() -> list[str]:
        return [value(depth - 1) for _ in range(chance.randrange(3))]

    form = chance.randrange(5) if depth else 0
    if form == 2:
        return f"[{', '.join(items())}]"
    if form == 3:
        return f"({''.join(item + ',' for item in items())})"
    if form == 4:
        return "{" + ", ".join(f"{chance.choice(KEYS)}: {item}" for item in items()) + "}"
    return chance.choice(VALUES)


def handler(number: int) -> str:
    body = f"raise {chance.choice(ERRORS)}" if chance.random() < 0.1 else f"return {value(3)}"
    return f"{'async ' if chance.random() < 0.03 else ''}def h{number}(event, context): {body}\n"


HANDLERS = [handler(number) for number in range(400)]


def answers(command: list[str], folder: str) -> list[Any]:
    """For each handler, its reply's bytes, or the type and the message of its error."""
    told: list[Any] = []
    done = threading.Event()

    class RuntimeApi(BaseHTTPRequestHandler):
        protocol_version, wbufsize = "HTTP/1.1", -1

        def reply(self, status: int, body: bytes, **headers: str) -> None:
            self.send_response(status)
            for name, text in (headers | {"Content_Length": str(len(body))}).items():
                self.send_header(name.replace("_", "-"), text)
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self) -> None:
            if len(told) == len(HANDLERS):
                return done.set()
            self.reply(
                200,
                json.dumps({"n": len(told)}).encode(),
                Content_Type="application/json",
                Lambda_Runtime_Aws_Request_Id=f"r{len(told)}",
                Lambda_Runtime_Deadline_Ms="4102444800000",
                Lambda_Runtime_Invoked_Function_Arn="arn",
                Lambda_Runtime_Trace_Id="Root=1",
            )

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["content-length"]))
            error = json.loads(body) if self.path.endswith("/error") else None
            told.append((error["errorType"], error["errorMessage"]) if error else body)
            self.reply(202, b"")

        def log_message(self, format: str, *arguments: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), RuntimeApi)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    own = {"AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{server.server_port}", "LAMBDA_TASK_ROOT": folder}
    own |= {"_HANDLER": "app.handle", "AWS_LAMBDA_FUNCTION_NAME": "relay"}
    own |= {"AWS_EXECUTION_ENV": f"AWS_Lambda_python3.{sys.version_info[1]}"}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, env=os.environ | own, stdout=quiet, stderr=quiet) as runtime:
        done.wait(60)
        runtime.kill()
    return told


with tempfile.TemporaryDirectory() as folder:
    Path(folder, "app.py").write_text(HEAD + "".join(HANDLERS), encoding="utf-8")
    ours = answers([sys.executable, sys.argv[1]], folder)
    theirs = answers([sys.executable, "-m", "awslambdaric", "app.handle"], folder)


def gist(answer: Any) -> Any:
    """The words of a marshalling error are its library's, and decide nothing."""
    return answer[0] if isinstance(answer, tuple) and answer[0] == "Runtime.MarshalError" else answer


differing = [it for it in zip(HANDLERS, ours, theirs, strict=True) if gist(it[1]) != gist(it[2])]
for difference in differing:
    print(*difference)
print(f"{len(HANDLERS)} handlers, {len(differing)} differ")
sys.exit(bool(differing))
