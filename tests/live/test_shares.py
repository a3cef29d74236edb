"""The numbers are true: shares against what the workloads measure of themselves."""

import collections
import os
import re
import sys

import pytest
from harness.background import printed_shares, recording, relative_shares
from harness.programs import AS_NOBODY, SYMTOP, record, run, running, wait_until, workload

CHURN = ("accept_loop", "thread_work", "process_work")


@pytest.mark.parametrize("scope", ["task", "thread", "cpu"])
def test_split_matches_its_own_account(root, scope):
    profile = record("--scope", scope, "--", workload("split"), 2)
    assert profile.summary["scope"] == scope
    for function, truth in printed_shares(profile.stderr).items():
        assert profile.percent(function) == pytest.approx(truth, abs=1.5)
    assert [row["name"] for row in profile.summary["functions"][:3]] == ["sixty", "thirty", "ten"]


def test_a_launched_command_is_sampled_from_its_exec(root):
    profile = record("-F", 10000, "--", workload("split"), 0.1)
    assert {stack[0] for stack, _ in profile.stacks} == {"split"}
    assert not any(row["object"] == "symtop" for row in profile.summary["functions"])


@pytest.mark.parametrize("scope", ["task", "thread", "cpu"])
def test_attached_churn_is_three_thirds(root, scope):
    with running([workload("churn"), 60]) as churn:
        profile = record("--scope", scope, "-p", churn.pid, "--duration", 3)
    for function in CHURN:
        assert profile.percent(function) == pytest.approx(100 / 3, abs=3)
    assert all(stack[0] == "worker" for stack, _ in profile.stacks if "thread_work" in stack)


def test_thread_scope_opens_and_closes_counters_in_step():
    with running([workload("churn"), 60, 2]) as churn:
        with recording("--scope", "thread", "-p", churn.pid) as symtop:
            counts = []

            def has_seen_many_workers():
                counts.append(len(os.listdir(f"/proc/{symtop.pid}/fd")))
                return len(counts) > 150

            wait_until(has_seen_many_workers, "workers")
            symtop.finish()
    summary = symtop.recording().summary
    threads, counters, cpus = summary["threads"], summary["counters"], os.cpu_count()
    assert threads["started"] > 50
    assert counters["opened"] - counters["closed"] <= threads["live"] * cpus
    assert 0.8 * threads["started"] <= counters["opened"] / cpus <= threads["started"] + 3
    assert min(counts[-30:]) <= min(counts[:30]) + 4 * cpus


def test_workers_shorter_than_a_period_count_truly(root):
    profile = record("--", workload("churn"), 3, 0.3)
    truth = printed_shares(profile.stderr)
    for function, share in relative_shares(profile, *CHURN).items():
        assert share == pytest.approx(truth[function], abs=5)


@pytest.mark.parametrize("scope", ["task", "thread"])
def test_other_scopes_own_up_to_what_they_miss(root, scope):
    profile = record("--scope", scope, "--", workload("churn"), 1, 0.3)
    summary = profile.summary
    assert summary["unsampled_s"] > 0.3 * summary["counted_s"]
    sampled = summary["samples"] / 999
    assert sampled + summary["unsampled_s"] == pytest.approx(summary["counted_s"], rel=0.1)
    assert re.search(r"went unsampled.*--scope cpu", profile.stderr)


def test_an_ordinary_user_gets_whole_stacks_in_the_workers(root):
    with running([*AS_NOBODY, workload("churn"), 60]) as churn:
        wait_until(lambda: "churn" in os.readlink(f"/proc/{churn.pid}/exe"), "the exec")
        profile = record("-p", churn.pid, "--duration", 1, prefix=AS_NOBODY)
    assert profile.summary["scope"] == "task"
    assert "time in the kernel is not sampled" in profile.stderr
    assert profile.count("thread_work", "start_thread") == profile.count("thread_work") > 50
    assert profile.count("process_work", "main") == profile.count("process_work") > 50
    assert profile.count("[truncated]") <= 0.01 * profile.count()


@pytest.mark.parametrize(
    "options, per_second", [(["-F", 200], 200), (["-F", " 4000 "], 4000), (["-c", 2000000], 500)]
)
def test_the_rate_is_the_one_asked_for(root, options, per_second):
    profile = record("-e", "cpu-clock", *options, "--", workload("lives"), "orphaned-thread")
    assert profile.count("after") == pytest.approx(0.3 * per_second, rel=0.2)


def test_call_graph_none_gives_leaves_only():
    profile = record("--call-graph", "none", "--", workload("split"), 0.3)
    assert {len(stack) for stack, _ in profile.stacks} == {2}
    assert profile.percent("sixty") > 40


def test_a_small_stack_copy_is_marked_and_explained():
    profile = record("--call-graph", "dwarf,1k", "--", workload("deep"), 0.3, 200)
    assert profile.count("[truncated]", "bottom") == profile.count("bottom") > 0
    assert profile.summary["truncated"] == profile.count("[truncated]")
    assert re.search(r"stacks are cut.*--call-graph", profile.stderr)


def test_a_threads_first_instants_are_no_cut_stack(root):
    profile = record("-F", 4000, "--", workload("churn"), 2, 0.02)
    first_instants = [stack for stack, _ in profile.stacks if "clone3" in stack[1:3]]
    assert any(stack[2:3] and stack[2].startswith("ret_from_fork") for stack in first_instants)
    assert not any(stack[1] == "[truncated]" for stack in first_instants)


def test_records_that_wrap_around_a_small_ring_are_whole():
    profile = record("-m", "128K", "-F", 200, "--", workload("deep"), 1, 50)
    whole = [n for stack, n in profile.stacks if stack.count("descend") == 50 and "main" in stack]
    assert sum(whole) > 0.95 * profile.count() > 20


PYTHON_LOAD = """
import json, re
for _ in range(60):
    words = {str(i): [i, i * 0.5] for i in range(10000)}
    re.findall(r"\\d+", json.dumps(json.loads(json.dumps(words))))
"""


def test_a_real_program_agrees_with_perf(root, need, tmp_path):
    """Both watch the same run, so only sampling noise separates them."""
    perf = [need("perf"), "record", "-q", "-e", "cpu-clock", "-F", 3001, "-o", tmp_path / "data"]
    python = [sys.executable, "-c", PYTHON_LOAD]
    profile = record(
        "-F", 4000, "--frames", "native", "--comms", "python3", "--", *perf, "--", *python
    )
    report = ["perf", "report", "-i", tmp_path / "data", "--stdio", "-q", "--sort", "dso,sym"]
    theirs = collections.Counter()
    for share, name in re.findall(r"([\d.]+)%\s+\S+\s+\[.\] (\w+)", run(report).stdout):
        if not name.startswith("0x"):
            theirs[name] += float(share)
    ours = {row["name"]: row["self_pct"] for row in profile.summary["functions"]}
    common = [name for name, _ in theirs.most_common(10) if name in ours]
    assert len(common) >= 8
    for name in common:
        assert ours[name] == pytest.approx(theirs[name], abs=1.5), name


def test_stdio_prints_a_table_at_each_refresh():
    output = run([SYMTOP, "-d", 0.3, "-E", 2, "-n", "--", workload("split"), 1]).stdout
    tables = output.strip().split("\n\n")
    assert len(tables) >= 3
    rows = [line for line in tables[-1].splitlines() if not line.startswith("#")]
    assert [row.split()[-1] for row in rows] == ["sixty", "thirty"]
    assert "\x1b" not in output
