"""Parallel readers."""

import json
import os
import signal

import pytest
from harness.background import printed_shares, recording
from harness.programs import SYMTOP, record, run, running, workload
from harness.terminal import terminal

pytestmark = pytest.mark.races

CPUS = os.cpu_count()


@pytest.mark.parametrize("threads, count", [("--threads=1", 1), ("--threads", CPUS)])
def test_the_profile_does_not_depend_on_the_readers(threads, count):
    profile = record(threads, "--", workload("churn"), 2)
    readers = profile.summary["readers"]
    assert len(readers) == count
    assert sum(reader["samples"] for reader in readers) == profile.summary["samples"]
    assert all(reader["wakeups"] and reader["bytes"] >= reader["samples"] for reader in readers)
    truth = printed_shares(profile.stderr)
    for function in ("accept_loop", "thread_work", "process_work"):
        assert profile.percent(function) == pytest.approx(truth[function], abs=3)


def test_readers_take_their_affinity():
    if CPUS < 2:
        pytest.skip("needs two CPUs")
    with running([workload("split"), 60]) as split:
        with recording(f"--threads=0/1:1-{CPUS - 1}/0", "-p", split.pid) as symtop:
            tids = sorted(map(int, os.listdir(f"/proc/{symtop.pid}/task")))
            readers = [t for t in tids if "reader" in open(f"/proc/{t}/comm").read()]
            assert [os.sched_getaffinity(tid) for tid in readers] == [{1}, {0}]
            symtop.finish()


def test_a_reader_that_cannot_start_is_an_error_and_launches_nothing(tmp_path):
    command = [SYMTOP, "record", "--threads=0/8000", "-o", "x.json", "--", "touch", "ran"]
    assert "cannot run on CPU 8000" in run(command, status=1, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_many_starts_and_stops():
    races = os.environ.get("SYMTOP_SANITIZE") == "thread"
    kinds = [["--scope", "task"], ["--scope", "thread"], [], ["--wall"], ["--overwrite"]]
    with running([workload("churn"), 600, 1]) as churn:
        for i in range(200 if races else 10):
            options = ["--threads", *kinds[i % len(kinds)], "--duration", "20ms", "-p", churn.pid]
            output = run([SYMTOP, "record", *options, "-K", "-o", "-", "--format", "json"]).stdout
            assert len(json.loads(output)["readers"]) == CPUS


@pytest.mark.parametrize("mode", [[], ["--wall"]])
def test_readers_dumps_pauses_and_the_screen_at_once(tmp_path, mode):
    options = ["--threads", "--switch-output=200ms", "-o", "x.data", "-o", "x.json", "-d", 0.05]
    command = [SYMTOP, *options, *mode, "--", workload("churn"), 600, 2]
    with terminal(command, 120, cwd=tmp_path) as screen:
        screen.wait_for("accept_loop")
        for view in "23451":
            screen.press(view, "f")
            screen.wait_for("PAUSED")
            os.kill(screen.pid(), signal.SIGUSR2)
            screen.press("f")
            screen.wait_gone("PAUSED")
        screen.press("q")
        assert screen.status() == 0, screen.text()
    assert len(list(tmp_path.glob("x.*.data"))) > 2
