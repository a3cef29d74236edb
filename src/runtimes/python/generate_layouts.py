"""Prints layouts.inc from the headers of the interpreters that are named as arguments.

`make python-layouts` runs it on every supported version. Each field of struct python_layout is a C
expression here, which the compiler works out.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

OLDEST = 9
PRELUDE = r"""
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <opcode.h>
#include <structmember.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif

#define STATE_BIT(field) ({ PyASCIIObject s; memset(&s, 0, sizeof s); s.state.field = 1; \
    uint32_t bits; memcpy(&bits, &s.state, sizeof bits); __builtin_ctz(bits); })
"""

# From 3.13 a process publishes these itself, at the named places of _Py_DebugOffsets.
PUBLISHED = {
    "runtime_interpreters": "runtime_state.interpreters_head",
    "interpreter_next": "interpreter_state.next",
    "interpreter_threads": "interpreter_state.threads_head",
    "thread_previous": "thread_state.prev",
    "thread_next": "thread_state.next",
    "thread_interpreter": "thread_state.interp",
    "thread_id": "thread_state.thread_id",
    "thread_frame": "thread_state.current_frame",
    "frame_previous": "interpreter_frame.previous",
    "frame_code": "interpreter_frame.executable",
    "frame_instruction": "interpreter_frame.instr_ptr",
    "frame_owner": "interpreter_frame.owner",
    "code_name": "code_object.qualname",
    "code_file": "code_object.filename",
    "code_first_line": "code_object.firstlineno",
    "code_lines": "code_object.linetable",
    "code_instructions": "code_object.co_code_adaptive",
}


def at(struct: str, member: str) -> str:
    return f"offsetof({struct}, {member})"


def common_fields() -> dict[str, str]:
    return {
        "runtime_interpreters": at("_PyRuntimeState", "interpreters.head"),
        "interpreter_next": at("PyInterpreterState", "next"),
        "thread_previous": at("PyThreadState", "prev"),
        "thread_next": at("PyThreadState", "next"),
        "thread_interpreter": at("PyThreadState", "interp"),
        "thread_id": at("PyThreadState", "thread_id"),
        "object_type": at("PyObject", "ob_type"),
        "object_size": at("PyVarObject", "ob_size"),
        "type_name": at("PyTypeObject", "tp_name"),
        "type_members": at("PyTypeObject", "tp_members"),
        "code_file": at("PyCodeObject", "co_filename"),
        "code_first_line": at("PyCodeObject", "co_firstlineno"),
        "bytes_data": at("PyBytesObject", "ob_sval"),
        "string_length": at("PyASCIIObject", "length"),
        "string_state": at("PyASCIIObject", "state"),
        "string_kind_bit": "STATE_BIT(kind)",
        "string_compact_bit": "STATE_BIT(compact)",
        "string_ascii_bit": "STATE_BIT(ascii)",
        "string_ascii_data": "sizeof(PyASCIIObject)",
        "string_other_data": "sizeof(PyCompactUnicodeObject)",
        "dict_keys": at("PyDictObject", "ma_keys"),
        "return_value": "RETURN_VALUE",
    }


def fields_with_frame_objects(minor: int) -> dict[str, str]:
    return {
        "interpreter_threads": at("PyInterpreterState", "tstate_head"),
        "thread_frame": at("PyThreadState", "frame"),
        "frame_previous": at("PyFrameObject", "f_back"),
        "frame_code": at("PyFrameObject", "f_code"),
        "frame_globals": at("PyFrameObject", "f_globals"),
        "frame_instruction": at("PyFrameObject", "f_lasti"),
        "frame_state": at("PyFrameObject", "f_executing" if minor == 9 else "f_stackdepth"),
        "state_running": "1" if minor == 9 else "(uint8_t)-1",
        "yield_from": "YIELD_FROM",
        "frame_size": at("PyFrameObject", "f_blockstack"),
        "code_name": at("PyCodeObject", "co_name"),
        "code_lines": at("PyCodeObject", "co_lnotab" if minor == 9 else "co_linetable"),
        "code_instructions": at("PyCodeObject", "co_code"),
        "code_size": at("PyCodeObject", "co_zombieframe"),
        # No installed header has a dictionary's keys: they are five words, then the indices. Each
        # use is checked, since the first key must be "__name__".
        "keys_size": "sizeof(void *)",
        "keys_indices": "5 * sizeof(void *)",
        "return_constant": "RETURN_VALUE",
    }


def fields_with_plain_frames(minor: int, free_threaded: bool) -> dict[str, str]:
    frame = "_PyInterpreterFrame"
    fields = {
        "interpreter_threads": at("PyInterpreterState", "threads.head"),
        "thread_frame": at("PyThreadState", "cframe" if minor < 13 else "current_frame"),
        "frame_previous": at(frame, "previous"),
        "frame_code": at(frame, "f_code" if minor < 13 else "f_executable"),
        "frame_globals": at(frame, "f_globals"),
        "frame_instruction": at(frame, "prev_instr" if minor < 13 else "instr_ptr"),
        "frame_owner": at(frame, "owner"),
        "frame_size": at(frame, "localsplus"),
        "owner_thread": "FRAME_OWNED_BY_THREAD",
        "code_name": at("PyCodeObject", "co_qualname"),
        "code_lines": at("PyCodeObject", "co_linetable"),
        "code_instructions": at("PyCodeObject", "co_code_adaptive"),
        "code_size": at("PyCodeObject", "co_code_adaptive"),
        "keys_size": at("PyDictKeysObject", "dk_log2_index_bytes"),
        "keys_kind": at("PyDictKeysObject", "dk_kind"),
        "keys_kind_with_hashes": "DICT_KEYS_GENERAL",
        "keys_indices": at("PyDictKeysObject", "dk_indices"),
        "return_constant": "RETURN_CONST" if minor in (12, 13) else "RETURN_VALUE",
    }
    if minor < 13:
        fields["cframe_frame"] = at("_PyCFrame", "current_frame")
        fields["cframe_previous"] = at("_PyCFrame", "previous")
    if minor >= 12:
        fields["owner_shim"] = "FRAME_OWNED_BY_" + ("CSTACK" if minor < 14 else "INTERPRETER")
    if minor >= 14 and free_threaded:
        fields["frame_copy"] = at(frame, "tlbc_index")
        fields["code_copies"] = at("PyCodeObject", "co_tlbc")
        fields["copies_entries"] = at("_PyCodeArray", "entries")
    return fields


def initializer(fields: dict[str, str], include: str) -> str:
    prints = "".join(f'printf(" .{name} = %d,", (int)({fields[name]}));\n' for name in fields)
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "print.c"), Path(folder, "print")
        source.write_text(f"{PRELUDE}\nint main(void) {{\n{prints}}}\n")
        includes = [f"-I{include}", f"-I{include}/internal", f"-I{include}/internal/mimalloc"]
        subprocess.run(["cc", *includes, "-o", program, source], check=True)
        words = subprocess.check_output([program], text=True).strip().replace(" = ", "=").split()
    lines = [" ".join(words[i : i + 3]).replace("=", " = ") for i in range(0, len(words), 3)]
    return "{\n" + "".join(f"    {line}\n" for line in lines) + "}"


def describe(python: str) -> str:
    script = (
        "import sys, sysconfig; print(sys.version_info[1], "
        "sysconfig.get_config_var('Py_GIL_DISABLED') or 0, sysconfig.get_path('include'))"
    )
    answer = subprocess.check_output([python, "-c", script], text=True).strip().split(maxsplit=2)
    minor, free_threaded, include = int(answer[0]), answer[1] == "1", answer[2]
    if minor < OLDEST:
        return ""
    fields = {"minor": str(minor), "is_free_threaded": answer[1], **common_fields()}
    if minor < 11:
        fields |= fields_with_frame_objects(minor)
    else:
        fields |= fields_with_plain_frames(minor, free_threaded)
    text = "{.layout = " + initializer(fields, include)
    if minor >= 13:
        places = {name: at("_Py_DebugOffsets", place) for name, place in PUBLISHED.items()}
        text += ", .published_at = " + initializer(places, include)
    return text + "},\n"


if __name__ == "__main__":
    print("/* Written by generate_layouts.py from each version's headers. */")
    for argument in sys.argv[1:]:
        print(describe(argument), end="")
