"""What the live screen costs beside perf top, with DWARF stacks at 4 kHz.

Each run finds no cache, and gets one key once it shows the hot function."""

import shlex
import statistics
from dataclasses import astuple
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


def compare(target: Sequence[Word], hot: str) -> list[Cost]:
    """The medians of symtop's runs, of perf's, and of perf's with -d 1, taken by turns."""
    profilers = [[str(SYMTOP)], ["perf", "top"], ["perf", "top", "-d", "1"]]
    runs: list[list[Cost]] = [[] for _ in profilers]
    for _ in range(RUNS):
        for costs, profiler in zip(runs, profilers):
            with running(target, cwd=public_folder()) as process:
                let_run(process.pid, 0.3)
                command: list[Word] = [*profiler, *SAMPLING, "-p", process.pid]
                costs.append(watch(command, hot, SECONDS, public_folder(), DOWN))
    return [median(costs) for costs in runs]


def ratio(name: str, values: list[float], unit: str, goal: float | None) -> Figure:
    """Against the better of perf's two modes."""
    ours, usual, eager = values
    share = ours / min(usual, eager)
    theirs = f"{usual:.3g} {unit}; {eager:.3g} with -d 1"
    figure = Figure(name, f"{ours:.3g} {unit} ({share:.2f})", theirs)
    if goal:
        figure.goal, figure.met = f"{goal} of perf", share <= goal
    return figure


def compiler() -> list[Word]:
    """clang++'s own compiler process, which perf top cannot follow the driver into."""
    source = LANGUAGES / "work.cpp"
    driver = run(["clang++", "-###", "-fsyntax-only", "-DWITH_REGEX", source]).stderr
    words = [word for word in shlex.split(driver.splitlines()[-1]) if word != "-disable-free"]
    return [*words, *[source] * 100]


def measure() -> Iterator[Figure]:
    node: list[Word] = ["node", "--perf-basic-prof", LANGUAGES / "work.js", 60]
    cases: list[tuple[str, list[Word], str, float, float | None, float]] = [
        ("deep", [workload("deep"), 60], "bottom", 0.1, 0.12, 0.25),
        ("node", node, "inner|v8::", 0.25, None, 0.5),
        ("clang++", compiler(), IN_CLANG, 0.25, None, 0.5),
    ]
    for name, target, hot, first, cpu, memory in cases:
        costs = compare(target, hot)
        yield ratio(f"First hot function, {name}", [c.first_seconds for c in costs], "s", first)
        yield ratio(f"CPU of the screen, {name}, 7 s", [c.cpu_seconds for c in costs], "s", cpu)
        yield ratio(f"Peak memory, {name}", [c.megabytes for c in costs], "MB", memory)
