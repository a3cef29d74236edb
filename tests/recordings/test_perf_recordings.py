"""perf's recordings: real ones against `perf report`, and hand-made ones for the rare cases."""

import os
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness import perf_data
from harness.perf_data import comm, lost, pack, perf, perf_counts, pipe_head, records_of, report
from harness.perf_data import names_in, sample, symtop_counts
from harness.programs import SYMTOP, run, running, wait_until, workload
from harness.terminal import terminal

ROUND = pack(perf_data.FINISHED_ROUND)
CLOCK = ["-e", "cpu-clock", "-F", "999"]
DWARF = [*CLOCK, "--call-graph", "dwarf"]


@pytest.fixture
def data(need, tmp_path):
    need("perf")
    return tmp_path / "perf.data"


def perf_record(data, options, *command, pipe=False):
    words = perf("record", "-N", "-o", "-" if pipe else data, *options, "--", *command)
    if pipe:
        with data.open("wb") as out:
            subprocess.run([str(word) for word in words], stdout=out, check=True)
    else:
        run(words)


def sound_report(data):
    replayed = perf_data.agreed_report(data)
    assert "cut short" not in replayed.stderr and "changed" not in replayed.stderr
    return replayed


@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("options", [DWARF, [*DWARF, "-z"]], ids=["plain", "zstd"])
def test_raw_stacks_are_unwound(data, options, pipe):
    perf_record(data, options, workload("deep"), 0.4, pipe=pipe)
    replayed = sound_report(data)
    assert replayed.summary["event"].startswith("cpu-clock")
    whole = sum(n for stack, n in replayed.stacks if stack.count("descend") == 40)
    assert whole > 0.9 * replayed.count() and replayed.percent("[truncated]") < 5


def test_frame_pointers(data):
    perf_record(data, [*CLOCK, "-g"], workload("split", "-fno-omit-frame-pointer"), 0.4)
    assert sound_report(data).percent("main", "sixty") > 40


@pytest.mark.parametrize(
    "options, events",
    [
        (CLOCK, 1),
        (["-e", "cpu-clock", "-c", "1000000", "--sample-cpu"], 1),
        ([*CLOCK, "--buildid-mmap"], 1),
        ([*CLOCK, "-D", "50"], 1),
        (["-e", "cpu-clock,page-faults"], 2),
        (["-e", "cpu-clock/call-graph=dwarf/,page-faults/period=1/"], 2),
        (["-e", "{cpu-clock,page-faults}"], 2),
    ],
    ids=str,
)
def test_workers_under_other_options(data, options, events):
    perf_record(data, options, workload("churn"), 0.4)
    replayed = sound_report(data)
    assert len(symtop_counts(replayed.summary)) == events
    assert replayed.count("thread_work") and replayed.count("process_work")
    assert replayed.summary["threads"]["started"] > 1


def test_samples_without_times(data):
    perf_record(data, [*CLOCK, "--per-thread", "--no-timestamp"], workload("split"), 0.2)
    assert sound_report(data).summary["duration_s"] <= 0.1


def test_a_leader_that_samples_for_its_group(data):
    perf_record(data, ["-e", "{cpu-clock,task-clock}:S"], workload("split"), 0.3)
    assert len(symtop_counts(sound_report(data).summary)) == 2


@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
def test_either_layout_comes_down_a_pipe(data, pipe):
    perf_record(data, DWARF, workload("split"), 0.2, pipe=pipe)
    with running(["cat", data], stdout=subprocess.PIPE) as cat:
        assert report("-", stdin=cat.stdout).stacks == report(data).stacks


def test_conversion_leaves_the_stack_bytes_behind(data):
    perf_record(data, DWARF, workload("deep"), 0.3)
    converted = data.with_name("converted.data")
    original = report(data, "-o", converted)
    assert sorted(sound_report(converted).stacks) == sorted(original.stacks)
    assert converted.stat().st_size < data.stat().st_size / 10


def test_a_killed_perf_leaves_a_file_that_only_symtop_opens(data):
    with running(perf("record", "-N", "-o", data, *DWARF, "--", workload("deep"), 60)) as recorder:
        wait_until(lambda: data.exists() and data.stat().st_size > 2_000_000, "samples")
        recorder.send_signal(signal.SIGKILL)
    replayed = report(data)
    assert "is cut short" in replayed.stderr and replayed.count("main", "bottom") > 100


def test_a_cut_file_gives_the_samples_that_it_holds(data):
    perf_record(data, CLOCK, workload("split"), 0.2)
    whole = data.read_bytes()
    ends = [at + len(body) for at, kind, body in records_of(whole) if kind == perf_data.SAMPLE]
    for size in (ends[0] - 1, ends[9], ends[10] - 1, ends[-1], len(whole) - 1):
        data.write_bytes(whole[:size])
        replayed = report(data)
        assert replayed.summary["samples"] == sum(end <= size for end in ends)
        assert "is cut short" in replayed.stderr


def test_a_changed_binary_is_reported_and_never_misnamed(data):
    program = Path(shutil.copy(workload("split"), data.with_name("server")))
    perf_record(data, DWARF, program, 0.2)
    shutil.copyfile(workload("phases"), program)
    replayed = report(data)
    assert re.search("changed or gone.*server", replayed.stderr)
    assert names_in(replayed, "server") == {""}


def test_another_kernel_is_reported_and_never_misnamed(root, data):
    perf_record(data, CLOCK, "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000")
    assert sound_report(data).summary["unnamed"] < 10
    build_id = bytes.fromhex(run(perf("buildid-list", "-k")).stdout)
    data.write_bytes(data.read_bytes().replace(build_id, build_id[::-1]))
    replayed = report(data)
    assert re.search(r"changed or gone.*\[kernel\]", replayed.stderr)
    assert names_in(replayed, "[kernel]") == {""}


def test_unsupported_recordings_name_the_remedy(data):
    run(perf("stat", "record", "-o", data, "-e", "task-clock", "true"))
    assert "perf stat report" in run([SYMTOP, "report", "-i", data], status=1).stderr
    folder = data.with_name("threads.data")
    perf_record(folder, [*CLOCK, "--threads"], workload("split"), 0.2)
    for path in (folder, folder / "data"):
        assert "perf inject" in run([SYMTOP, "report", "-i", path], status=1).stderr
    with running(perf("inject", "-i", folder, "-o", "-"), stdout=subprocess.PIPE) as inject:
        assert symtop_counts(report("-", stdin=inject.stdout).summary) == perf_counts(folder)


def samples_by_thread(tmp_path, records):
    path = tmp_path / "made.data"
    path.write_bytes(records)
    replayed = report(path)
    return {stack[0]: count for stack, count in replayed.stacks}, replayed


def test_records_are_sorted_across_a_round(tmp_path):
    first_pass = comm(5, 10, "old") + sample(5, 20) + sample(5, 40) + ROUND
    second_pass = sample(5, 50) + comm(5, 30, "new") + sample(5, 25) + ROUND
    counts, _ = samples_by_thread(tmp_path, pipe_head() + first_pass + second_pass + sample(0, 60))
    assert counts == {"old": 2, "new": 2, "swapper": 1}


@pytest.mark.parametrize("total, expected", [(7, 7), (9, 9), (0, 7)])
def test_a_loss_that_is_told_twice_counts_once(tmp_path, total, expected):
    closing = perf_data.side_band(perf_data.LOST_SAMPLES, struct.pack("Q", total), 0, 0)
    _, replayed = samples_by_thread(
        tmp_path, pipe_head() + lost(5, 3) + sample(5, 10) + lost(20, 4) + closing
    )
    assert replayed.summary["lost"] == expected


@pytest.mark.parametrize("kind", [perf_data.COMPRESSED, perf_data.COMPRESSED_PADDED])
def test_a_record_may_span_two_compressed_ones(tmp_path, kind):
    def compressed(stream):
        if kind == perf_data.COMPRESSED_PADDED:
            stream = perf_data.padded(struct.pack("Q", len(stream)) + stream)
        return pack(kind, stream)

    records = comm(5, 1, "packed") + sample(5, 10) + sample(5, 20)
    start = compressed(perf_data.ZSTD_FRAME + perf_data.zstd_literal(records[:-30]))
    rest = compressed(perf_data.zstd_literal(records[-30:]))
    counts, replayed = samples_by_thread(tmp_path, pipe_head() + start + ROUND + rest)
    assert counts == {"packed": 2} and "cut short" not in replayed.stderr
    counts, replayed = samples_by_thread(tmp_path, pipe_head() + start)
    assert counts == {"packed": 1} and "is cut short" in replayed.stderr


@pytest.mark.parametrize(
    "fault",
    [bytes(64), pack(perf_data.SAMPLE, bytes(8)), pack(perf_data.COMPRESSED, b"not zstd")],
    ids=["zeros", "short sample", "bad zstd"],
)
def test_damage_ends_the_load_with_a_warning(tmp_path, fault):
    sound = pipe_head() + sample(5, 10)
    counts, replayed = samples_by_thread(tmp_path, sound + fault + sample(5, 20))
    assert counts == {":5": 1} and f"is damaged at byte {len(sound)}" in replayed.stderr


def test_samples_of_no_known_event_are_reported(tmp_path):
    records = pipe_head(events=2) + sample(5, 10) + sample(5, 20, event_id=9)
    counts, replayed = samples_by_thread(tmp_path, records)
    assert counts == {":5": 1} and "1 records of no known event" in replayed.stderr


def test_the_screen_shows_a_load_under_way_and_quits_at_once(tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    with open(fifo, "r+b", buffering=0) as writer:
        writer.write(pipe_head() + b"".join(sample(5, 1 + n) for n in range(123)) + ROUND + ROUND)
        with terminal([SYMTOP, "report", "-i", fifo]) as screen:
            screen.wait_for(r"(?is)loading.*\b123 samples")
            screen.press("q")
            assert screen.status() == 0
