"""`symtop report` ends on a signal whatever it waits for, and leaves nothing behind."""

import fcntl
import os
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from harness.perf_data import pipe_head, sample
from harness.programs import SYMTOP, running, wait_until

MANY_STACKS = "".join(f"server;main;step_{n} 1\n" for n in range(20_000))


def unread_bytes(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), "little")


def takes_signals(process):
    threads = Path(f"/proc/{process.pid}/task").glob("*/comm")
    return any(name.read_text() == "symtop-signals\n" for name in threads)


def signal_until_it_ends(process):
    def has_ended():
        process.send_signal(signal.SIGTERM)
        return process.poll() is not None

    wait_until(has_ended, "the end", timeout=4)
    return process.returncode


def test_output_that_nobody_reads(tmp_path):
    (tmp_path / "in").write_text(MANY_STACKS)
    command = [SYMTOP, "report", "-i", tmp_path / "in", "-o", "-", "--format", "folded"]
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as symtop:
        wait_until(lambda: unread_bytes(symtop.stdout), "output")
        assert signal_until_it_ends(symtop) == 1
        assert "the output is incomplete" in symtop.stderr.read()


def test_a_fifo_that_nobody_writes(tmp_path):
    os.mkfifo(tmp_path / "in")
    with running([SYMTOP, "report", "-i", tmp_path / "in", "-o", tmp_path / "x.txt"]) as symtop:
        wait_until(lambda: takes_signals(symtop), "the start")
        symtop.send_signal(signal.SIGINT)
        assert symtop.wait(10) == 1
    assert os.listdir(tmp_path) == ["in"]


def test_input_that_never_ends_is_reported_as_far_as_it_came(tmp_path):
    command = [SYMTOP, "report", "-i", "-", "-o", tmp_path / "x.folded"]
    with running(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as symtop:
        rounds = bytes([68, 0, 0, 0, 0, 0, 8, 0]) * 2
        os.write(symtop.stdin.fileno(), pipe_head() + sample(5, 10) + rounds)
        tasks = Path(f"/proc/{symtop.pid}/task")
        wait_until(
            lambda: any("load" in name.read_text() for name in tasks.glob("*/comm")), "the load"
        )
        symtop.send_signal(signal.SIGINT)
        assert symtop.wait(10) == 1 and "incomplete" in symtop.stderr.read()
    assert (tmp_path / "x.folded").read_text().endswith(" 1\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_save_leaves_nothing(tmp_path, number):
    (tmp_path / "in").write_text("server;main 4000000\n")
    (tmp_path / "out").mkdir()
    with running(
        [SYMTOP, "report", "-i", tmp_path / "in", "-o", tmp_path / "out/x.data"]
    ) as symtop:
        written = Path(f"/proc/{symtop.pid}/io")
        wait_until(lambda: int(written.read_text().split()[3]) > 100_000, "the save")
        symtop.send_signal(number)
        status = signal_until_it_ends(symtop)
    assert os.listdir(tmp_path / "out") == (["x.data"] if status == 0 else [])
