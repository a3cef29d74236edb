"""The daemon, its store, and loads to run beside it."""

import contextlib
import datetime
import json
import re
import signal
import sqlite3
import time
from pathlib import Path
from typing import Any, Iterator, Sequence

from harness.background import Background
from harness.programs import (
    BUILD,
    Recording,
    Word,
    public_folder,
    public_symtop,
    run,
    running,
    wait_until,
)

BUCKET_S = 5
WEEK_S = 7 * 86400


@contextlib.contextmanager
def daemon(
    store: Path, *arguments: Word, prefix: Sequence[Word] = (), **options: Any
) -> Iterator[Background]:
    """Enters once it samples."""
    folder = public_folder()
    command = [*prefix, public_symtop(), "daemon", "--dir", store, *arguments]
    with open(folder / "stderr", "w") as log, running(command, stderr=log, **options) as process:
        symtop = Background(process, folder)
        symtop.wait_for("symtop: recording ")
        yield symtop


def history(store: Path, *arguments: Word, prefix: Sequence[Word] = ()) -> Recording:
    stem = public_folder() / "profile"
    outputs = ["-o", f"{stem}.json", "-o", f"{stem}.folded"]
    result = run([*prefix, public_symtop(), "history", "--dir", store, *outputs, *arguments])
    return Recording(stem, result.stderr)


def end_of(store: Path) -> float:
    """In seconds since 1970; 0 while the store is empty."""
    answer = run([public_symtop(), "history", "--dir", store, "--format=json"], status=None)
    if "holds nothing yet" in answer.stderr:
        return 0
    assert answer.returncode == 0, answer.stderr
    summary = json.loads(answer.stdout)
    start = datetime.datetime.fromisoformat(summary["started_at"])
    return start.timestamp() + float(summary["duration_s"])


def flush(symtop: Background, store: Path) -> None:
    asked = time.time()
    symtop.process.send_signal(signal.SIGUSR2)
    wait_until(lambda: end_of(store) > asked - 0.01, "a bucket")
    assert "no dump" not in symtop.stderr()


def made_up_store(
    store: Path,
    start: int,
    seconds: int,
    cores: int = 1,
    keep: int = WEEK_S,
    max_size: int = 2 << 30,
    name: str = "hottest",
) -> Path:
    tool = BUILD / "tests/tools/made_up_store"
    run([tool, store, start, seconds, cores, keep, max_size, name], timeout=600)
    return store


def store_size(store: Path) -> int:
    size = 0
    for path in store.iterdir():
        with contextlib.suppress(FileNotFoundError):
            size += path.stat().st_size
    return size


def change(file: Path, statements: str) -> None:
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.executescript(statements)


def iso(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat()


def cgroup_root() -> Path | None:
    mounts = re.findall(r"^\S+ (\S+) cgroup2 rw", Path("/proc/mounts").read_text(), re.M)
    return Path(mounts[0]) if mounts else None


def remove_cgroup(path: Path) -> None:
    wait_until(lambda: "populated 0" in (path / "cgroup.events").read_text(), "an empty cgroup")
    for below in filter(Path.is_dir, path.iterdir()):
        remove_cgroup(below)
    path.rmdir()


def in_cgroup(path: Path) -> list[Word]:
    """A prefix for a command."""
    path.mkdir(parents=True, exist_ok=True)
    return ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', path]
