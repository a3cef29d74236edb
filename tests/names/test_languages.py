"""Programs from other compilers and runtimes."""

from pathlib import Path

import pytest

from harness.names import LANGUAGES, frame_names, named_percent, whole_percent
from harness.programs import record, run


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp(need, compiler, tmp_path):
    run([need(compiler), "-O2", "-g", "-o", tmp_path / "work", LANGUAGES / "work.cpp"])
    recording = record("--", tmp_path / "work", 0.4)
    name = recording.summary["functions"][0]["name"]
    assert name.startswith("engine::Index<std::__cxx11::basic_string<char") and len(name) > 200
    assert name.endswith(" const&) const") and ">::lookup(" in name
    assert whole_percent(recording, "main", name) >= 95


@pytest.mark.parametrize(
    "flags, name",
    [
        ([], "<work::store::Table<T> as work::store::Mix>::mix"),
        (["-Csymbol-mangling-version=v0"], "<work::store::Table<u32> as work::store::Mix>::mix"),
    ],
    ids=["default", "v0"],
)
def test_rust(need, flags, name, tmp_path):
    run([need("rustc"), "-O", *flags, "-o", tmp_path / "work", LANGUAGES / "work.rs"])
    recording = record("--", tmp_path / "work", 0.5)
    hottest = recording.summary["functions"][0]["name"]
    assert hottest.replace("<u32>", "<T>") == name.replace("<u32>", "<T>")
    assert hottest == name or not flags
    assert whole_percent(recording, "main", "work::outer") >= 95
    assert named_percent(recording) >= 97


@pytest.mark.parametrize(
    "flags",
    [
        ["-ldflags=-s -w"],
        ["-ldflags=-s -w", "-buildmode=pie"],
        ["-ldflags=-s -w -linkmode=external", "-buildmode=pie"],
        [],
    ],
    ids=["stripped", "pie", "external linker", "with symbols"],
)
def test_go(need, flags, tmp_path):
    program = tmp_path / "work"
    run([need("go"), "build", *flags, "-o", program, LANGUAGES / "work.go"])
    recording = record("--", program, 0.5)
    chain = ("runtime.goexit", "main.main", "main.outer", "main.(*table).inner")
    assert recording.count(*chain) == recording.count("main.(*table).inner")
    assert whole_percent(recording, *chain) >= 60
    assert named_percent(recording) >= 97


@pytest.fixture
def with_map_removed(tmp_path):
    """A prefix for a command whose JIT map is to be removed after the test."""
    yield ["sh", "-c", f'echo $$ > {tmp_path}/pid; exec "$@"', "sh"]
    Path(f"/tmp/perf-{(tmp_path / 'pid').read_text().strip()}.map").unlink(missing_ok=True)


def test_node(need, with_map_removed, tmp_path):
    node = [need("node"), "--perf-basic-prof", LANGUAGES / "work.js", 1.5]
    recording = record("--", *with_map_removed, *node, cwd=tmp_path)
    assert any("*inner" in name and name.endswith("_[j]") for name in frame_names(recording))
    assert whole_percent(recording) >= 95
    assert recording.percent("_start", "node::Start(int, char**)") > 50


def test_jvm(need, with_map_removed, tmp_path):
    run([need("javac"), "-d", tmp_path, LANGUAGES / "Work.java"])
    flags = [
        "-XX:+PreserveFramePointer",
        "-XX:+UnlockDiagnosticVMOptions",
        "-XX:+DumpPerfMapAtExit",
    ]
    recording = record("--", *with_map_removed, need("java"), *flags, "-cp", tmp_path, "Work", 1.5)
    assert recording.percent("JavaMain", "long Work.inner(int)_[j]") > 25
    assert whole_percent(recording) >= 95
