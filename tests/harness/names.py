"""Cases for the tests of names and stacks."""

import contextlib
import shutil
import subprocess
from pathlib import Path
from typing import Iterator, Sequence

from harness.programs import ROOT, Recording, Word, public_folder, record, run, running, workload

LANGUAGES = ROOT / "tests/workloads/languages"
NO_BUILD_ID = "-Wl,--build-id=none"


def private_copy(program: Path, name: str = "") -> Path:
    """A copy in a new folder, to be stripped, replaced or deleted."""
    return Path(shutil.copy(program, public_folder() / (name or program.name)))


def plugin(work: str = "hidden_work", *flags: str) -> Path:
    options = ["-shared", "-fPIC", "-fno-toplevel-reorder", f"-DWORK={work}"]
    return private_copy(workload("plugin", *options, *flags), "plugin.so")


def script(*flags: str) -> Path:
    """Its generated code keeps a frame pointer, as that of real compilers does."""
    return workload("script", "-fno-omit-frame-pointer", *flags)


def new_programs() -> Path:
    """It has 7,000 functions, and must fit the megabyte that it copies."""
    marked_id = "-Wl,--build-id=0x1122334455667788990011223344556677889900"
    return workload("new_programs", '-DFUNCTIONS="7000"', marked_id)


def address_of(program: Path, symbol: str) -> int:
    lines = (line.split() for line in run(["nm", program]).stdout.splitlines())
    return next(int(words[0], 16) for words in lines if words[-1] == symbol)


@contextlib.contextmanager
def ready(command: Sequence[Word]) -> Iterator[subprocess.Popen[str]]:
    """Starts a script, and waits for its `say ready`."""
    with running(command, stdout=subprocess.PIPE) as process:
        assert process.stdout and "ready\n" in process.stdout
        yield process


def attach(pid: int, *options: Word, prefix: Sequence[Word] = ()) -> Recording:
    return record("-p", pid, "--duration", 0.4, *options, prefix=prefix)


def whole_percent(recording: Recording, *functions: str) -> float:
    """The share of samples whose stacks hold the functions, in this order, and are not cut."""

    def holds(stack: list[str]) -> bool:
        frames = iter(stack[1:])
        return stack[1] != "[truncated]" and all(name in frames for name in functions)

    return 100 * sum(n for stack, n in recording.stacks if holds(stack)) / recording.count()


def named_percent(recording: Recording) -> float:
    return float(100 - 100 * recording.summary["unnamed"] / recording.summary["samples"])


def frame_names(recording: Recording) -> set[str]:
    return {name for stack, _ in recording.stacks for name in stack[1:]}


def unnamed_advice(recording: Recording, name: str) -> tuple[str, str]:
    """The cause and the remedy that are given for an object's missing names."""
    rows = (row for row in recording.summary["health"] if row["problem"] == "unnamed")
    return next((row["cause"], row["remedy"]) for row in rows if row["object"] == name)


def notice_codes(recording: Recording) -> list[str]:
    return [notice["code"] for notice in recording.summary["notices"]]
