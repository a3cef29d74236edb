"""What the live screen costs beside perf top, with whole DWARF stacks at 4 kHz."""

import shlex
import statistics
from dataclasses import astuple
from pathlib import Path
from typing import Iterator, Sequence

from bench import Figure
from bench.watch import Cost, watch
from harness.background import let_run
from harness.names import LANGUAGES
from harness.programs import SYMTOP, Word, public_folder, run, running, workload

RUNS = 3
SECONDS = 7
DOWN = b"\x1bOB"
IN_CLANG = "Lexer::|DeclContext::|FoldingSetBase::|Sema::"
SAMPLING = ["-e", "cpu-clock", "-F", "4000", "--call-graph", "dwarf"]


def median(costs: list[Cost]) -> Cost:
    columns: list[tuple[float, ...]] = list(zip(*map(astuple, costs)))
    return Cost(*[statistics.median(column) for column in columns])


def compare(
    target: Sequence[Word], hot: str, home: Path | None = None, key: bytes = b""
) -> tuple[Cost, Cost]:
    """The medians of symtop's runs and of perf's, taken by turns. Without a home folder, each run
    gets a new one, and so finds no cache."""
    runs: tuple[list[Cost], list[Cost]] = ([], [])
    for _ in range(RUNS):
        for costs, profiler in zip(runs, ([str(SYMTOP)], ["perf", "top"])):
            with running(target, cwd=public_folder()) as process:
                let_run(process.pid, 0.3)
                command: list[Word] = [*profiler, *SAMPLING, "-p", process.pid]
                costs.append(watch(command, hot, SECONDS, home or public_folder(), key))
    return median(runs[0]), median(runs[1])


def ratio(name: str, ours: float, theirs: float, unit: str, goal: float) -> Figure:
    share = f"{ours:.3g} {unit} ({ours / theirs:.2f})"
    return Figure(name, share, f"{theirs:.3g} {unit}", f"{goal} of perf", ours <= goal * theirs)


def compiler() -> list[Word]:
    """clang++'s own compiler process, which perf top cannot follow the driver into."""
    source = LANGUAGES / "work.cpp"
    driver = run(["clang++", "-###", "-fsyntax-only", "-DWITH_REGEX", source]).stderr
    words = [word for word in shlex.split(driver.splitlines()[-1]) if word != "-disable-free"]
    return [*words, *[source] * 100]


def measure() -> Iterator[Figure]:
    ours, theirs = compare([workload("deep"), 60], "bottom")
    yield ratio("CPU of the screen, deep, 7 s", ours.cpu_seconds, theirs.cpu_seconds, "s", 0.25)
    yield ratio("Peak memory, deep", ours.megabytes, theirs.megabytes, "MB", 0.6)
    yield ratio("First hot function, deep", ours.first_seconds, theirs.first_seconds, "s", 0.1)

    # An arrow key makes symtop name the few samples in the kernel too.
    ours, theirs = compare([workload("deep"), 60], "bottom", key=DOWN)
    share = f"{ours.cpu_seconds:.3g} s ({ours.cpu_seconds / theirs.cpu_seconds:.2f})"
    yield Figure("The same, reading kallsyms", share, f"{theirs.cpu_seconds:.3g} s")
    home = public_folder()
    home.chmod(0o700)
    ours, theirs = compare([workload("deep"), 60], "bottom", home, DOWN)
    yield ratio("The same, kallsyms cached", ours.cpu_seconds, theirs.cpu_seconds, "s", 0.25)

    node: list[Word] = ["node", "--perf-basic-prof", LANGUAGES / "work.js", 60]
    for name, target, hot in (("node", node, "inner|v8::"), ("clang++", compiler(), IN_CLANG)):
        ours, theirs = compare(target, hot)
        first = (ours.first_seconds, theirs.first_seconds)
        yield ratio(f"First hot function, {name}", *first, "s", 0.25)
        yield ratio(f"Peak memory, {name}", ours.megabytes, theirs.megabytes, "MB", 0.5)
        cpu = (f"{cost.cpu_seconds:.2f} s" for cost in (ours, theirs))
        yield Figure(f"CPU of the screen, {name}, 7 s", next(cpu), next(cpu))
