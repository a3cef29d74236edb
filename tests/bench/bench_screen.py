"""The time from a key to its effect on the live screen, with 100,000 distinct stacks in the window.

The terminal's bytes are only collected and timed while a key is answered. They are emulated
afterwards, so that the emulator's own cost is in no figure.
"""

import fcntl
import importlib
import json
import os
import pty
import re
import select
import statistics
import struct
import termios
import time
from typing import Iterator

from bench import Figure, loss_figure
from harness.programs import SYMTOP, public_folder, read_folded, running, workload

WIDTH, HEIGHT = 160, 50
STACKS = 100_000
ROUNDS = 5
GOAL_MS = 30

# The keys, what shows that they were heard, and what shows the new figures where they need a query.
STEPS: list[tuple[str, ...]] = [
    ("j", r"^ .*dead_end"),
    ("k", r"^>.*dead_end"),
    ("2", r"E C all", r"turn_a0(.*\n)*.*samples, from"),
    ("3", r"hottest", r"▏turn_b1"),
    ("4", r"same name", r"^> *100\.0.*maze"),
    ("1", r"d library", r"^>.*dead_end"),
    ("/turn_b2\r", r"filter: turn_b2\s*\n(.*\n)*\? help", r"^>.*turn_b2"),
    ("\r", r"all › turn_b2", r"^>[ 0-9.<]+ 100\.0 .*turn_b2"),
    ("\x7f\x7f", r"Services *$", r"dead_end *maze(.*\n)*.*turn_a0"),
    ("g", r"^>.*dead_end"),
    ("?", r"Moving"),
    ("?", r"d library"),
]


class Viewer:
    def __init__(self, fd: int) -> None:
        pyte = importlib.import_module("pyte")
        self.fd = fd
        self.screen = pyte.Screen(WIDTH, HEIGHT)
        self.stream = pyte.ByteStream(self.screen)

    def pictures(self) -> Iterator[tuple[float, str]]:
        """Each state of the screen from now on, with its time."""
        deadline = time.monotonic() + 300
        while time.monotonic() < deadline:
            chunks, end = [], time.monotonic() + 0.6
            while (left := end - time.monotonic()) > 0:
                if select.select([self.fd], [], [], left)[0]:
                    chunks.append((os.read(self.fd, 1 << 20), time.monotonic()))
            texts = []
            for chunk, moment in chunks:
                self.stream.feed(chunk)
                texts.append((moment, "\n".join(self.screen.display)))
            yield from texts
        raise TimeoutError("\n".join(self.screen.display))

    def press(self, keys: str, *patterns: str) -> list[float]:
        """The milliseconds until the screen shows each pattern, together with those before it."""
        start, times = time.monotonic(), list[float]()
        os.write(self.fd, keys.encode())
        for moment, text in self.pictures():
            while all(re.search(pattern, text, re.M) for pattern in patterns[: len(times) + 1]):
                times.append(1000 * (moment - start))
                if len(times) == len(patterns):
                    return times
        return times


def timing(name: str, times: list[float], goal: bool) -> Figure:
    usual, high = statistics.median(times), statistics.quantiles(times, n=10)[-1]
    text = f"median {usual:.1f} ms, 9 in 10 within {high:.1f} ms, worst {max(times):.1f} ms"
    if not goal:
        return Figure(name, text)
    return Figure(name, text, goal=f"9 in 10 within {GOAL_MS} ms", met=high <= GOAL_MS)


def measure() -> Iterator[Figure]:
    folder = public_folder()
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", HEIGHT, WIDTH, 0, 0))
    # This type has no sequences that the emulator lacks.
    env = {**os.environ, "TERM": "linux", "LC_ALL": "C.UTF-8", "XDG_CONFIG_HOME": str(folder)}
    options = ["-F", "10000", "--call-graph", "dwarf,8192", "-o", f"{folder}/run.json"]
    viewer = Viewer(master)
    redraws, answers = [], []
    with running(
        [SYMTOP, *options, "--window", "all", "--", workload("maze"), 600],
        stdout=slave,
        env=env,
        stderr=slave,
    ) as symtop:
        viewer.press("", r"^1(0[3-9]|[1-9][0-9]),[0-9]{3} samples")
        viewer.press(f"P{folder}/window.folded\r", "Saved")
        for keys, *patterns in STEPS * ROUNDS:
            redraw, *answer = viewer.press(keys, *patterns)
            redraws.append(redraw)
            answers += answer
        os.write(master, b"q")
        assert symtop.wait(60) == 0
    os.close(master)
    os.close(slave)

    stacks = len(read_folded(folder / "window.folded"))
    summary = json.loads((folder / "run.json").read_text())
    yield Figure(
        "Screen: distinct stacks in the window", f"{stacks:,}", "", "100,000", stacks >= STACKS
    )
    yield timing("Screen: key to redraw", redraws, goal=True)
    yield timing("Screen: key to new figures, where it asks the history", answers, goal=False)
    yield loss_figure("Screen: samples lost meanwhile, at 10 kHz", summary)
