"""Whatever goes wrong ends in a true count of what was lost, or in a clear error."""

import json
import os
import re
import signal
import subprocess

import pytest
from harness.background import children, let_run, process_status, recording
from harness.programs import SANITIZED, SYMTOP, run, running, wait_until, workload
from harness.terminal import terminal


@pytest.mark.parametrize("target_outlives_the_stop", [True, False])
def test_a_stopped_symtop_counts_what_it_lost(target_outlives_the_stop):
    with running([workload("lives"), "orphaned-thread"], stdin=subprocess.PIPE) as target:
        options = ["--scope", "task", "-e", "cpu-clock", "-F", 4000, "-m", "1M", "-p", target.pid]
        with recording(*options) as symtop:
            symtop.process.send_signal(signal.SIGSTOP)
            target.stdin.close()
            if target_outlives_the_stop:
                let_run(target.pid, 0.15)
            else:
                target.wait()
            symtop.process.send_signal(signal.SIGCONT)
            symtop.finish(stop=None)
    summary = symtop.recording().summary
    assert summary["lost"] > 300
    assert summary["samples"] + summary["lost"] == pytest.approx(0.3 * 4000, rel=0.15)
    assert re.search(f"{summary['lost']} samples were lost.*raise -m", symtop.stderr())


def test_a_killed_symtop_leaves_no_command_behind():
    with recording("--", workload("split"), 60) as symtop:
        (command,) = wait_until(lambda: children(symtop.pid), "the command")
        let_run(command, 0.05)
        symtop.process.kill()
        wait_until(lambda: has_ended(command), "the command's end")


def has_ended(pid):
    try:
        return process_status(pid)[0] == "Z"
    except OSError:
        return True


def test_a_pipe_that_nobody_reads_holds_up_neither_the_files_nor_the_exit(tmp_path):
    command = [SYMTOP, "-d", 0.01, "-o", "x.json", "--", workload("deep"), 60]
    with running(command, stdout=subprocess.PIPE, pipesize=4096, cwd=tmp_path) as symtop:
        (deep,) = wait_until(lambda: children(symtop.pid), "the command")
        let_run(deep, 1)
        symtop.terminate()
        assert symtop.wait(20) == 0
    summary = json.loads((tmp_path / "x.json").read_text())
    assert summary["samples"] + summary["lost"] > 900


def test_a_dump_that_cannot_be_written_is_an_error():
    with running([workload("split"), 60]) as split:
        with recording(
            "--switch-output", "-p", split.pid, prefix=["prlimit", "--fsize=600"]
        ) as symtop:
            let_run(split.pid, 0.1)
            symtop.finish(signal.SIGUSR2, status=1)
        assert split.poll() is None
    assert re.search(r"profile\.\d+\.(json|folded): File too large", symtop.stderr())
    assert not list(symtop.folder.glob("*.json*"))


@pytest.fixture
def sabotage():
    if SANITIZED:
        pytest.skip("a sanitizer replaces the same functions")
    library = workload("saboteur", "-shared", "-fPIC")
    return lambda name, call: {"LD_PRELOAD": str(library), "SABOTAGE": f"{name} {call}"}


CALLS = """alloc perf_event_open pthread_create pipe2 eventfd fork poll epoll_ctl
epoll_wait pread rename""".split()


@pytest.mark.parametrize("name", CALLS)
def test_failed_calls(sabotage, tmp_path, name):
    options = ["--threads", "--scope", "thread", "--switch-output", "-o", "x.json", "-o", "x.data"]
    command = [SYMTOP, "record", *options, "--", workload("churn"), 0.05, 5]
    call, failures = 1, 0
    while True:
        environment = {**os.environ, **sabotage(name, call)}
        result = run(command, status=None, cwd=tmp_path, env=environment, timeout=20)
        if "saboteur: struck" not in result.stderr:
            break
        # libdw asserts that it got its tables. symtop has no assertions of its own.
        in_libdw = result.returncode == -signal.SIGABRT and "Unexpected error" in result.stderr
        assert in_libdw or result.returncode in (0, 1), f"call {call}: {result}"
        if result.returncode == 1:
            # libdw ends the program itself, under its whole path.
            assert "symtop: " in result.stderr.splitlines()[-1], result.stderr
        failures += 1
        call += 1 + call // 4
    assert failures and result.returncode == 0
    for summary in tmp_path.glob("x.*.json"):
        assert json.loads(summary.read_text())["version"] == 1


def test_a_reader_that_dies_is_an_error_and_its_samples_are_kept(sabotage, tmp_path):
    command = [SYMTOP, "record", "--threads", "-o", "x.json", "--", workload("split"), 60]
    result = run(command, status=1, cwd=tmp_path, env={**os.environ, **sabotage("epoll_wait", 40)})
    assert re.search(r"the reader of CPU \d+ died", result.stderr)
    assert json.loads((tmp_path / "x.json").read_text())["samples"] > 0


@pytest.mark.parametrize("call", [30, 300, 600, 1000, 1500, 2500])
def test_the_terminal_survives_a_lack_of_memory(sabotage, call):
    command = [SYMTOP, "-d", 0.02, "--", workload("churn"), 60, 1]
    with terminal(command, env=sabotage("alloc", call)) as screen:
        assert screen.status() == 1
        assert screen.is_restored()
        screen.wait_for("symtop: |Out of memory")  # the second is curses' own
