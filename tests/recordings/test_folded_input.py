"""Folded stacks, as tools write them and as people save them."""

import json
import os
import subprocess

import pytest

from harness.perf_data import report
from harness.programs import SANITIZED, SYMTOP, run

CLEAN = """\
server;main;parse 12
server;main;read;vfs_read_[k] 3
worker 1;[truncated];run_[j];add(int, int)_[i] 7
worker 1;main;poll;[blocked] 40
worker 1;main;poll;[runnable] 5000000000
"""


def load(tmp_path, text, *arguments):
    path = tmp_path / "stacks"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return report(path, *arguments)


def lines_of(replayed):
    return sorted(f"{';'.join(stack)} {count}" for stack, count in replayed.stacks)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        "# made on day 12\n\n" + CLEAN.replace("\n", " \t\n\n  "),
        CLEAN.replace(";", " ; ").replace(" 12", "\t12.0").replace(" 40", ";   040"),
        CLEAN.replace("parse 12", "parse 5\nserver;main;parse 7\nserver;unseen 0"),
    ],
    ids=["clean", "no end", "crlf", "cr", "bom", "blanks", "spaces", "repeats"],
)
def test_untidy_files_read_like_clean_ones(tmp_path, text):
    replayed = load(tmp_path, text)
    assert lines_of(replayed) == sorted(CLEAN.splitlines())
    assert replayed.summary["truncated"] == 7 and "stacks has" not in replayed.stderr
    objects = {f["name"]: f["object"] for f in replayed.summary["functions"]}
    assert objects["vfs_read"] == "[kernel]" and objects["run"] == "[jit]"


def test_marks_and_names_survive_a_recording(tmp_path):
    load(tmp_path, CLEAN, "-o", tmp_path / "stacks.data")
    assert lines_of(report(tmp_path / "stacks.data")) == sorted(CLEAN.splitlines())


def test_what_cannot_be_a_thread_is_a_function(tmp_path):
    replayed = load(tmp_path, "<module> (server.py:10);work (server.py:4) 3\nmain 2\n")
    totals = {f["name"]: f["total_samples"] for f in replayed.summary["functions"]}
    assert totals == {"<module> (server.py:10)": 3, "work (server.py:4)": 3, "main": 2}


@pytest.mark.parametrize(
    "text, samples, warning",
    [
        ("Profile\r\na;b 1\r\na;b 1,200\r\na;c -3\r\n", 1, "out: 3, the first being line 1"),
        ("a;b 1\r\n\r\na;b\r\n", 1, "out: 1, the first being line 3"),
        ("a;b 0\n" * 50_000 + "a;c 0.4\n" * 10, 4, "rounded: 10"),
        ("a;b 1 2\na;c 3 4\n", 6, "differential"),
    ],
    ids=["title", "no count", "late fractions", "two counts"],
)
def test_doubtful_lines_are_reported(tmp_path, text, samples, warning):
    replayed = load(tmp_path, text)
    assert replayed.summary["samples"] == samples and warning in replayed.stderr


def test_a_stack_past_the_limit_keeps_its_leaf(tmp_path):
    frames = [
        f"function_with_a_name_that_is_long_enough_to_fill_a_whole_block_{n}" for n in range(5000)
    ]
    replayed = load(tmp_path, f"thread;{';'.join(frames)} 2\n")
    assert replayed.stacks == [(["thread", "[truncated]", *frames[-4096:]], 2)]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16(tmp_path, encoding):
    """Long enough for characters to straddle the blocks in which it is read."""
    text = "\ufeff" + "計算;parse\U0001f600 3\r\n" * 40_001 + "w;half \ud800pair 1\r\n"
    replayed = load(tmp_path, text.encode(encoding, "surrogatepass"))
    assert lines_of(replayed) == ["w;half ?pair 1", "計算;parse\U0001f600 120003"]


def convert(path, *options):
    result = run([SYMTOP, "report", "-i", path, "-o", "-", *options])
    assert result.stderr == ""
    return result.stdout


@pytest.mark.parametrize(
    "parse, draw, written",
    [
        ("1.4", "0.6", ("1.4", "0.6")),
        ("7e-06", ".000003", ("0.000007", "0.000003")),
        ("10.5", "4.50", ("10.5", "4.5")),
    ],
)
def test_fractions_keep_their_shares(tmp_path, parse, draw, written):
    (tmp_path / "in").write_text(f"w;parse {parse}\nw;draw {draw}\n")
    run([SYMTOP, "report", "-i", tmp_path / "in", "-o", tmp_path / "saved.data"])
    for path in tmp_path / "in", tmp_path / "saved.data":
        summary = json.loads(convert(path, "--format", "json"))
        assert {f["name"]: f["self_pct"] for f in summary["functions"]} == {"parse": 70, "draw": 30}
        assert summary["samples"] == round(float(parse) + float(draw))
        assert convert(path, "--format", "folded") == "w;draw {1}\nw;parse {0}\n".format(*written)


def test_wide_characters_align(tmp_path):
    (tmp_path / "in").write_text("計算係;parse 3\ncafe\u0301;sum 2\nw;draw 1\n")
    assert [
        line[18:] for line in convert(tmp_path / "in", "-s", "comm,symbol").splitlines()[2:]
    ] == [
        "THREAD  FUNCTION",
        "計算係  parse",
        "cafe\u0301    sum",
        "w       draw",
    ]


def test_names_obey_the_bound_on_memory(tmp_path):
    """60 MB of distinct names, and a hot leaf that first appears when there is no room left."""
    path, summary = tmp_path / "in", tmp_path / "out.json"
    with path.open("w") as out:
        for n in range(100_000):
            out.write(f"t{n};{n:0300};{'hot_leaf' if n >= 50_000 else f'f{n:0600}'} 1\n")
    command = [SYMTOP, "report", "-i", path, "--max-memory", "2M", "-o", summary]
    peak = tmp_path / "peak"
    subprocess.run(["/usr/bin/time", "-f", "%M", "-o", peak, *command], check=True)
    os.unlink(path)
    assert SANITIZED or int(peak.read_text()) < 25_000
    result = json.loads(summary.read_text())
    assert result["samples"] == 100_000
    assert {f["name"]: f["self_pct"] for f in result["functions"]}["hot_leaf"] > 49.5
    assert "folded-names-dropped" in [notice["code"] for notice in result["notices"]]
