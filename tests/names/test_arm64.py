"""arm64's unwinding, on made-up stacks, so that it is tested on every host."""

import pytest

from harness.names import address_of
from harness.programs import BUILD, ROOT, run

STACK = 0x7000000
JIT = 0x50000
SIGNATURE = 0x3A << 48


@pytest.fixture
def unwind(need, tmp_path):
    program = tmp_path / "arm64.so"
    layout = ["-shared", "-nostdlib", "-fuse-ld=lld", "-Wl,-z,separate-code,-e,_start,-Bsymbolic"]
    source = ROOT / "tests/workloads/arm64.s"
    run([need("clang"), "--target=aarch64-linux-gnu", *layout, "-o", program, source])

    def value(word):
        if word == "signed":
            return value("at_start_return") | SIGNATURE
        if word in ("plt", "stub"):
            plt = run(["readelf", "-SW", program]).stdout.split(" .plt ")[1].split()
            return int(plt[1], 16) + (32 if word == "stub" else 0)
        return address_of(program, word) if isinstance(word, str) else word

    def stack(pc, lr, fp, words, offset=0):
        numbers = [value(pc) + offset, *map(value, (lr, fp, *words))]
        by_rules, generally = run(
            [BUILD / "tests/tools/unwind_arm64", program, *numbers]
        ).stdout.splitlines()
        assert by_rules == generally
        return by_rules

    return stack


OUTER_FRAME = [0, "signed", 0, 0, 0, 0]


def test_leaf_returns_through_the_link_register(unwind):
    assert unwind("at_leaf", "at_leaf_return", STACK, OUTER_FRAME) == "_start;outer;leaf"


@pytest.mark.parametrize("place", ["at_signed", "at_restored"])
def test_signed_link_register_in_prologue_and_epilogue(unwind, place):
    assert unwind(place, "signed", 0, []) == "_start;outer"


def test_saved_return_address_outranks_the_link_register(unwind):
    assert unwind("at_leaf_return", "at_leaf_return", STACK, OUTER_FRAME) == "_start;outer"


def test_frame_pointer_gives_the_caller_its_stack_pointer(unwind):
    words = [STACK + 32, "at_framed_return", 0, 0, *OUTER_FRAME]
    assert unwind("at_framed", 0, STACK, words) == "_start;outer;framed"


def test_function_without_frame_or_cfi_skips_no_caller(unwind):
    stack = unwind("at_frameless", "at_frameless_return", STACK, OUTER_FRAME)
    assert stack == "_start;outer;frameless"


@pytest.mark.parametrize("offset", [0, 4, 8, 12])
def test_plt_stub(unwind, offset):
    stack = unwind("stub", "at_imported_return", STACK, OUTER_FRAME, offset)
    assert stack == "_start;outer;imported@plt"


@pytest.mark.parametrize("offset", [0, 4, 8, 12, 16])
def test_plt_stub_that_leads_to_lazy_binding(unwind, offset):
    pushed = [0, "at_imported_return"] if offset else []
    stack = unwind("plt", "at_imported_return", 0, pushed + OUTER_FRAME, offset)
    assert stack.split(";")[:-1] == ["_start", "outer"]


SIGNAL_FRAME = [0] * (39 + 29) + [STACK + 8 * 72, "at_leaf_return", STACK + 8 * 72, "at_leaf"]


def test_signal_frame_restores_the_link_register(unwind):
    stack = unwind("at_leaf", "trampoline", 0, SIGNAL_FRAME + OUTER_FRAME)
    assert stack == "_start;outer;leaf;trampoline;leaf"


@pytest.mark.parametrize("offset", [0, 4])
def test_inside_the_signal_trampoline(unwind, offset):
    stack = unwind("trampoline", 0, 0, SIGNAL_FRAME + OUTER_FRAME, offset)
    assert stack == "_start;outer;leaf;trampoline"


@pytest.mark.parametrize("offset", [0, 4, 8, 12])
def test_lazy_binding_with_glibcs_faulty_cfi(unwind, offset):
    pushed = [0, "at_imported_return"] if offset < 12 else []
    link = "at_resolver_return" if offset == 8 else "at_imported_return"
    assert unwind("resolver", link, 0, pushed + OUTER_FRAME, offset) == "_start;outer;resolver"


@pytest.mark.parametrize("offset", range(0, 32, 4))
def test_every_instruction_of_a_function_whose_cfi_holds_only_at_calls(unwind, offset):
    record = [STACK + 48, "at_leaf_return"] if offset >= 8 else [0, 0]
    frame = [0, 0, *record, 0, 0] if 4 <= offset <= 24 else []
    fp = STACK + (16 if 12 <= offset <= 20 else 8 * len(frame))
    link = "at_leaf" if offset == 20 else "at_leaf_return"
    assert unwind("late_cfi", link, fp, frame + OUTER_FRAME, offset) == "_start;outer;late_cfi"


@pytest.mark.parametrize("offset", [0, 4, 8])
def test_the_frame_of_a_tail_calls_target_does_not_count(unwind, offset):
    words = ["at_leaf_return", 0] if offset == 4 else []
    stack = unwind("tail_caller", "at_leaf_return", 0, words + OUTER_FRAME, offset)
    assert stack == "_start;outer;tail_caller"


def test_jump_through_a_table_is_no_tail_call(unwind):
    words = [STACK + 16, "at_leaf_return", *OUTER_FRAME]
    assert unwind("at_switch", "at_leaf", STACK, words) == "_start;outer;switches"


def test_leaf_without_cfi_that_another_object_calls(unwind):
    words = [STACK + 16, "at_imported_return", *OUTER_FRAME]
    assert unwind("at_frameless", JIT + 8, STACK, words) == "_start;outer;[jit]+0;frameless"


def test_rubbish_is_marked(unwind):
    assert unwind("at_leaf", 0x123456, 0, []).startswith("[truncated")
