"""Code that is compiled at run time, and the maps that name it."""

import platform
import shlex
from pathlib import Path

import pytest

from harness.background import let_run
from harness.names import attach, frame_names, private_copy, ready, script, whole_percent
from harness.names import LANGUAGES, unnamed_advice
from harness.programs import AS_NOBODY, SYMTOP, public_folder, read_folded, record, run, running
from harness.programs import workload

MAP = "/tmp/perf-$PID.map"


@pytest.fixture
def note_map():
    """A shell command that has the map removed after the test."""
    notes = public_folder() / "maps"
    notes.touch(0o666)
    yield f"echo {MAP} >> {notes}"
    for line in notes.read_text().split():
        Path(line).unlink(missing_ok=True)


@pytest.fixture
def shell(note_map):
    return lambda command: ["shell", f"{note_map}; {command}"]


def write(text, how=">"):
    return f"printf %s {shlex.quote(text)} {how} {MAP}"


def is_named(recording, name):
    """The shell commands take time too, so the bound on all samples is the lower one."""
    named = whole_percent(recording, "main", "repeat", f"{name}_[j]")
    return named >= 0.97 * recording.percent("repeat") and named >= 90


@pytest.mark.parametrize(
    "text, name",
    [
        ("0x10000000 0x100 Lazy:*a name  with spaces\r\n", "Lazy:*a name  with spaces"),
        ("10000000 1000 older\n\nnot a line\n10000000 200 later\n", "later"),
        ("10000000 100 whole\n10000000 100 half-writ", "whole"),
        ("1 1 " + "x" * 70000 + "10000000 100 wrong\n10000000 100 after\n", "after"),
    ],
    ids=["prefixes and spaces", "later wins", "half a line", "overlong line"],
)
def test_map_that_arrives_after_the_samples(shell, text, name):
    assert is_named(record("--", script(), "jit", 0.3, *shell(write(text))), name)


def test_map_that_grows(shell):
    first, rest = shell(write("1 1 other\n10000000 100 com")), shell(write("pleted\n", ">>"))
    assert is_named(record("--", script(), *first, "jit", 0.3, *rest), "completed")


@pytest.mark.parametrize(
    "new", ["10000000 100 new\n", "10000000 100 new\n1 1 and longer than before\n"]
)
def test_map_that_is_rewritten(shell, new):
    steps = [*shell(write("10000000 100 old\n")), "jit", 0.3, *shell(write(new))]
    assert is_named(record("--", script(), *steps), "new")


def test_child_uses_the_map_of_the_parent_that_compiled(shell):
    steps = [*shell(write("10000000 100 inherited\n")), "jit", 0, "fork", "-", "jit", 0.3]
    assert is_named(record("--", script(), *steps), "inherited")


def test_child_with_a_map_of_its_own(shell):
    parent, child = shell(write("10000000 100 parent\n")), shell(write("10000000 100 child\n"))
    steps = [*parent, "jit", 0, "fork", "-", *child, "jit", 0.3]
    assert is_named(record("--", script(), *steps), "child")


@pytest.mark.parametrize("at_exit", [False, True])
def test_map_in_a_container(root, at_exit):
    program = private_copy(script())
    setup = f'cd {program.parent} && mount -t tmpfs none /tmp && exec ./{program.name} "$@"'
    container = ["unshare", "--mount", "--pid", "--fork", "sh", "-c", setup, "sh"]
    naming = ["shell", "test $PID = 1 && " + write("10000000 100 contained\n")]
    steps = ["jit", 0.5, *naming] if at_exit else [*naming, "jit", 0.5]
    assert is_named(record("--", *container, *steps), "contained")


@pytest.mark.parametrize(
    "command",
    [
        f"mkfifo {MAP}",
        f"echo 10000000 100 wrong > $FILE && ln -s $FILE {MAP}",
        write("10000000 100 wrong\n") + f" && touch -d yesterday {MAP}",
        write("10000000 100 wrong\n") + f" && truncate -s 2G {MAP}",
    ],
    ids=["fifo", "link", "stale", "too large"],
)
def test_map_that_must_not_be_read(shell, command, tmp_path):
    steps = [*shell(f"FILE={tmp_path}/map; {command}"), "jit", 0.3]
    recording = record("--", script(), *steps)
    assert "wrong_[j]" not in frame_names(recording)
    assert whole_percent(recording, "main", "repeat") >= 90
    assert recording.summary["functions"][0]["name"] == "[jit]"


@pytest.mark.parametrize("owner, is_read", [(65534, True), (65533, False)])
def test_map_must_belong_to_the_process(root, note_map, owner, is_read):
    steps = ["say", "ready", "jit", 60]
    with ready([*AS_NOBODY, script(), *steps]) as process:
        naming = write("10000000 100 planted\n") + f"; chown {owner} {MAP}"
        run(["sh", "-c", f"PID={process.pid}; {note_map}; {naming}"])
        assert is_named(attach(process.pid), "planted") == is_read


x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="it generates x86-64 code")


def report(data, *options):
    """The percentage of samples in jitted_loop under main, and the text report."""
    folded = data.with_suffix(".folded")
    run([SYMTOP, "report", "-i", data, "-o", folded, *options])
    stacks = read_folded(folded)
    named = sum(n for stack, n in stacks if "main" in stack and "jitted_loop_[j]" in stack)
    text = run([SYMTOP, "report", "--stdio", "-i", data, *options]).stdout
    return 100 * named / sum(n for _, n in stacks), text


@x86_only
def test_jitdump(tmp_path):
    program = workload("jitdump", "-fno-omit-frame-pointer")
    recording = record("-o", "x.data", "--", program, cwd=tmp_path)
    assert whole_percent(recording, "main", "jitted_loop_[j]") >= 95
    next(tmp_path.glob("jit-*.dump")).unlink()
    assert report(tmp_path / "x.data")[0] >= 95


@x86_only
def test_jitdump_in_a_recording_of_perf(need, tmp_path):
    perf = [need("perf"), "--buildid-dir", tmp_path / "cache"]
    options = [
        "-k",
        "mono",
        "-e",
        "cpu-clock",
        "-F",
        300,
        "--call-graph",
        "dwarf",
        "-o",
        "perf.data",
    ]
    run([*perf, "record", *options, workload("jitdump", "-fno-omit-frame-pointer")], cwd=tmp_path)
    run([*perf, "inject", "--jit", "-i", "perf.data", "-o", "injected.data"], cwd=tmp_path)
    assert report(tmp_path / "perf.data")[0] >= 95

    dump, moved = next(tmp_path.glob("jit-*.dump")), public_folder()
    dump.rename(moved / dump.name)
    assert report(tmp_path / "injected.data")[0] >= 95
    named, text = report(tmp_path / "perf.data")
    assert named == 0 and "jitdump file is gone" in text and "give --symfs DIR" in text
    assert report(tmp_path / "perf.data", "--symfs", moved)[0] >= 95


def test_jitdump_of_node(need, tmp_path):
    recording = record("--", need("node"), "--perf-prof", LANGUAGES / "work.js", 1, cwd=tmp_path)
    assert any("inner" in name and name.endswith("_[j]") for name in frame_names(recording))


def test_remedy_for_node(need, note_map, tmp_path):
    node, program = need("node"), [LANGUAGES.parent / "node/wasm.js"]
    plain = record("--", node, *program)
    _, remedy = unnamed_advice(plain, "[jit]")
    noting = ["sh", "-c", f'PID=$$; {note_map}; exec "$@"', "sh"]
    followed = record("--", *noting, node, remedy.split()[-1], *program, cwd=tmp_path)
    assert any("spin" in name or "wasm-function" in name for name in frame_names(followed))
    # The map's names stay, and the functions are not given a second time.
    assert any(name.startswith("callsWasm (") for name in frame_names(plain))
    assert not any(name.startswith("callsWasm (") for name in frame_names(followed))


def test_remedy_for_java(need, note_map, tmp_path):
    with running([need("java"), LANGUAGES / "Work.java", 60]) as java:
        run(["sh", "-c", f"PID={java.pid}; {note_map}"])
        let_run(java.pid, 1.5)
        stale = Path(f"/tmp/perf-{java.pid}.map")
        stale.write_text("1 1 gone\n")
        _, remedy = unnamed_advice(attach(java.pid), "[jit]")
        assert "remove /tmp/perf-PID.map" in remedy and "jcmd PID Compiler.perfmap" in remedy
        stale.unlink()
        if platform.machine() == "x86_64":
            assert any(name.startswith("Work.main_") for name in frame_names(attach(java.pid)))
        run(["jcmd", java.pid, "Compiler.perfmap"])
        assert any(name.endswith("_[j]") and "(" in name for name in frame_names(attach(java.pid)))
