"""perf as the oracle, and hand-made perf.data for what perf will not write on demand."""

import functools
import os
import re
import struct
from collections import Counter
from pathlib import Path
from typing import Any, Iterable, Iterator, Sequence

from harness.programs import ROOT, SYMTOP, Recording, Word, public_folder, run, shared_folder

LOST, COMM, FORK, SAMPLE, MMAP2, LOST_SAMPLES = 2, 3, 7, 9, 10, 13
ATTR, NOTE, FINISHED_ROUND, COMPRESSED, COMPRESSED_PADDED = 64, 65, 68, 81, 83
FEATURE, FEATURE_HOST, FEATURE_CLOCK_DATA = 80, 3, 29
USER_MODE, COMM_EXEC = 2, 1 << 13
# IP, TID, TIME, CALLCHAIN, PERIOD and IDENTIFIER.
SAMPLE_TYPE = 0x1 | 0x2 | 0x4 | 0x20 | 0x100 | 0x10000
SAMPLE_ID_ALL = 1 << 18
ATTR_SIZE = 112
DATA_SECTION = 40  # where the header has the records' offset and size

Counts = list[tuple[str, str, int]]


def perf(*arguments: Word) -> list[Word]:
    """The command, kept away from the user's configuration and build-id cache."""
    cache = shared_folder() / "build-ids"
    return ["env", f"PERF_CONFIG={os.devnull}", "perf", "--buildid-dir", cache, *arguments]


def perf_tables(path: Path, *options: str) -> list[list[list[str]]]:
    """The rows of `perf report`, for each event."""
    plain = ["--stdio", "--no-inline", "--no-group", "-g", "none", "-t", "\t", "-w", "200,200,200"]
    result = run(perf("report", "-i", path, *plain, *options), status=None)
    # perf 6.1 crashes on a few of its own recordings, which is no crash of symtop's.
    if result.returncode:
        raise AssertionError(f"perf report failed: {result.stderr}")
    return [
        [
            [cell.strip() for cell in line.split("\t")]
            for line in section.splitlines()[1:]
            if line.strip() and not line.startswith("#")
        ]
        for section in result.stdout.split("# Samples:")[1:]
    ]


@functools.cache
def workload_functions() -> list[str]:
    sources = "".join(path.read_text() for path in (ROOT / "tests/workloads").glob("*.c"))
    return re.findall(r"^LEAF \w+ (\w+)\(", sources, re.M)


def comparable(rows: Iterable[tuple[str, str, int]]) -> Counts:
    """Turns (object, function or "", samples) into what both tools must agree on.

    System code has several names for many a function, and each tool picks its own, so there only
    the counts are kept. perf 6.1 names the vDSO's functions only now and then.
    """
    own = {"", "main", *workload_functions()}
    merged: Counter[tuple[str, str]] = Counter()
    for place, name, samples in rows:
        if re.match(r"\[bpf\]|bpf_prog_", place):  # perf names only those that it saw load
            place, name = "[kernel]", ""
        place = re.sub(r"\[kernel.*", "[kernel]", place)
        place = re.sub(r"\[(JIT|jit).*|perf-\d+\.map", "[jit]", place)
        merged[place, "" if place == "[vdso]" else name] += samples
    return sorted(
        (place, name if name in own or place == "[jit]" else "any", samples)
        for (place, name), samples in merged.items()
        if samples
    )


def perf_counts(path: Path) -> list[Counts]:
    """Each event's samples by function."""
    return [
        comparable(
            (
                # perf has no object for code that the kernel generated.
                "[kernel]" if place == "[unknown]" and symbol.startswith("[k]") else place,
                re.sub(r"^\[.\] ((0x)?[0-9a-f]{16})?", "", symbol),
                int(samples),
            )
            for samples, place, symbol in rows
        )
        for rows in perf_tables(path, "--no-children", "-F", "sample,dso,sym")
    ]


def is_named(function: dict[str, Any]) -> bool:
    return "+0x" not in function["name"] and function["name"] != function["object"]


def symtop_counts(summary: dict[str, Any]) -> list[Counts]:
    """The same from symtop's summary."""
    return [
        comparable(
            (f["object"], f["name"] if is_named(f) else "", f["self_samples"])
            for f in event["functions"]
        )
        for event in summary.get("events", [summary])
        if event["samples"]
    ]


def names_in(replayed: Recording, place: str) -> set[str]:
    """The names that an object's functions got; "" stands for those without."""
    functions = replayed.summary["functions"]
    return {f["name"] if is_named(f) else "" for f in functions if f["object"] == place}


def report(path: Word, *arguments: Word, **options: Any) -> Recording:
    """Runs `symtop report`."""
    stem = public_folder() / "profile"
    outputs = ["-o", f"{stem}.json", "-o", f"{stem}.folded"]
    return Recording(
        stem, run([SYMTOP, "report", "-i", path, *outputs, *arguments], **options).stderr
    )


def agreed_report(path: Path) -> Recording:
    """Runs `symtop report`, and checks that `perf report` counts the same."""
    replayed = report(path)
    for ours, perfs in zip(symtop_counts(replayed.summary), perf_counts(path), strict=True):
        only_ours, only_perfs = Counter(ours) - Counter(perfs), Counter(perfs) - Counter(ours)
        assert ours == perfs, f"symtop has {only_ours}, and perf {only_perfs}"
    return replayed


def records_of(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The offset, type and bytes of each record in the seekable layout."""
    offset, size = struct.unpack_from("QQ", data, DATA_SECTION)
    end = offset + size
    while offset < end:
        kind, _, length = struct.unpack_from("IHH", data, offset)
        yield offset, kind, data[offset : offset + length]
        offset += length


def with_records(data: bytes, records: bytes) -> bytes:
    """The same head, with other records and no feature sections."""
    (offset,) = struct.unpack_from("Q", data, DATA_SECTION)
    sections = struct.pack("QQ48x", offset, len(records))
    return data[:DATA_SECTION] + sections + data[DATA_SECTION + len(sections) : offset] + records


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def pack(kind: int, body: bytes = b"", misc: int = 0) -> bytes:
    return struct.pack("IHH", kind, misc, 8 + len(body)) + body


def side_band(kind: int, body: bytes, pid: int, time: int, misc: int = 0) -> bytes:
    return pack(kind, padded(body) + struct.pack("iiQQ", pid, pid, time, 1), misc)


def comm(pid: int, time: int, name: str, misc: int = 0) -> bytes:
    return side_band(COMM, struct.pack("ii", pid, pid) + name.encode() + b"\0", pid, time, misc)


def fork(pid: int, tid: int, time: int) -> bytes:
    parent = 1 if tid == pid else pid
    return side_band(FORK, struct.pack("iiiiQ", pid, parent, tid, parent, time), pid, time)


def mapping(pid: int, time: int, start: int, path: Path) -> bytes:
    """Of the whole file, which it knows by its inode."""
    status = path.stat()
    device = os.major(status.st_dev), os.minor(status.st_dev)
    fields = struct.pack("iiQQQIIQ16x", pid, pid, start, status.st_size, 0, *device, status.st_ino)
    return side_band(MMAP2, fields + bytes(path) + b"\0", pid, time, USER_MODE)


def lost(time: int, count: int) -> bytes:
    return side_band(LOST, struct.pack("QQ", 1, count), 0, time)


def sample(
    pid: int, time: int, chain: Sequence[int] = (0x1000,), event_id: int = 1, tid: int = 0
) -> bytes:
    fields = struct.pack("QQiiQQQ", event_id, chain[0], pid, tid or pid, time, 1000, len(chain) + 1)
    return pack(SAMPLE, fields + struct.pack(f"q{len(chain)}Q", -512, *chain), USER_MODE)


def pipe_head(events: int = 1) -> bytes:
    """The start of the pipe layout. The events are cpu-clock, and their ids count from 1."""
    attr = struct.pack("IIQQQQQ", 1, ATTR_SIZE, 0, 1000, SAMPLE_TYPE, 0, SAMPLE_ID_ALL)
    attrs = (attr.ljust(ATTR_SIZE, b"\0") + struct.pack("Q", n + 1) for n in range(events))
    return b"PERFILE2" + struct.pack("Q", 16) + b"".join(pack(ATTR, body) for body in attrs)


def timed_recording(start: float, seconds: range, host: str = "web1") -> bytes:
    """Begins at a Unix time, with a sample in each of these seconds from a thread named for it."""
    second, boot = 10**9, 1000 * 10**9
    clock = struct.pack("QIIQQ", FEATURE_CLOCK_DATA, 1, 1, int(start) * second, boot)
    name = struct.pack("QI", FEATURE_HOST, 64) + host.encode().ljust(68, b"\0")
    records = [pipe_head(), pack(FEATURE, clock), pack(FEATURE, name)]
    for n in seconds:
        records += [comm(7, boot + n * second, str(n)), sample(7, boot + n * second)]
    return b"".join(records)


ZSTD_FRAME = b"\x28\xb5\x2f\xfd\x00\x58"  # no options, and a window of 2 MB


def zstd_literal(data: bytes) -> bytes:
    return (len(data) << 3).to_bytes(3, "little") + data


def zstd_run(byte: int, length: int) -> bytes:
    return (length << 3 | 2).to_bytes(3, "little") + bytes([byte])
