"""What the tests of Python's, PHP's and Ruby's frames share."""

import contextlib
import functools
import json
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

from harness import servers
from harness.background import process_status, recording
from harness.programs import (
    ROOT,
    SYMTOP,
    Recording,
    Word,
    public_folder,
    read_folded,
    record,
    run,
    running,
    wait_until,
)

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


def assert_runtime(profile: Recording, name: str, version: str, is_user: object) -> None:
    """The one runtime is exact for root; for a user it is approximate, and a notice says so."""
    (runtime,) = profile.summary["runtimes"]
    assert (runtime["name"], runtime["version"]) == (name, version)
    assert runtime["method"] == ("approximate" if is_user else "exact")
    codes = [notice["code"] for notice in profile.summary["notices"]]
    assert ("script-frames-approximate" in codes) == bool(is_user)


def assert_version_is_refused(profile: Recording, version: str) -> None:
    assert not count(profile, lambda stack: set(functions(stack)) - {GAP, "[jit]"})
    assert profile.summary["runtimes"][0]["method"] == "none"
    assert any(version in notice["cause"] for notice in profile.summary["notices"])


def count_uncrossed(profile: Recording, callers: dict[tuple[str, ...], set[str]]) -> int:
    """`callers` has, for the starts of each library's native frames, the script functions that
    lead there. Under 0.1% of the stacks may pair one library with another's."""
    right = crossed = 0
    for stack, n in profile.stacks:
        inside = {own for own in callers if any(frame.startswith(own) for frame in stack)}
        named = {own for own in callers if callers[own] & set(functions(stack))}
        right += n * bool(inside & named)
        crossed += n * any(own != other for own in inside for other in named)
    print(f"{crossed} crossed and {right} right of {profile.count()}")
    assert crossed < 0.001 * right
    return right


def container(*files: Path) -> tuple[list[Word], Path]:
    """A prefix for new mount and pid namespaces, and a folder that holds the files only there."""
    hidden = public_folder()
    setup = f'mount -t tmpfs none {hidden} && cp {shlex.join(map(str, files))} {hidden} && "$@"'
    unshare = ["unshare", "--mount", "--pid", "--fork", "--mount-proc"]
    return [*unshare, "sh", "-c", setup, "sh"], hidden


def count_when_reopened(frame: str, command: Sequence[Word], **options: Any) -> int:
    """The samples under a frame, which a recording must have kept once the command is gone."""
    folder = public_folder()
    live = record("-o", folder / "p.data", "--", *command, **options)
    run([SYMTOP, "report", "-i", folder / "p.data", "-o", folder / "p.folded"])
    reopened = sum(n for stack, n in read_folded(folder / "p.folded") if frame in stack)
    assert reopened == live.count(frame)
    return reopened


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


@contextlib.contextmanager
def requests_to(wrk: Sequence[Word], port: int, *pages: str) -> Iterator[None]:
    """Waits for the server, and keeps one request for each page under way."""
    wait_until(lambda: servers.is_listening(port), "the server")
    with contextlib.ExitStack() as started:
        for page in pages:
            url = f"http://127.0.0.1:{port}/{page}"
            started.enter_context(running([*wrk, "-t1", "-c1", "-d600", url]))
        yield


def profile_of_workers(
    master: int, seconds: float, prefix: Sequence[Word]
) -> tuple[Recording, int]:
    """Over two spells of that CPU time, and the bytes by which symtop grew in the second."""
    with recording("-p", master, prefix=prefix) as symtop:
        let_workers_run(master, seconds)
        before = private_bytes(symtop.pid)
        let_workers_run(master, seconds)
        growth = private_bytes(symtop.pid) - before
        symtop.finish()
    return symtop.recording(), growth
