"""What becomes of script frames without BPF, libbpf, clang or the right to read, on any runtime."""

import os
import re
from pathlib import Path

import pytest
from harness.background import let_run, recording, writes_from_bpf
from harness.hiding import hiding, library
from harness.programs import ROOT, public_folder, record, run, running, workload
from harness.scripts import count, functions, scripts_of, under


def lines_py(seconds):
    return ["/usr/bin/python3", scripts_of("python") / "lines.py", seconds]


def notice_of(profile, code):
    (notice,) = (notice for notice in profile.summary["notices"] if notice["code"] == code)
    assert notice["cause"] in profile.stderr
    return notice


@pytest.mark.parametrize(
    "options, prefix, cause, remedy",
    [
        (["--no-bpf"], list, "--no-bpf", "leave it out"),
        ([], lambda: [workload("refuses"), "bpf"], "not permitted", "as root"),
        ([], lambda: hiding(library("libbpf.so.1")), "libbpf.so.1", "install libbpf1"),
        ([], lambda: hiding("/sys/kernel/btf"), "no BTF", "CONFIG_DEBUG_INFO_BTF"),
    ],
    ids=["option", "privilege", "libbpf", "btf"],
)
def test_without_the_helper_frames_are_approximate(root, options, prefix, cause, remedy):
    profile = record(*options, "--", *lines_py(0.3), prefix=prefix())
    notice = notice_of(profile, "script-frames-approximate")
    assert cause in notice["cause"] and remedy in notice["remedy"]
    assert profile.summary["runtimes"][0]["method"] == "approximate"
    assert under(profile, "work") > 0.4 * profile.count()


def test_a_refused_read_leaves_native_frames_and_says_what_to_do(root):
    profile = record("--", *lines_py(0.3), prefix=[workload("refuses"), "reads"])
    assert "ptrace_scope" in notice_of(profile, "script-frames-refused")["remedy"]
    (runtime,) = profile.summary["runtimes"]
    assert runtime["method"] == "none" and runtime["samples"] > runtime["resolved"] == 0
    assert profile.percent("_PyEval_EvalFrameDefault") > 70 and not count(profile, functions)


def test_a_build_without_clang_has_no_programs_and_says_so():
    folder = public_folder()
    table = folder / "generated/bpf_objects.inc"
    settings = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    made = run(["make", "-C", ROOT, f"BUILD={folder}", "BPF_CC=no-clang", table], env=settings)
    assert "approximate" in made.stdout
    assert set(re.findall(r'\{"\w+", (\d+),', table.read_text())) == {"0"}


def test_a_target_without_a_runtime_loads_and_starts_nothing(root):
    def extras(command):
        with running(command) as target, recording("-p", target.pid, "--duration", 60) as symtop:
            let_run(target.pid, 0.3)
            names = Path(f"/proc/{symtop.pid}/task").glob("*/comm")
            text = "walkers" * writes_from_bpf(symtop.pid)
            text += "".join(name.read_text() for name in names)
            symtop.finish()
        return {word for word in ("walkers", "symtop-bpf", "symtop-scripts") if word in text}

    assert extras([workload("split"), 60]) == set()
    assert len(extras(lines_py(60))) == 3


def test_frames_follow_an_exec_of_the_same_program(root):
    """Debian's Python lies at a fixed address, so only the exec itself tells the two apart."""
    code = (
        f"import os; sum(range(9**7)); os.execv('/usr/bin/python3', {[*map(str, lines_py(0.6))]})"
    )
    profile = record("--", "/usr/bin/python3", "-c", code)
    assert profile.count("<module> (<string>)_[j]") and under(profile, "work") > 200
    assert profile.summary["runtimes"][0]["method"] == "exact"


@pytest.mark.parametrize("options", [["--call-graph", "fp"], ["--scope", "task"], ["-e", "faults"]])
def test_other_ways_of_sampling_have_exact_frames(root, options):
    code = (
        "import time\ndef fills():\n  while time.process_time() < 0.4: bytearray(40 << 20)\nfills()"
    )
    profile = record(*options, "--", "/usr/bin/python3", "-c", code)
    assert count(profile, lambda s: functions(s) == ["<module>", "fills"]) > 0.6 * profile.count()
    assert profile.summary["runtimes"][0]["method"] == "exact"
