"""What Python frames cost at 999 Hz on a stack of 42, beside py-spy if PY_SPY or PATH has it."""

import contextlib
import os
import shutil
import statistics
import subprocess
import time
from typing import Iterator, Sequence

from bench import Figure
from bench.watch import cpu_seconds, watch
from harness.programs import SYMTOP, Word, public_folder, running
from harness.scripts import scripts_of

RUNS = 9
PY_SPY = os.environ.get("PY_SPY") or shutil.which("py-spy")
RECORD = [str(SYMTOP), "record", "-F", "999", "-o", "/dev/null", "--format", "data"]


def deep_python() -> list[Word]:
    return ["/usr/bin/python3", scripts_of("python") / "deep.py"]


@contextlib.contextmanager
def target(command: Sequence[Word]) -> Iterator[subprocess.Popen[str]]:
    with running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process


def rounds_in_a_second(process: subprocess.Popen[str]) -> int:
    assert process.stdin and process.stdout
    print(file=process.stdin, flush=True)
    return int(process.stdout.readline())


def cost(command: Sequence[Word], profiler: Sequence[Word]) -> tuple[float, float]:
    """The target's slowdown in percent, and the profiler's share of a CPU once it has settled."""
    with target(command) as process:
        rounds_in_a_second(process)  # a JIT warms up
        alone = rounds_in_a_second(process)
        with running(
            [*profiler, "-p", process.pid], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as watcher:
            rounds_in_a_second(process)
            start, used = time.monotonic(), cpu_seconds(watcher.pid)
            watched = rounds_in_a_second(process)
            assert watcher.poll() is None, f"{profiler[0]} has ended"
            share = (cpu_seconds(watcher.pid) - used) / (time.monotonic() - start)
        watcher.wait()
    return 100 - 100 * watched / alone, 100 * share


def first_function(command: Sequence[Word]) -> float:
    with target(deep_python()) as process:
        rounds_in_a_second(process)
        print("\n" * 9, file=process.stdin, flush=True)
        watching: list[Word] = [*command, "-p", process.pid]
        return watch(watching, "innermost_work", 1.5, public_folder()).first_seconds


def measure() -> Iterator[Figure]:
    profilers = {"exact": RECORD, "approximate": [*RECORD, "--no-bpf"]}
    # Its cheapest mode, which neither pauses the target nor gives native frames.
    spying = ["-r", "999", "--nonblocking"]
    if PY_SPY:
        profilers["py-spy"] = [PY_SPY, "record", "-f", "raw", "-o", "/dev/null", *spying]
    runs = [
        {name: cost(deep_python(), profiler) for name, profiler in profilers.items()}
        for _ in range(RUNS)
    ]
    slowdown = {name: statistics.median(run[name][0] for run in runs) for name in profilers}
    cpu = {name: statistics.median(run[name][1] for run in runs) for name in profilers}

    def of_rival(figures: dict[str, float], form: str) -> str:
        return "py-spy " + (form.format(figures["py-spy"]) if PY_SPY else "is not installed")

    for method in ("exact", "approximate"):
        has_goals = method == "exact"
        ratio = cpu[method] / cpu["py-spy"] if PY_SPY else None
        yield Figure(
            f"CPU with {method} Python frames",
            f"{cpu[method]:.1f}%" + (f" ({ratio:.3f})" if ratio else ""),
            of_rival(cpu, "{:.1f}%"),
            "0.05 of py-spy" * has_goals,
            ratio <= 0.05 if ratio and has_goals else None,
        )
        yield Figure(
            f"Slowdown with {method} Python frames",
            f"{slowdown[method]:.1f}%",
            of_rival(slowdown, "{:.1f}%"),
            "4%" * has_goals,
            slowdown[method] <= 4 if has_goals else None,
        )

    screens = {"symtop": [str(SYMTOP)], **({"py-spy": [PY_SPY, "top", *spying]} if PY_SPY else {})}
    first = {
        name: statistics.median(first_function(screens[name]) for _ in range(3)) for name in screens
    }
    ours = first["symtop"]
    yield Figure(
        "First Python function", f"{ours:.2f} s", of_rival(first, "{:.2f} s"), "0.3 s", ours <= 0.3
    )
