"""Names and lines from the less usual forms that symbols and DWARF take."""

import pytest

from harness.names import frame_names, plugin, script, whole_percent
from harness.programs import ROOT, public_folder, record, run, workload

PLUGIN = ROOT / "tests/workloads/plugin.c"
# With an inlined function in two pieces, which takes a list of ranges.
OTHER_UNIT = """
static inline __attribute__((always_inline)) void inner(volatile long *left) {
    while (--*left) if (__builtin_expect(*left < 0, 0)) *left = 3 / *left;
}
__attribute__((noinline)) static void work(void) { volatile long left = 50000000; inner(&left); }
__attribute__((constructor)) void other(void) { work(); __asm__ volatile("nop"); }
"""


def profile(library, *options):
    return record(*options, "--", script(), "open", library, "run", 0.15)


def has_lines(recording):
    return recording.count("entry", "hidden_work", "spin_[i]") > 0.9 * recording.count("entry") > 50


def test_zstd_debug_sections():
    library = plugin("hidden_work", "-Wl,--compress-debug-sections=zstd")
    assert "ZSTD" in run(["readelf", "-t", library]).stdout
    recording = profile(library, "--inline", "--sort", "srcline")
    assert has_lines(recording) and recording.summary["rows"][0]["file"].endswith("spin.h")


def test_zstd_debug_frame():
    flags = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    library = plugin("hidden_work", *flags)
    run(["objcopy", "--compress-debug-sections=zstd", library])
    assert whole_percent(profile(library), "main", "entry", "hidden_work") > 90


@pytest.mark.parametrize(
    "compiler, flags, packer",
    [
        ("cc", "-gdwarf-4", "dwp"),
        ("cc", "-gdwarf-5", None),
        ("clang", "-gdwarf-5", "llvm-dwp"),
        ("clang", "-gdwarf-4 -ffunction-sections", "llvm-dwp"),
    ],
)
def test_split_dwarf_beside_the_program(need, compiler, flags, packer):
    built, installed = public_folder(), public_folder()
    library = installed / "plugin.so"
    (built / "other.c").write_text(OTHER_UNIT)
    options = ["-O2", "-g", "-gsplit-dwarf", "-fPIC", *flags.split()]
    run([need(compiler), "-c", *options, "other.c", PLUGIN], cwd=built)
    run([compiler, "-shared", "-o", library, "other.o", "plugin.o"], cwd=built)
    if packer:
        run([need(packer), "-o", f"{library}.dwp", "other.dwo", "plugin.dwo"], cwd=built)
    for dwo in built.glob("*.dwo"):
        dwo.unlink() if packer else dwo.rename(installed / dwo.name)
    recording = profile(library, "--inline")
    assert has_lines(recording)
    assert recording.count("work", "inner_[i]") > 0.9 * recording.count("work") > 0


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_no_section_headers(need, style):
    library = plugin("hidden_work", f"-Wl,--hash-style={style}")
    run([need("llvm-objcopy"), "--strip-sections", library])
    recording = profile(library)
    assert whole_percent(recording, "main", "entry") > 90
    assert "nearby_export" not in frame_names(recording)


def test_d_and_ocaml_names():
    assert {"shop.cart.total(int)", "Shop.Cart.total"} < frame_names(record(workload("mangled")))
