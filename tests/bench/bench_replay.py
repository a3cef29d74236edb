"""The cost of a sample, measured by replay, where timing is no noise."""

import json
import resource
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Callable, Iterator, Sequence

from bench import Figure
from harness.perf_data import SAMPLE, perf, records_of
from harness.programs import BUILD, SYMTOP, Word, run, running, wait_until, workload

SHORT_S, LONG_S = 0.5, 5
REPLAYED_SAMPLES = 1_000_000
REPEATS = 3


def cpu_seconds(command: Sequence[Word]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def median_cpu_seconds(command: Sequence[Word]) -> float:
    return statistics.median(cpu_seconds(command) for _ in range(REPEATS))


class RawRecording:
    """`deep` at 4 kHz with DWARF stacks, and what each tool spends on it."""

    def __init__(self, path: Path, target: subprocess.Popen[str], seconds: float) -> None:
        self.path = path
        sampling = ["-e", "cpu-clock", "-F", "4000", "--call-graph", "dwarf", "-p", str(target.pid)]
        run(perf("record", "-N", "-o", path, *sampling, "sleep", seconds))
        self.samples = sum(kind == SAMPLE for _, kind, _ in records_of(path.read_bytes()))

    def perf_seconds(self) -> float:
        return median_cpu_seconds(perf("report", "-i", self.path, "--stdio", "--no-inline"))


def report_seconds(path: Path) -> float:
    return median_cpu_seconds([SYMTOP, "report", "-i", path, "-o", path.with_suffix(".txt")])


def load_seconds(path: Path) -> float:
    """Without the names, whose cost is fixed and would hide the rest."""
    tool = BUILD / "tests/tools/replay_load"
    return statistics.median(float(run([tool, path]).stdout) for _ in range(REPEATS))


def replay(path: Path, threads: int) -> dict[str, float]:
    command: list[Word] = [BUILD / "tests/tools/replay_speed", path, threads, REPLAYED_SAMPLES]
    runs: list[dict[str, float]] = [json.loads(run(command).stdout) for _ in range(REPEATS)]
    middle = sorted(runs, key=lambda result: result["wall_s"])[REPEATS // 2]
    assert middle["truncated"] < middle["samples"] / 100, "the stacks were not unwound"
    return middle


def reader_figures(one: dict[str, float], two: dict[str, float]) -> Iterator[Figure]:
    rate, rate_of_two = one["samples"] / one["wall_s"], two["samples"] / two["wall_s"]
    yield Figure("Samples a second, one reader", f"{rate:,.0f}")
    yield Figure("Samples a second, two readers", f"{rate_of_two:,.0f} ({rate_of_two / rate:.2f}x)")
    # With two readers the merge also pays for fetching the other CPU's batch.
    serial = two["serial_s"] / two["samples"]
    parallel = (one["wall_s"] - one["serial_s"]) / one["samples"]
    yield Figure("Share of a round that stays serial", f"{serial / (serial + parallel):.0%}")


def growth_figure(what: str, small: Path, large: Path, seconds: Callable[[Path], float]) -> Figure:
    size = large.stat().st_size / small.stat().st_size
    cost = seconds(large) / seconds(small)
    name = f"CPU to read {what} that is {size:.1f} times as large"
    return Figure(name, f"{cost:.1f}x", goal=f"{1.2 * size:.0f}x", met=cost <= 1.2 * size)


def distinct_stacks(path: Path, count: int) -> Path:
    """Writes folded stacks that all differ, and the same as a recording."""
    with path.open("w") as out:
        for n in range(count):
            frames = ";".join(f"f{level}_{n % (7 + 97 * level):04}" for level in range(12))
            print(f"worker;main;{frames} 1", file=out)
    run([SYMTOP, "report", "-i", path, "-o", path.with_suffix(".data")])
    return path


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with running([workload("deep"), 600]) as target:
            wait_until(lambda: "libc" in Path(f"/proc/{target.pid}/maps").read_text(), "deep")
            short = RawRecording(folder / "short.data", target, SHORT_S)
            long = RawRecording(folder / "long.data", target, LONG_S)
        ours, theirs = report_seconds(long.path), long.perf_seconds()
        name = f"CPU to report one perf.data of {long.samples:,} samples"
        yield Figure(name, f"{ours:.2f} s ({ours / theirs:.2f})", f"{theirs:.2f} s")
        one, two = replay(long.path, 1), replay(long.path, 2)
        yield from reader_figures(one, two)

        yield growth_figure("a recording of perf's", short.path, long.path, load_seconds)
        small = distinct_stacks(folder / "small.folded", 20_000)
        large = distinct_stacks(folder / "large.folded", 200_000)
        yield growth_figure("a file of folded stacks", small, large, report_seconds)
        small, large = small.with_suffix(".data"), large.with_suffix(".data")
        yield growth_figure("a recording of symtop's", small, large, report_seconds)
