"""Several inputs, folders and concatenated files, as one profile."""

import subprocess
from collections import Counter

import pytest
from harness.perf_data import perf, report, timed_recording
from harness.programs import SYMTOP, Recording, public_folder, run, workload

NOON = 1_798_110_000


def codes(profile):
    return {notice["code"] for notice in profile.summary["notices"]}


def counts(profile):
    return Counter({tuple(stack): count for stack, count in profile.stacks})


def rows(profile):
    return {(row["name"], row["object"]): row for row in profile.summary["functions"]}


@pytest.fixture(scope="module")
def pair():
    """Two programs, one after the other, in both layouts."""
    folder = public_folder()
    for name, program, length in [("a", "split", 0.4), ("b", "builds", 400)]:
        outputs = ["-o", folder / f"{name}.data", "-o", "-"]
        command = [SYMTOP, "record", *outputs, "--", workload(program), length]
        with open(folder / f"{name}.pipe", "wb") as out:
            subprocess.run(list(map(str, command)), stdout=out, check=True)
    return folder


def test_dumps_total_what_one_recording_does(tmp_path):
    """A second symtop would take other samples, so the whole run is the first one's own table."""
    (tmp_path / "dumps").mkdir()
    outputs = ["-o", tmp_path / "dumps/p.data", "-o", tmp_path / "dumps/p.folded"]
    table = ["--stdio", "--window", "all", "-d", 100, "-n", "--no-children"]
    command = [SYMTOP, *outputs, "--switch-output=300ms", *table, "--", workload("churn"), 2]
    whole = run(command).stdout.split("\n\n")[-2].splitlines()
    assert len(list((tmp_path / "dumps").glob("*.data"))) > 4
    merged = run([SYMTOP, "report", "-i", tmp_path / "dumps", "-n", "--no-children"])
    assert "files in the folder that are not read" in merged.stderr

    def body(lines):
        return sorted(line.split() for line in lines if line and not line.startswith("#"))

    assert body(merged.stdout.splitlines()) == body(whole) and len(body(whole)) > 3
    assert merged.stdout.splitlines()[1] == whole[1]

    profile = report(tmp_path / "dumps", "-s", "tid")
    tids = [row["tid"] for row in profile.summary["rows"]]
    assert len(tids) == len(set(tids))
    assert profile.summary["sampled_s"] == profile.summary["duration_s"]
    assert codes(profile) <= {"files-skipped", "unsampled-time"}
    for path in (tmp_path / "dumps").glob("*.data"):
        path.unlink()
    assert counts(report(tmp_path / "dumps")) == counts(profile)


def test_inputs_add_up_on_one_time_axis(pair):
    first, second = report(pair / "a.data"), report(pair / "b.data")
    both = report(pair / "b.data", "-i", pair / "a.data")
    assert counts(both) == counts(first) + counts(second) and not codes(both) - codes(first)
    assert both.summary["started_at"] == first.summary["started_at"]
    sampled = first.summary["sampled_s"] + second.summary["sampled_s"]
    assert both.summary["sampled_s"] == pytest.approx(sampled, abs=0.002)
    assert both.summary["duration_s"] > sampled
    assert counts(
        report(pair / "a.data", "-i", pair / "b.data", "--since", second.summary["started_at"])
    ) == counts(second)


@pytest.mark.parametrize("piped", [False, True], ids=["file", "stdin"])
@pytest.mark.parametrize(
    "names", ["a.data b.data", "b.data a.data", "a.pipe b.pipe", "b.pipe a.data", "a.data b.pipe"]
)
def test_concatenated_recordings_add_up(pair, tmp_path, names, piped):
    path = tmp_path / "both"
    path.write_bytes(b"".join((pair / name).read_bytes() for name in names.split()))
    script = f"cat {path} | {SYMTOP} report -i - -o {tmp_path}/p.json -o {tmp_path}/p.folded"
    both = Recording(tmp_path / "p", run(["sh", "-c", script]).stderr) if piped else report(path)
    assert counts(both) == counts(report(pair / "a.data")) + counts(report(pair / "b.data"))
    assert ("inputs-end-to-end" in codes(both)) == (names == "b.pipe a.data")
    assert "cut short" not in both.stderr


def test_what_follows_a_recording_is_not_passed_over_in_silence(pair, tmp_path):
    (tmp_path / "x").write_bytes((pair / "a.data").read_bytes() + b"t;main 1\n")
    assert "trailing-bytes" in codes(report(tmp_path / "x"))


def test_different_events_are_kept_apart(pair, tmp_path):
    faults, folded = tmp_path / "faults.data", tmp_path / "x.folded"
    run(
        [SYMTOP, "record", "-e", "page-faults", "-c", 1, "-o", faults, "--", workload("split"), 0.1]
    )
    folded.write_text("t;main;work 7\n")
    merged = report(pair / "a.data", "-i", faults, "-i", folded)
    assert "events-apart" in codes(merged)
    alone = [report(path).summary for path in (pair / "a.data", faults, folded)]
    for field in ("event", "samples", "sampled_s"):
        assert [event[field] for event in merged.summary["events"]] == [s[field] for s in alone]
    assert counts(report(pair / "a.data", "-i", faults, "-e", "faults")) == counts(report(faults))


def test_a_function_is_one_row_across_builds_and_tools(pair, tmp_path):
    ours, perfs = tmp_path / "ours.data", tmp_path / "perfs.data"
    run([SYMTOP, "record", "-o", ours, "--", workload("builds", "-DPARSE_PERCENT=30"), 200])
    run(perf("record", "-e", "cpu-clock", "-o", perfs, "--", workload("builds"), 200))
    merged = report(pair / "b.data", "-i", ours, "-i", perfs)
    names = [row["name"] for row in merged.summary["functions"]]
    parts = (rows(report(path))["parse", "builds"] for path in (pair / "b.data", ours, perfs))
    assert names.count("parse") == 1 and "inputs-end-to-end" in codes(merged)
    assert rows(merged)["parse", "builds"]["self_samples"] == sum(r["self_samples"] for r in parts)
    assert report(perfs).summary["command"] == f"{workload('builds')} 200"


def test_folded_inputs_keep_their_units(tmp_path):
    (tmp_path / "a").write_text("t;main;f 3\n")
    (tmp_path / "b").write_text("t;main;f 0.5\nt;main;g 1.5\n")
    result = run([SYMTOP, "report", tmp_path / "a", tmp_path / "b", "--format", "folded"])
    assert result.stdout == "t;main;f 3.5\nt;main;g 1.5\n"


def test_hosts_share_the_time_and_copies_are_noticed(tmp_path):
    for name, start in [("web1", NOON), ("web2", NOON + 5)]:
        (tmp_path / name).write_bytes(timed_recording(start, range(11), host=name))
    both = report(tmp_path).summary
    assert (both["host"], both["samples"], both["sampled_s"]) == ("web1, web2", 22, 15)
    assert not both["notices"]
    assert "inputs-overlap" in codes(report(tmp_path / "web1", "-i", tmp_path / "web1"))


def test_a_span_between_the_inputs_is_empty(tmp_path):
    for name, start in [("a", NOON), ("b", NOON + 600)]:
        (tmp_path / name).write_bytes(timed_recording(start, range(11)))
    result = run([SYMTOP, "report", "-i", tmp_path, "--at", "+5m"], status=1)
    assert "is empty; the data covers" in result.stderr


def test_a_bad_input_among_good_ones_is_refused(pair, tmp_path):
    result = run([SYMTOP, "report", "-i", pair / "a.data", "-i", tmp_path / "none"], status=1)
    assert "cannot open" in result.stderr and not result.stdout
    assert "holds no recording" in run([SYMTOP, "report", "-i", tmp_path], status=1).stderr
