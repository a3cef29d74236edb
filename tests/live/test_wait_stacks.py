"""--wall: the stacks of threads that are already asleep."""

import subprocess

import pytest
from harness.background import printed_shares, process_status, threads
from harness.programs import AS_NOBODY, record, running, wait_until, workload

FRAME_POINTERS = "-fno-omit-frame-pointer"


@pytest.mark.parametrize("flags", [[], [FRAME_POINTERS]], ids=["plain", "frame-pointers"])
@pytest.mark.parametrize("prefix, points", [([], 2), (AS_NOBODY, 5)], ids=["root", "user"])
def test_short_and_long_waits_get_their_shares(root, flags, prefix, points):
    profile = record("--wall", "--", workload("two_waits", *flags), 4, prefix=prefix)
    # On a busy machine, the time in the run queue is large and has few stacks.
    stackless = profile.percent("[truncated]")
    print(
        f"{100 - stackless:.1f}% whole",
        {f: (t, profile.percent(f)) for f, t in printed_shares(profile.stderr).items()},
    )
    assert profile.count("[truncated]", "wait_for") == 0
    assert profile.count("main", "[blocked]") > 0.95 * profile.count("[blocked]")
    for function, truth in printed_shares(profile.stderr).items():
        assert profile.percent(function) == pytest.approx(truth, abs=points + stackless), function


@pytest.mark.parametrize("options", [[], ["--no-bpf"]], ids=["bpf", "no-bpf"])
def test_old_frame_records_are_not_taken_for_callers(root, options):
    with running([workload("stale_frames", FRAME_POINTERS)], stdout=subprocess.PIPE) as sleeper:
        assert [sleeper.stdout.readline() for _ in range(3)] == ["ready\n"] * 3
        wait_until(
            lambda: all(process_status(tid)[0] == "S" for tid in threads(sleeper.pid)), "the sleep"
        )
        profile = record("--wall", *options, "-p", sleeper.pid, "--duration", 0.5)
    assert profile.count("returned") == 0
    assert profile.percent("calls_fixed_by_pointer", "fixed_frame") > 20
    assert profile.percent("calls_varying", "varying_frame") > 20
    # Only the register itself tells the true record of the third from the old ones.
    assert profile.percent("[truncated]", "varying_frame") == pytest.approx(
        25 if options else 0, abs=10
    )
