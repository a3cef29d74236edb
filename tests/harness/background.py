"""A `symtop record` that runs while a test acts on it or on its target."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path
from typing import Any, Iterator, Sequence

from harness.programs import Recording, Word, public_folder, public_symtop, running, wait_until


def process_status(pid: int) -> list[str]:
    """The fields of /proc/PID/stat from the state on, which proc(5) numbers from 3."""
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()


def cpu_seconds(pid: int) -> float:
    """Of the threads that live now, to the nanosecond."""
    files = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def children(pid: int) -> list[int]:
    listing = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True)
    return [int(word) for word in listing.stdout.split()]


def threads(pid: int) -> list[int]:
    return sorted(int(name) for name in os.listdir(f"/proc/{pid}/task"))


def ring_bytes(pid: int) -> int:
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    spans = (line.split()[0].split("-") for line in lines if "perf_event" in line)
    return sum(int(end, 16) - int(start, 16) for start, end in spans)


def writes_from_bpf(pid: int) -> bool:
    """Whether it holds a map of perf events, as the copier and the runtimes' walkers do."""
    listing = subprocess.run(
        ["grep", "-rsx", "map_type:\t4", f"/proc/{pid}/fdinfo"], stdout=subprocess.PIPE
    )
    return bool(listing.stdout)


def let_run(pid: int, seconds: float) -> None:
    """Waits until the process has used that much more CPU time."""
    goal = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= goal, f"{seconds} s of CPU time")


class Background:
    def __init__(self, process: subprocess.Popen[str], folder: Path) -> None:
        self.process = process
        self.pid = process.pid
        self.folder = folder

    def stderr(self) -> str:
        return (self.folder / "stderr").read_text(errors="replace")

    def wait_for(self, text: str, times: int = 1) -> None:
        def has_appeared() -> bool:
            has_ended = self.process.poll() is not None
            found = self.stderr().count(text) >= times
            assert found or not has_ended, f"symtop ended without '{text}': {self.stderr()}"
            return found

        wait_until(has_appeared, repr(text))

    def finish(self, stop: int | None = signal.SIGINT, status: int = 0) -> None:
        if stop:
            self.process.send_signal(stop)
        assert self.process.wait(60) == status, self.stderr()

    def recording(self) -> Recording:
        return Recording(self.folder / "profile", self.stderr())

    def dumps(self) -> list[Recording]:
        """Oldest first."""
        return [Recording(path) for path in sorted(self.folder.glob("profile.*.json"))]


@contextlib.contextmanager
def recording(
    *arguments: Word, prefix: Sequence[Word] = (), **options: Any
) -> Iterator[Background]:
    """Enters once sampling runs, unless symtop launches its target."""
    folder = public_folder()
    outputs = ["-o", "profile.json", "-o", "profile.folded"]
    command = [*prefix, public_symtop(), "record", *outputs, *arguments]
    with open(folder / "stderr", "w") as log, running(
        command, cwd=folder, stderr=log, **options
    ) as process:
        symtop = Background(process, folder)
        if "--" not in arguments:
            symtop.wait_for("symtop: recording ")
        yield symtop


def printed_shares(stderr: str) -> dict[str, float]:
    """The truth that a workload prints, as lines of a name and a number."""
    lines = (line.split() for line in stderr.splitlines() if not line.startswith("symtop:"))
    return {words[0]: float(words[1]) for words in lines if len(words) == 2}


def relative_shares(profile: Recording, *functions: str) -> dict[str, float]:
    total = sum(profile.count(function) for function in functions)
    return {function: 100 * profile.count(function) / total for function in functions}
