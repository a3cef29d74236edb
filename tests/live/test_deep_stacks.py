"""Stacks deeper than the kernel's copy."""

import os
import re

import pytest
from harness.background import children, let_run, recording, writes_from_bpf
from harness.programs import AS_NOBODY, record, running, wait_until, workload

pytestmark = pytest.mark.races

IN_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc"]


def whole_depths(profile):
    """How often `descend` is in each whole stack of `bottom`."""
    stacks = [stack for stack, _ in profile.stacks if "bottom" in stack]
    return {stack.count("descend") for stack in stacks if "[truncated]" not in stack}


@pytest.mark.parametrize(
    "prefix, scope", [([], "cpu"), ([], "task"), (IN_PID_NAMESPACE, "cpu")], ids=str
)
def test_with_privilege_they_are_whole(root, prefix, scope):
    profile = record("--scope", scope, "--", workload("deep"), 2, 1200, prefix=prefix)
    assert profile.percent("_start", "main") > 90
    assert whole_depths(profile) == {1200}
    assert "larger-stack-copies" not in str(profile.summary["notices"])


def test_a_thread_is_copied_only_as_far_as_its_stack_goes(root):
    profile = record("--scope", "task", "--", workload("deep"), 1, 600)
    each = sum(reader["bytes"] for reader in profile.summary["readers"]) / profile.count()
    assert 600 * 80 < each < 600 * 96 + 12000


def test_past_the_limit_they_are_cut_and_it_says_so(root):
    profile = record("--", workload("deep"), 0.5, 3800)
    assert not whole_depths(profile)
    assert "deeper than the 256 KB" in profile.stderr


def test_the_cost_is_bounded_and_it_says_so(root):
    profile = record("--scope", "task", "-F", 10000, "--", workload("deep"), 0.5, 2400)
    assert whole_depths(profile) == {2400}
    assert "250 MB a second" in profile.stderr
    copied = profile.count("_start", "bottom") * (2400 * 80 - 32768)
    assert copied < 250e6 * (profile.summary["duration_s"] + 0.02) * os.cpu_count()


def test_a_size_that_was_chosen_holds(root):
    profile = record("--call-graph", "dwarf,32768", "--", workload("deep"), 0.4, 600)
    assert profile.count("bottom") and not whole_depths(profile)


@pytest.mark.parametrize(
    "prefix, options",
    [
        (AS_NOBODY, ["--scope", "task"]),
        (AS_NOBODY, ["--scope", "thread"]),
        ([], ["--scope", "cpu", "--no-bpf"]),
    ],
    ids=["task", "thread", "cpu"],
)
def test_otherwise_the_kernels_copy_grows_and_no_time_is_lost_or_doubled(root, prefix, options):
    deep = workload("deep")
    script = f"{deep} 0.7 600 & {deep} 0.3 600; {deep} 0.4 600; wait; times >&2"
    profile = record(*options, "--", "sh", "-c", script, prefix=prefix)
    assert "each sample copies 65528 bytes" in profile.stderr
    assert whole_depths(profile) == {600}
    assert profile.percent("_start", "main") > 75
    used = sum(map(float, re.findall(r"0m([\d.]+)s", profile.stderr)))
    summary = profile.summary
    assert (summary["samples"] + summary["lost"]) / 1000 == pytest.approx(used, rel=0.15)


def test_a_shallow_target_loads_no_copier(root):
    with running([workload("deep"), 60]) as deep, recording("-p", deep.pid) as symtop:
        let_run(deep.pid, 0.3)
        assert not writes_from_bpf(symtop.pid)
        symtop.finish()


def test_at_a_high_rate_copies_shrink_until_a_stack_needs_more(root):
    deep = workload("deep")
    with running(["sh", "-c", f"{deep} 2.5 10; {deep} 0.6 120; :"]) as shell:
        (shallow,) = wait_until(lambda: children(shell.pid), "the first program")
        let_run(shallow, 0.05)
        with recording("--scope", "cpu", "-F", 4000, "-p", shell.pid) as symtop:
            symtop.finish(stop=None)
    profile = symtop.recording()
    summary = profile.summary
    assert whole_depths(profile) == {10, 120}
    assert profile.percent("_start", "main") > 90
    assert summary["samples"] + summary["lost"] < 4000 * summary["duration_s"] * 1.02
    assert summary["samples"] > 4000 * summary["duration_s"] * 0.8
    assert sum(reader["bytes"] for reader in summary["readers"]) / summary["samples"] < 13000
