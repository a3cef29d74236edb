/* Where one version of CPython keeps what symtop reads. A field named for a struct and a member is
 * that member's offset, and 0 in a version that lacks it. */
#ifndef RUNTIMES_PYTHON_LAYOUT_H
#define RUNTIMES_PYTHON_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

/* Before this minor version each frame is an object, and has a call of the interpreter to itself.
 */
#define PYTHON_PLAIN_FRAMES 11

struct python_layout {
    uint16_t minor, is_free_threaded;
    uint16_t runtime_interpreters, interpreter_next, interpreter_threads;
    uint16_t thread_previous, thread_next, thread_interpreter, thread_id;
    uint16_t thread_frame; /* in 3.11 and 3.12 it points to a cframe, on the C stack */
    uint16_t cframe_frame, cframe_previous;

    uint16_t frame_size, frame_previous, frame_code, frame_globals, frame_instruction;
    uint16_t frame_owner, owner_thread, owner_shim; /* the last two are its values */
    uint16_t frame_state, state_running; /* a byte, and its value while a call runs the frame */
    /* Free-threaded 3.14 gives each thread a copy of the instructions. */
    uint16_t frame_copy, code_copies, copies_entries;

    uint16_t code_size, code_name, code_file, code_first_line, code_lines, code_instructions;
    uint16_t return_value, return_constant, yield_from; /* opcodes */

    uint16_t object_type, object_size, type_name, type_members, bytes_data;
    uint16_t string_length, string_state, string_ascii_data, string_other_data;
    uint16_t string_kind_bit, string_compact_bit, string_ascii_bit;
    uint16_t dict_keys, keys_size, keys_kind, keys_kind_with_hashes, keys_indices;
};

struct python_version {
    struct python_layout layout;
    /* Where _PyRuntime itself tells a field's value, or 0. Patch releases may change those. */
    struct python_layout published_at;
};

/* NULL for an unknown version. */
const struct python_version *python_version_of(unsigned minor, bool is_free_threaded);

#endif
