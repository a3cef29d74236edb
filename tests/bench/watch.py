"""Runs a profiler's live screen on a pseudo-terminal, and measures what it costs."""

import fcntl
import os
import re
import select
import struct
import termios
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from harness.background import children
from harness.programs import Word, running


@dataclass
class Cost:
    first_seconds: float  # until the hot function's name was written to the terminal
    cpu_seconds: float
    megabytes: float


def megabytes(pid: int) -> float:
    """Peak resident memory with helper processes, and with the rings counted once and whole."""
    status = Path(f"/proc/{pid}/status").read_text()
    kilobytes = sum(map(int, re.findall(r"VmHWM:\s+(\d+)", status)))
    rings = r"\[perf_event\]\nSize:\s+(\d+).*?Rss:\s+(\d+)"
    for size, resident in re.findall(rings, Path(f"/proc/{pid}/smaps").read_text(), re.S):
        kilobytes += int(size) - int(resident)
    return kilobytes / 1024 + sum(megabytes(child) for child in children(pid))


def cpu_seconds(pid: int) -> float:
    """Of the process with its ended threads, and of its helper processes."""
    process_clock = (~pid << 3) | 2  # as clock_getcpuclockid() makes it
    reaped = Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()[13:15]
    helpers = sum(map(int, reaped)) / os.sysconf("SC_CLK_TCK")
    return time.clock_gettime(process_clock) + helpers + sum(map(cpu_seconds, children(pid)))


def take_terminal() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


def watch(command: Sequence[Word], hot: str, seconds: float, home: Path, key: bytes = b"") -> Cost:
    """Presses the key once the hot function shows."""
    master, slave = os.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 40, 140, 0, 0))
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "TERM": "xterm-256color"}
    streams = {"stdin": slave, "stdout": slave, "stderr": slave}
    start, first, written = time.monotonic(), float("inf"), b""
    with running(command, env=environment, preexec_fn=take_terminal, **streams) as profiler:
        while (left := start + seconds - time.monotonic()) > 0:
            if select.select([master], [], [], left)[0]:
                written = written[-200:] + os.read(master, 65536)
                if first == float("inf") and re.search(hot.encode(), written):
                    first = time.monotonic() - start
                    os.write(master, key)
        assert profiler.poll() is None, written.decode(errors="replace")
        cost = Cost(first, cpu_seconds(profiler.pid), megabytes(profiler.pid))
    os.close(master)
    os.close(slave)
    return cost
