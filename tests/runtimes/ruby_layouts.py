"""Writes src/runtimes/ruby/layouts.c, by compiling a program against each Ruby's own headers. The
program also checks every declaration of layout.h.

    ruby_layouts.py RUBY[:SOURCE]... > src/runtimes/ruby/layouts.c

RUBY is an interpreter with its headers installed, one for each minor version. Up to 3.2 they
include the internal ones, as a header for MJIT. Later versions need SOURCE, an unpacked release.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

LAYOUT_H = Path(__file__).resolve().parents[2] / "src/runtimes/ruby/layout.h"
INTERNAL_HEADERS = ("vm_core.h", "iseq.h", "symbol.h", "internal/class.h", "internal/imemo.h")

# Ours, Ruby's, and the fields of each.
STRUCTS = (
    ("object", "struct RBasic", "flags=flags klass=klass"),
    ("string", "struct RString", "bytes=as.heap.ptr"),
    ("array", "struct RArray", "length=as.heap.len length=as.ary elements=as.heap.ptr"),
    ("context", "rb_execution_context_t", "stack=vm_stack stack_words=vm_stack_size top_frame=cfp"),
    ("frame", "rb_control_frame_t", "pc=pc iseq=iseq environment=ep"),
    ("special_variables", "struct vm_svar", "method=cref_or_me"),
    ("method", "rb_callable_method_entry_t", "defined_class=defined_class definition=def"),
    (
        "definition",
        "rb_method_definition_t",
        "code=body.cfunc.func code=body.iseq.iseqptr name_id=original_id serial=method_serial",
    ),
    ("iseq", "rb_iseq_t", "body=body"),
    (
        "body",
        "struct rb_iseq_constant_body",
        "bytecode_words=iseq_size bytecode=iseq_encoded path=location.pathobj "
        "base_label=location.base_label label=location.label first_line=location.first_lineno",
    ),
    ("line_table", "struct iseq_insn_info", "entries=body count=size ranks=succ_index_table"),
    ("hash_table", "st_table", "first=entries_start end=entries_bound entries=entries"),
)
SYMBOLS = ("symbols", "rb_symbols_t", "last_serial=last_id by_serial=ids")
SHAPE = (
    "shape",
    "rb_shape_t",
    "name_id=edge_name variable_count=next_iv_index type=type parent=parent_id",
)

CONSTANTS = {
    "TYPE_MASK": "RUBY_T_MASK",
    "CLASS": "RUBY_T_CLASS",
    "MODULE": "RUBY_T_MODULE",
    "STRING": "RUBY_T_STRING",
    "ARRAY": "RUBY_T_ARRAY",
    "INCLUDED_MODULE": "RUBY_T_ICLASS",
    "INTERNAL_TYPE_MASK": "IMEMO_MASK << RUBY_FL_USHIFT | RUBY_T_MASK",
    "LEXICAL_SCOPE": "imemo_cref << RUBY_FL_USHIFT | RUBY_T_IMEMO",
    "SPECIAL_VARIABLES": "imemo_svar << RUBY_FL_USHIFT | RUBY_T_IMEMO",
    "METHOD_ENTRY": "imemo_ment << RUBY_FL_USHIFT | RUBY_T_IMEMO",
    "ISEQ": "imemo_iseq << RUBY_FL_USHIFT | RUBY_T_IMEMO",
    "STRING_ON_HEAP": "RSTRING_NOEMBED",
    "ARRAY_EMBEDDED": "RARRAY_EMBED_FLAG",
    "ARRAY_LENGTH_SHIFT": "RARRAY_EMBED_LEN_SHIFT",
    "FRAME_KIND_MASK": "VM_FRAME_MAGIC_MASK",
    "FRAME_C_METHOD": "VM_FRAME_MAGIC_CFUNC",
    "FRAME_C_BLOCK": "VM_FRAME_MAGIC_IFUNC",
    **{
        f"FRAME_{kind}": f"VM_FRAME_MAGIC_{kind}"
        for kind in ("METHOD", "BLOCK", "CLASS", "TOP", "EVAL", "RESCUE", "DUMMY")
    },
    "FRAME_FINISH": "VM_FRAME_FLAG_FINISH",
    "FRAME_BLOCK_AS_METHOD": "VM_FRAME_FLAG_BMETHOD",
    "ENVIRONMENT_OUTERMOST": "VM_ENV_FLAG_LOCAL",
    "DEFINITION_TYPE_MASK": "(1 << VM_METHOD_TYPE_MINIMUM_BITS) - 1",
    "DEFINED_BY_DEF": "VM_METHOD_TYPE_ISEQ",
    "DEFINED_IN_C": "VM_METHOD_TYPE_CFUNC",
    "DEFINED_BY_BLOCK": "VM_METHOD_TYPE_BMETHOD",
}


def offset(struct: str, field: str) -> str:
    return f"__builtin_offsetof({struct}, {field})"


def checks(minor: int) -> list[str]:
    # MJIT's header lacks symbol.h. symtop checks the table of symbols in the process.
    structs = STRUCTS + {1: (), 2: (SHAPE,)}.get(minor, (SYMBOLS,))
    found = [f"(long)CRUBY_{ours} == (long)({theirs})" for ours, theirs in CONSTANTS.items()]
    for ours, theirs, fields in structs:
        for our_field, their_field in (pair.split("=") for pair in fields.split()):
            ours_at = offset(f"struct cruby_{ours}", our_field)
            found.append(f"{ours_at} == {offset(theirs, their_field)}")
    found.append("VM_ENV_DATA_INDEX_ME_CREF == -2 && VM_ENV_DATA_INDEX_SPECVAL == -1")
    found.append(offset("struct iseq_insn_info_entry", "line_no") + " == 0")
    found.append(offset("struct RString", "len" if minor > 2 else "as.heap.len") + " == 16")
    if minor == 1:
        found.append("(int)CRUBY_STRING_LENGTH_SHIFT == (int)RSTRING_EMBED_LEN_SHIFT")
    if minor == 2:
        found.append("sizeof(struct cruby_shape) == sizeof(rb_shape_t)")
        found.append("SHAPE_FLAG_SHIFT == 32 && SHAPE_ROOT == 0 && SHAPE_IVAR == 1")
    return found


def columns(minor: int) -> dict[str, str]:
    def in_class(field: str) -> str:
        return "sizeof(struct RClass) + " + offset("rb_classext_t", field)

    row = {
        "frame_size": "sizeof(rb_control_frame_t)",
        "line_table": offset("struct rb_iseq_constant_body", "insns_info"),
        "line_entry_size": "sizeof(struct iseq_insn_info_entry)",
        "string_embedded": offset("struct RString", "as.embed.ary"),
        "array_length_mask": "RARRAY_EMBED_LEN_MASK",
        "singleton_flag": "RUBY_FL_SINGLETON",
    }
    if minor == 1:
        row["string_length_mask"] = "RSTRING_EMBED_LEN_MASK"
        row["class_extension"] = offset("struct RClass", "ptr")
        row["class_variables"] = offset("rb_classext_t", "iv_tbl")
    elif minor == 2:
        row["class_variables"] = in_class("iv_ptr")
    else:
        row["class_path"] = in_class("classpath")
        row["class_attached"] = in_class("as.singleton_class.attached_object")
    row["last_operator_id"] = "tLAST_OP_ID"
    return row


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def table_row(ruby: str, source: str = "") -> str:
    """One initializer of the table."""
    keys = "%w[MAJOR MINOR rubyhdrdir rubyarchhdrdir]"
    major, minor_text, public, configured = output(
        ruby, "-e", f"puts RbConfig::CONFIG.values_at(*{keys})"
    ).splitlines()
    minor = int(minor_text)
    headers = INTERNAL_HEADERS if source else tuple(Path(configured).glob("rb_mjit_min_header*"))
    lines = [f'#include "{header}"' for header in (*headers, LAYOUT_H)]
    lines += [f'_Static_assert({check}, "{check}");' for check in checks(minor)]
    lines.append("int main(void) {")
    for name, value in columns(minor).items():
        form = "%#lx" if name.endswith(("mask", "flag")) else "%ld"
        lines.append(f'__builtin_printf("        .{name} = {form},\\n", (long)({value}));')
    lines.append("}")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "layout")
        program.with_suffix(".c").write_text("\n".join(lines))
        includes = [f"-I{path}" for path in (configured, public, source) if path]
        unused = ("-O1", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections")
        output("cc", "-w", *unused, *includes, "-o", program, program.with_suffix(".c"))
        values = output(program)
    names = {1: "IN_TABLE", 2: "BY_SHAPE"}.get(minor, "IN_FIELDS")
    return (
        f"    {{\n        .major = {major},\n        .minor = {minor},\n"
        f"        .class_names = RUBY_NAMES_{names},\n{values}    }},\n"
    )


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    rows = "".join(table_row(*argument.split(":")) for argument in sys.argv[1:])
    print(
        f"""/* Generated by tests/runtimes/ruby_layouts.py. */
#include "layout.h"

#include <symtop/memory.h>

static const struct ruby_layout layouts[] = {{
{rows}}};

const struct ruby_layout *ruby_layout_of(unsigned major, unsigned minor)
{{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].major == major && layouts[i].minor == minor)
            return &layouts[i];
    return NULL;
}}"""
    )


if __name__ == "__main__":
    main()
