"""What symtop spares its target and the rest of the machine, and what it says where it cannot."""

import subprocess

import pytest
from harness.background import let_run, recording
from harness.programs import AS_NOBODY, public_symtop, record, running, workload
from harness.terminal import terminal


def ring_bytes_read(profile):
    return sum(reader["bytes"] for reader in profile.summary["readers"])


@pytest.mark.parametrize("options", [[], ["--no-bpf"]])
def test_no_bystanders_stack_is_copied(root, options):
    with running(["sleep", 60]) as idle, running([workload("deep"), 60]) as early:
        with recording("--scope", "cpu", "-p", idle.pid, *options) as symtop:
            with running([workload("deep"), 60]) as late:
                let_run(late.pid, 0.2)
                let_run(early.pid, 0.2)
            symtop.finish()
    assert (ring_bytes_read(symtop.recording()) == 0) == (not options)


def test_children_pass_the_filter_from_their_first_moment(root):
    """Each lives for less time than symtop takes to learn of it."""
    loop = f"for i in $(seq 100); do {workload('split')} 0.005; done 2>/dev/null"
    profile = record("--scope", "cpu", "--", "sh", "-c", loop)
    assert profile.count("main") > 400


@pytest.mark.parametrize("prefix, scope", [([], "task"), (AS_NOBODY, "auto")])
def test_the_screen_says_that_a_switching_target_is_slowed(root, prefix, scope):
    with running([*prefix, workload("pingpong"), 60], stdin=subprocess.DEVNULL) as target:
        command = [*prefix, public_symtop(), "--scope", scope, "-p", target.pid]
        with terminal(command, 240) as pane:
            pane.wait_for(r"symtop slows the target: it switches.*--scope cpu")


def test_a_target_that_seldom_switches_gets_no_such_notice():
    profile = record("--scope", "task", "--", workload("split"), 2.5)
    assert "target-slowed" not in {notice["code"] for notice in profile.summary["notices"]}


def test_high_rates_start_with_smaller_copies_and_keep_deep_stacks_whole(root):
    profile = record("-F", 4000, "--", workload("deep"), 1, 300)
    assert profile.summary["truncated"] < 0.05 * profile.count()
    assert "small-stack-copies" not in {notice["code"] for notice in profile.summary["notices"]}
