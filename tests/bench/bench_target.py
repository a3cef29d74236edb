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
from harness.background import printed_shares, recording, ring_bytes, threads
from harness.programs import SYMTOP, Word, record, running, wait_until, workload

RUNS = 7
PERF = ["perf", "record", "-q", "-B", "-N", "--no-bpf-event", "-o", "/dev/null"]
PERF_CLOCK = [*PERF, "-e", "cpu-clock", "-F", "999", "--call-graph", "dwarf"]
PERF_SWITCHES = [*PERF, "-e", "context-switches", "-c", "1", "--call-graph", "dwarf"]
RECORD = [str(SYMTOP), "record", "-o", "/dev/null", "--format", "data"]


def attached_figure(program: Path, figure: str, profiler: Sequence[Word]) -> float:
    """What the program prints after a second's work, with the profiler attached beforehand."""
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with running([program, 1], **pipes) as target, contextlib.ExitStack() as stack:
        time.sleep(0.05)
        if profiler:
            command = [*profiler, "-p", target.pid]
            watcher = stack.enter_context(running(command, stderr=subprocess.DEVNULL))
            wait_until(lambda: ring_bytes(watcher.pid), "the profiler's rings")
            time.sleep(0.3)
            stack.callback(watcher.send_signal, signal.SIGINT)
        printed = target.communicate()[1]
    return printed_shares(printed)[figure]


def by_turns(program: Path, figure: str, profilers: dict[str, list[str]]) -> dict[str, list[float]]:
    results: dict[str, list[float]] = {name: [] for name in profilers}
    for _ in range(RUNS):
        for name, profiler in profilers.items():
            results[name].append(attached_figure(program, figure, profiler))
    return results


def slowdowns(kind: str, program: Path, figure: str) -> Iterator[Figure]:
    scopes = {scope: [*RECORD, "--scope", scope] for scope in ("cpu", "task", "thread")}
    runs = by_turns(program, figure, {"alone": [], "perf": PERF_CLOCK, **scopes})
    alone = statistics.median(runs["alone"])
    lost = {name: sorted(100 - 100 * value / alone for value in runs[name]) for name in runs}
    perf = lost["perf"]
    for scope in scopes:
        ours = statistics.median(lost[scope])
        yield Figure(
            f"Slowdown, {kind}, scope {scope}",
            f"{ours:.1f}%",
            f"{statistics.median(perf):.1f}% ({perf[0]:.1f} to {perf[-1]:.1f})",
            "within perf's runs, or less",
            ours <= perf[-1],
        )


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
    yield from wall()
    yield from losses()
    yield from many_threads()
