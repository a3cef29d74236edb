"""A target's filesystem that stops answering costs its own names, and nothing else."""

import contextlib
import signal

import pytest

from harness.background import children, let_run
from harness.background import recording as in_background
from harness.names import notice_codes, plugin, ready, script, unnamed_advice, whole_percent
from harness.programs import public_folder, record, wait_until, workload

pytestmark = [pytest.mark.races, pytest.mark.parametrize("call", ["open", "read"])]


def on_hanging_mount(call, *steps):
    folder = public_folder()
    mount = [workload("hanging_mount"), plugin(), folder, call]
    return [*mount, script(), "open", folder / "remote.so", *steps]


@contextlib.contextmanager
def spinning_on_hanging_mount(call):
    with ready(on_hanging_mount(call, "say", "ready", "run", 60)) as server:
        yield server, children(server.pid)[0]


def test_rounds_go_on(root, call):
    steps = ["run", 0.5, "open", plugin("local_work"), "run", 0.5]
    recording = record("--", *on_hanging_mount(call, *steps), timeout=20)
    assert recording.summary["lost"] == 0
    assert whole_percent(recording, "main", "local_work") >= 40
    assert "file-not-answering" in notice_codes(recording)
    assert "did not answer" in unnamed_advice(recording, "remote.so")[0]


def test_signal_ends_the_run(root, call):
    with spinning_on_hanging_mount(call) as (_, pid), in_background("-p", pid) as symtop:
        symtop.wait_for("did not answer in time")
        let_run(pid, 0.1)
        symtop.process.send_signal(signal.SIGTERM)
        assert symtop.process.wait(10) == 0
    assert symtop.recording().count() > 0


def test_names_come_once_it_answers(root, call):
    with spinning_on_hanging_mount(call) as (server, pid):
        with in_background("--switch-output", "-p", pid) as symtop:
            symtop.wait_for("did not answer in time")
            server.send_signal(signal.SIGUSR1)

            def is_named():
                written = symtop.stderr().count("wrote")
                let_run(pid, 0.1)
                symtop.process.send_signal(signal.SIGUSR2)
                symtop.wait_for("wrote", times=written + 2)
                return whole_percent(symtop.dumps()[-1], "main", "hidden_work") >= 90

            wait_until(is_named, "whole stacks with names")
