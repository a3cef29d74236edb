"""Building, starting and ending the programs under test."""

import atexit
import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence, TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("SYMTOP_BUILD", "build")
SYMTOP = BUILD / "symtop"
SANITIZED = bool(os.environ.get("SYMTOP_SANITIZE"))
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

Word = str | int | float | Path
T = TypeVar("T")


@functools.cache
def shared_folder() -> Path:
    """A folder that every user can read, removed at exit."""
    folder = Path(tempfile.mkdtemp(prefix="symtop-test-"))
    folder.chmod(0o755)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.cache
def public_symtop() -> Path:
    """A copy for ordinary users, who may be unable to reach the checkout."""
    shutil.copytree(ROOT / "themes", shared_folder() / "themes")
    return Path(shutil.copy(SYMTOP, shared_folder()))


@functools.cache
def workload(name: str, *flags: str) -> Path:
    """Compiles tests/workloads/NAME.c without frame pointers."""
    folder = Path(tempfile.mkdtemp(dir=shared_folder()))
    folder.chmod(0o755)
    source = ROOT / "tests/workloads" / f"{name}.c"
    common = ["-D_GNU_SOURCE", "-O2", "-g", "-fomit-frame-pointer", "-pthread"]
    run(["cc", *common, "-o", folder / name, source, *flags])
    return folder / name


def run(
    command: Sequence[Word], status: int | None = 0, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Runs to the end and checks the exit status, unless that is None."""
    options = {"timeout": 120, "errors": "replace", **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(word) for word in command], capture_output=True, **options)
    assert status in (None, result.returncode), f"status {result.returncode}: {result.stderr}"
    return result


@contextlib.contextmanager
def running(command: Sequence[Word], **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Starts a process in a group of its own, and kills the group afterwards."""
    options = {"stdin": subprocess.DEVNULL, "errors": "replace", **options}
    words = [str(word) for word in command]
    with subprocess.Popen(words, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition: Callable[[], T], what: str, timeout: float = 20) -> T:
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return result


def read_folded(path: Path) -> list[tuple[list[str], int]]:
    """Each line as ([thread name, outermost, ..., leaf], count)."""
    lines = (line.rsplit(" ", 1) for line in path.read_text().splitlines())
    return [(stack.split(";"), int(count)) for stack, count in lines]


class Recording:
    """The summary and the stacks of one `symtop record`."""

    def __init__(self, stem: Path, stderr: str = "") -> None:
        self.summary: dict[str, Any] = json.loads(stem.with_suffix(".json").read_text())
        self.stacks = read_folded(stem.with_suffix(".folded"))
        self.stderr = stderr

    def count(self, *functions: str) -> int:
        """Samples whose stack holds all the functions."""
        return sum(n for stack, n in self.stacks if all(f in stack[1:] for f in functions))

    def percent(self, *functions: str) -> float:
        return 100 * self.count(*functions) / self.count()


def public_folder() -> Path:
    """A new folder in which every user can write."""
    folder = Path(tempfile.mkdtemp(dir=shared_folder()))
    folder.chmod(0o777)
    return folder


def record(*arguments: Word, prefix: Sequence[Word] = (), **options: Any) -> Recording:
    """Runs `symtop record`, after a prefix such as AS_NOBODY."""
    stem = public_folder() / "profile"
    outputs = ["-o", f"{stem}.json", "-o", f"{stem}.folded"]
    result = run([*prefix, public_symtop(), "record", *outputs, *arguments], **options)
    return Recording(stem, result.stderr)
