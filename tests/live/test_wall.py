"""--wall: time that is spent waiting."""

import collections
import os

import pytest
from harness.background import printed_shares, process_status, threads
from harness.programs import AS_NOBODY, SANITIZED, record, running, wait_until, workload

pytestmark = pytest.mark.races


@pytest.mark.parametrize(
    "prefix, options, tolerance",
    [([], [], 2), ([], ["--scope", "task", "--threads"], 2), (AS_NOBODY, [], 5)],
    ids=["root", "root-task", "user"],
)
def test_waits_matches_its_own_account(root, prefix, options, tolerance):
    profile = record("--wall", *options, "--", workload("waits"), 2, prefix=prefix)
    # Without privilege, time spent preempted has no stack; it all belongs to compute().
    stackless = profile.percent("[truncated]", "[runnable]")
    for function, truth in printed_shares(profile.stderr).items():
        share = profile.percent(function) + (stackless if function == "compute" else 0)
        assert share == pytest.approx(truth, abs=tolerance), function
    assert profile.count("nap", "[blocked]") > 0.95 * profile.count("nap")
    assert profile.count("compute", "[blocked]") < 5
    assert ("snapshots" in profile.stderr) == bool(prefix)


@pytest.mark.parametrize("prefix", [[], AS_NOBODY], ids=["root", "user"])
def test_contention_leads_to_its_call_site_and_times_add_up(root, prefix):
    profile = record("--wall", "--", workload("contend"), 1.5, prefix=prefix)
    heaviest = collections.Counter()
    per_thread = collections.Counter()
    for stack, count in profile.stacks:
        heaviest[tuple(stack[1:])] += count
        per_thread[stack[0]] += count / 999
    leader = heaviest.most_common(1)[0][0]
    assert "take_turn" in leader and leader[-1] == "[blocked]"
    lifetimes = printed_shares(profile.stderr)
    assert len(lifetimes) == 8
    for name, lifetime in lifetimes.items():
        assert per_thread[name] == pytest.approx(lifetime, rel=0.02)


@pytest.mark.parametrize("prefix", [[], AS_NOBODY], ids=["root", "user"])
def test_threads_asleep_at_the_attach_count_as_time_passes(root, prefix):
    with running([*prefix, workload("churn"), 60, 20, 50]) as churn:
        wait_until(lambda: len(threads(churn.pid)) > 50, "the idle threads")
        profile = record("--wall", "-p", churn.pid, "--duration", 0.5, prefix=prefix)
        assert process_status(churn.pid)[0] not in "Tt"
    expected = 50 * profile.summary["duration_s"] * 999
    assert profile.count("idler", "[blocked]") == pytest.approx(expected, rel=0.02)


def test_two_threads_that_switch_very_fast(root):
    profile = record("--wall", "--", workload("pingpong"), 1)
    summary = profile.summary
    assert summary["threads"]["started"] == printed_shares(profile.stderr)["spawned"]
    total = summary["running_s"] + summary["runnable_s"] + summary["blocked_s"]
    # A sanitized symtop falls behind, and so ends late.
    assert total == pytest.approx(2 * summary["duration_s"], rel=0.5 if SANITIZED else 0.1)
    # At this rate the kernel may stop sampling switches. Those waits must be marked, not misplaced.
    ping, pong = profile.percent("ping"), profile.percent("pong")
    assert min(ping, pong) > (5 if SANITIZED else 15)
    assert ping + pong + profile.percent("[truncated]") > 90


def test_a_pause_counts_for_no_thread(root):
    with running(["sleep", 60]) as sleeper:
        profile = record("--wall", "-p", sleeper.pid, "-D", 300, "--duration", 0.6)
    assert profile.summary["blocked_s"] == pytest.approx(profile.summary["sampled_s"], abs=0.01)
    assert profile.summary["sampled_s"] < 0.45


def test_the_whole_machine(root):
    sleeper = os.path.basename(workload("waits"))
    with running([workload("waits"), 60]):
        profile = record("--wall", "-a", "--comms", sleeper, "--duration", 1)
    assert profile.count("nap") / profile.count("await_io") == pytest.approx(
        5 / 3, rel=0.75 if SANITIZED else 0.25
    )
