"""-e and `symtop list`."""

import re
from pathlib import Path

import pytest
from harness.background import printed_shares
from harness.programs import AS_NOBODY, BUILD, SYMTOP, public_symtop, record, run, workload

WITH_TRACEFS = ["unshare", "--mount", "sh", "-c"]
WITH_TRACEFS += ['mount -t tracefs nodev /sys/kernel/tracing 2>/dev/null; exec "$@"', "sh"]


@pytest.mark.parametrize("options", [[], ["--scope", "task"], ["-c", 50]])
def test_page_faults_name_the_toucher_and_add_up(root, options):
    profile = record("-e", "page-faults", *options, "--", workload("faults"), 500)
    top = profile.summary["functions"][0]
    assert top["name"] == "touch_fresh_memory" and top["self_pct"] > 98
    truth = printed_shares(profile.stderr)["faults"]
    print(profile.summary["weight"], truth)
    assert profile.summary["weight"] == pytest.approx(truth, rel=0.02)


def test_several_events_each_have_their_profile():
    summary = record("-e", " Faults , task-clock:u", "--", workload("faults"), 200).summary
    faults, clock = summary["events"]
    assert (summary["event"], clock["event"]) == ("page-faults", "task-clock:u")
    assert faults["functions"][0]["name"] == "touch_fresh_memory"
    assert clock["functions"][0]["name"] == "compute"
    assert clock["kernel"] == 0


def test_kernel_only(root):
    summary = record("-e", "cpu-clock:k", "--", workload("faults"), 200).summary
    assert summary["kernel"] == summary["samples"] > 0


def test_a_tracepoint(root):
    if "tracefs" not in Path("/proc/filesystems").read_text():
        pytest.skip("this kernel has no tracefs")
    listing = run([*WITH_TRACEFS, SYMTOP, "list", "sched_switch"]).stdout
    assert listing.split() == ["sched:sched_switch", "tracepoint"]
    options = ["-e", "sched:sched_switch", "-c", 1, "--scope", "task"]
    profile = record(*options, "--", workload("waits"), 0.45, prefix=WITH_TRACEFS)
    assert 3 <= profile.count("nap") <= 6


@pytest.mark.parametrize(
    "prefix, event, status, words",
    [
        ([], "cyles", 2, "no event 'cyles'.*symtop list"),
        ([], "cycles:x", 2, "modifiers are"),
        ([], "cs:u", 1, "never fire.*leave out :u"),
        (AS_NOBODY, "context-switches", 1, "only in the kernel.*paranoid.*as root"),
        (AS_NOBODY, "cpu-clock:k", 1, "only in the kernel"),
        (AS_NOBODY, "sched:sched_switch", 1, "/sys/kernel/tracing.*root"),
    ],
)
def test_an_event_that_cannot_work_gets_a_message(root, prefix, event, status, words):
    command = [*prefix, public_symtop(), "record", "-o", "-", "-e", event, "--", "true"]
    assert re.search(words, run(command, status=status).stderr)


@pytest.mark.parametrize("prefix", [[], AS_NOBODY], ids=["root", "user"])
def test_list_shows_exactly_what_works(root, prefix):
    listed = [
        line.split()[0] for line in run([*prefix, public_symtop(), "list"]).stdout.splitlines()
    ]
    assert "cpu-clock" in listed
    for event in ("cycles", "LLC-loads", "task-clock", "context-switches", "emulation-faults"):
        command = [*prefix, public_symtop(), "record", "-o", "-", "-e", event, "--", "true"]
        result = run(command, status=None)
        assert (result.returncode == 0) == (event in listed), result.stderr


HARDWARE = """cycles cpu-cycles:u instructions:k cache-references:pp cache-misses:upp branches
branch-misses bus-cycles stalled-cycles-frontend idle-cycles-backend ref-cycles r1a8 r20C4:ukp
L1-dcache-loads L1-dcache-store-misses L1-icache-load-misses L1-icache-prefetches LLC-stores
LLC-prefetch-misses dTLB-load-misses iTLB-loads branch-load-misses node-stores
minor-faults major-faults cs migrations task-clock""".split()


@pytest.mark.parametrize("event", HARDWARE)
def test_encodings_match_perf(need, event):
    command = [need("perf"), "record", "-vv", "--no-bpf-event", "-N", "-o", "/dev/null"]
    printed = run([*command, "-e", event, "--", "/nonexistent"], status=None).stderr
    first = printed.split("perf_event_attr:")[1].split("-----")[0]
    theirs = dict(re.findall(r"^\s+(\w+)\s+(0x[0-9a-f]+|\d+)", first, re.M))
    ours = dict(
        line.split()
        for line in run([BUILD / "tests/tools/encode_event", event]).stdout.splitlines()
    )
    assert len(ours) == 5
    assert {key: int(theirs.get(key, "0"), 0) for key in ours} == {
        k: int(v) for k, v in ours.items()
    }
