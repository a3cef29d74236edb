"""Processes that end, exec and change identity in unusual ways."""

import os
import shutil
import signal
import subprocess

import pytest
from harness.background import children, let_run, process_status, recording
from harness.programs import AS_NOBODY, public_folder, record, run, running, wait_until, workload

pytestmark = pytest.mark.races

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


@pytest.fixture(params=["task", "thread", "cpu"])
def scope(request, root):
    return ["--scope", request.param]


def about(milliseconds):
    return pytest.approx(milliseconds, rel=0.25)


def test_the_main_thread_exits_after_the_start(scope):
    profile = record(*scope, "--", workload("lives"), "orphaned-thread")
    assert profile.count("after", "start_thread") == about(300)


def test_the_main_thread_exited_before_the_attach(scope):
    with running([workload("lives"), "orphaned-thread"], **PIPES) as target:
        wait_until(lambda: process_status(target.pid)[0] == "Z", "the main thread's exit")
        with recording(*scope, "-p", target.pid) as symtop:
            target.stdin.close()
            symtop.finish(stop=None)
    assert symtop.recording().count("after", "start_thread") == about(300)
    assert f"({target.pid}) ended" in symtop.stderr()


def test_exec_from_a_second_thread(scope):
    profile = record(*scope, "--", workload("lives"), "exec-from-thread", workload("deep"), 0.3)
    assert profile.count("before") == about(200)
    assert profile.count("main", "bottom") > 50
    assert {stack[0] for stack, _ in profile.stacks if "bottom" in stack} == {"deep"}
    assert profile.summary["threads"]["live"] == 0


def test_vfork(scope):
    profile = record(*scope, "--", workload("lives"), "vfork", workload("deep"), 0.3)
    assert profile.count("main", "bottom") > 50
    assert profile.count("_start", "after") == about(300)


def test_a_daemon_is_followed_past_its_launcher(scope):
    profile = record(*scope, "--", workload("lives"), "daemonise", status=7)
    assert profile.count("after") == about(300)
    assert "following the processes that it left" in profile.stderr


def test_a_pid_that_is_reused_within_the_target(scope):
    command = [workload("lives"), "reuse-pid", workload("deep"), 0.3]
    profile = record(*scope, "--sort", "pid", "--", *command)
    assert {stack[0] for stack, _ in profile.stacks if "before" in stack} == {"lives"}
    assert {stack[0] for stack, _ in profile.stacks if "bottom" in stack} == {"deep"}
    assert profile.count("before") == about(200)
    assert profile.summary["threads"]["started"] == 2


def test_a_pid_that_is_reused_by_a_bystander(scope):
    with running([workload("lives"), "reuse-pid"], **PIPES) as target:
        with recording(*scope, "-p", target.pid) as symtop:
            print(end="g", file=target.stdin, flush=True)
            run([workload("lives"), "take-pid"], input=target.stdout.readline())
            target.stdin.close()
            symtop.finish(stop=None)
    profile = symtop.recording()
    assert profile.count("before") == about(200)
    assert profile.count() - profile.summary["kernel"] < profile.count("before") + 20


def setuid_copy(program, user):
    path = shutil.copy(workload(program), public_folder())
    if os.statvfs(path).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    os.chown(path, user, user)
    os.chmod(path, 0o4755)
    return path


def test_a_setuid_exec_takes_access_away(root):
    command = [workload("lives"), "exec-from-thread", setuid_copy("deep", 54321), 1]
    profile = record("--", *command, prefix=AS_NOBODY)
    assert "no access to deep" in profile.stderr and "as root" in profile.stderr
    assert "exited with status 0" in profile.stderr
    assert profile.count("before") == about(200)
    assert profile.count("bottom") == 0


def test_root_follows_a_setuid_exec(scope):
    profile = record(*scope, "--", "sh", "-c", f"exec {setuid_copy('deep', 54321)} 1")
    assert profile.count("main", "bottom") > 200


def test_a_target_in_another_pid_namespace(scope):
    with running(["unshare", "--pid", "--fork", "--mount-proc", workload("churn"), 60]) as outer:
        inner = wait_until(lambda: children(outer.pid), "the namespace's first process")[0]
        profile = record(*scope, "-p", inner, "--duration", 0.6)
    for function in ("accept_loop", "thread_work", "process_work"):
        assert profile.percent(function) > 15


def test_a_cpu_that_is_offline(scope, tmp_path):
    """The machine's CPUs stay as they are: only symtop is told that one is online."""
    (tmp_path / "online").write_text("0\n")
    hide = f'mount --bind {tmp_path}/online /sys/devices/system/cpu/online && exec "$@"'
    prefix = ["unshare", "--mount", "taskset", "-c", 0, "sh", "-c", hide, "sh"]
    profile = record(*scope, "--", workload("split"), 0.2, prefix=prefix)
    assert profile.summary["readers"][0]["cpus"] == "0"
    assert profile.count("sixty") > 0
    with pytest.raises(AssertionError, match="status 2: .*no CPU that is online"):
        record("-C", 1, prefix=prefix)


def test_a_stopped_target_stays_stopped_and_is_sampled_when_it_goes_on(scope):
    with running([workload("split"), 60]) as split:
        let_run(split.pid, 0.01)
        split.send_signal(signal.SIGSTOP)
        wait_until(lambda: process_status(split.pid)[0] == "T", "the stop")
        assert record(*scope, "-p", split.pid, "--duration", 0.1).summary["samples"] == 0
        assert process_status(split.pid)[0] == "T"
        with recording(*scope, "-p", split.pid) as symtop:
            split.send_signal(signal.SIGCONT)
            let_run(split.pid, 0.2)
            symtop.finish()
    assert symtop.recording().count("main") > 150


def test_a_loss_on_the_side_band_is_repaired_from_procfs(scope):
    with running([workload("lives"), "storm", workload("deep"), 60], **PIPES) as target:
        with recording(*scope, "-p", target.pid) as symtop:
            symtop.process.send_signal(signal.SIGSTOP)
            print(end="g", file=target.stdin, flush=True)
            target.stdout.readline()
            (child,) = children(target.pid)
            let_run(child, 0.05)
            symtop.process.send_signal(signal.SIGCONT)
            symtop.wait_for("read again from procfs")
            let_run(child, 0.2)
            symtop.finish()
    profile = symtop.recording()
    assert profile.count("main", "bottom") > 150
    assert profile.summary["threads"]["live"] == 2
