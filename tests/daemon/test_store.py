"""Stores of made-up samples, in which hours pass in moments."""

import json
import re
import shutil
import subprocess
import time

import pytest
from harness.daemon import BUCKET_S, change, history, iso, made_up_store, store_size
from harness.programs import BUILD, ROOT, SYMTOP, run, running
from harness.terminal import terminal

START = 1_700_000_400  # 22:20:00 UTC
RATE = 97
HOSTILE = '\x1b[31m\'; DROP TABLE totals;--{a=b,"c"}'


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")


@pytest.fixture(scope="module")
def evening(tmp_path_factory):
    """Ten quiet minutes, but for a spike at 22:23 and one at 22:27; no daemon ran at 22:25."""
    store = tmp_path_factory.mktemp("evening")
    for start, seconds, cores, name in [
        (0, 180, 1, "usual"),
        (180, 20, 6, "backup"),
        (200, 100, 1, "usual"),
        (360, 60, 1, "usual"),
        (420, 30, 4, "reindex"),
        (450, 150, 1, "usual"),
    ]:
        made_up_store(store, START + start, seconds, cores, name=name)
    return store


def codes(profile):
    return {notice["code"] for notice in profile.summary["notices"]}


def test_spans_and_selections(evening):
    whole = history(evening).summary
    assert (whole["duration_s"], whole["sampled_s"]) == (600, 540)
    assert whole["samples"] == RATE * (490 + 20 * 6 + 30 * 4)
    spike = history(evening, "--since", "22:23", "--until", "22:23:20").summary
    assert spike["samples"] == RATE * 20 * 6 and spike["functions"][0]["name"] == "backup"
    for selection in (["-G", "reindex"], ["-G", "/system.slice/reindex"], ["-p", "reindex"]):
        assert history(evening, *selection).count() == pytest.approx(RATE * 30 * 4 / 8, rel=0.01)
    assert history(evening, "-u", "www").count() == whole["samples"]
    assert history(evening, "-u", "root").count() == 0


def test_a_time_without_data_says_what_there_is(evening, tmp_path):
    def refusal(store, *options):
        return run([SYMTOP, "history", "--dir", store, *options], status=1).stderr

    assert "the daemon was not running then" in refusal(evening, "--at", "22:25:30", "--window=10")
    assert re.search("22:20:00.*22:30:00", refusal(evening, "--at", "2020-01-01 10:00"))
    assert "holds nothing yet" in refusal(tmp_path)
    assert "there is no store" in refusal(tmp_path / "absent")


@pytest.mark.parametrize("ending", ["data", "folded", "svg", "pb.gz", "txt"])
def test_every_export(evening, tmp_path, ending):
    file = tmp_path / f"spike.{ending}"
    run([SYMTOP, "history", "--dir", evening, "--at", "22:23:10", "--window", 20, "-o", file])
    assert "backup" in run(["zcat", "-f", file]).stdout
    if ending in ("data", "folded"):
        assert json.loads(run([SYMTOP, "report", file, "--format=json"]).stdout)["samples"] == 11640


def test_diff_takes_times_and_files(evening, tmp_path):
    before = tmp_path / "before.data"
    run([SYMTOP, "history", "--dir", evening, "--since=22:22", "--until=22:23", "-o", before])
    for side in ("22:22..22:23", before):
        command = [SYMTOP, "diff", "--dir", evening, side, "22:23..22:23:20", "--format=json"]
        answer = json.loads(run(command).stdout)
        assert (answer["before"]["samples"], answer["after"]["samples"]) == (60 * RATE, 120 * RATE)
        assert answer["functions"][0]["name"] == "backup"


def test_diff_takes_times_that_look_like_options(tmp_path):
    made_up_store(tmp_path, int(time.time()) - 120, 120)
    command = [SYMTOP, "diff", "--dir", tmp_path, "-100s..-80s", "-60s..-50s", "--format=json"]
    answer = json.loads(run(command).stdout)
    assert (answer["before"]["samples"], answer["after"]["samples"]) == (20 * RATE, 10 * RATE)


@pytest.mark.races
def test_the_screen_goes_to_times_and_spikes(evening, tmp_path):
    with terminal([SYMTOP, "history", "--dir", evening], 120, 30, {"TZ": "UTC"}, tmp_path) as pane:
        assert "····" in pane.wait_for(r"HISTORY\n70,810 samples(.*\n)*>.*usual")
        pane.press("s")
        pane.wait_for(r"22:27:00–22:27:30\](.*\n)*>.*reindex")
        pane.press("S")
        pane.wait_for(r"^11,640 samples(.*\n)*.*22:23:00–22:23:20\](.*\n)*>.*backup")
        pane.press("S")
        pane.wait_for("There is no earlier spike")
        pane.press("6")
        pane.wait_for(r"512M +www .*backup")
        pane.type("@22:25:20..22:25:40\r")
        pane.wait_for("The daemon was not running then")
        pane.type("1@22:20..22:21\rbs")
        pane.wait_for(r"CHANGE.*\n>.*backup")
        pane.type("bP\x15spike.folded\r")
        pane.wait_for("spike.folded")
        pane.press("q")
        assert pane.status() == 0
    lines = (tmp_path / "spike.folded").read_text().splitlines()
    assert sum(int(line.split()[-1]) for line in lines) == 11640


@pytest.mark.races
def test_the_screen_follows_the_daemon(tmp_path):
    made_up_store(tmp_path, START, 10)
    with terminal([SYMTOP, "history", "--dir", tmp_path, "--window", 10]) as pane:
        pane.wait_for(r"^970 samples(.*\n)*>.*hottest")
        made_up_store(tmp_path, START + 10, 10, 2, name="newer")
        pane.wait_for(r"^1,940 samples(.*\n)*>.*newer")


def test_a_reader_beside_the_writer_sees_whole_buckets(tmp_path):
    made_up_store(tmp_path, START, BUCKET_S)
    writer = [
        BUILD / "tests/tools/made_up_store",
        tmp_path,
        START + BUCKET_S,
        10**6,
        1,
        400,
        1 << 30,
    ]
    seen = set()
    with running(writer):
        while len(seen) < 12:
            # The writer drops a file every few moments, which a reader may find gone.
            profile = history(tmp_path, "--comms", "hottest,app1,app2,app3,app4,app5,app6,app7")
            summary = profile.summary
            assert profile.count() == summary["samples"] == RATE * summary["sampled_s"]
            assert summary["samples"] % (RATE * BUCKET_S) == 0
            assert "damaged" not in "".join(notice["cause"] for notice in summary["notices"])
            seen.add(summary["started_at"] + str(summary["samples"]))


def test_keep_drops_only_what_is_older(tmp_path):
    made_up_store(tmp_path, START, 400, keep=80)
    assert 80 <= history(tmp_path).summary["sampled_s"] <= 90


def test_old_data_is_coarsened_before_any_is_dropped(tmp_path):
    limit, seconds = 2 << 20, 3600
    fine = made_up_store(tmp_path / "fine", START, seconds)
    small = made_up_store(tmp_path / "small", START, seconds, max_size=limit)
    assert store_size(small) <= limit < store_size(fine)

    def selves(profile):
        return {
            row["name"]: row["self_samples"]
            for row in profile.summary["functions"]
            if row["self_samples"]
        }

    coarse = history(small)
    assert coarse.summary["sampled_s"] == seconds
    assert len(selves(coarse).items() ^ selves(history(fine)).items()) == 0
    assert "store-coarse" in codes(coarse)


def test_a_clock_that_was_set_back_loses_nothing(tmp_path):
    made_up_store(tmp_path, START, 60)
    made_up_store(tmp_path, START + 30, 60, name="later")
    assert history(tmp_path).count() == RATE * 120


def overwrite(file, offset, data):
    with open(file, "r+b") as opened:
        opened.seek(offset)
        opened.write(data)


DAMAGES = {
    "head": lambda file: overwrite(file, 0, b"\xff" * 100),
    "cut": lambda file: subprocess.run(["truncate", "-s", "3000", file], check=True),
    "blob": lambda file: change(file, "UPDATE buckets SET counts = x'0102'"),
    "definitions": lambda file: change(file, "UPDATE buckets SET definitions = x'0102'"),
    "values": lambda file: change(file, "UPDATE totals SET end_ms = -1"),
    "later version": lambda file: change(file, "PRAGMA user_version = 2"),
    "endless view": lambda file: change(
        file,
        "DROP TABLE run; CREATE VIEW run AS WITH RECURSIVE r(coarseness) AS"
        " (SELECT 0 UNION ALL SELECT 0 FROM r) SELECT * FROM r",
    ),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_costs_that_file_only(tmp_path, damage):
    for start in (0, 20, 40):
        made_up_store(tmp_path, START + start, 20)
    DAMAGES[damage](sorted(tmp_path.iterdir())[1])
    made_up_store(tmp_path, START + 60, 20)
    profile = history(tmp_path)
    assert profile.count() == RATE * 60 and profile.summary["sampled_s"] == 60
    assert "store-damaged" in codes(profile) and "00000002-" in profile.stderr


def test_names_stay_text(tmp_path):
    made_up_store(tmp_path, START, 10, name=HOSTILE)
    shown = "?[31m'; DROP TABLE totals;--"
    for keys in ("symbol", "cgroup", "title"):
        text = run([SYMTOP, "history", "--dir", tmp_path, "-s", keys, "--at", iso(START)]).stdout
        assert shown in text and "\x1b" not in text
    assert history(tmp_path, "-G", "'; DROP TABLE totals;--").count() == 0
    with terminal([SYMTOP, "history", "--dir", tmp_path], 160, 30) as pane:
        pane.wait_for(re.escape(shown))
        pane.press("6")
        pane.wait_for(r"SERVICE(.*\n)*.*" + re.escape(shown))


def test_the_first_version_opens(tmp_path):
    store = shutil.copytree(ROOT / "tests/fuzz/seeds/store", tmp_path / "store")
    profile = history(store)
    assert profile.count() == RATE * 10 and profile.summary["host"] == "made-up"
    assert profile.summary["functions"][0]["name"] == "hottest"
    assert {len(stack) for stack, _ in profile.stacks} == {25}
