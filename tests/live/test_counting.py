"""Shares and CPU use stay true with hardware counters, busy kernels and clock-bound targets."""

import os
import re

import pytest
from harness.background import recording
from harness.programs import SANITIZED, SYMTOP, record, run, running, workload

AS_TEXT = ["-o", "-", "--format", "text"]


def codes(profile):
    return {notice["code"] for notice in profile.summary["notices"]}


@pytest.fixture
def pmu():
    if SANITIZED:
        pytest.skip("a sanitizer replaces the same functions")
    library = workload("stand_in_pmu", "-shared", "-fPIC")
    return lambda **settings: {**os.environ, "LD_PRELOAD": str(library), **settings}


def with_file_replaced(stand_in, path):
    return ["unshare", "--mount", "sh", "-c", f'mount --bind "$0" {path} && exec "$@"', stand_in]


def test_with_a_pmu_the_default_is_still_a_clock_and_cpu_use_is_true(root, pmu):
    result = run([SYMTOP, "record", *AS_TEXT, "--", workload("bursty"), 2], env=pmu())
    truth = int(re.search(r"CPU: (\d+)", result.stderr)[1])
    shown = int(re.search(r"CPU (\d+)% +cpu-clock", result.stdout)[1])
    assert shown == pytest.approx(truth, abs=5)


def test_no_time_is_derived_from_cycles(pmu):
    command = [SYMTOP, "record", *AS_TEXT, "-e", "cycles", "--", workload("bursty"), 0.5]
    table = run(command, env=pmu()).stdout
    assert "cycles" in table and "flat_out" in table
    assert not re.search(r"CPU \d", table)


@pytest.mark.parametrize("scope", ["task", "cpu"])
@pytest.mark.parametrize("is_shared", [True, False])
def test_a_multiplexed_counter_is_reported(root, pmu, scope, is_shared):
    environment = pmu(PMU_SHARED="1") if is_shared else pmu()
    options = ["-e", "cpu-clock,cycles", "--scope", scope]
    profile = record(*options, "--", workload("churn"), 0.3, env=environment)
    assert ("multiplexed" in codes(profile)) == is_shared
    if is_shared:
        assert re.search(r"cycles had .* only (4[7-9]|5[0-3])% .*fewer events", profile.stderr)


def test_the_idle_task_counts_under_no_hardware_event(root, pmu):
    if os.stat("/proc/self/ns/pid").st_ino != 0xEFFFFFFC:
        pytest.skip("in a pid namespace, the idle task looks like any task outside")
    options = ["-a", "-e", "cycles", "-c", 1000003, "--", workload("split"), 0.3]
    profile = record(*options, env=pmu(PMU_COUNTS="clock"))
    assert profile.count("sixty")
    assert not [stack for stack, _ in profile.stacks if stack[0] == "[no pid]"]


def test_a_raw_event_opens_on_both_kinds_of_core(root, pmu, tmp_path):
    for kind, name in enumerate(["cpu_core", "cpu_atom"]):
        (tmp_path / name).mkdir()
        (tmp_path / name / "type").write_text(f"{40 + kind}\n")
        cpus = ",".join(map(str, range(kind, max(os.cpu_count(), 2), 2)))
        (tmp_path / name / "cpus").write_text(f"{cpus}\n")
    hybrid = with_file_replaced(tmp_path, "/sys/bus/event_source/devices")
    options = ["-e", "r00c0", "--", workload("faults"), 100]
    profile = record(*options, prefix=hybrid, env=pmu(PMU_HYBRID="1"))
    assert profile.percent("touch_fresh_memory") > 90


def test_the_default_rate_gives_way_to_the_kernels_limit(root, tmp_path):
    (tmp_path / "limit").write_text("500\n")
    limited = with_file_replaced(tmp_path / "limit", "/proc/sys/kernel/perf_event_max_sample_rate")
    profile = record("--", workload("split"), 0.4, prefix=limited)
    assert "rate-lowered" in codes(profile) and "500 Hz" in profile.stderr
    assert profile.summary["weight"] / profile.summary["samples"] == pytest.approx(2e6, rel=0.01)
    asked = [*limited, SYMTOP, "record", "-F", 999, "-o", "-", "--", "true"]
    assert "500 Hz at most" in run(asked, status=2).stderr


@pytest.mark.parametrize("scope", ["cpu", "task"])
def test_a_target_locked_to_the_clock_shows_its_true_shares(root, scope):
    with running([workload("periodic"), 600, 100]) as target:
        options = ["--scope", scope, "--duration", 6, "-p", target.pid]
        with (
            recording("-F", 50, *options) as slow,
            recording("-F", 100, *options) as equal,
            recording("-F", 200, *options) as fast,
        ):
            for symtop in (slow, equal, fast):
                symtop.finish(stop=None)
                assert symtop.recording().percent("draw") == pytest.approx(20, abs=5)


def test_a_round_period_is_kept_with_a_warning():
    profile = record("-c", 10_000_000, "--", workload("split"), 0.1)
    assert "round-period" in codes(profile)
    assert profile.summary["weight"] == profile.summary["samples"] * 10_000_000
