"""symtop's recordings, read back by symtop and by perf."""

import os
import re
import resource
import shutil
import signal
import stat
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import perf_data
from harness.perf_data import perf, perf_counts, perf_tables, records_of, report
from harness.perf_data import agreed_report
from harness.programs import AS_NOBODY, SYMTOP, public_folder, record, run, running
from harness.programs import wait_until, workload

# The names of the kernel functions in the last moments would still be on their way.
USER_CODE = ["-e", "cpu-clock:u"]
VERSION_1 = Path(__file__).with_name("version-1.data")


@pytest.fixture
def data(need):
    need("perf")
    return public_folder() / "run.data"


def assert_same_profile(replayed, live):
    assert sorted(replayed.stacks) == sorted(live.stacks)
    for key in ("event", "scope", "samples", "lost", "truncated", "unnamed", "threads", "counters"):
        assert replayed.summary[key] == live.summary[key], key
    assert replayed.summary["readers"] == live.summary["readers"]
    assert replayed.summary["duration_s"] == pytest.approx(live.summary["duration_s"], abs=0.1)


def perf_total(data, function):
    (rows,) = perf_tables(data, "--children", "-s", "sym")
    return next(float(row[0].rstrip("%")) for row in rows if row[2] == f"[.] {function}")


def perf_thread_counts(data):
    rows = perf_tables(data, "--no-children", "-F", "sample,comm")[0]
    return {name: int(count) for count, name in rows}


def test_deep_stacks_are_small_private_and_the_same_to_perf(data, monkeypatch):
    monkeypatch.setenv("SECRET", "a secret on the stack")
    live = record("-o", data, "--", workload("deep"), 1)
    replayed = agreed_report(data)
    assert_same_profile(replayed, live)
    assert replayed.percent("main", "descend", "bottom") > 90
    main = next(f for f in replayed.summary["functions"] if f["name"] == "main")
    assert perf_total(data, "main") == pytest.approx(main["total_pct"], abs=0.06)
    assert data.stat().st_size / live.summary["samples"] < 600
    assert stat.S_IMODE(data.stat().st_mode) == 0o600
    assert b"a secret" not in data.read_bytes()
    assert str(workload("deep")) in run(perf("buildid-list", "-i", data)).stdout


def test_workers_and_several_events(data):
    live = record("-o", data, "-e", "cpu-clock,page-faults", "--", workload("churn"), 1)
    replayed = agreed_report(data)
    assert_same_profile(replayed, live)
    assert len(perf_counts(data)) == 2
    assert run(perf("evlist", "-i", data)).stdout.split() == [
        event["event"] for event in live.summary["events"]
    ]
    by_name = Counter()
    for stack, count in live.stacks:
        by_name[stack[0]] += count
    assert perf_thread_counts(data) == by_name


@pytest.mark.parametrize("flags", [["-no-pie"], ["-static"], ["-Wl,--build-id=none"]], ids=str)
def test_other_ways_to_link(data, flags):
    record("-o", data, "--", workload("split", *flags), 0.3)
    assert agreed_report(data).count("main", "sixty")


def test_an_ordinary_user_records(root, data):
    live = record("-o", data, "--", workload("split"), 0.3, prefix=AS_NOBODY)
    os.chown(data, 0, 0)  # perf opens no one else's file
    assert_same_profile(agreed_report(data), live)


def test_saved_from_the_history(data):
    live = record("-o", data, "-e", "cpu-clock,page-faults", "--", workload("churn"), 0.5)
    saved = data.with_name("saved.data")
    report(data, "-o", saved)
    assert_same_profile(agreed_report(saved), live)
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert perf_counts(saved) == perf_counts(data)


def test_perf_follows_ids_that_are_used_again(data):
    """More threads than the writer remembers, whose ids go from one program to another."""
    programs = [(workload("split"), "sixty"), (workload("deep"), "bottom")]
    offsets = [
        int(re.search(rf"(\w+) t {name}\n", run(["nm", path]).stdout)[1], 16)
        for path, name in programs
    ]
    # Above any real pid, or perf would look for the files in that process's mount namespace.
    first_pid = 5_000_000
    records, time = [perf_data.pipe_head()], 0
    for turn in range(6):
        pid, which = first_pid + turn % 3, turn % 2
        time += 10**10
        records.append(perf_data.fork(pid, pid, time))
        records.append(perf_data.comm(pid, time, f"turn {turn}", perf_data.COMM_EXEC))
        records.append(perf_data.mapping(pid, time, 0x400000, programs[which][0]))
        others = [*range(100, 70_100)] if turn == 3 else [20, 21, first_pid + (turn + 1) % 3]
        for tid in [*others, pid, others[0]]:
            time += 1
            records.append(perf_data.fork(pid, tid, time) if tid != pid else b"")
            records.append(perf_data.sample(pid, time, [0x400000 + offsets[which]], tid=tid))
    data.with_name("made.data").write_bytes(b"".join(records))
    report(data.with_name("made.data"), "-o", data)
    replayed = agreed_report(data)
    assert replayed.count("sixty") == 15 and replayed.count("bottom") == 70_012
    assert perf_thread_counts(data) == {stack[0]: count for stack, count in replayed.stacks}


def test_the_pipe_layout(data):
    with data.open("wb") as out:
        command = [SYMTOP, "record", "-o", "-", "--format", "perf", "--", workload("split"), "0.3"]
        subprocess.run(command, stdout=out, check=True)
    assert struct.unpack_from("8sQ", data.read_bytes()) == (b"PERFILE2", 16)
    replayed = agreed_report(data)
    assert replayed.count("main", "sixty") and "cut short" not in replayed.stderr


def test_jit_names_outlive_their_map(data):
    live = record("-o", data, "--", workload("copied_code"), 0.3)
    jit_map = Path(re.search(r"/tmp/perf-\d+\.map", live.stderr)[0])
    try:
        agreed_report(data)
    finally:
        jit_map.unlink()
    assert_same_profile(report(data), live)
    assert live.percent("copied loop_[j]") > 50


def test_waiting_and_cut_stacks(data):
    live = record("-o", data, "--wall", "--", workload("waits"), 0.5)
    assert_same_profile(report(data), live)
    assert run(perf("report", "-i", data, "--stdio")).stderr == ""
    assert live.count("[blocked]") > 100
    live = record("-o", data, "--call-graph", "dwarf,1024", "--", workload("deep"), 0.3)
    assert_same_profile(report(data), live)
    assert live.percent("[truncated]") > 90


def test_folded_counts_have_the_shares_of_the_weights():
    """In frequency mode the period adapts, so the bursts get many light samples."""
    live = record("-e", "page-faults", "--", workload("bursty"), 1.5)
    table = {f["name"]: f["total_pct"] for f in live.summary["functions"]}
    true = float(re.search(r"flat_out (\S+)", live.stderr)[1])
    assert live.count() == live.summary["samples"]
    assert live.percent("flat_out") == pytest.approx(table["flat_out"], abs=3)
    assert live.percent("flat_out") == pytest.approx(true, abs=6)


def test_an_existing_file_is_kept(data):
    data.write_text("first")
    run([SYMTOP, "record", "-o", data, "-e", "no-such-event", "--", "true"], status=None)
    assert data.read_text() == "first"
    run([SYMTOP, "record", "-o", data, "--", "true"])
    assert sorted(path.name for path in data.parent.iterdir()) == ["run.data", "run.data.old"]
    assert data.with_name("run.data.old").read_text() == "first"


def test_a_killed_recorder_leaves_a_file_that_opens(data):
    with running([workload("deep"), 60]) as target:
        with running([SYMTOP, "record", "-o", data, *USER_CODE, "-p", target.pid]) as symtop:
            wait_until(lambda: data.exists() and data.stat().st_size > 300_000, "samples")
            symtop.send_signal(signal.SIGKILL)
            symtop.wait()
    replayed = agreed_report(data)
    assert "is cut short" in replayed.stderr
    assert replayed.count("main", "bottom") > 100 and replayed.summary["scope"]
    assert perf_total(data, "main") > 90


def test_a_full_disk_leaves_a_file_that_opens(data):
    limit = 100_001
    result = run(
        [SYMTOP, "record", "-o", data, *USER_CODE, "--", workload("deep"), 60],
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert f"cannot write {data}: File too large" in result.stderr
    replayed = agreed_report(data)
    assert "is cut short" in replayed.stderr
    assert replayed.summary["samples"] > limit / 700
    assert perf_total(data, "main") > 80


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=str)
def test_a_changed_binary_never_lends_its_names(data, flags):
    program = Path(shutil.copy(workload("split", *flags), data.with_name("server")))
    live = record("-o", data, "--", program, 0.3)
    shutil.copyfile(workload("phases", *flags), program)  # in place, so the inode stays
    converted = data.with_name("converted.data")
    report(data, "-o", converted)
    kept = data.parent / "symfs" / program.relative_to("/")
    kept.parent.mkdir(parents=True)
    shutil.copy(workload("split", *flags), kept)
    for path in (data, converted):
        for options in ([], ["--symfs", data.parent / "symfs"]):
            replayed = report(path, *options)
            assert_same_profile(replayed, live)
            assert "changed" not in replayed.stderr


def test_a_recording_of_version_1_opens():
    """Never make this file again: it stands for those that users have."""
    replayed = report(VERSION_1)
    assert replayed.count() == 73 and replayed.count("copied loop_[j]") == 37
    assert replayed.count("[blocked]") == 35 and replayed.count("[runnable]") == 1
    assert replayed.count("do_group_exit_[k]", "_raw_write_unlock_irq_[k]") == 1
    assert {stack[0] for stack, _ in replayed.stacks} == {"copied_code"}
    expected = {
        "event": "cpu-clock",
        "scope": "cpu",
        "duration_s": 0.126,
        "sampled_s": 0.105,
        "weight": 104007307,
        "threads": {"live": 0, "started": 0, "exited": 1},
        "readers": [{"cpus": "0-1", "samples": 34, "wakeups": 15, "bytes": 3528800}],
    }
    assert {key: replayed.summary[key] for key in expected} == expected
    assert re.search("changed or gone.*copied_code", replayed.stderr)


def test_later_additions_are_skipped_and_later_versions_refused(tmp_path):
    original = VERSION_1.read_bytes()
    extended = b"".join(
        perf_data.pack(kind, body[8:] + b"a field." * 2) + perf_data.pack(kind, b"symtop\xff\0")
        if kind == perf_data.NOTE
        else body
        for _, kind, body in records_of(original)
    )
    (tmp_path / "later.data").write_bytes(perf_data.with_records(original, extended))
    assert_same_profile(report(tmp_path / "later.data"), report(VERSION_1))

    (tmp_path / "later.data").write_bytes(original.replace(b"symtop\0\0\1", b"symtop\0\0\2", 1))
    refusal = run([SYMTOP, "report", "-i", tmp_path / "later.data"], status=1).stderr
    assert "version 2" in refusal and "use a later symtop" in refusal
