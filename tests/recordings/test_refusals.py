"""Foreign files and the stated limits, under a cap on memory."""

import gzip
import resource
import struct
import subprocess

import pytest

from harness import perf_data
from harness.perf_data import pack, pipe_head, report, sample
from harness.programs import SANITIZED, SYMTOP, run, running

MEGABYTE = 1 << 20
HUGE = 1 << 40


def capped(megabytes):
    """Sanitizers reserve terabytes, so they run without the cap."""
    limit = resource.RLIM_INFINITY if SANITIZED else megabytes * MEGABYTE
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))}


def refusal(path, **options):
    output = ["-o", "-", "--format", "folded"]
    return run([SYMTOP, "report", "-i", path, *output], status=1, **capped(128), **options).stderr


def seekable(attr_size=128, attrs_size=128, ids_size=0, data_offset=232):
    header = struct.pack(
        "8s8Q32x", b"PERFILE2", 104, attr_size, 104, attrs_size, data_offset, 8, 0, 0
    )
    return header + bytes(112) + struct.pack("QQ", 0, ids_size) + pack(perf_data.FINISHED_ROUND)


REFUSED = {
    "empty": (b"", "is empty"),
    "prose": (b"Dear all,\nsee page 12\nof the manual.\n", "is not a recording"),
    "json": (b'{\n  "version": 1,\n  "samples": 12\n}\n', "is not a recording"),
    "binary": (bytes(range(256)), "is not a recording"),
    "program": (b"\x7fELF" + bytes(60), "is a program"),
    "gzip": (gzip.compress(b"a;b 1\n"), "zcat"),
    "utf-32": ("a;b 1\n".encode("utf-32"), "is not a recording"),
    "big-endian": (b"2ELIFREP" + bytes(96), "other byte order"),
    "magic alone": (b"PERFILE2", "cut or damaged header"),
    "no events": (pipe_head(events=0), "no event"),
    "17 events": (pipe_head(events=17), "more than 16 events"),
    "huge attributes": (seekable(attrs_size=HUGE), "damaged header"),
    "empty attributes": (seekable(attr_size=0), "damaged header"),
    "huge ids": (seekable(ids_size=HUGE), "damaged header"),
    "records far away": (seekable(data_offset=HUGE), "damaged header"),
    "huge count": (b"a;b 1\na;b 99999999999999999999999\n", "line 2 of"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, case):
    content, cause = REFUSED[case]
    (tmp_path / "input").write_bytes(content)
    message = refusal(tmp_path / "input")
    assert cause in message and str(tmp_path / "input") in message


def test_a_missing_file(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.data")


def test_endless_input_is_refused_at_once():
    assert "is not a recording" in refusal("/dev/zero")
    with running(["sh", "-c", r"yes 'f;' | tr -d '\n'"], stdout=subprocess.PIPE) as line:
        assert "longer than 4 MB" in refusal("-", stdin=line.stdout)


def test_a_compressed_gigabyte_is_never_unpacked_at_once(tmp_path):
    """Bytes of 0x41 are records of an unknown type and 16,705 bytes."""
    stream = perf_data.ZSTD_FRAME + perf_data.zstd_run(0x41, 0x4141 * 7) * 9000
    path = tmp_path / "packed.data"
    path.write_bytes(pipe_head() + pack(perf_data.COMPRESSED, stream) + sample(5, 10))
    assert report(path, **capped(128)).summary["samples"] == 1


@pytest.mark.parametrize("rounds, megabytes", [(True, 128), (False, 400)])
def test_sorting_takes_bounded_memory(tmp_path, rounds, megabytes):
    """600 MB of samples, most of it padding that the file system need not store."""
    size, count = 60_000, 10_000
    path = tmp_path / "large.data"
    with path.open("wb") as out:
        out.write(pipe_head())
        for time in range(1, count + 1):
            record = sample(5, time)
            out.write(record[:6] + struct.pack("H", size) + record[8:])
            out.seek(size - len(record), 1)
            if time == count or (rounds and time % 100 == 0):
                out.write(pack(perf_data.FINISHED_ROUND))
    assert report(path, **capped(megabytes)).summary["samples"] == count
    path.unlink()
