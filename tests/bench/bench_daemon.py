"""What the daemon costs in CPU time and on the disk, and how fast a large store opens."""

import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import Iterator

from bench import Figure
from bench.watch import cpu_seconds, watch
from harness.daemon import WEEK_S, change, daemon, history, iso, made_up_store, store_size
from harness.programs import ROOT, SYMTOP, Word, public_folder, running, workload
from harness.terminal import terminal

# A daemon runs for days, so its first minute, in which it reads most programs, is left out.
WARM_UP_S, COST_S = 60, 60
# The goal is stated for an hour. A shorter run gives a larger figure, as names are stored once.
COMPILER_S = int(os.environ.get("SYMTOP_COMPILER_SECONDS", 120))
COMPILE = """while :; do for file in $(find src ui -name '*.c'); do
    cc -O2 -g -D_GNU_SOURCE -Iinclude -c "$file" -o /dev/null 2>/dev/null
done; done"""
HOUR_S, CORES = 3600, 64


def cpu_percent(*loads: list[Word]) -> float:
    """Of one core, with the loads started one for each core."""
    with contextlib.ExitStack() as started:
        for load in loads:
            started.enter_context(running(load, cwd=ROOT, stderr=subprocess.DEVNULL))
        symtop = started.enter_context(daemon(public_folder() / "store"))
        time.sleep(WARM_UP_S)
        before = cpu_seconds(symtop.pid)
        time.sleep(COST_S)
        used = cpu_seconds(symtop.pid) - before
    return 100 * used / COST_S


def measure_cost() -> Iterator[Figure]:
    idle = cpu_percent()
    yield Figure("Daemon: CPU, idle machine", f"{idle:.3f}%", "", "0.05%", idle < 0.05)
    cores = len(os.sched_getaffinity(0))
    loads: dict[str, list[Word]] = {
        "deep": [workload("deep"), 600],
        "a compiler": ["sh", "-c", COMPILE],
    }
    for name, load in loads.items():
        busy = cpu_percent(*[load] * cores) / cores
        yield Figure(
            f"Daemon: CPU for each core busy with {name}", f"{busy:.2f}%", "", "0.3%", busy <= 0.3
        )


def measure_size() -> Iterator[Figure]:
    store = public_folder() / "store"
    with running(["sh", "-c", COMPILE], cwd=ROOT) as compiler:
        with daemon(store, "-p", compiler.pid) as symtop:
            time.sleep(COMPILER_S)
            symtop.finish()
    summary = history(store).summary
    megabytes = store_size(store) / 1e6 * 86400 / (summary["samples"] / 97)
    name = f"Daemon: a busy core's day, from {COMPILER_S} s of a compiler"
    yield Figure(name, f"{megabytes:.0f} MB", "", "100 MB", megabytes <= 100)


def made_up_week(start: int) -> Path:
    """In full detail: one hour from the daemon's own writer, copied to each of the others."""
    hour = made_up_store(public_folder() / "hour", start, HOUR_S, CORES)
    week, number = public_folder(), 0
    for shift in range(0, WEEK_S, HOUR_S):
        for file in sorted(hour.iterdir()):
            number += 1
            copy = shutil.copy(file, week / f"{number:08}{file.name[8:]}")
            moves = (f"{column} = {column} + {1000 * shift}" for column in ("start_ms", "end_ms"))
            change(copy, f"PRAGMA synchronous = OFF; UPDATE totals SET {', '.join(moves)}")
    return week


def measure_opening() -> Iterator[Figure]:
    start = (int(time.time()) - WEEK_S) // HOUR_S * HOUR_S
    week = made_up_week(start)
    os.sync()
    name = f"History: a made-up week of {CORES} cores, {store_size(week) / 1e9:.1f} GB"
    command: list[Word] = [SYMTOP, "history", "--dir", week]
    opening = watch(command, r"peak \d+", 3, public_folder()).first_seconds
    yield Figure(f"{name}, to its timeline", f"{opening:.2f} s", "", "1 s", opening <= 1)
    slowest = 0.0
    with terminal(command, 140, 40) as screen:
        screen.wait_for("hottest")
        # The last of an hour needs all of its file's names, and one across two hours two files'.
        for minute in (0, 25, 50, 55):
            first = start + (10 + minute) * HOUR_S + 60 * minute
            length = 600 - 5 * (minute % 4 + 1)
            screen.type(f"@{iso(first)}..{iso(first + length)}")
            asked = time.monotonic()
            screen.press("Enter")
            screen.wait_for(f"^{length * 97 * CORES:,} samples")
            slowest = max(slowest, time.monotonic() - asked)
    yield Figure("History: any ten minutes of it", f"{slowest:.2f} s", "", "0.5 s", slowest <= 0.5)
    shutil.rmtree(week)


def measure() -> Iterator[Figure]:
    yield from measure_cost()
    yield from measure_size()
    yield from measure_opening()
