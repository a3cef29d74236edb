"""What Java's and JavaScript's frames cost at 999 Hz: on a stack of 42, and on a real server."""

import statistics
import subprocess
import time
from typing import Iterator

from bench import Figure
from bench.bench_scripts import RECORD, RUNS, cost
from bench.watch import cpu_seconds
from harness import java, servers
from harness.programs import Word, running, wait_until
from harness.scripts import scripts_of


def server_figure(name: str, pid: int, url: str) -> Figure:
    with running(["wrk", "-t1", "-c8", "-d120", url], stdout=subprocess.DEVNULL):
        time.sleep(15)
        with running([*RECORD, "-p", pid], stderr=subprocess.DEVNULL) as symtop:
            time.sleep(2)
            before = cpu_seconds(symtop.pid), cpu_seconds(pid)
            time.sleep(10)
            share = 100 * (cpu_seconds(symtop.pid) - before[0]) / (cpu_seconds(pid) - before[1])
    return Figure(f"CPU for each busy core, {name}", f"{share:.1f}%", "", "3%", share <= 3)


def measure() -> Iterator[Figure]:
    commands: dict[str, list[Word]] = {
        "Java": ["java", "-cp", java.classes(), "Deep"],
        "Node": ["node", scripts_of("node") / "deep.js"],
    }
    for name, command in commands.items():
        runs = [cost(command, RECORD) for _ in range(RUNS)]
        slowdown, cpu = (statistics.median(each[column] for each in runs) for column in (0, 1))
        yield Figure(f"CPU with {name} frames", f"{cpu:.1f}%", "", "3%", cpu <= 3)
        yield Figure(f"Slowdown with {name} frames", f"{slowdown:.1f}%", "", "4%", slowdown <= 4)

    with java.started("java", "Shop") as (pid, line):
        yield server_figure("Jetty", pid, f"http://127.0.0.1:{int(line)}/")
    port = servers.free_port()
    with running(
        ["node", scripts_of("node") / "server.js", port], stdin=subprocess.PIPE
    ) as primary:
        wait_until(lambda: servers.is_listening(port), "node")
        yield server_figure("a Node cluster", primary.pid, f"http://127.0.0.1:{port}/?least=10")
