"""Whatever an output waits for, symtop ends when it is told to, and says what is incomplete."""

import contextlib
import os
import select
import signal
import subprocess
import time

import pytest
from harness.background import children, let_run
from harness.programs import SYMTOP, read_folded, run, running, wait_until, workload

pytestmark = pytest.mark.races


@contextlib.contextmanager
def recording_into_unread_pipe(*arguments, **options):
    """Enters once the pipe is full. Gives symtop, and the pipe's other end."""
    reader, writer = os.pipe()
    command = [SYMTOP, "record", "-o", "-", *arguments]
    with open(reader, "rb") as pipe, running(
        command, stdout=writer, stderr=subprocess.PIPE, **options
    ) as symtop:
        wait_until(lambda: not select.select([], [writer], [], 0)[1], "a full pipe")
        os.close(writer)
        yield symtop, pipe


def assert_gave_up(symtop, deadline):
    assert symtop.wait(deadline - time.monotonic()) == 1
    assert "the output is incomplete" in symtop.stderr.read()


def test_an_unread_pipe_or_fifo_stops_neither_duration_nor_signals(tmp_path):
    # The cases run side by side, since each takes most of 10 s.
    os.mkfifo(tmp_path / "fifo.data")
    with contextlib.ExitStack() as stack:
        deep = stack.enter_context(running([workload("deep"), 60]))
        target = ["-p", deep.pid]
        never_read = os.open(tmp_path / "fifo.data", os.O_RDONLY | os.O_NONBLOCK)
        stack.callback(os.close, never_read)
        into_fifo = [SYMTOP, "record", "-o", tmp_path / "fifo.data", *target]
        signalled = [stack.enter_context(running(into_fifo, stderr=subprocess.PIPE))]
        timed, _ = stack.enter_context(recording_into_unread_pipe("--duration", 2, *target))
        for words in (target, target, ["--", workload("deep"), 60]):
            signalled.append(stack.enter_context(recording_into_unread_pipe(*words))[0])
        (launched,) = children(signalled[-1].pid)
        deadline = time.monotonic() + 10
        for symtop, name in zip(signalled, ["SIGINT", "SIGINT", "SIGTERM", "SIGHUP"]):
            symtop.send_signal(signal.Signals[name])
        for symtop in signalled:
            assert_gave_up(symtop, deadline)
        assert_gave_up(timed, deadline + 2)
        assert not os.path.exists(f"/proc/{launched}")


def test_a_second_signal_ends_it_at_once():
    with recording_into_unread_pipe("--", workload("deep"), 60) as (symtop, _):
        symtop.send_signal(signal.SIGINT)
        with pytest.raises(subprocess.TimeoutExpired):
            symtop.wait(0.5)
        symtop.send_signal(signal.SIGINT)
        assert_gave_up(symtop, time.monotonic() + 3)


def test_a_slow_reader_loses_nothing_and_holds_up_no_control_command(tmp_path):
    commands, sender = os.pipe()
    replies, replier = os.pipe()
    options = ["--control", f"fd:{commands},{replier}", "-o", tmp_path / "live.folded"]
    with recording_into_unread_pipe(
        *options, "--", workload("deep"), 60, pass_fds=[commands, replier]
    ) as (symtop, pipe):
        os.write(sender, b"ping\n")
        assert select.select([replies], [], [], 20)[0]
        let_run(children(symtop.pid)[0], 0.5)
        symtop.send_signal(signal.SIGINT)
        (tmp_path / "piped.data").write_bytes(pipe.read())
        assert symtop.wait(20) == 0
    for descriptor in (commands, sender, replies, replier):
        os.close(descriptor)
    run([SYMTOP, "report", "-i", "piped.data", "-o", "piped.folded"], cwd=tmp_path)
    assert sorted(read_folded(tmp_path / "piped.folded")) == sorted(
        read_folded(tmp_path / "live.folded")
    )
