"""The terminal is given back on every way out, and cannot hang or spin the program."""

import contextlib
import os
import pty
import re
import signal
import termios
from pathlib import Path

import pytest
from harness.programs import SYMTOP, running, wait_until, workload
from harness.terminal import terminal
from screen import scene as scenes
from screen.scene import playing


def wakeups(pid):
    texts = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
    return sum(int(n) for text in texts for n in re.findall(r"ctxt_switches:\s+(\d+)", text))


@pytest.mark.parametrize("key", ["q", "F10", "C-c"])
def test_quitting(key):
    with terminal([SYMTOP, "--", workload("split"), 60]) as pane:
        pane.wait_for("sixty")
        assert pane.show("alternate_on") == "1" and pane.show("mouse_any_flag") == "1"
        pane.press(key)
        assert pane.status() == 0 and pane.is_restored()


@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM", "SIGINT", "SIGQUIT"])
def test_signals(name):
    with terminal([SYMTOP, "--", workload("split"), 60]) as pane:
        pane.wait_for("sixty")
        os.kill(pane.pid(), signal.Signals[name])
        assert pane.status() == (128 + signal.SIGQUIT if name == "SIGQUIT" else 0)
        assert pane.is_restored()


@pytest.mark.parametrize("ending", ["crash", "abort", "overflow", "out of memory"])
def test_a_crash_on_another_thread(ending):
    scene = scenes.server()
    with playing(scene) as pane:
        pane.wait_for("lookup")
        scene.say(ending)
        assert pane.status() != 0 and pane.is_restored()
        if ending == "out of memory":
            pane.wait_for("^symtop: out of memory$")


def test_ctrl_z_and_fg():
    with terminal(["sh", "-i"], env={"PS1": "ready> "}) as pane:
        pane.wait_for("ready>")
        pane.type(f"{SYMTOP} -- {workload('split')} 60\r")
        pane.wait_for("sixty")
        pane.press("C-z")
        pane.wait_for(r"Stopped.*\n(.*\n)*ready>")
        assert [pane.show(flag) for flag in ("alternate_on", "mouse_any_flag")] == ["0", "0"]
        pane.type("echo typed$((1 + 1))\r")
        pane.wait_for(r"echo typed.*\ntyped2$")
        pane.resize(100, 30)
        pane.type("fg\r")
        pane.wait_for(r"^.{94} LIVE\s*$")
        assert pane.show("mouse_any_flag") == "1"
        pane.press("Down")
        pane.wait_for("^>.*thirty")
        pane.press("q")
        pane.wait_gone("LIVE")
        pane.type("exit\r")
        assert pane.status() == 0 and pane.is_restored()


@contextlib.contextmanager
def on_a_bare_terminal(*options):
    """Yields symtop and both ends of a terminal that sends no SIGHUP, once the screen is up."""
    master, slave = pty.openpty()
    command = [SYMTOP, *options, "--", workload("split"), 60]
    env = {**os.environ, "TERM": "xterm-256color"}
    with open(master, "rb", 0) as far, open(slave, "rb", 0) as near:
        with running(command, stdout=slave, env=env) as symtop:
            seen = b""
            while b"Callers" not in seen:
                seen += far.read(65536)
            yield symtop, far, near


def test_a_closed_terminal_ends_the_run(tmp_path):
    with on_a_bare_terminal("-o", tmp_path / "p.folded") as (symtop, far, _):
        far.close()
        assert symtop.wait(20) == 0
    assert (tmp_path / "p.folded").read_text().startswith("split;")


def test_a_terminal_that_stops_reading_does_not_keep_the_run_alive():
    with on_a_bare_terminal("-d", "0.02", "--duration", 1) as (symtop, _, near):
        termios.tcflow(near, termios.TCOOFF)
        assert symtop.wait(20) == 0
        assert termios.tcgetattr(near)[3] & termios.ICANON


def test_an_ended_screen_sleeps():
    with terminal([SYMTOP, "-d", "0.02", "--", workload("split"), 0.3]) as pane:
        pane.wait_for(r"ENDED(.*\n)*.*sixty")
        counts = []

        def is_still():
            counts.append(wakeups(pane.pid()))
            return len(counts) > 60 and counts[-1] == counts[-60]

        wait_until(is_still, "60 looks without a wake-up")
