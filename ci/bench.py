#!/usr/bin/env python3
"""Measures the figures in docs/performance.md: all of them, or those named as arguments.

Run ci/python-envs and ci/build-workers first. `worlds` and `serve` need Docker and the two images.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import servers

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = ROOT / "target/dist/dlq-drill"
PYTHON = ROOT / "target/python/current/bin"
SUBJECTS = ROOT / "harness/drill/tests/services/subjects.py"
WORKERS = ROOT / "target/workers"

STREAM = """
streams: { orders: { shards: 4 } }
queues: { dlq: { retention: 14d } }
relay: { from: orders, lambda: { timeout: 30s }, retry: { attempts: 1 }, dead_letter_to: dlq }
"""
QUEUE = """
queues: { orders: { dead_letter: { queue: dlq, max_receives: 5 } }, dlq: { retention: 14d } }
relay: { from: orders }
"""
DRAIN = "redrive: { from: dlq, cron: { every: 5m, overlap: forbid } }\n"
CODE_TEMPLATE = """
Transform: AWS::Serverless-2016-10-31
Resources:
  Orders:
    Type: AWS::SQS::Queue
    Properties: { VisibilityTimeout: 180, RedrivePolicy: { deadLetterTargetArn: !GetAtt Dead.Arn, maxReceiveCount: 5 } }
  Dead: { Type: AWS::SQS::Queue, Properties: { MessageRetentionPeriod: 1209600 } }
  Ship:
    Type: AWS::Serverless::Function
    Properties:
      { Runtime: python3.12, CodeUri: src, Handler: app.handle, Timeout: 30, Policies: [AdministratorAccess],
        Events: { In: { Type: SQS, Properties: { Queue: !GetAtt Orders.Arn } } } }
"""
CODE_HANDLER = """
import boto3, json
customers, sqs = boto3.resource("dynamodb").Table("customers"), boto3.client("sqs")
def handle(event, context):
    for record in event["Records"]:
        order = json.loads(record["body"])
        order["tier"] = customers.get_item(Key={"id": order["customer_id"]})["Item"]["tier"]
        sqs.send_message(QueueUrl="https://sqs.us-east-1.amazonaws.com/1/shipments", MessageBody=json.dumps(order))
"""
BARE_TRIES = """
import contextlib, multiprocessing, os, socket, sys, time
def refuse(listener):
    while True:
        with listener.accept()[0] as connection:
            while received := connection.recv(65536):
                if received.endswith(b"}"):
                    connection.sendall(b"HTTP/1.1 503 Down\\r\\ncontent-length: 2\\r\\n\\r\\n{}")
listener = socket.create_server(("127.0.0.1", 0))
os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{listener.getsockname()[1]}"
multiprocessing.get_context("fork").Process(target=refuse, args=[listener], daemon=True).start()
time.sleep = lambda _: None
import subjects
for _ in range(int(sys.argv[1])):
    with contextlib.suppress(Exception):
        subjects.put_events({"Records": [{"body": "{}"}]}, None)
"""
DIES_OF_A_FAILURE = """
import boto3, os
from urllib.request import urlopen
sqs, url = boto3.client("sqs"), os.environ["QUEUE"]
while True:
    for message in sqs.receive_message(QueueUrl=url, WaitTimeSeconds=20).get("Messages", []):
        urlopen(os.environ["BUS"], message["Body"].encode(), timeout=2)
        sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
"""


@dataclass
class Cost:
    wall: float
    cpu: float
    mebibytes: float
    output: str

    def result(self) -> Any:
        return json.loads(self.output)


def cost(*command: object, most_status: int = 0, **variables: str) -> Cost:
    """Runs a command, which must succeed."""
    began = time.monotonic()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | variables
    ) as child:
        assert child.stdout
        output = child.stdout.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    if not 0 <= os.waitstatus_to_exitcode(status) <= most_status:
        raise RuntimeError(f"{command} failed: {output[:1000]}")
    return Cost(time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output)


def median(*command: object) -> Cost:
    return sorted((cost(*command) for _ in range(3)), key=lambda it: it.cpu)[1]


def drill(yaml: str, *options: str, once: bool = False) -> Cost:
    Path("s.yaml").write_text(yaml)
    return (cost if once else median)(PROGRAM, "run", "s.yaml", "--format=json", *options)


def dead_lettered(count: int, *, once: bool = False) -> Cost:
    faults = "faults: [outage: { target: bus, for: 4m }]\nexpect: { dead_lettered: { min: 100% } }"
    return drill(f"events: {{ count: {count} }}{STREAM}{DRAIN}{faults}", once=once)


def catalogue() -> str:
    example, lessons = (
        median(PROGRAM, "run", ROOT / "scenarios" / it) for it in ["basics/long-outage.yaml", "lessons"]
    )
    return f"basics/long-outage {example.cpu:.2f} CPU-s; all lessons {lessons.cpu:.1f} CPU-s"


def worlds() -> str:
    yaml = f"""events: {{ count: 5000, for: 10s }}{STREAM}{DRAIN.replace("5m", "20s")}
faults: [outage: {{ target: bus, for: 15s }}]\nexpect: {{ dead_lettered: {{ min: 90% }} }}"""
    ours, theirs = drill(yaml).wall, drill(yaml, "--world=containers", once=True).result()["wall_s"]
    return f"embedded {ours:.2f} s; containers {theirs:.1f} s once started; ratio {theirs / ours:.0f}"


def sdk() -> str:
    build = [
        "cargo",
        "bench",
        "--profile=dist",
        "--locked",
        "--package=dlq-drill",
        "--bench=bare_sdk",
        "--no-run",
        "--message-format=json",
    ]
    lines = subprocess.run(build, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    built = (json.loads(line).get("executable") or "" for line in lines)
    bare, ours = median(next(it for it in built if "bare_sdk" in it)).cpu, dead_lettered(100_000)
    calls = ours.result()["measures"]["sqs_requests"]
    return f"drill {ours.cpu:.2f} CPU-s, {calls} calls; bare {bare:.2f} CPU-s, 30000 calls; ratio {ours.cpu / bare:.2f}"


def calm() -> str:
    it = drill(f"events: {{ count: 1000000, for: 10m }}{STREAM}")
    return f"{1e6 / it.cpu:.0f} events a CPU-s; {it.mebibytes:.0f} MiB"


def million() -> str:
    small, large = dead_lettered(100_000), dead_lettered(1_000_000, once=True)
    return (
        f"{large.cpu:.1f} CPU-s and {large.mebibytes:.0f} MiB, which are {large.cpu / small.cpu:.1f} and "
        f"{large.mebibytes / small.mebibytes:.1f} times those of 100,000; "
        f"a report of {Path('reports/s/report.html').stat().st_size // 1000} kB"
    )


def outage() -> str:
    figures = []
    for name, source in [("queue", QUEUE), ("stream", STREAM)]:
        start = f"events: {{ count: 30000, for: 10m }}{source}{DRAIN}faults: [outage: {{ target: bus, for: "
        hour, days = (drill(start + length + " }]").cpu for length in ["1h", "13d"])
        figures.append(f"{name} {days:.2f} against {hour:.2f} CPU-s, ratio {days / hour:.2f}")
    return "; ".join(figures)


def fan_out() -> str:
    def branches(count: int, events: int = 100_000) -> Cost:
        names = range(count)
        scenario = {
            "events": {"count": events, "for": "10m", "to": "orders"},
            "topics": {"orders": {"subscriptions": [{"to": f"queue{it}"} for it in names]}},
            "queues": {f"queue{it}": {} for it in names},
            "endpoints": {f"sink{it}": {} for it in names},
            "relay": [{"name": f"relay{it}", "from": f"queue{it}", "to": f"sink{it}"} for it in names],
        }
        return drill(json.dumps(scenario), once=True)

    one, three, half = branches(1), branches(3), branches(3, 50_000)
    return (
        f"three branches {three.cpu:.1f} CPU-s against {one.cpu:.1f}, ratio {three.cpu / one.cpu:.2f}; "
        f"{three.mebibytes:.0f} MiB against {one.mebibytes:.0f}, and {half.mebibytes:.0f} with half the events"
    )


def fixes() -> str:
    """`explain` runs a drill and proves nothing, so the difference from `run` is the proving."""
    known_bad = [it for it in sorted(ROOT.glob("scenarios/**/*.yaml")) if "should_fail" in it.read_text()]
    searches, added = [], []
    for path in known_bad:
        searches.append(cost(PROGRAM, "fix", path, "--format=json", most_status=1))
        alone, proven = cost(PROGRAM, "explain", path, 0).wall, cost(PROGRAM, "run", path).wall
        added.append((proven - alone) / max(alone, 1))
    cpu = sorted(it.cpu for it in searches)
    return (
        f"{sum(it.result()['set'] is not None for it in searches)} of {len(cpu)} fixed, in {cpu[len(cpu) // 2]:.2f} "
        f"CPU-s at the median and {cpu[-1]:.1f} at most; proving takes at most {max(added):.2f} of what it may"
    )


def search() -> str:
    """The ordered cases come first, and are taken off to leave the random runs."""
    command = [PROGRAM, "search", ROOT / "scenarios/search/stream.yaml", "--format=json"]
    ordered = median(*command, "--depth=2", "--jobs=1")
    one, two = (median(*command, "--runs=3000", f"--jobs={jobs}") for jobs in [1, 2])
    rate = (3000 - ordered.result()["runs"]) / (one.cpu - ordered.cpu)
    return f"{rate:.0f} random runs a CPU-s; two cores {one.wall / two.wall:.2f} times one"


def processes() -> str:
    def program(*arguments: str) -> str:
        run = json.dumps([str(PYTHON / "python3"), str(SUBJECTS), *arguments])
        return f'run: {run}, env: {{ BUS: "{{{{bus.url}}}}", QUEUE: "{{{{queues.q.url}}}}" }}'

    events = "events: { count: 1, to: q, at: %s }\nqueues: { q: {} }\n"
    idle = drill(events % "3d" + f"relay: {{ from: q, worker: {{}}, {program('poller', '1')} }}", once=True)
    redrive = f"redrive: {{ from: q, cron: {{ every: 1h }}, {program('drain')} }}"
    hourly = drill(events % "0s" + redrive + "\nfaults: [outage: { target: bus, for: 3d }]", once=True)
    # The same program, up to the point at which it would make its first call.
    start = [PYTHON / "python3", "-c", "import subjects"]
    variables = {"PYTHONPATH": str(SUBJECTS.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    launches = sum(cost(*start, most_status=0, **variables).wall for _ in range(72))
    return (
        f"three idle days {idle.wall:.1f} s; an hourly drain {hourly.wall:.1f} s "
        f"against {launches:.1f} s for 72 launches, ratio {hourly.wall / launches:.2f}"
    )


def network() -> str:
    """A job that makes one call and ends, started 300 times. The rounds take turns, to share any noise."""
    call = r"exec 3<>/dev/tcp/127.0.0.1/${AWS_ENDPOINT_URL##*:}; printf 'GET / HTTP/1.0\r\n\r\n' >&3; read -r <&3"
    redrive = {"from": "q", "cron": {"every": "1m"}, "run": ["bash", "-c", call]}
    scenario = {"events": {"count": 1, "to": "q"}, "queues": {"q": {}}, "redrive": redrive, "max_time": "300m"}
    Path("closed.yaml").write_text(json.dumps(scenario))
    Path("open.yaml").write_text(json.dumps(scenario | {"network": "open"}))
    walls: dict[str, list[float]] = {}
    for _ in range(5):
        for before, file in [([], "open.yaml"), ([], "closed.yaml"), ([ROOT / "ci/confined.py"], "closed.yaml")]:
            result = cost(*before, PROGRAM, "run", file, "--format=json", "--every-retry", most_status=1).result()
            walls.setdefault(result["network"], []).append(result["wall_s"] * 1000 / 300)
    starts = {method: sorted(times)[len(times) // 2] for method, times in walls.items()}
    base = starts.pop("open")
    return "; ".join([f"open {base:.1f} ms a start", *(f"{it} adds {ms - base:.1f} ms" for it, ms in starts.items())])


def three_days() -> str:
    def outage_of(length: str, count: int, rest: str, *, once: bool = True) -> Cost:
        start = f"events: {{ count: {count}, for: 10m, to: orders }}\n"
        start += "" if "queues:" in rest else "queues: { orders: {} }\n"
        return drill(f"{start}faults: [outage: {{ target: bus, for: {length} }}]\n{rest}", once=once)

    def relay(**keys: object) -> str:
        env = {"BUS": "{{bus.url}}", "BUS_URL": "{{bus.url}}", "KEEP_FAILED_TASKS": "true", "PATH": path}
        env |= {"QUEUE": "{{queues.orders.url}}", "QUEUE_URL": "{{queues.orders.url}}"}
        return f"relay: {json.dumps({'from': 'orders', 'env': env, **keys})}\n"

    def worker(*run: object) -> str:
        return relay(worker={"replicas": 1}, run=list(map(str, run)))

    path = f"{PYTHON}:{os.environ['PATH']}"
    handler = relay(handler={"python": "subjects.put_events"}, **{"lambda": {"timeout": "20s"}})
    producer = {"run": [str(PYTHON / "python3"), "tasks.py"], "env": {"QUEUE_URL": "{{queues.orders.url}}"}}
    programs = {
        "boto3 handler": f"{handler}workdir: {SUBJECTS.parent}\nbus: {{ dialect: eventbridge }}",
        "Python": worker("python3", SUBJECTS, "leaver"),
        "node:http": worker("node", SUBJECTS.parent / "workers/on_http.mjs"),
        "Node's fetch": worker("node", SUBJECTS.parent / "workers/worker.mjs"),
        "JVM": worker("java", "-cp", f"{WORKERS}/aws-sdk.jar:{WORKERS}", "Worker"),
        "Go": worker(WORKERS / "worker"),
        "Celery": worker("python3", "-m", "celery", "--app=tasks", "worker", "--concurrency=2")
        + f"workdir: {ROOT}/examples/celery\nproducer: {json.dumps(producer)}\n"
        # With no dead-letter queue, Celery deletes a task that has failed for good.
        + "queues: { orders: { visibility_timeout: 10m, dead_letter: { queue: dlq, max_receives: 1000 } }, dlq: {} }",
    }
    hour, days = (outage_of(it, 2000, "relay: { from: orders }", once=False).cpu for it in ["1h", "3d"])
    figures = [f"{name} {outage_of('3d', 20, rest).wall:.1f} s" for name, rest in programs.items()]
    return "; ".join([f"built in {days:.2f} CPU-s against {hour:.2f}, ratio {days / hour:.2f}", *figures])


def backlog() -> str:
    rest = "queues: { q: {} }\nrelay: { from: q }\nfaults: [outage: { target: bus, at: 1m, for: 3d }]"
    few, many = (drill(f"events: {{ count: {count}, for: 3d }}\n{rest}").cpu for count in [100, 1000])
    return f"1,000 events {many:.2f} CPU-s against {few:.2f} for 100, ratio {many / few:.1f}"


def witness() -> str:
    """The bare side gives the handler as many events as the drill really did, with an address that refuses each."""
    relay = {"from": "q", "handler": {"python": "subjects.put_events"}, "lambda": {"timeout": "20s"}}
    relay |= {"env": {"PATH": f"{PYTHON}:{os.environ['PATH']}"}}
    rest = f"queues: {{ q: {{}} }}\nrelay: {json.dumps(relay)}\nworkdir: {SUBJECTS.parent}\n"
    rest += "bus: { dialect: eventbridge }\nfaults: [outage: { target: bus, for: 3d }]"
    one, few, many = (drill(f"events: {{ count: {it}, for: 10m, to: q }}\n{rest}", once=True) for it in [1, 20, 200])
    measures = one.result()["measures"]
    tries = int(measures["invocations"] - measures["assumed_retries"])
    bare = cost(PYTHON / "python3", "-B", "-c", BARE_TRIES, tries, PYTHONPATH=str(SUBJECTS.parent)).wall
    return (
        f"{tries} tries {one.wall:.1f} s against {bare:.1f} s bare, ratio {one.wall / bare:.2f}; "
        f"200 events {many.wall:.1f} s against {few.wall:.1f} s for 20, ratio {many.wall / few.wall:.2f}"
    )


def crash_loop() -> str:
    """Its events age out, so the drill fails."""
    Path("dies.py").write_text(DIES_OF_A_FAILURE)
    relay = {"from": "q", "worker": {}, "run": [str(PYTHON / "python3"), "dies.py"]}
    relay |= {"env": {"QUEUE": "{{queues.q.url}}", "BUS": "{{bus.url}}"}}
    Path("s.yaml").write_text(
        f"events: {{ count: 10, for: 1m }}\nqueues: {{ q: {{ retention: 1d }} }}\nrelay: {json.dumps(relay)}\n"
        "faults: [outage: { target: bus, at: 30s, for: 3d }]"
    )
    spent = cost(PROGRAM, "run", "s.yaml", "--format=json", most_status=1)
    result = spent.result()
    return f"{spent.wall:.0f} s, with {result['measures']['exits']} exits and the verdict {result['verdict']}"


def scan() -> str:
    """The shop, and then one stack of thirty copies of it."""
    head, resources = (ROOT / "examples/shop/template.yaml").read_text().split("Resources:\n")
    names = "|".join(re.findall(r"^  (\w+):$", resources, re.MULTILINE))
    figures = []
    for copies in [1, 30]:
        copied = (re.sub(rf"\b({names})\b", rf"\g<1>{number}", resources) for number in range(copies))
        Path("template.yaml").write_text(f"{head}Resources:\n{''.join(copied)}")
        spent = cost(PROGRAM, "scan", "template.yaml", "--format=json", most_status=1)
        figures.append(f"{len(spent.result()['paths'])} paths {spent.wall:.2f} s")
    return "; ".join(figures)


def code() -> str:
    """`scan --code` on a sound boto3 handler that reads one table and writes to a queue, so that every drill is run."""
    Path("code/src").mkdir(parents=True)
    Path("code/template.yaml").write_text(CODE_TEMPLATE)
    Path("code/src/app.py").write_text(CODE_HANDLER)
    spent = cost(PROGRAM, "scan", "--code", "code", "--format=json", PATH=f"{PYTHON}:{os.environ['PATH']}")
    reason = next(it["code"]["reason"] for it in spent.result()["paths"] if it["consumer"] == "Ship")
    start = median(PYTHON / "python3", "-c", "import boto3; boto3.client('sqs'); boto3.resource('dynamodb')")
    return f"{spent.wall:.1f} s, {spent.cpu:.1f} CPU-s ({reason}); one start takes {start.cpu:.2f} CPU-s"


def depth() -> str:
    figures = []
    for path in sorted(ROOT.glob("scenarios/search/*.yaml")):
        spent = cost(PROGRAM, "search", path, "--depth=2", "--jobs=1", "--format=json")
        figures.append(f"{path.stem} {spent.result()['runs']} runs, {spent.cpu:.1f} CPU-s")
    return "; ".join(figures)


def serve() -> str:
    rates = []
    for server in [servers.serve(PROGRAM), servers.localstack(), servers.moto(PYTHON / "moto_server")]:
        with server as port:
            rates.append(asyncio.run(servers.messages_per_second(port)))
    ours, localstack, moto = rates
    return f"{ours:.0f} messages a second; {ours / localstack:.0f} times LocalStack; {ours / moto:.0f} times moto"


def main() -> None:
    measurements = [catalogue, worlds, sdk, calm, million, outage, fan_out, fixes, search, processes, three_days]
    measurements += [backlog, witness, crash_loop, network, depth, scan, code, serve]
    figures = {it.__name__: it for it in measurements}
    if not set(sys.argv[1:]) <= set(figures):
        sys.exit(f"the figures are {', '.join(figures)}")
    subprocess.run(["cargo", "build", "--profile=dist", "--locked", "--package=dlq-drill"], cwd=ROOT, check=True)
    os.environ.update(AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test", AWS_EC2_METADATA_DISABLED="true")
    os.environ.update(AWS_DEFAULT_REGION="us-east-1")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[1:] or figures:
            print(f"{name}: {figures[name]()}", flush=True)


if __name__ == "__main__":
    main()
