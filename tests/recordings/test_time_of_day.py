"""--since, --until and --at, on recordings with one sample in every minute."""

import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from harness.perf_data import pipe_head, report, sample, timed_recording
from harness.programs import SYMTOP, run
from harness.terminal import terminal

MIDNIGHT = "2026-12-23T23:00+01:00"
SPRING = "2026-03-29T01:00+01:00"  # 02:00 becomes 03:00
AUTUMN = "2026-10-25T01:00+02:00"  # 03:00 becomes 02:00


@pytest.fixture(autouse=True)
def in_berlin(monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Berlin")


@pytest.fixture
def recorded(tmp_path):
    def write(start, hours=4):
        unix = datetime.fromisoformat(start).timestamp() if isinstance(start, str) else start
        (tmp_path / "a.data").write_bytes(timed_recording(unix, range(0, hours * 3600, 60)))
        return tmp_path / "a.data"

    return write


def minutes(path, *options):
    """The first and the last that are kept."""
    kept = sorted(int(stack[0]) // 60 for stack, _ in report(path, *options).stacks)
    assert kept == list(range(kept[0], kept[-1] + 1))
    return kept[0], kept[-1]


@pytest.mark.parametrize(
    "start, options, expected",
    [
        (MIDNIGHT, ["--since", "23:50", "--until", "00:10"], (50, 69)),
        (MIDNIGHT, ["--since", "0:05"], (65, 239)),
        (MIDNIGHT, ["--since", "22:00", "--until", "23:05:30"], (0, 5)),
        (MIDNIGHT, ["--until", "24:00"], (0, 59)),
        (MIDNIGHT, ["--since", "2026-12-24"], (60, 239)),
        (MIDNIGHT, ["--since", " 2026-12-23  23:59 ", "--until", "2026-12-24 00:01:01"], (59, 61)),
        (MIDNIGHT, ["--since", "2026-12-23T23:30:00Z"], (90, 239)),
        (MIDNIGHT, ["--since", "2026-12-23t18:30:00.5-05:00"], (91, 239)),
        (MIDNIGHT, ["--since", "20261224T050000+0530"], (90, 239)),
        (MIDNIGHT, ["--since", "2026-12-23 23:30 utc"], (90, 239)),
        (MIDNIGHT, ["--since", "+30s", "--until", "+0.125d"], (1, 179)),
        (MIDNIGHT, ["--at", "00:00"], (60, 60)),
        (MIDNIGHT, ["--at", "00:00", "--window", "10m"], (55, 64)),
        (SPRING, ["--since", "01:50", "--until", "03:10"], (50, 69)),
        (SPRING, ["--at", "2026-03-29 03:00", "--window", "4m"], (58, 61)),
        (AUTUMN, ["--since", "02:30"], (150, 239)),
        (AUTUMN, ["--since", "01:50", "--until", "03:10"], (50, 189)),
        (AUTUMN, ["--since", "2026-10-25T02:30+02:00"], (90, 239)),
    ],
)
def test_spellings(recorded, start, options, expected):
    assert minutes(recorded(start), *options) == expected


def test_a_bare_time_is_its_last_occurrence(recorded):
    path = recorded(MIDNIGHT, hours=49)
    assert minutes(path, "--at", "14:05") == (39 * 60 + 5,) * 2
    assert minutes(path, "--since", "23:50", "--until", "00:10") == (48 * 60 + 50, 49 * 60 - 1)


def test_a_repeated_hour_is_clear_where_the_data_has_it_once(recorded):
    assert minutes(recorded(AUTUMN, hours=2), "--at", "2026-10-25 02:30") == (90, 90)


@pytest.mark.parametrize("ago", ["-10m", "10m ago", "10 minutes AGO", "600 ago"])
def test_times_before_now(recorded, ago):
    assert minutes(recorded(time.time() - 3600 + 30, hours=1), "--since", ago) == (50, 59)


def test_yesterday(recorded, monkeypatch):
    # A zone in which it is about noon, so that the day does not change during the test.
    zone = f"Etc/GMT{time.gmtime().tm_hour - 12:+d}"
    monkeypatch.setenv("TZ", zone)
    start = datetime.now(ZoneInfo(zone)).replace(hour=0, minute=0, second=0) - timedelta(days=1)
    path = recorded(start.timestamp(), hours=26)
    assert minutes(path, "--since", "Yesterday 14:05", "--until", "today 1:00") == (845, 1499)


@pytest.mark.parametrize(
    "start, options, fault",
    [
        (MIDNIGHT, ["--since", "05:00"], "is empty"),
        (MIDNIGHT, ["--since", "01:00", "--until", "00:30"], "is empty"),
        (MIDNIGHT, ["--at", "2026-12-22 23:30"], "is empty"),
        (MIDNIGHT, ["--since", "+5h"], "is empty"),
        (SPRING, ["--since", "02:30"], "skipped as the clocks changed"),
        (SPRING, ["--at", "2026-03-29 02:30"], "skipped as the clocks changed"),
        (AUTUMN, ["--at", "2026-10-25 02:30"], "02:30:00.000+02:00 or 2026-10-25T02:30:00.000+01"),
    ],
)
def test_empty_and_ambiguous_spans_say_what_the_data_covers(recorded, start, options, fault):
    result = run([SYMTOP, "report", "-i", recorded(start), *options], status=1)
    assert fault in result.stderr and not result.stdout
    assert f"the data covers {start[:16].replace('T', ' ')}:00 CE" in result.stderr


@pytest.mark.parametrize("typed", ["25:00", "14:5", "1405", "2026-02-30", "14:05 pm", "ago", "+"])
def test_other_spellings_are_refused(typed):
    assert "expected a time such as" in run([SYMTOP, "report", "--at", typed], status=2).stderr


def test_data_without_a_time_of_day_counts_from_its_start(tmp_path):
    path = tmp_path / "a.data"
    path.write_bytes(pipe_head() + b"".join(sample(7, n * 10**9) for n in range(1, 11)))
    replayed = report(path, "--since", "+4s")
    assert (replayed.count(), replayed.summary["start_s"]) == (6, 4)
    assert replayed.summary["started_at"] is None
    refusal = run([SYMTOP, "report", "-i", path, "--at", "14:05"], status=1).stderr
    assert "without a time of day" in refusal and "covers +0s to +9.0s" in refusal
    folded = run([SYMTOP, "report", "-i", "-", "--at", "+1s"], input="t;main 1\n", status=1)
    assert "has no times" in folded.stderr


def test_every_format_tells_when_and_where(recorded, tmp_path):
    outputs = [
        word for ending in ("txt", "svg", "data") for word in ("-o", tmp_path / f"b.{ending}")
    ]
    summary = report(recorded(MIDNIGHT), "--since", "00:30", *outputs).summary
    assert (summary["started_at"], summary["host"]) == ("2026-12-24T00:30:00.000+01:00", "web1")
    for ending in ("txt", "svg"):
        assert "2026-12-24 00:30:00 CET on web1" in (tmp_path / f"b.{ending}").read_text()
    assert report(tmp_path / "b.data").summary["started_at"] == summary["started_at"]


def test_the_screen_goes_to_a_time(recorded):
    command = [SYMTOP, "report", "-i", recorded(MIDNIGHT, hours=2), "-s", "comm"]
    with terminal(command, 140, env={"TZ": "Europe/Berlin"}) as screen:
        screen.wait_for(r"on web1.*RECORDED(?s:.*)Dec 23 23:00:00")
        screen.type("@07:00\r")
        screen.wait_for("is empty; the data covers")
        screen.type("\x1500:55\r")
        assert " 6900" in screen.wait_for(r"00:54:\d\d–00:55:\d\d\](?s:.*) 6900")
        screen.type("@00:40..00:50\r")
        screen.wait_for(r"00:(39|40):\d\d–00:50:\d\d\]")
