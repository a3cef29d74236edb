"""What sampling costs the target, and how the capture holds up at scale."""

import contextlib
import os
import signal
import statistics
import subprocess
import time
from pathlib import Path
from typing import Iterator, Sequence

from bench import Figure, loss_figure
from bench.watch import watch
from harness.background import printed_shares, recording, ring_bytes, threads
from harness.programs import (
    AS_NOBODY,
    SYMTOP,
    Word,
    public_folder,
    public_symtop,
    record,
    running,
    wait_until,
    workload,
)

RUNS = 7
# Two medians of the same profiler differ by about this many points.
NOISE = 2
PERF = ["perf", "record", "-q", "-B", "-N", "--no-bpf-event", "-o", "/dev/null"]
PERF_CLOCK = [*PERF, "-e", "cpu-clock", "-F", "999", "--call-graph", "dwarf"]
PERF_SWITCHES = [*PERF, "-e", "context-switches", "-c", "1", "--call-graph", "dwarf"]
RECORD = [str(SYMTOP), "record", "-o", "/dev/null", "--format", "data"]


@contextlib.contextmanager
def attached(profiler: Sequence[Word]) -> Iterator[None]:
    """An empty command stands for no profiler."""
    if not profiler:
        yield
        return
    with running(profiler, stderr=subprocess.DEVNULL) as watcher:
        wait_until(lambda: ring_bytes(watcher.pid), "the profiler's rings")
        time.sleep(0.3)
        yield
        watcher.send_signal(signal.SIGINT)


def attached_figure(program: Path, figure: str, profiler: Sequence[Word]) -> float:
    """What the program prints after a second's work, with the profiler attached beforehand."""
    with running([program, 1], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as target:
        time.sleep(0.05)
        with attached(
            [*profiler, "-p", target.pid] if profiler and "-a" not in profiler else profiler
        ):
            return printed_shares(target.communicate()[1])[figure]


def by_turns(program: Path, figure: str, profilers: dict[str, list[str]]) -> dict[str, list[float]]:
    results: dict[str, list[float]] = {name: [] for name in profilers}
    for _ in range(RUNS):
        for name, profiler in profilers.items():
            results[name].append(attached_figure(program, figure, profiler))
    return results


def slowdowns(kind: str, program: Path, figure: str) -> Iterator[Figure]:
    scopes = {scope: [*RECORD, "--scope", scope] for scope in ("cpu", "task", "thread")}
    rivals = {"-p": PERF_CLOCK, "-a": [*PERF_CLOCK, "-a"]}
    runs = by_turns(program, figure, {"alone": [], **rivals, **scopes})
    alone = statistics.median(runs["alone"])
    lost = {name: 100 - 100 * statistics.median(runs[name]) / alone for name in runs}
    for scope, mode in (("cpu", "-a"), ("task", "-p"), ("thread", "-p")):
        yield Figure(
            f"Slowdown, {kind}, scope {scope}",
            f"{lost[scope]:.1f}%",
            f"{lost[mode]:.1f}% with {mode}",
            f"perf's median, to {NOISE} points",
            lost[scope] <= lost[mode] + NOISE,
        )


def ordinary_user() -> Iterator[Figure]:
    with running([*AS_NOBODY, workload("pingpong"), 60], stdin=subprocess.DEVNULL) as target:
        command: list[Word] = [*AS_NOBODY, public_symtop(), "-p", target.pid]
        told = watch(command, "slows the target", 5, public_folder()).first_seconds
    name = "An ordinary user's screen says that the ping-pong is slowed"
    yield Figure(name, f"after {told:.1f} s", "", "said", told < 5)


def bystander() -> Iterator[Figure]:
    with running(["sleep", 60]) as idle, running([workload("deep"), 60]):
        summary = record("--scope", "cpu", "-p", idle.pid, "--duration", 3).summary
    copied = sum(reader["bytes"] for reader in summary["readers"])
    yield Figure("Bytes copied beside a busy bystander", f"{copied:,}", "", "none", not copied)


def wall() -> Iterator[Figure]:
    profilers: dict[str, list[str]] = {
        "alone": [],
        "perf": PERF_SWITCHES,
        "symtop": [*RECORD, "--wall"],
    }
    runs = by_turns(workload("pingpong"), "switches", profilers)
    alone, perf, ours = (statistics.median(runs[name]) for name in profilers)
    name = f"Switch rate kept with --wall, of {alone:,.0f} a second"
    yield Figure(name, f"{ours / alone:.0%}", f"{perf / alone:.0%}", "more than perf", ours > perf)

    profile = record("--wall", "--", workload("pingpong"), 3)
    missed = printed_shares(profile.stderr)["spawned"] - profile.summary["threads"]["started"]
    yield Figure("FORKs lost meanwhile", f"{missed:.0f}", "", "none", missed == 0)


def losses() -> Iterator[Figure]:
    with contextlib.ExitStack() as stack:
        for _ in range(os.cpu_count() or 1):
            stack.enter_context(running([workload("deep"), 60]))
        summary = record("-a", "-F", 10000, "--duration", 10).summary
    yield loss_figure("Samples lost at 10 kHz on every CPU", summary)


def attach(scope: str, idle: int) -> tuple[float, int]:
    with running([workload("churn"), 60, 1, idle]) as churn:
        wait_until(lambda: len(threads(churn.pid)) > idle, "the idle threads")
        start = time.monotonic()
        limit = ["prlimit", "--nofile=1024:"]
        with recording("--scope", scope, "-p", churn.pid, prefix=limit) as symtop:
            result = time.monotonic() - start, ring_bytes(symtop.pid)
            symtop.finish()
    assert symtop.recording().summary["threads"]["live"] > idle
    return result


def many_threads() -> Iterator[Figure]:
    for scope in ("cpu", "task", "thread"):
        (_, few), (seconds, many) = attach(scope, 0), attach(scope, 5000)
        yield Figure(
            f"Attach to 5,000 threads and churn, scope {scope}",
            f"{seconds:.2f} s, rings {many / 2**20:.1f} MB",
            "",
            "about 1 s, the rings of 1 thread",
            seconds < 1.2 and many == few,
        )


def measure() -> Iterator[Figure]:
    yield from slowdowns("CPU-bound", workload("crunch"), "speed")
    yield from slowdowns("switch-bound", workload("pingpong"), "switches")
    yield from ordinary_user()
    yield from bystander()
    yield from wall()
    yield from losses()
    yield from many_threads()
