"""`symtop diff`."""

import json
import random
import re
import shutil
from collections import Counter

import pytest
from harness.perf_data import report
from harness.programs import SYMTOP, public_folder, run, workload
from harness.terminal import terminal

TAIL = {f"rare{n}": 0.05 for n in range(200)}
USUAL = {"render": 40, "store": 25, "log": 15, "parse": 10, **TAIL}
SLOWER = {**{name: share * 85 / 90 for name, share in USUAL.items()}, "parse": 15}


def write(path, counts):
    path.write_text("".join(f"app;main;{name} {count}\n" for name, count in counts.items()))
    return path


def drawn(path, shares, seed, samples=5000):
    names = random.Random(seed).choices(list(shares), list(shares.values()), k=samples)
    return write(path, Counter(names))


def diff(*arguments, status=0):
    return run([SYMTOP, "diff", *arguments], status=status)


def as_json(*arguments, status=0):
    document = json.loads(diff(*arguments, "--format", "json", status=status).stdout)
    return document, {row["name"]: row for row in document["functions"]}


@pytest.fixture
def counted(tmp_path):
    return lambda before, after: (write(tmp_path / "a", before), write(tmp_path / "b", after))


def test_the_gate_passes_runs_of_one_program_and_finds_a_slower_function(tmp_path):
    false_alarms = found = 0
    for seed in range(100):
        before = drawn(tmp_path / "before", USUAL, f"before{seed}")
        same = diff("--fail-above", 1, before, drawn(tmp_path / "a", USUAL, seed), status=None)
        slower = diff("--fail-above", 1, before, drawn(tmp_path / "b", SLOWER, seed), status=None)
        assert {same.returncode, slower.returncode} <= {0, 3}
        false_alarms += same.returncode == 3
        found += slower.returncode == 3 and re.findall(r"(\w+) in .* grew", slower.stderr) == [
            "parse"
        ]
    print(f"{false_alarms} false alarms, {found} found")
    assert false_alarms <= 1 and found >= 95


@pytest.mark.parametrize("samples", [50, 5000])
def test_the_intervals_of_a_table_hold_together(tmp_path, samples):
    misses = 0
    for seed in range(60):
        before = drawn(tmp_path / "a", USUAL, f"before{seed}", samples)
        _, rows = as_json(before, drawn(tmp_path / "b", SLOWER, seed, 2 * samples))
        truth = {name: SLOWER.get(name, 0) - USUAL.get(name, 0) for name in rows}
        misses += not all(row["low"] <= truth[name] <= row["high"] for name, row in rows.items())
    assert misses <= 5


def test_text_lists_only_changes_beyond_the_noise(counted):
    paths = counted({"f": 1000, "g": 5000, "h": 4000}, {"f": 1500, "g": 4520, "h": 3980})
    lines = diff(*paths).stdout.strip().splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    assert [(row[0], row[3], row[4], row[-1]) for row in rows] == [
        ("+5.00", "10.00", "15.00", "f"),
        ("-4.80", "50.00", "45.20", "g"),
    ]
    assert float(rows[0][1]) == pytest.approx(3.72, abs=0.02)
    assert lines[-1].endswith("left out: 2")
    assert "nothing changed beyond the noise" in diff(paths[0], paths[0]).stdout


def test_the_gate_is_about_growth_beyond_its_limit(counted):
    before, after = counted({"f": 1000, "g": 9000}, {"f": 1500, "g": 8500})
    assert (
        "f in [folded] grew by 5.00%" in diff("--fail-above", "3%", before, after, status=3).stderr
    )
    assert diff("--fail-above", 8, before, after).stderr == ""
    document, rows = as_json("--fail-above", 0, before, after, status=3)
    assert document["failed"] and rows["f"]["fails"] and not rows["g"]["fails"]


def test_time_sees_what_shares_cannot(counted):
    paths = counted({"f": 1000, "g": 3000}, {"f": 2000, "g": 6000})
    assert not any(row["significant"] for row in as_json(*paths)[1].values())
    _, rows = as_json("--by", "TIME", *paths)
    assert (rows["f"]["change"], rows["g"]["change"], rows["f"]["significant"]) == (25, 75, True)
    diff("--by", "time", "--fail-above", 50, *paths, status=3)


def test_the_samples_that_it_asks_for_are_enough(counted):
    paths = counted({"f": 10, "g": 90}, {"f": 15, "g": 85})
    result = diff("--fail-above", 1, *paths)
    needed = int(re.search(r"each side needs about (\d+)", result.stderr)[1])
    assert f"about {needed}" in result.stdout and 100 < needed < 10_000
    times = needed // 100 + 2
    paths = counted({"f": 10 * times, "g": 90 * times}, {"f": 15 * times, "g": 85 * times})
    assert as_json("--fail-above", 1, *paths, status=3)[0]["needed_samples"] == 0


def test_folded_lines_have_two_counts_and_the_graph_colours_only_changes(counted):
    paths = counted({"f": 1000, "g": 9000, "old": 2}, {"f": 1500, "g": 8500, "new": 1})
    assert diff(*paths, "--format", "folded").stdout.splitlines() == [
        "app;main;f 1000 1500",
        "app;main;g 9000 8500",
        "app;main;new 0 1",
        "app;main;old 2 0",
    ]
    graph = diff(*paths, "--format", "svg").stdout
    colours = dict(re.findall(r"data-name='(\w+)'.*fill='hsl\((\d+,\d+)%", graph))
    assert (colours["f"], colours["g"], colours["new"][-2:]) == ("10,85", "215,85", ",0")
    assert "cannot hold a comparison" in diff(*paths, "--format", "pprof", status=2).stderr


def test_clones_match_their_function(counted):
    paths = counted({"f": 500, "g": 500}, {"f.isra.0": 400, "f.cold": 100, "g.llvm.123": 500})
    _, rows = as_json(*paths)
    assert {name: row["change"] for name, row in rows.items()} == {"f": 0, "g": 0, "main": 0}


@pytest.fixture(scope="module")
def builds():
    """Of programs that differ in name, addresses and one function's share, and are gone."""
    folder = public_folder()
    for name, flags in [("old", []), ("again", []), ("new", ["-DPARSE_PERCENT=15", "-no-pie"])]:
        program = shutil.copy(workload("builds", *flags), folder / name)
        run([SYMTOP, "record", "-F", 4999, "-o", folder / f"{name}.data", "--", program, 1500])
        (folder / name).unlink()
    return folder


def test_two_real_builds(builds):
    diff("--fail-above", 1, builds / "old.data", builds / "again.data")
    document, rows = as_json("--fail-above", 1, builds / "old.data", builds / "new.data", status=3)
    assert [name for name, row in rows.items() if row["fails"]] == ["parse"]
    assert rows["parse"]["change"] == pytest.approx(5, abs=2)
    for side, name in [("before", "old"), ("after", "new")]:
        alone = report(builds / f"{name}.data").summary
        for field in ("samples", "started_at", "command", "sampled_s"):
            assert document[side][field] == alone[field]


def test_a_recording_compares_with_its_own_folded_stacks(builds, tmp_path):
    run([SYMTOP, "report", "-i", builds / "old.data", "-o", tmp_path / "old.folded"])
    _, rows = as_json(tmp_path / "old.folded", builds / "old.data")
    assert {row["change"] for row in rows.values()} == {0}
    paths = [tmp_path / "old.folded", builds / "old.data"]
    assert "only --by share" in diff("--by", "time", *paths, status=1).stderr


def test_what_cannot_be_compared_fails_the_gate_too(builds, tmp_path):
    faults = tmp_path / "faults.data"
    run([SYMTOP, "record", "-e", "page-faults", "-c", 1, "-o", faults, "--", "true"])
    refusal = diff("--fail-above", 1, builds / "old.data", faults, status=1).stderr
    assert "BEFORE has cpu-clock, and AFTER has page-faults" in refusal
    paths = [builds / "old.data", builds / "new.data"]
    assert "is empty" in diff("--since", "+1h", *paths, status=1).stderr
    assert "takes two" in diff(paths[0], status=2).stderr


def test_script_functions_match_across_processes(tmp_path, need):
    script = tmp_path / "app.py"
    for name, rounds in [("a", 1), ("b", 3)]:
        script.write_text(
            "\n" * rounds
            + "def parse():\n    for _ in range(ROUNDS * 20000): pass\n"
            + "def render():\n    for _ in range(60000): pass\n"
            + f"ROUNDS = {rounds}\nfor _ in range(600): parse(), render()\n"
        )
        run([SYMTOP, "record", "-o", tmp_path / f"{name}.data", "--", need("python3"), script])
    paths = [tmp_path / "a.data", tmp_path / "b.data"]
    result = diff("--frames", "script", "--fail-above", 5, *paths, status=3)
    assert re.findall(r"symtop: (.*) grew", result.stderr) == ["parse (app.py) in [python]"]


def test_the_screen(builds, tmp_path):
    with terminal([SYMTOP, "diff", builds / "old.data", builds / "new.data"], 110, 30) as screen:
        text = screen.wait_for(
            r"RECORDED(?s:.*)\[after (?s:.*)LOW  HIGH.*\n> ▲ +\d.* parse .*\n *▼"
        )
        assert re.search(r"new \(\d+\) against old", text) and re.search(r"^ +~ ", text, re.M)
        screen.type(f"3P{tmp_path}/saved.txt\r")
        screen.wait_for("Saved")
        assert "# before: old" in (tmp_path / "saved.txt").read_text()
