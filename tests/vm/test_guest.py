"""Judges what tests/vm/init recorded. Emulated time is rough, so the bounds are wide."""

import os

import pytest
from harness.background import printed_shares, relative_shares
from harness.guest import MACHINES, run_guest
from harness.programs import SYMTOP, Recording, read_folded, run

ARCHES = os.environ.get("SYMTOP_VM_ARCHES", " ".join(MACHINES)).split()
CHURN = ("accept_loop", "thread_work", "process_work")


@pytest.fixture(scope="module", params=ARCHES)
def results(request):
    return run_guest(request.param)


def stderr_of(results, name, status):
    stderr = (results / f"{name}.stderr").read_text()
    assert int((results / f"{name}.status").read_text()) == status, stderr
    return stderr


def load(results, name):
    return Recording(results / name, stderr_of(results, name, 0))


@pytest.mark.parametrize("name", ["launch-task", "launch-thread", "launch-cpu", "attach", "user"])
def test_new_threads_and_processes_are_followed(results, name):
    profile = load(results, name)
    assert min(relative_shares(profile, *CHURN).values()) > 15
    assert profile.summary["threads"]["started"] >= 4
    assert profile.summary["threads"]["exited"] >= 4
    assert {stack[0] for stack, _ in profile.stacks if "thread_work" in stack} == {"worker"}
    assert {stack[1] for stack, _ in profile.stacks if "main" in stack} <= {"_start", "[truncated]"}


@pytest.mark.parametrize("name", ["deep", "deep-libunwind"])
def test_deep_stacks_are_whole(results, name):
    profile = load(results, name)
    assert profile.count("bottom") > 20
    for stack, _ in profile.stacks:
        if "bottom" in stack:
            assert stack[1] == "_start" and stack.count("descend") == 40 and "compare" in stack


def test_stacks_pass_signals_stubs_and_the_kernel(results):
    profile = load(results, "obstacles")
    assert profile.count("main", "course") >= 0.99 * profile.count("course") > 20
    for stack, _ in profile.stacks:
        # While the kernel sets the registers up for a handler, they belong to no one place.
        if "in_handler" in stack and "do_notify_resume_[k]" not in stack:
            assert "main" in stack and "interrupted" in stack
    in_kill = [stack for stack, _ in profile.stacks if "main" in stack and "interrupted" in stack]
    assert any(frame.endswith("_sys_kill_[k]") for stack in in_kill for frame in stack)
    assert profile.summary["truncated"] <= 0.02 * profile.summary["samples"]


def test_every_instruction_unwinds_to_the_root_by_both_unwinders(results):
    stderr_of(results, "steps", 0)
    *lines, totals = (results / "steps.txt").read_text().splitlines()
    stacks = [line.split(";") for line in lines]
    assert " differ 0 " in totals
    for stack in stacks:
        assert stack[0] == "_start" and "main" in stack
        assert "in_handler" not in stack or "interrupted" in stack
    assert {"leaf", "in_handler", "reads_clock", "strlen@plt"} <= {stack[-1] for stack in stacks}


def test_a_recording_reads_the_same_in_the_guest_and_on_the_host(results, tmp_path):
    live = load(results, "deep")
    assert sorted(load(results, "replay").stacks) == sorted(live.stacks)
    run([SYMTOP, "report", "-i", results / "deep.data", "-o", tmp_path / "host.folded"])
    assert sum(count for _, count in read_folded(tmp_path / "host.folded")) == live.count()


def test_waiting_time_counts(results):
    profile = load(results, "wall")
    for function, truth in printed_shares(profile.stderr).items():
        assert profile.percent(function) == pytest.approx(truth, abs=15)


def test_the_default_event_is_the_best_that_the_machine_has(results):
    """QEMU emulates a cycle counter on arm64 only."""
    profile = load(results, "default-event")
    assert profile.summary["event"] == ("cycles" if "arm64" in results.parts else "cpu-clock")
    assert profile.count("main", "sixty") > profile.count("main", "ten") > 0


@pytest.mark.parametrize(
    "layout, cpus",
    [("cpu", "0 1 2 3 4 6 7"), ("package", "0-3 4,6-7"), ("3", "0-2 3-4 6-7")],
)
def test_readers_share_out_the_online_cpus(results, layout, cpus):
    summary = load(results, f"readers-{layout}").summary
    readers = summary["readers"]
    assert [reader["cpus"] for reader in readers] == cpus.split()
    assert all(reader["samples"] for reader in readers)
    assert sum(reader["samples"] for reader in readers) == summary["samples"]


def test_an_offline_cpu_is_refused(results):
    assert "online" in stderr_of(results, "offline", 2)


@pytest.mark.parametrize("name", ["last", "overwrite"])
def test_the_flight_recorder_holds_only_the_end(results, name):
    profile = load(results, name)
    assert profile.count("first") == 0 and profile.count("third") > 10


def test_a_dump_takes_its_samples_with_it(results):
    stderr_of(results, "dump", 0)
    asked, final = (Recording(path) for path in sorted(results.glob("dump.*.json")))
    assert asked.count("sixty") > 10 and asked.count("third") == 0
    assert final.count("third") > 10 and final.count("sixty") == 0


def test_debians_paranoia_gets_a_message_with_the_way_out(results):
    """The case "user" runs after taking that way."""
    stderr = stderr_of(results, "paranoid", 1)
    assert "perf_event_paranoid is 3" in stderr and "kernel.perf_event_paranoid=2" in stderr
