"""SQS servers on loopback, and how many messages a second each handles."""

import asyncio
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

CLIENTS = 16
SECONDS = 5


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
        if b"connection: close" in head:
            self.writer.close()
            self.reader, self.writer = await asyncio.open_connection("127.0.0.1", self.port)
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
def serve(program: Path) -> Iterator[int]:
    with subprocess.Popen([program, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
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


@contextmanager
def moto(program: Path) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(program), "--host=127.0.0.1", f"--port={port}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield port
        finally:
            server.terminate()
