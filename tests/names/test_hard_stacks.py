"""Code without usable CFI, stacks that go on elsewhere, and the remedies for what is still cut."""

import functools
import os
import platform
import re

import pytest

from harness.hiding import hiding, library
from harness.names import LANGUAGES, private_copy, whole_percent
from harness.perf_data import perf, report
from harness.programs import AS_NOBODY, BUILD, ROOT, public_folder, record, run, workload

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
FRAME_POINTERS = "-fno-omit-frame-pointer"
FP = ("--call-graph", "fp")


def record_case(case, *flags, options=(), seconds=0.3, **more):
    return record(*options, "--", workload("hard_stacks", *flags), case, seconds, **more)


@functools.cache
def with_musl(*flags):
    program = public_folder() / "hard_stacks"
    run(["musl-gcc", "-O2", *flags, "-o", program, ROOT / "tests/workloads/hard_stacks.c"])
    return program


def callers_of(recording, function):
    """Those of cut stacks too."""
    pairs = (pair for stack, _ in recording.stacks for pair in zip(stack[1:], stack[2:]))
    return {caller for caller, callee in pairs if callee == function} - {"[truncated]"}


def main_cut(recording):
    """The cause and the remedy that the run gives for most of its stacks."""
    assert recording.percent("[truncated]") >= 80
    cuts = re.findall(r"(\d+)% of the stacks are cut: (.*)", recording.stderr)
    return max(cuts, key=lambda cut: int(cut[0]))[1]


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_musl_is_whole(flags, need):
    need("musl-gcc")
    recording = record("--", with_musl(*flags), "parse", 1)
    assert whole_percent(recording, "_start", "main", "work", "parse", "strtod") >= 95


def test_without_capstone_it_says_why_stacks_are_cut(root, need):
    need("musl-gcc")
    recording = record("--", with_musl(), "parse", 0.3, prefix=hiding(library("libcapstone.so")))
    assert recording.percent("[truncated]") >= 50
    assert "libcapstone is missing" in recording.stderr


@pytest.mark.parametrize("flags", [(), ("-static",)])
@pytest.mark.parametrize(
    "case, chain",
    [("threads", ["in_thread", "hot"]), ("signals", ["main", "raise", "in_handler", "hot"])],
)
def test_musl_threads_and_handlers_have_roots(case, chain, flags, need):
    need("musl-gcc")
    recording = record("--", with_musl(*flags), case, 0.3)
    assert whole_percent(recording, *chain) >= 0.99 * recording.percent("hot") > 60


def test_stale_frames_are_not_callers(need):
    need("musl-gcc")
    recording = record("-F", 4000, "--", with_musl("-static"), "alternate", 0.4)
    assert whole_percent(recording, "main", "work") >= 95
    assert callers_of(recording, "strtol") == {"alternate"}
    assert recording.count("compare") > 100 and not recording.count("strtol", "compare")
    assert not recording.count("qsort", "__intscan") and recording.count("__intscan")


@pytest.mark.parametrize("library", ["crypto", "gmp", "jpeg", "nettle", "isal"])
def test_assembly_of_libraries_is_whole(library):
    program = workload("libraries", "-lcrypto", "-lgmp", "-ljpeg", "-lnettle", "-lisal")
    assert whole_percent(record("--", program, library, 0.5), "_start", "main", "work") >= 95


@pytest.mark.parametrize("case, leaf", [("assembly", "mix"), ("wrong_cfi", "misdescribed")])
def test_assembly_without_true_cfi_is_whole(case, leaf):
    recording = record_case(case)
    assert whole_percent(recording, "_start", "main", "work", case, leaf) >= 90
    assert callers_of(recording, leaf) == {case}


def test_stripped_assembly_is_one_function():
    program = private_copy(workload("hard_stacks"))
    address = re.search(r"0*(\w+) t mix\n", run(["nm", program]).stdout)[1]
    run(["strip", program])
    assert whole_percent(record("--", program, "assembly", 0.3), f"hard_stacks+0x{address}") >= 90


def test_unproved_caller_is_cut():
    recording = record_case("no_proof")
    assert "prove no caller" in main_cut(recording)
    assert callers_of(recording, "unprovable") <= {"no_proof"}


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,now"]])
def test_retpoline_plt_invents_no_root(flags):
    linking = ["-fno-builtin", "-fuse-ld=lld", "-Wl,-z,retpolineplt", *flags]
    recording = record_case("absolute", *linking, options=["-F", 4000])
    assert whole_percent(recording, "_start", "main", "work") >= 97
    assert {stack[1] for stack, _ in recording.stacks if not stack[1].endswith("_[k]")} <= {
        "_start",
        "_dl_start_user",
        "[truncated]",
    }
    assert flags or callers_of(recording, "labs@plt") == {"absolute"}


@pytest.mark.parametrize("case, first", [("boost_fiber", "make_fcontext"), ("own_fiber", "stub")])
def test_fiber_ends_at_its_own_root(case, first):
    recording = record_case(case, "-Wl,--no-as-needed", "-lboost_context")
    assert whole_percent(recording, first, "in_fiber") >= 90


@pytest.mark.parametrize("flags", [[], ["-joff"]])
def test_luajit_leads_to_main(flags, need):
    recording = record("--", need("luajit"), *flags, LANGUAGES / "loop.lua")
    assert whole_percent(recording, "_start", "main", "lua_pcall") >= 95


def record_cgo(go, folder, flags):
    environment = {**os.environ, "CGO_ENABLED": "1", "CGO_CFLAGS": f"-O2 {flags}"}
    run([go, "build", "-o", folder / "cgo", LANGUAGES / "cgo.go"], env=environment)
    return record("--", folder / "cgo")


def test_cgo_goes_on_into_go(need, tmp_path):
    recording = record_cgo(need("go"), tmp_path, "-g")
    chain = ["runtime.goexit", "main.work", "runtime.cgocall", "runtime.asmcgocall", "crunch"]
    assert whole_percent(recording, *chain) == recording.percent("crunch") > 60
    assert whole_percent(recording) >= 95


def test_frame_pointers_keep_the_caller_of_memcpy():
    recording = record_case("copy", FRAME_POINTERS, options=FP)
    assert whole_percent(recording, "main", "work", "copy") >= 90


def test_chain_without_a_copy_marks_the_caller_that_it_hides(need, tmp_path):
    need("perf")
    command = [workload("hard_stacks", FRAME_POINTERS), "copy", 0.3]
    run(
        perf(
            "record",
            "-e",
            "cpu-clock",
            "-N",
            "--no-bpf-event",
            "-g",
            "-o",
            tmp_path / "perf.data",
            "--",
            *command,
        )
    )
    recording = report(tmp_path / "perf.data")
    assert recording.percent("[truncated]", "main", "work", "[unknown]") >= 80


def test_32_bit_frame_pointers_are_whole():
    recording = record_case("plain", "-m32", FRAME_POINTERS, options=FP)
    assert whole_percent(recording, "main", "work", "plain", "hot") >= 90


@pytest.mark.parametrize("flags", [[], ["-m32"]])
def test_both_sides_of_clone_are_told_apart(flags, root):
    """A switch catches a parent in clone(), at the address where its child starts."""
    options = ["-e", "context-switches", "-c", 1]
    recording = record_case("threads", *flags, options=options, seconds=0.1)
    assert whole_percent(recording, "main", "threads") > 30
    for stack, _ in recording.stacks:
        assert "threads" not in stack or stack[1] == "_start", stack


@pytest.mark.races
def test_untouched_pages_stop_cutting_stacks():
    recording = record_case("sparse_array", seconds=1, prefix=AS_NOBODY * (os.geteuid() == 0))
    assert whole_percent(recording, "main", "sparse_array", "hot") >= 75


def test_generated_code_gets_no_advice_for_another_runtime():
    advice = main_cut(record_case("generated"))
    assert "compiled at run time" in advice and "java" not in advice


def test_split_stack_is_cut_until_the_remedy_is_followed():
    flags = ["-fsplit-stack", "-fuse-ld=gold"]
    advice = main_cut(record("--", workload("segments", *flags)))
    assert "another stack" in advice and FRAME_POINTERS in advice
    followed = record("--", workload("segments", *flags, FRAME_POINTERS))
    assert whole_percent(followed, "main", "work", "hot") >= 90


# The case, how it is built and recorded, and the words of the cause.
CUTS = [
    ("other_stack", [], [], "another stack"),
    ("huge_array", [], [], "one frame is larger"),
    ("large_array", [], ["--call-graph", "dwarf,32768"], "deeper than the bytes"),
    ("large_array", [], ["--call-graph", "dwarf,65528"], "deeper than the bytes"),
    ("sparse_array", ["-fstack-clash-protection"], ["--call-graph", "dwarf,4096"], "deeper than"),
    ("plain", [], FP, "frame pointers broke off"),
    ("alternate", [FRAME_POINTERS], FP, "frame pointers broke off"),
    ("signals", [FRAME_POINTERS], FP, "hides its caller"),
]


@pytest.mark.parametrize("case, flags, options, cause", CUTS)
def test_remedies_work_when_followed(case, flags, options, cause):
    advice = main_cut(record_case(case, *flags, options=options, seconds=0.2))
    assert cause in advice
    remedy = advice.partition("; ")[2]
    call_graph = re.findall(r"--call-graph (fp|dwarf(?:,\d+)?)", remedy)
    compiling = re.findall(r" (-f[\w-]+)", remedy)
    assert call_graph or compiling
    assert not {*call_graph, *compiling} & {*flags, *options}
    if compiling:
        followed = record_case(case, *flags, *compiling, options=options)
        assert whole_percent(followed, "main", "work", case) >= 85
    if call_graph:
        options = ["--call-graph", *call_graph]
        followed = record_case(case, *flags, options=options)
        if case == "large_array":  # beyond any copy, so the advice must move on
            assert call_graph[0] not in main_cut(followed)
        else:
            assert whole_percent(followed, "main", "work", case) >= 85


PYTHON_LOOP = """
import json, re, zlib
while True:
    text = json.dumps([{f"k{i}": [i * 1.5, str(i)]} for i in range(300)])
    json.loads(text), re.findall(r"k\\d+", text), sorted(text.split()), zlib.compress(text.encode())
"""
PERL_LOOP = (
    'while (1) { my %h = map { ("k$_", $_ / 3) } 1..500; join(",", sort %h) =~ s/k(.)/$1/gr }'
)


@pytest.mark.parametrize(
    "command",
    [
        lambda: ["/usr/bin/python3", "-c", PYTHON_LOOP],
        lambda: ["perl", "-e", PERL_LOOP],
        lambda: [workload("hard_stacks", "-m32", "-static"), "alternate", 60],
    ],
    ids=["python", "perl", "32-bit"],
)
def test_derived_rules_agree_with_hidden_cfi(command, tmp_path):
    output = run([BUILD / "tests/tools/hide_cfi", tmp_path, 1000, *command()]).stdout
    words = output.splitlines()[-1].split()
    totals = dict(zip(words[::2], map(int, words[1::2])))
    assert totals["stacks"] > 4000, output[-2000:]
    assert totals["wrong"] < 0.001 * totals["stacks"], output[:4000]
    assert totals["whole"] > 0.95 * totals["stacks"], output[:4000]
    assert totals["misplaced"] < 0.05 * totals["stacks"], output[:4000]
