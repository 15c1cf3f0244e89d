"""A machine with servers that no drill may touch. Run it in new network and mount namespaces, as root.

It runs its arguments as a command, and writes each contact with a server to `contacts`. Nothing here
has a route, so no packet can leave even if the drill lets one through.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

SET_FLAGS, UP = 0x8914, 1
contacts: list[str] = []


def serve(name: str, server: socket.socket) -> None:
    """Notes what comes, and sends it back."""
    while True:
        if server.type == socket.SOCK_DGRAM:
            server.recv(4096)
            contacts.append(name)
        else:
            with server.accept()[0] as client:
                if data := client.recv(1 << 16):
                    contacts.append(name)
                    client.sendall(data)


def start(name: str, family: int, kind: int, address: object) -> None:
    server = socket.socket(family, kind)
    server.bind(address)  # type: ignore[arg-type]
    if kind == socket.SOCK_STREAM:
        server.listen()
    threading.Thread(target=serve, args=(name, server), daemon=True).start()


def main() -> None:
    fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
    Path("resolv.conf").write_text("nameserver 127.0.0.53\nsearch corp.test\noptions ndots:5 timeout:1\n")
    Path("hosts").write_text("127.0.0.1 localhost\n::1 localhost\n127.0.5.5 listed.test\n")
    mounts = {"resolv.conf": "/etc/resolv.conf", "hosts": "/etc/hosts"}
    # An ordinary user may not be able to reach these where they are.
    for name, source in {"dlq-drill": os.environ["DRILL"], "workers": os.environ["WORKERS"]}.items():
        Path(name).mkdir(exist_ok=True) if Path(source).is_dir() else Path(name).touch()
        mounts[source] = name
    for source, target in mounts.items():
        subprocess.run(["mount", "--bind", source, target], check=True)

    for host, port in [("127.0.0.1", 5432), ("127.0.5.5", 5432), ("127.0.0.1", 443), ("127.0.0.1", 4318)]:
        start(f"{host}:{port}", socket.AF_INET, socket.SOCK_STREAM, (host, port))
    start("[::1]:5432", socket.AF_INET6, socket.SOCK_STREAM, ("::1", 5432))
    start("DNS", socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.53", 53))
    start("StatsD", socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 8125))
    Path("db.sock").unlink(missing_ok=True)
    start("db.sock", socket.AF_UNIX, socket.SOCK_STREAM, os.path.abspath("db.sock"))
    os.chmod("db.sock", 0o777)
    Path("log.sock").unlink(missing_ok=True)
    start("log.sock", socket.AF_UNIX, socket.SOCK_DGRAM, "log.sock")
    os.chmod("log.sock", 0o777)

    status = subprocess.run(sys.argv[1:]).returncode
    Path("contacts").write_text("".join(f"{name}\n" for name in contacts))
    sys.exit(status)


main()
