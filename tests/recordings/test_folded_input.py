"""Folded stacks, as tools write them and as people save them."""

import pytest

from harness.perf_data import report

CLEAN = """\
server;main;parse 12
server;main;read;vfs_read_[k] 3
worker 1;[truncated];run_[j];add(int, int)_[i] 7
worker 1;main;poll;[blocked] 40
worker 1;main;poll;[runnable] 5000000000
"""


def load(tmp_path, text, *arguments):
    path = tmp_path / "stacks"
    path.write_bytes(text.encode())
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
        ("a;b 1.5\na;c 2.25\n", 4, "rounded: 2"),
        ("a;b 1 2\na;c 3 4\n", 6, "differential"),
    ],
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
