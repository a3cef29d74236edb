"""Real servers under load, attached at their first process."""

import os
import signal

import pytest
from harness import servers
from harness.background import children, process_status, recording
from harness.programs import run, running, wait_until


@pytest.mark.parametrize("scope", ["auto", "task"])
def test_nginx_workers_show_before_and_after_a_reload(root, need, scope):
    with servers.nginx(need("nginx")) as (master, port):

        def workers_other_than(old):
            now = set(children(master.pid))
            return len(now) == 2 and not now & old and now

        def load(workers):
            with running([need("wrk"), "-t1", "-c32", "-d20", f"http://127.0.0.1:{port}/"]):
                goal = used(workers) + 0.3
                wait_until(lambda: used(workers) > goal, "load on the workers")

        first = wait_until(lambda: workers_other_than(set()), "the workers")
        with recording("--scope", scope, "-p", master.pid, "--sort", "pid,symbol") as symtop:
            load(first)
            master.send_signal(signal.SIGHUP)
            second = wait_until(lambda: workers_other_than(first), "the new workers")
            load(second)
            symtop.finish()
    summary = symtop.recording().summary
    serving = [row for row in summary["rows"] if row["name"] == "ngx_http_core_run_phases"]
    for workers in (first, second):
        assert sum(row["total_samples"] for row in serving if row["pid"] in workers) > 30
    assert summary["threads"] == {"live": 3, "started": 2, "exited": 2}


def used(pids, with_reaped=False):
    """The kernel's account of the processes' CPU time."""
    fields = slice(11, 15 if with_reaped else 13)
    ticks = sum(int(field) for pid in pids for field in process_status(pid)[fields])
    return ticks / os.sysconf("SC_CLK_TCK")


def test_postgres_family_adds_up_to_the_kernels_account(root, need):
    need("pgbench")
    with servers.postgres() as (postmaster, port):

        def family_time():
            wait_until(lambda: len(children(postmaster.pid)) <= 4, "the backends to end")
            return used([postmaster.pid, *children(postmaster.pid)], with_reaped=True)

        with recording("-p", postmaster.pid) as symtop:
            before = family_time()
            client = ["-h", "127.0.0.1", "-p", port, "-U", "postgres", "postgres"]
            run([servers.postgres_programs() / "pgbench", "-C", "-S", "-c", 2, "-T", 3, *client])
            truth = family_time() - before
            symtop.finish()
    profile = symtop.recording()
    print(f"sampled {profile.count() / 999:.2f} s of {truth:.2f} s")
    assert profile.count() / 999 == pytest.approx(truth, rel=0.1)
    assert profile.summary["threads"]["started"] > 100
    assert profile.percent("PostgresMain") > 30
