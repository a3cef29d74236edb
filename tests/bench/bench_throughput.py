"""The throughput that nginx and PostgreSQL keep under each profiler, at 999 Hz with DWARF stacks.

The load saturates the machine, so the profiler's own CPU time counts too."""

import re
import shutil
import statistics
from typing import Iterator, Sequence

from bench import Figure
from bench.bench_target import PERF_CLOCK, RECORD, attached
from harness import servers
from harness.background import children
from harness.programs import Word, run

ROUNDS = 7


def compare(name: str, server: int, load: Sequence[Word], rate: str) -> Iterator[Figure]:
    def rate_under(profiler: Sequence[Word]) -> float:
        with attached(profiler):
            return float(re.findall(rate, run(load).stdout)[0])

    family = ",".join(map(str, [server, *children(server)]))
    profilers: dict[str, Sequence[Word]] = {
        "alone": [],
        "-a": [*PERF_CLOCK, "-a"],
        "-p": [*PERF_CLOCK, "-p", family],
        **{scope: [*RECORD, "--scope", scope, "-p", server] for scope in ("cpu", "task", "thread")},
    }
    rounds = [{key: rate_under(profilers[key]) for key in profilers} for _ in range(ROUNDS)]
    kept = {key: statistics.median(100 * r[key] / r["alone"] for r in rounds) for key in profilers}
    alone = statistics.median(rates["alone"] for rates in rounds)
    for scope, mode in (("cpu", "-a"), ("task", "-p"), ("thread", "-p")):
        title = f"Throughput kept, {name}, of {alone:,.0f} a second, scope {scope}"
        yield Figure(title, f"{kept[scope]:.0f}%", f"{kept[mode]:.0f}% with {mode}")


def measure() -> Iterator[Figure]:
    with servers.nginx(shutil.which("nginx") or "/usr/sbin/nginx") as (master, port):
        wrk = ["wrk", "-t1", "-c16", "-d1", f"http://127.0.0.1:{port}/"]
        yield from compare("nginx", master.pid, wrk, r"Requests/sec: +([\d.]+)")
    with servers.postgres() as (postmaster, port):
        pgbench: list[Word] = [servers.postgres_programs() / "pgbench", "-n", "-S", "-c4", "-T1"]
        pgbench += ["-h", "127.0.0.1", "-p", port, "-U", "postgres", "postgres"]
        yield from compare("PostgreSQL", postmaster.pid, pgbench, r"tps = ([\d.]+)")
