"""Whole stacks, whatever built the program and wherever it is interrupted."""

import platform
import struct

import pytest

from harness.names import attach, named_percent, private_copy, ready, script
from harness.names import whole_percent
from harness.programs import BUILD, SYMTOP, read_folded, record, run, workload

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
DEBUG_FRAME = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
LAYOUTS = [
    "-fuse-ld=bfd",
    "-fuse-ld=bfd -no-pie",
    "-fuse-ld=gold",
    "-fuse-ld=gold -no-pie",
    "-fuse-ld=lld",
    "-fuse-ld=lld -no-pie",
    "-fuse-ld=mold",
    "-static",
    "-static-pie",
    "-static -fuse-ld=lld",
    "-Wl,--no-eh-frame-hdr",
    DEBUG_FRAME,
    f"{DEBUG_FRAME} -gz=zlib",
    f"{DEBUG_FRAME} -gz=zlib-gnu",
    pytest.param("-fcf-protection -Wl,-z,ibtplt", marks=x86_only),
    pytest.param("-m32", marks=x86_only),
    pytest.param("-m32 -static", marks=x86_only),
    pytest.param("-m32 -fuse-ld=lld", marks=x86_only),
]


@pytest.mark.parametrize("flags", LAYOUTS)
def test_layout_is_named_and_whole(flags):
    recording = record("--", workload("obstacles", *flags.split()), 0.3)
    assert whole_percent(recording, "_start", "main") >= 97
    assert named_percent(recording) >= 97
    assert recording.count("course", "interrupted")


def step_through(flags):
    output = run([BUILD / "tests/tools/step_unwind", workload("obstacles", *flags.split())]).stdout
    *stacks, totals = output.splitlines()
    words = totals.split()
    return {tuple(stack.split(";")) for stack in stacks}, dict(zip(words[::2], words[1::2]))


CALLERS = {
    "course": {"main"},
    "variable_frame": {"course"},
    "calls_library": {"course"},
    "reads_clock": {"course"},
    "interrupted": {"course"},
    "bare_assembly": {"course"},
    "framed_assembly": {"course"},
    "odd_assembly": {"course"},
    "leaf": {"variable_frame", "in_handler", "framed_assembly", "odd_assembly"},
    "in_handler": {"__restore_rt", "__kernel_sigreturn", "__kernel_rt_sigreturn"},
}


@pytest.mark.parametrize("flags", [*LAYOUTS, "-O0", "-O3", "-fno-omit-frame-pointer"])
def test_every_instruction_unwinds_to_the_root_by_both_unwinders(flags):
    stacks, totals = step_through(flags)
    assert totals["differ"] == "0"
    for stack in stacks:
        assert stack[0] == "_start" and "main" in stack, stack
        assert "in_handler" not in stack or "interrupted" in stack, stack
        for caller, callee in zip(stack, stack[1:]):
            assert caller in CALLERS.get(callee, {caller}) or "libc.so" in caller, stack
    leaves = {stack[-1] for stack in stacks}
    assert {"leaf", "in_handler", "reads_clock", "variable_frame"} <= leaves
    assert any(leaf.startswith(("__vdso_clock", "__kernel_clock")) for leaf in leaves)
    assert "strlen@plt" in leaves or flags == "-m32 -static"


@x86_only
def test_libunwind_takes_every_frame_that_has_eh_frame():
    stacks, totals = step_through("-O2")
    assert {"bare_assembly", "framed_assembly", "odd_assembly"} <= {stack[-1] for stack in stacks}
    # Left to the interpreter: the edges of the two assembly functions that have no CFI.
    assert int(totals["steps"]) > 1000 and totals["interpreted"] == "4"


def test_deep_stacks_are_whole():
    recording = record("--", workload("deep"), 2, 200)
    assert whole_percent(recording, "main", *["descend"] * 200, "bottom") >= 99
    assert max(stack.count("descend") for stack, _ in recording.stacks) == 200


@pytest.mark.parametrize("level", ["-O0", "-O2", "-O3"])
def test_both_unwinders_agree_on_the_same_samples(level, need, tmp_path):
    raw = tmp_path / "perf.data"
    sampling = ["-e", "cpu-clock", "-F", 500, "--call-graph", "dwarf,32768", "-N", "--no-bpf-event"]
    run([need("perf"), "record", *sampling, "-o", raw, "--", workload("deep", level), 0.6, 200])
    stacks = {}
    for method in ("auto", "libunwind"):
        folded = tmp_path / f"{method}.folded"
        run([SYMTOP, "report", "-i", raw, "--unwinder", method, "-o", folded])
        stacks[method] = sorted(read_folded(folded))
    assert stacks["auto"] == stacks["libunwind"]
    assert any(stack.count("descend") == 200 and "main" in stack for stack, _ in stacks["auto"])


def test_stack_deeper_than_the_copy_is_marked_and_counted():
    recording = record("--call-graph", "dwarf,2048", "--", workload("deep"), 0.4, 200)
    cut = recording.count("[truncated]")
    assert recording.count("[truncated]", "bottom") == recording.count("bottom") > 0
    assert recording.summary["truncated"] == cut


def test_frame_pointers_carry_on_without_cfi():
    flags = [*DEBUG_FRAME.split(), "-g0", "-fno-omit-frame-pointer"]
    recording = record("--", workload("deep", *flags), 0.5, 20)
    assert recording.count("_start", "main", "compare", "bottom") == recording.count("bottom") > 0
    assert whole_percent(recording, "main", *["descend"] * 20) >= 97


@pytest.mark.parametrize(
    "flag, is_whole", [("-fno-omit-frame-pointer", True), ("-fomit-frame-pointer", False)]
)
def test_frame_pointer_chains_are_judged(flag, is_whole):
    recording = record("--call-graph", "fp", "--", workload("split", flag), 0.4)
    if is_whole:
        assert whole_percent(recording, "main") >= 90
    else:
        assert recording.percent("[truncated]") >= 90


def test_program_without_section_headers_unwinds():
    program = private_copy(workload("deep"))
    with program.open("r+b") as file:
        for offset, zero in ((0x28, struct.pack("Q", 0)), (0x3C, struct.pack("HH", 0, 0))):
            file.seek(offset)
            file.write(zero)
    recording = record("--", program, 0.4, 10)
    assert whole_percent(recording) >= 97
    assert max(len(stack) for stack, _ in recording.stacks) > 15


def test_kernel_frames_continue_into_user_code(root):
    recording = record("--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=1500")
    assert whole_percent(recording, "read", "vfs_read_[k]") >= 80
    assert whole_percent(recording) >= 97


def test_handler_on_another_stack_is_marked():
    recording = record("--", script(), "altstack", 0.2)
    assert recording.count("[truncated]", "on_other_stack") == recording.count("on_other_stack") > 0


@x86_only
def test_coroutine_ends_at_its_own_root():
    assert whole_percent(record("--", script(), "fiber", 0.3), "on_other_stack") >= 97


@pytest.fixture
def huge_text(tmp_path):
    layout = tmp_path / "huge.ld"
    section = "copied ALIGN(0x200000) : { *(copied) . = ALIGN(0x200000); }"
    layout.write_text(f"SECTIONS {{ {section} }} INSERT AFTER .text;")
    return script("-no-pie", f"-Wl,-T,{layout}")


def test_text_moved_onto_huge_pages_keeps_its_names(huge_text):
    recording = record("--", huge_text, "remap", 0.3)
    assert whole_percent(recording, "main", "repeat", "copied_loop") >= 95


def test_text_found_on_huge_pages_keeps_its_names(huge_text):
    with ready([huge_text, "remap", 0, "say", "ready", "remap", 60]) as process:
        assert whole_percent(attach(process.pid), "main", "repeat", "copied_loop") >= 95


def test_a_large_eh_frame_that_precedes_its_header(tmp_path):
    """gold lays them out so. A section of this size is read piece by piece."""
    filler = tmp_path / "filler.s"
    function = "f{0}: .cfi_startproc\nnop\n.cfi_def_cfa_offset 16\nret\n.cfi_endproc\n"
    filler.write_text("".join(function.format(i) for i in range(20000)))
    program = workload("deep", "-fuse-ld=gold", "-Wl,-z,noexecstack", str(filler))
    for unwinder in ("auto", "libunwind"):
        recording = record("--unwinder", unwinder, "--", program, 0.4)
        assert whole_percent(recording, "main", "descend", "bottom") >= 97
