"""Hand-made perf.data as hardware PMUs, hybrid CPUs, and older and newer kernels give it."""

import platform
import re
import struct

import pytest

from harness import perf_data
from harness.perf_data import ATTR, ATTR_SIZE, SAMPLE, SAMPLE_ID_ALL, SAMPLE_TYPE, USER_MODE
from harness.perf_data import comm, mapping, pack, padded, pipe_head, report, sample, side_band
from harness.programs import SYMTOP, run, workload
from harness.terminal import terminal

HARDWARE, SOFTWARE, TRACEPOINT, CACHE, RAW = range(5)
MMAP, EXIT, CALLCHAIN_DEFERRED, EVENT_UPDATE = 1, 4, 22, 78
KERNEL_MODE, EXACT_IP = 1, 1 << 14
KERNEL, USER, DEFERRED = (mark % 2**64 for mark in (-128, -512, -640))
IN_KERNEL = 0xFFFFFFFF81000000
PID, BASE = 5_000_000, 0x400000


def head(*events):
    """Each event is its type, its config and its name, which may be empty."""
    attrs, names = b"", b""
    for number, (kind, config, name) in enumerate(events, 1):
        attr = struct.pack("IIQQQQQ", kind, ATTR_SIZE, config, 1000, SAMPLE_TYPE, 0, SAMPLE_ID_ALL)
        attrs += pack(ATTR, attr.ljust(ATTR_SIZE, b"\0") + struct.pack("Q", number))
        names += pack(EVENT_UPDATE, padded(struct.pack("QQ", 2, number) + name.encode() + b"\0"))
    return pipe_head(events=0) + attrs + names


def samples(*counts):
    ids = [number for number, count in enumerate(counts, 1) for _ in range(count)]
    return b"".join(sample(PID, time, event_id=id) for time, id in enumerate(ids, 1))


def chained(time, ip, chain, misc, pid=PID):
    fields = struct.pack(f"QQiiQQQ{len(chain)}Q", 1, ip, pid, pid, time, 1000, len(chain), *chain)
    return pack(SAMPLE, fields, misc)


def load(tmp_path, records, *options):
    (tmp_path / "made.data").write_bytes(records)
    return report(tmp_path / "made.data", *options)


def events_of(replayed):
    events = replayed.summary.get("events", [replayed.summary])
    return [(event["event"], event["samples"]) for event in events]


def codes(replayed):
    return {notice["code"] for notice in replayed.summary["notices"]}


def frames_of(replayed):
    return {";".join(stack[1:]): count for stack, count in replayed.stacks}


HYBRID = head(
    (HARDWARE, 8 << 32, "cpu_atom/cycles/P"),
    (HARDWARE, 4 << 32, "cpu_core/cycles/P"),
    (8, 0x5D0, "cpu_atom/mem-loads,ldlat=30/"),
    (RAW, 0x1CD, "cpu_core/mem-loads,ldlat=30/"),
    (SOFTWARE, 2, "page-faults"),
) + samples(1, 2, 4, 8, 16)


@pytest.mark.parametrize(
    "choice, expected",
    [
        (None, [("cycles:P", 3), ("mem-loads,ldlat=30", 12), ("page-faults", 16)]),
        ("cycles", [("cycles:P", 3)]),
        ("CPU-Cycles", [("cycles:P", 3)]),
        ("faults, mem-loads", [("page-faults", 16), ("mem-loads,ldlat=30", 12)]),
        ("cpu_core/cycles/P", [("cpu_core/cycles/P", 2)]),
        ("cpu_core/cycles/", [("cpu_core/cycles/P", 2)]),
        ("cpu_atom/mem-loads,ldlat=30/", [("cpu_atom/mem-loads,ldlat=30/", 4)]),
    ],
)
def test_a_hybrid_cpus_events_are_summed_unless_one_is_named(tmp_path, choice, expected):
    replayed = load(tmp_path, HYBRID, *(["-e", choice] if choice else []))
    assert events_of(replayed) == expected and replayed.count() == expected[0][1]


def test_an_event_is_picked_from_ones_own_recording(tmp_path):
    load(tmp_path, HYBRID, "-o", tmp_path / "own.data")
    assert events_of(report(tmp_path / "own.data", "-e", "page-faults")) == [("page-faults", 16)]


def test_an_absent_event_is_refused_with_those_there_are(tmp_path):
    (tmp_path / "made.data").write_bytes(HYBRID)
    command = [SYMTOP, "report", "-i", tmp_path / "made.data", "-e", "cs", "-o", tmp_path / "x.txt"]
    assert re.search("no event 'cs'.*cpu_core/cycles/P.*page-faults", run(command, status=1).stderr)
    assert not (tmp_path / "x.txt").exists()


def test_an_event_without_samples_is_passed_over(tmp_path):
    records = head((HARDWARE, 1, "instructions"), (HARDWARE, 0, "cycles")) + samples(0, 15)
    replayed = load(tmp_path, records)
    assert replayed.summary["event"] == "cycles" and replayed.count() == 15
    with terminal([SYMTOP, "report", "-i", tmp_path / "made.data"]) as screen:
        screen.wait_for(r"\b15 samples")
    assert codes(load(tmp_path, records, "-e", "instructions")) == {"no-samples"}


def test_events_without_names_get_perfs(tmp_path):
    kinds = [(HARDWARE, 1), (HARDWARE, 8 << 32 | 4), (HARDWARE, 4 << 32 | 4), (CACHE, 0x10002)]
    kinds += [(SOFTWARE, 3), (TRACEPOINT, 7)]
    old_name = pack(perf_data.NOTE, struct.pack("Q24s", 7, b"sched:sched_switch"))
    records = head(*((*kind, "") for kind in kinds)) + old_name + samples(1, 1, 1, 1, 1, 1)
    assert events_of(load(tmp_path, records)) == [
        ("instructions", 1),
        ("branches", 2),
        ("LLC-load-misses", 1),
        ("context-switches", 1),
        ("sched:sched_switch", 1),
    ]


def test_kernel_modules_are_objects_of_their_own(tmp_path):
    paths = ["/lib/modules/6.1/snd-hda-core.ko.zst", "[ext4]", "/lib/modules/3.8/ath9k.ko"]
    starts = [0xFFFFFFFFC0020000, 0xFFFFFFFFC0000000, 0xFFFFFFFFC0010000]
    records = pipe_head()
    for path, start in zip(paths, starts):
        body = struct.pack("iiQQQ", -1, 0, start, 0x1000, 0) + path.encode() + b"\0"
        records += side_band(MMAP, body, -1, 0, KERNEL_MODE)
    for time, ip in enumerate([*starts, starts[0] + 0xFFF, starts[0] + 0x1000], 1):
        records += chained(time, ip, [KERNEL, ip, IN_KERNEL], KERNEL_MODE)
    saved = tmp_path / "saved.data"
    for replayed in load(tmp_path, records, "-o", saved), report(saved):
        own = {f["object"]: f["self_samples"] for f in replayed.summary["functions"]}
        assert own == {"[snd_hda_core]": 2, "[ext4]": 1, "[ath9k]": 1, "[kernel]": 1}


def test_the_idle_task_is_pointed_out(tmp_path):
    idle = chained(9, IN_KERNEL, [KERNEL, IN_KERNEL], KERNEL_MODE, pid=0)
    busy = head((HARDWARE, 0, "cycles")) + samples(3)
    assert "25% of cycles is the idle task's" in load(tmp_path, busy + idle).stderr
    assert "idle-samples" not in codes(load(tmp_path, busy))


def framed_split():
    return workload("split", "-fno-omit-frame-pointer")


def started():
    return pipe_head() + comm(PID, 1, "split") + mapping(PID, 1, BASE, framed_split())


def after_call(caller, callee=""):
    listing = run(["objdump", f"--disassemble={caller}", "--no-show-raw-insn", framed_split()])
    return BASE + int(re.search(rf"\t(?:call|bl)\s.*{callee}.*\n\s*(\w+):", listing.stdout)[1], 16)


def test_the_precise_ip_is_the_leaf(tmp_path):
    in_sixty, in_main, root = after_call("sixty"), after_call("main", "sixty"), after_call("_start")

    def stack(ip, *chain):
        record = chained(5, ip, chain, USER_MODE | EXACT_IP)
        (frames,) = frames_of(load(tmp_path, started() + record))
        return frames

    assert stack(in_sixty - 1, USER, in_sixty, in_main, root) == "_start;main;sixty"
    assert stack(in_main - 1, USER, in_sixty, in_main, root) == "_start;main"
    assert stack(in_main - 1, KERNEL, IN_KERNEL, USER, in_main, root) == "_start;main"
    assert stack(root - 1, USER, in_sixty) == "[truncated];_start"
    just_returned = "_start;main;sixty" if platform.machine() == "x86_64" else "[truncated];sixty"
    assert stack(in_sixty, USER, in_main, root) == just_returned


def test_deferred_call_chains_are_joined(tmp_path):
    def in_kernel(time, cookie):
        return chained(time, IN_KERNEL, [KERNEL, IN_KERNEL, DEFERRED, cookie], KERNEL_MODE)

    def user_half(time, cookie, leaf):
        chain = [after_call(leaf), after_call("main", leaf), after_call("_start")]
        return side_band(CALLCHAIN_DEFERRED, struct.pack("QQ3Q", cookie, 3, *chain), PID, time)

    rounds = pack(perf_data.FINISHED_ROUND) * 3
    records = [in_kernel(10, 7), in_kernel(11, 7), rounds, user_half(5 * 10**9, 7, "sixty")]
    later = 6 * 10**9
    records += [in_kernel(later, 7)]
    records += [in_kernel(later + 1, 8)]  # its other half is lost
    records += [chained(later + 2, after_call("thirty"), [DEFERRED, 9], USER_MODE)]
    records += [user_half(later + 3, 9, "thirty"), in_kernel(later + 4, 10)]
    ending = struct.pack("iiiiQ", PID, 1, PID, 1, later + 5)
    replayed = load(
        tmp_path, started() + b"".join(records) + side_band(EXIT, ending, PID, later + 5)
    )
    assert frames_of(replayed) == {
        "_start;main;sixty;[kernel]_[k]": 3,
        "_start;main;thirty": 1,
        "[truncated];[kernel]_[k]": 2,
    }
    assert "2 samples lack their user stack" in replayed.stderr
