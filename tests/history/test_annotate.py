"""Annotation of compiled code, with samples placed by hand, against LLVM's disassembler."""

import re
from collections import namedtuple

import pytest
from harness.programs import BUILD, run

SOURCE = """\
static inline __attribute__((always_inline)) long mix(long x, long y)
{
\treturn x * y; /* in mix */
}
__attribute__((noinline)) long helper(long x)
{
    __asm__ volatile("");
    return x + 1;
}
__attribute__((noinline)) long work(long x, long y)
{
    x = mix(x, y);
    /* between */
    return helper(x) ^ y;
}
void _start(void) { for (volatile long x = 1;;) x = work(x, x); }
"""
TARGETS = ["x86_64-linux-gnu", "i386-linux-gnu", "aarch64-linux-gnu"]
Line = namedtuple("Line", "kind place self calls text")


class Program:
    def __init__(self, folder, need, target=TARGETS[0], flags=("-g",), source=SOURCE):
        self.source, self.path = folder / "case.c", folder / "case"
        self.source.write_bytes(source.encode())
        linking = ["-fuse-ld=lld", "-nostdlib", "-static", "-funwind-tables", "-o", self.path]
        run([need("clang"), f"--target={target}", "-O1", *flags, *linking, self.source])
        command = [need("llvm-objdump"), "--disassemble-symbols=work", "--no-show-raw-insn"]
        listing = run([*command, self.path]).stdout
        listing = re.sub(r"(?s)(\tret).*", r"\1", listing)  # padding follows
        self.code = {int(a, 16): t for a, t in re.findall(r"(?m)^ *([0-9a-f]+):\s+(.*)", listing)}

    def address(self, pattern):
        return next(address for address, text in self.code.items() if re.search(pattern, text))

    def annotate(self, *stacks, function="work", mode="plain"):
        words = [",".join(f"{address:x}" for address in stack) for stack in stacks]
        output = run([BUILD / "tests/tools/history_annotate", self.path, mode, function, *words])
        rows = (line.split("\t") for line in output.stdout.splitlines())
        return [Line(kind, int(a), int(b), int(c), text) for kind, a, b, c, text in rows]

    def annotate_usual_samples(self, **options):
        """Three samples on the multiplication, and one below the call."""
        call = self.address("<helper>")
        helper = int(re.search(r"0x([0-9a-f]+) <helper>", self.code[call])[1], 16)
        return self.annotate(*[[self.address("mul")]] * 3, [helper, call + 3], **options)


def of_kind(lines, kind):
    return [line for line in lines if line.kind.rstrip("*") == kind]


def hottest(lines):
    return next(line for line in lines if line.kind.endswith("*"))


@pytest.mark.parametrize("target", TARGETS)
def test_source_with_its_instructions(tmp_path, need, target):
    program = Program(tmp_path, need, target)
    lines = program.annotate_usual_samples()
    assert sorted(line.place for line in of_kind(lines, "instruction")) == sorted(program.code)
    assert lines[0].text == str(program.source)
    assert hottest(lines) == ("source*", 3, 3, 0, "        return x * y; /* in mix */")
    assert of_kind(lines, "hot") == [("hot", 3, 3, 0, hottest(lines).text)]
    sampled = [line for line in of_kind(lines, "instruction") if line.self or line.calls]
    assert [(line.self, line.calls) for line in sampled] == [(3, 0), (0, 1)]
    assert "mul" in sampled[0].text and sampled[1].text.endswith(" <helper>")
    assert ("source", 13, 0, 0, "    /* between */") in lines
    assert not of_kind(lines, "missing")


def test_inlined_function_has_its_own_code(tmp_path, need):
    program = Program(tmp_path, need)
    lines = program.annotate_usual_samples(function="mix", mode="inline")
    assert [line.place for line in of_kind(lines, "source")] == [3]
    assert [line.self for line in of_kind(lines, "instruction") if "mul" in line.text] == [3]
    lines = program.annotate_usual_samples(mode="inline")
    assert hottest(lines) == ("source*", 12, 0, 3, "    x = mix(x, y);")


def test_source_saved_on_windows(tmp_path, need):
    program = Program(tmp_path, need, source="\ufeff" + SOURCE.replace("\n", "\r\n"))
    assert hottest(program.annotate_usual_samples()).text.endswith("/* in mix */")


def test_without_the_source_file(tmp_path, need):
    program = Program(tmp_path, need)
    program.source.unlink()
    lines = program.annotate_usual_samples()
    assert [line.place for line in of_kind(lines, "instruction")] == sorted(program.code)
    assert hottest(lines).text == "case.c:3"
    assert "case.c: No such file" in of_kind(lines, "missing")[0].text


def test_source_that_has_shrunk(tmp_path, need):
    program = Program(tmp_path, need)
    program.source.write_text("one line\n")
    lines = program.annotate_usual_samples()
    assert hottest(lines) == ("source*", 3, 3, 0, "")
    assert "shorter" in of_kind(lines, "missing")[0].text


def test_without_lines(tmp_path, need):
    program = Program(tmp_path, need, flags=())
    lines = program.annotate_usual_samples()
    assert [line.place for line in lines[:-1]] == sorted(program.code)
    assert "mul" in hottest(lines).text
    assert "-g" in of_kind(lines, "missing")[0].text


def assembly(text):
    return f'void work(void) {{ __asm__("{text}"); }} void _start(void) {{ work(); }}'


def test_stays_in_step_after_unknown_instructions(tmp_path, need):
    instructions = [
        "vpternlogd $0xfe, 0x40(%rdi,%rax,4), %ymm17, %ymm18",
        "kmovd %k1, %eax",
        "vptestnmb 0x12345(%rip), %ymm16, %k2",
        "kortestd %k0, %k1",
        "vpcmpub $1, 0x1001(%rsi), %ymm16, %k1",
        "vpshufd $3, %zmm20, %zmm21",
        "imul %rax, %rbx",
    ]
    program = Program(tmp_path, need, flags=(), source=assembly(";".join(instructions)))
    lines = program.annotate([program.address("imul")])
    assert [line.place for line in of_kind(lines, "instruction")] == sorted(program.code)
    assert "imul" in hottest(lines).text


def test_huge_function_shows_what_is_near_samples(tmp_path, need):
    program = Program(tmp_path, need, source=assembly(".fill 70000,1,0x90; imul %rax, %rbx"))
    lines = program.annotate([program.address("imul")])
    assert 100 < len(lines) < 300
    assert [line.text[:4] for line in of_kind(lines, "instruction") if line.self] == ["imul"]
    assert "64 KiB" in of_kind(lines, "missing")[0].text
