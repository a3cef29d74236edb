"""What naming Jetty's and a Node cluster's frames costs at 999 Hz, while wrk saturates them."""

import contextlib
import os
import re
import statistics
import subprocess
import time
from pathlib import Path
from typing import Iterator

from bench import Figure
from bench.watch import cpu_seconds
from harness import java, servers
from harness.background import recording
from harness.programs import public_folder, running, wait_until
from harness.scripts import scripts_of

SETTLE_SECONDS = 3
CPU_SECONDS = 5
PAIRS = 60
TURN_SECONDS = 0.15


@contextlib.contextmanager
def jetty() -> Iterator[tuple[int, int]]:
    with java.started("java", "Shop") as (pid, port):
        yield pid, int(port)


@contextlib.contextmanager
def node_cluster() -> Iterator[tuple[int, int]]:
    port = servers.free_port()
    with running(["node", scripts_of("node") / "server.js", port], stdin=subprocess.PIPE) as node:
        wait_until(lambda: servers.is_listening(port), "node")
        yield node.pid, port


def request_rate(wrk: int) -> float:
    """wrk sends each request in one write."""

    def writes() -> int:
        return int(re.findall(r"syscw: (\d+)", Path(f"/proc/{wrk}/io").read_text())[0])

    start, before = time.monotonic(), writes()
    time.sleep(TURN_SECONDS)
    return (writes() - before) / (time.monotonic() - start)


def cost(name: str, server: int, wrk: int) -> Iterator[Figure]:
    control = public_folder() / "control"
    os.mkfifo(control)
    options = ["-F", "999", "--control", f"fifo:{control}"]
    with recording("-p", server, *options) as symtop, open(control, "w") as commands:
        time.sleep(SETTLE_SECONDS)
        ours, busy = cpu_seconds(symtop.pid), cpu_seconds(server)
        time.sleep(CPU_SECONDS)
        share = 100 * (cpu_seconds(symtop.pid) - ours) / (cpu_seconds(server) - busy)

        def rate_after(command: str) -> float:
            print(command, file=commands, flush=True)
            time.sleep(TURN_SECONDS / 3)
            return request_rate(wrk)

        # Short turns cancel the drift of a server's speed, which is larger than the effect.
        lost = [100 - 100 * rate_after("enable") / rate_after("disable") for _ in range(PAIRS)]
        symtop.finish()
    (runtime,) = symtop.recording().summary["runtimes"]
    named = runtime["resolved"] / runtime["samples"]
    yield Figure(
        f"CPU for each busy core of {name}",
        f"{share:.1f}%, with {named:.1%} named",
        goal="3%",
        met=share <= 3 and named >= 0.97,
    )
    low, middle, high = statistics.quantiles(lost)
    spread = f"{middle:.1f}% (quartiles {low:.1f} and {high:.1f})"
    yield Figure(f"Slowdown of {name}", spread, goal="4%", met=middle <= 4)


def measure() -> Iterator[Figure]:
    for name, start, warm_seconds in (("Jetty", jetty, 20), ("a Node cluster", node_cluster, 5)):
        with start() as (pid, port):
            load = ["wrk", "-t1", "-c16", "-d600", f"http://127.0.0.1:{port}/?least=10"]
            with running(load, stdout=subprocess.DEVNULL) as wrk:
                time.sleep(warm_seconds)
                yield from cost(name, pid, wrk.pid)
