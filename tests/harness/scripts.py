"""What the tests of Python's, PHP's and Ruby's frames share."""

import functools
import json
import os
import re
import shutil
from pathlib import Path
from typing import Any, Callable

from harness.background import process_status
from harness.programs import ROOT, Recording, public_folder, wait_until

GAP = "[unknown]"


def listed_interpreters(variable: str) -> list[str]:
    """Those of the version matrix, which `make test-runtimes` passes in a variable."""
    return [path for path in os.environ.get(variable, "").split(":") if path]


@functools.cache
def scripts_of(language: str) -> Path:
    """A copy of the language's workloads that every user can read."""
    return Path(shutil.copytree(ROOT / "tests/workloads" / language, public_folder() / "app"))


def functions(stack: list[str]) -> list[str]:
    """The script frames, by name alone."""
    frames = (frame.removesuffix("_[j]") for frame in stack if frame.endswith("_[j]"))
    return [re.sub(r" \((?!\d+ levels\)|required\)>).*\)$", "", frame) for frame in frames]


def count(profile: Recording, holds: Callable[[list[str]], object]) -> int:
    return sum(n for stack, n in profile.stacks if holds(stack))


def under(profile: Recording, function: str) -> int:
    return count(profile, lambda stack: function in functions(stack))


def printed(profile: Recording) -> Any:
    """The line of JSON that the script wrote to stderr."""
    return json.loads(next(line for line in profile.stderr.splitlines() if line.startswith("{")))


def assert_shares(profile: Recording, points: float) -> None:
    """The script has printed each function's seconds."""
    truth = printed(profile)
    total = sum(under(profile, name) for name in truth)
    for name, seconds in truth.items():
        share, true_share = 100 * under(profile, name) / total, 100 * seconds / sum(truth.values())
        print(f"{name}: {share:.2f}% for {true_share:.2f}%")
        assert abs(share - true_share) <= points


def line_samples(profile: Recording, script: Path, mark: str) -> int:
    """The samples under the script's line that ends in `mark`, in a profile by srcline."""
    lines = enumerate(script.read_text().splitlines(), 1)
    (place,) = ((str(script), number) for number, line in lines if line.endswith(mark))
    rows = profile.summary["rows"]
    return sum(row["total_samples"] for row in rows if (row.get("file"), row.get("line")) == place)


def private_bytes(pid: int) -> int:
    return 1024 * int(re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def reaped_seconds(pid: int) -> float:
    return sum(map(int, process_status(pid)[13:15])) / os.sysconf("SC_CLK_TCK")


def let_workers_run(master: int, seconds: float) -> None:
    """Waits until the master has reaped workers that used that much more CPU time."""
    goal = reaped_seconds(master) + seconds
    wait_until(lambda: reaped_seconds(master) > goal, "requests", timeout=60)
