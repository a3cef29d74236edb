"""Whom symtop samples, and attaching to a target that will not hold still."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness.background import children, let_run, recording, ring_bytes, threads
from harness.programs import (
    AS_NOBODY,
    SANITIZED,
    SYMTOP,
    public_folder,
    record,
    run,
    running,
    wait_until,
    workload,
)

SCOPES = ["task", "thread", "cpu"]


def names(profile):
    return {stack[0] for stack, _ in profile.stacks}


def renamed(program, name):
    return shutil.copy(workload(program), public_folder() / name)


def started(process, name):
    wait_until(lambda: Path(f"/proc/{process.pid}/comm").read_text() == f"{name}\n", name)


@pytest.mark.parametrize("scope", SCOPES)
def test_every_attach_to_a_forking_server_succeeds(root, scope):
    samples = seconds = workers = 0
    with running([workload("churn"), 300, 1]) as churn:
        for _ in range(10 if SANITIZED else 100):
            options = ["--scope", scope, "-p", churn.pid, "--duration", "30ms", "-F", 4000]
            output = run([SYMTOP, "record", *options, "-K", "-o", "-", "--format", "json"]).stdout
            summary = json.loads(output)
            assert 1 <= summary["threads"]["live"] <= 2
            samples += summary["all_samples"]
            seconds += summary["duration_s"]
            workers += summary["threads"]["started"]
    # One of its threads runs at a time, but for the moments in which a worker is torn down.
    assert 0.2 < samples / 4000 / seconds < 1.1
    assert workers > 50


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("attempt", range(3))
def test_threads_born_during_the_attach_count_once(root, scope, attempt):
    with running([workload("swarm")], stdin=subprocess.PIPE) as swarm:
        wait_until(lambda: len(threads(swarm.pid)) > 16, "the relays")
        with recording("--scope", scope, "-p", swarm.pid, "--sort", "tid,symbol") as symtop:
            swarm.stdin.close()
            symtop.finish(stop=None)
    rows = symtop.recording().summary["rows"]
    finishers = [row["total_samples"] for row in rows if row["name"] == "finish"]
    assert len(finishers) == 16
    assert min(finishers) >= 20
    assert max(finishers) <= 64


@pytest.mark.parametrize("scope", SCOPES)
def test_existing_descendants_are_taken_in_and_bystanders_are_not(root, scope):
    script = f"sh -c '{workload('split')} 60; :' & wait"
    with running(["sh", "-c", script]) as shell, running([workload("deep"), 60]):
        wait_until(lambda: any(children(pid) for pid in children(shell.pid)), "the grandchild")
        profile = record("--scope", scope, "-p", shell.pid, "--duration", 0.4)
    assert profile.summary["processes"] == 3
    assert profile.percent("main", "sixty") > 30
    assert "deep" not in names(profile)


def test_the_machine_names_a_process_that_spawns_while_it_is_being_attached(root):
    with running([workload("churn"), 60, 0.05]) as churn:
        started(churn, "churn")
        for _ in range(10):
            stacks = record("-a", "--duration", 0.15).stacks
            ours = [(stack, n) for stack, n in stacks if stack[0] in ("churn", "worker", "")]
            unknown = sum(n for stack, n in ours if "[unknown]" in stack or not stack[0])
            assert unknown < 0.1 * sum(n for _, n in ours)


def test_a_server_and_its_workers_are_one_target_by_name():
    name = f"server-{os.getpid()}"
    with running([shutil.copy("/bin/sh", public_folder() / name), "-c", "(sleep 60; :); :"]) as sh:
        wait_until(lambda: children(sh.pid), "the worker")
        table = run([SYMTOP, "--stdio", "-p", name, "--duration", 0.1]).stdout
    assert table.startswith(f"# {name} ({sh.pid})   ")


def test_several_processes_by_pid_and_by_name():
    name = f"a-long-program-name-{os.getpid()}"
    with running([renamed("split", name), 60]) as split, running([workload("deep"), 60]) as deep:
        started(split, name[:15])
        for target in (
            f"{name}, {deep.pid}",
            f"{deep.pid},{name.upper()},",
            f"{split.pid}\n{deep.pid}",
        ):
            assert names(record("-p", target, "--duration", 0.2)) == {name[:15], "deep"}


@pytest.mark.parametrize("scope", ["auto", *SCOPES])
def test_a_single_thread(root, scope):
    with running([workload("lives"), "pair"]) as pair:
        wait_until(lambda: len(threads(pair.pid)) == 2, "the second thread")
        second = next(tid for tid in threads(pair.pid) if tid != pair.pid)
        profile = record("--scope", scope, "-t", second, "--duration", 0.3)
    assert names(profile) == {"second"}
    assert profile.summary["threads"]["live"] == 1
    assert profile.percent("forever", "start_thread") > 99


@pytest.mark.parametrize("scope", SCOPES)
def test_no_inherit_leaves_new_threads_out(root, scope):
    profile = record("--scope", scope, "--no-inherit", "--", workload("churn"), 0.5)
    assert profile.percent("accept_loop") > 90
    assert profile.count("thread_work") == profile.count("process_work") == 0
    assert profile.summary["threads"]["started"] == 0


@pytest.mark.parametrize("scope", ["task", "cpu"])
def test_a_user_with_processes_that_start_later(root, scope):
    user = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]
    with running([*user, workload("split"), 60]) as split, running([workload("phases"), 60]):
        started(split, "split")
        with recording("-u", 54321, "--scope", scope) as symtop:
            with running([*user, workload("deep"), 60]) as deep:
                let_run(deep.pid, 1.3 if scope == "task" else 0.2)
            symtop.finish()
    assert names(symtop.recording()) - {"setpriv"} == {"split", "deep"}


def test_without_a_target_an_ordinary_user_gets_their_own_processes(root):
    user = ["setpriv", "--reuid=54322", "--regid=54322", "--clear-groups"]
    with running([*user, workload("split"), 60]) as split, running([workload("deep"), 60]):
        started(split, "split")
        profile = record("--duration", 0.3, prefix=user)
    assert "recording all processes of user 54322" in profile.stderr
    assert names(profile) == {"split"}


@pytest.mark.parametrize("options", [[], ["-a"]])
def test_the_whole_machine(root, options):
    with running([workload("split"), 60]) as split:
        let_run(split.pid, 0.01)
        with recording(*options, "--comms", "split,deep") as symtop:
            run([workload("deep"), 0.3])
            symtop.finish()
    profile = symtop.recording()
    assert "recording the whole machine" in profile.stderr
    assert profile.count("main", "sixty") > 20 and profile.count("main", "bottom") > 20


def test_chosen_cpus(root):
    if os.cpu_count() < 2:
        pytest.skip("needs two CPUs")
    with running(["taskset", "-c", 0, workload("split"), 60]) as split:
        with running(["taskset", "-c", 1, workload("deep"), 60]) as deep:
            started(split, "split")
            started(deep, "deep")
            profile = record("-C", 1, "--duration", 0.3, "--comms", "split,deep")
    assert names(profile) == {"deep"}
    assert profile.summary["readers"][0]["cpus"] == "1"


def test_a_cgroup_with_a_process_that_is_moved_in(cgroup):
    with running([workload("split"), 60]) as split, running([workload("deep"), 60]) as deep:
        with running([workload("phases"), 60]):
            (cgroup / "cgroup.procs").write_text(str(split.pid))
            with recording("-G", f"/{cgroup.name}") as symtop:
                (cgroup / "cgroup.procs").write_text(str(deep.pid))
                let_run(deep.pid, 0.2)
                symtop.finish()
    profile = symtop.recording()
    assert names(profile) == {"split", "deep"}
    assert profile.count("main", "bottom") > 100


def test_a_command_beside_a_target_only_sets_the_length():
    with running([workload("split"), 60]) as split:
        profile = record("-p", split.pid, "--", "sleep", 0.3)
        assert split.poll() is None
    assert names(profile) == {"split"}
    assert profile.summary["duration_s"] >= 0.3


def test_many_threads_need_no_more_rings_nor_a_high_soft_limit():
    rings = {}
    for idle in (0, 1000):
        with running([workload("churn"), 60, 20, idle]) as churn:
            wait_until(lambda: len(threads(churn.pid)) > idle, "the idle threads")
            limit = ["prlimit", "--nofile=256:"]
            with recording("--scope", "task", "-p", churn.pid, prefix=limit) as symtop:
                rings[idle] = ring_bytes(symtop.pid)
                symtop.finish()
    assert rings[1000] == rings[0] > 0
    assert symtop.recording().summary["threads"]["live"] > 1000


def test_past_the_hard_descriptor_limit_the_message_names_it(root):
    limit = [*AS_NOBODY, "prlimit", "--nofile=200"]
    with running([*AS_NOBODY, workload("churn"), 60, 20, 300]) as churn:
        wait_until(lambda: len(threads(churn.pid)) > 300, "the idle threads")
        with pytest.raises(AssertionError, match="status 1: .*limit of 200 open files.*ulimit -Hn"):
            record("-p", churn.pid, prefix=limit)
        assert record("-p", churn.pid, "--duration", 0.2, prefix=limit[-2:]).count() > 0


def test_counters_close_once_a_thread_and_its_descendants_are_gone():
    with running([workload("split"), 60]) as stays, running([workload("deep"), 60]) as goes:
        with recording("--scope", "task", "-p", f"{stays.pid},{goes.pid}") as symtop:
            listing = ["find", f"/proc/{symtop.pid}/fd", "-lname", "*perf_event*"]
            before = len(run(listing, status=None).stdout)
            goes.send_signal(signal.SIGKILL)
            wait_until(lambda: len(run(listing, status=None).stdout) < before, "a sweep")
            symtop.finish()
    counters = symtop.recording().summary["counters"]
    assert counters == {"opened": 2 * os.cpu_count(), "closed": os.cpu_count()}
