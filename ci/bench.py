#!/usr/bin/env python3
"""Measures the figures in docs/performance.md. Needs Docker and the LocalStack image."""

import asyncio
import json
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = ROOT / "target/release/dlq-drill"
CLIENTS = 16
SECONDS = 5

MILLION = """
events: { count: 1000000, for: 10m }
streams: { orders: { shards: 8 } }
queues: { dlq: { retention: 14d } }
relay: { from: orders, retry: { attempts: 1 }, dead_letter_to: dlq }
redrive: { from: dlq, cron: { every: 5m } }
faults: [outage: { target: bus, at: 8m, for: 3d }]
"""


def cpu_seconds(path: Path, out: str) -> float:
    """Runs scenarios, which must pass."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([PROGRAM, "run", path, "--out", out], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


class Connection:
    """A client thin enough that the server is what gets measured."""

    def __init__(self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.port, self.reader, self.writer = port, reader, writer

    async def call(self, action: str, **arguments: object) -> Any:
        body = json.dumps(arguments)
        self.writer.write(
            f"POST / HTTP/1.1\r\nHost: 127.0.0.1:{self.port}\r\nX-Amz-Target: AmazonSQS.{action}\r\n"
            "Authorization: AWS4-HMAC-SHA256 Credential=test/20260105/us-east-1/sqs/aws4_request, "
            "SignedHeaders=host, Signature=0\r\n"
            f"Content-Type: application/x-amz-json-1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = (await self.reader.readuntil(b"\r\n\r\n")).lower()
        reply = await self.reader.readexactly(int(head.split(b"content-length:")[1].split(b"\r")[0]))
        if not head.startswith(b"http/1.1 200"):
            raise RuntimeError(f"{action} failed: {reply!r}")
        return json.loads(reply or "{}")


async def messages_per_second(port: int) -> float:
    """Each client sends, receives and deletes one 256-byte message after another."""
    connections = [Connection(port, *await asyncio.open_connection("127.0.0.1", port)) for _ in range(CLIENTS)]
    url = (await connections[0].call("CreateQueue", QueueName="bench"))["QueueUrl"]
    began = time.monotonic()

    async def work(connection: Connection) -> int:
        done = 0
        while time.monotonic() < began + SECONDS:
            await connection.call("SendMessage", QueueUrl=url, MessageBody="x" * 256)
            for message in (await connection.call("ReceiveMessage", QueueUrl=url)).get("Messages", []):
                await connection.call("DeleteMessage", QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
                done += 1
        return done

    return sum(await asyncio.gather(*map(work, connections))) / (time.monotonic() - began)


@contextmanager
def serve() -> Iterator[int]:
    with subprocess.Popen([PROGRAM, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield int(server.stdout.readline().rsplit(":", 1)[1])
        finally:
            server.terminate()


def docker(*arguments: str) -> str:
    return subprocess.run(["docker", *arguments], check=True, capture_output=True, text=True).stdout.strip()


@contextmanager
def localstack() -> Iterator[int]:
    image = os.environ.get("DLQ_DRILL_SQS_IMAGE", "localstack/localstack:4.14.0")
    settings = ["SERVICES=sqs", "DISABLE_EVENTS=1", "SKIP_SSL_CERT_DOWNLOAD=1", "DNS_ADDRESS=0"]
    container = docker("run", "--detach", "--publish=127.0.0.1::4566", *(f"--env={it}" for it in settings), image)
    try:
        deadline = time.monotonic() + 120
        while "Ready." not in docker("logs", container):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{image} did not start")
            time.sleep(0.5)
        yield int(docker("port", container, "4566").rsplit(":", 1)[1])
    finally:
        docker("rm", "--force", "--volumes", container)


def main() -> None:
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    with tempfile.TemporaryDirectory() as out:
        for name in ["basics/long-outage.yaml", "lessons"]:
            median = sorted(cpu_seconds(ROOT / "scenarios" / name, out) for _ in range(3))[1]
            print(f"scenarios/{name}: {median:.2f} CPU-seconds")
        million = Path(out, "million.yaml")
        million.write_text(MILLION)
        seconds = cpu_seconds(million, out)
        size = Path(out, "million/report.html").stat().st_size
        print(f"a million events, a fifth dead-lettered: {seconds:.1f} CPU-seconds, a report of {size // 1000} kB")
    with serve() as port:
        ours = asyncio.run(messages_per_second(port))
    with localstack() as port:
        theirs = asyncio.run(messages_per_second(port))
    print(f"serve: {ours:.0f} messages a second; LocalStack: {theirs:.0f}; ratio {ours / theirs:.0f}")


if __name__ == "__main__":
    main()
