"""What Python frames cost at 999 Hz on a stack of 42, beside py-spy if PY_SPY or PATH has it."""

import contextlib
import os
import shutil
import signal
import statistics
import subprocess
import time
from typing import Iterator, Sequence

from bench import Figure
from bench.watch import cpu_seconds, watch
from harness.programs import SYMTOP, Word, public_folder, running
from harness.scripts import scripts_of

PAIRS = 100
TURN_SECONDS = 0.05
PY_SPY = os.environ.get("PY_SPY") or shutil.which("py-spy")
RECORD = [str(SYMTOP), "record", "-F", "999", "-o", "/dev/null", "--format", "data"]


def deep_python() -> list[Word]:
    return ["/usr/bin/python3", scripts_of("python") / "deep.py"]


@contextlib.contextmanager
def target(command: Sequence[Word]) -> Iterator[subprocess.Popen[str]]:
    with running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process


def rounds_in(process: subprocess.Popen[str], seconds: float) -> int:
    assert process.stdin and process.stdout
    print(seconds, file=process.stdin, flush=True)
    return int(process.stdout.readline())


def cost(command: Sequence[Word], profiler: Sequence[Word]) -> tuple[float, float]:
    """The target's slowdown in percent, and the profiler's share of a CPU once it has settled."""
    control = public_folder() / "control"
    os.mkfifo(control)
    is_symtop = profiler[0] == str(SYMTOP)
    options = ["--control", f"fifo:{control}"] if is_symtop else []
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with target(command) as process, open(control, "r+b", buffering=0) as commands:
        rounds_in(process, 1)  # a JIT warms up
        with running([*profiler, *options, "-p", process.pid], **quiet) as watcher:
            rounds_in(process, 3)
            start, used = time.monotonic(), cpu_seconds(watcher.pid)
            rounds_in(process, 4)
            share = (cpu_seconds(watcher.pid) - used) / (time.monotonic() - start)

            def rounds_with_profiler(is_on: bool) -> int:
                if is_symtop:
                    commands.write(b"enable\n" if is_on else b"disable\n")
                else:
                    watcher.send_signal(signal.SIGCONT if is_on else signal.SIGSTOP)
                rounds_in(process, TURN_SECONDS / 5)
                return rounds_in(process, TURN_SECONDS)

            # Short turns cancel the drift of the machine's speed, which is larger than the effect.
            ratios = [
                rounds_with_profiler(False) / rounds_with_profiler(True) for _ in range(PAIRS)
            ]
            assert watcher.poll() is None, f"{profiler[0]} has ended"
        watcher.wait()
    return 100 - 100 / statistics.median(ratios), 100 * share


def first_function(command: Sequence[Word]) -> float:
    with target(deep_python()) as process:
        rounds_in(process, 1)
        print(9, file=process.stdin, flush=True)
        watching: list[Word] = [*command, "-p", process.pid]
        return watch(watching, "innermost_work", 1.5, public_folder()).first_seconds


def measure() -> Iterator[Figure]:
    profilers = {"exact": RECORD, "approximate": [*RECORD, "--no-bpf"]}
    # Its cheapest mode, which neither pauses the target nor gives native frames.
    spying = ["-r", "999", "--nonblocking"]
    if PY_SPY:
        profilers["py-spy"] = [PY_SPY, "record", "-f", "raw", "-o", "/dev/null", *spying]
    costs = {name: cost(deep_python(), profiler) for name, profiler in profilers.items()}
    slowdown = {name: costs[name][0] for name in costs}
    cpu = {name: costs[name][1] for name in costs}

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
