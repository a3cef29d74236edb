"""A real terminal for tests: a tmux server of its own, with one pane."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator, Mapping, Sequence

from harness.programs import Word, run, wait_until

CONFIGURATION = """
set -g status off
set -g escape-time 0
set -g default-terminal tmux-256color
set -g default-shell /bin/sh
"""


class Terminal:
    """Made by `terminal()`. The pane outlives its command, so that what is left can be read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def tmux(self, *arguments: Word) -> str:
        server = ["tmux", "-u", "-S", self.folder / "socket", "-f", self.folder / "tmux.conf"]
        return run([*map(str, server), *arguments]).stdout

    def show(self, variable: str) -> str:
        """A tmux format variable, such as alternate_on."""
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def text(self, colours: bool = False) -> str:
        return self.tmux("capture-pane", "-p", *(["-e", "-N"] if colours else []))

    def press(self, *keys: str) -> None:
        """Keys by tmux's names: Enter, Escape, Space, Down, C-z, a, [."""
        for key in keys:
            self.tmux("send-keys", "--", key)

    def type(self, text: str) -> None:
        self.tmux("send-keys", "-H", *(f"{byte:02x}" for byte in text.encode()))

    def mouse(self, x: int, y: int, button: int = 0, release: bool = False) -> None:
        """Reports a button, in the protocol that the program asked for. 64 and 65 are the wheel."""
        if self.show("mouse_sgr_flag") == "1":
            self.type(f"\x1b[<{button};{x + 1};{y + 1}{'m' if release else 'M'}")
        else:
            codes = [0x1B, *b"[M", 32 + (3 if release else button), 33 + x, 33 + y]
            self.tmux("send-keys", "-H", *(f"{code:02x}" for code in codes))

    def click(self, x: int, y: int) -> None:
        self.mouse(x, y)
        self.mouse(x, y, release=True)

    def resize(self, width: int, height: int) -> None:
        self.tmux("resize-window", "-x", width, "-y", height)

    def wait(self, condition: Callable[[str], object], what: str, timeout: float = 20) -> str:
        """Returns the first screen that meets the condition."""
        deadline = time.monotonic() + timeout
        while not condition(text := self.text()):
            assert time.monotonic() < deadline, f"timed out waiting for {what}:\n{text}"
            time.sleep(0.01)
        return text

    def wait_for(self, pattern: str, timeout: float = 20) -> str:
        """Waits for a regular expression, in which ^ and $ are the ends of a line."""
        return self.wait(lambda text: re.search(pattern, text, re.M), repr(pattern), timeout)

    def wait_gone(self, pattern: str, timeout: float = 20) -> str:
        return self.wait(lambda text: not re.search(pattern, text, re.M), f"no {pattern}", timeout)

    def _read(self, name: str, timeout: float = 20) -> str:
        path = self.folder / name
        return wait_until(lambda: path.read_text() if path.exists() else "", name, timeout)

    def pid(self) -> int:
        """Of the command."""
        return int(self._read("pid"))

    def status(self, timeout: float = 20) -> int:
        """Waits for the command to end; 128 + the signal if it was killed."""
        return int(self._read("status", timeout))

    def is_restored(self) -> bool:
        """After the command: modes, screen, cursor, keypad and mouse are as before it."""
        self.status()
        flags = ("alternate_on", "cursor_flag", "keypad_cursor_flag", "mouse_any_flag")
        same_modes = self._read("modes-before") == self._read("modes-after")
        return same_modes and [self.show(flag) for flag in flags] == ["0", "1", "0", "0"]


def _kill_session(leader: int) -> None:
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(int(entry.name)) == leader:
                os.kill(int(entry.name), signal.SIGKILL)


@contextlib.contextmanager
def terminal(
    command: Sequence[Word],
    width: int = 80,
    height: int = 24,
    env: Mapping[str, Word] | None = None,
    cwd: Path | None = None,
) -> Iterator[Terminal]:
    """Runs the command in a new terminal, and kills all that runs in it afterwards."""
    folder = Path(tempfile.mkdtemp(prefix="symtop-tmux-"))
    settings = ["LC_ALL=C.UTF-8", *(f"{name}={value}" for name, value in (env or {}).items())]
    noting_pid = ["sh", "-c", f'echo $$ > {folder}/pid; exec "$@"', "sh", "env", *settings]
    (folder / "tmux.conf").write_text(CONFIGURATION)
    (folder / "run").write_text(
        f"trap : INT QUIT; ulimit -c 0; stty -g > {folder}/modes-before\n"
        f"{shlex.join([*noting_pid, *map(str, command)])}\n"
        f"status=$?; stty -g > {folder}/modes-after; echo $status > {folder}/status\n"
        "exec sleep 600\n"
    )
    pane = Terminal(folder)
    pane.tmux(
        "new-session", "-d", "-x", width, "-y", height, "-c", cwd or folder, "sh", folder / "run"
    )
    leader = int(pane.show("pane_pid"))
    try:
        yield pane
    finally:
        # The server ends with its only pane.
        _kill_session(leader)
        shutil.rmtree(folder, ignore_errors=True)
