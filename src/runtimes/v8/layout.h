/* Where V8 keeps what symtop reads. Offsets count from an object's start. */
#ifndef RUNTIMES_V8_LAYOUT_H
#define RUNTIMES_V8_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

struct v8_layout {
    int version; /* 100 times the major number, plus the minor */
    int32_t map_type, array_length, array_data;
    int32_t first_nonstring_type, shared_type, scope_type, script_type, bytecode_type, code_type;
    int32_t stream_type; /* of the object that holds the instructions; before 11.3, the Code */
    int32_t string_length, string_chars, string_resource;
    int32_t cons_first, cons_second, sliced_parent, sliced_offset, thin_actual;
    int32_t function_shared;
    int32_t shared_data, shared_name, shared_script, shared_flags;
    int32_t scope_local_count, scope_first_local; /* indices */
    int32_t script_source, script_name, script_line_ends;
    int32_t bytecode_positions, bytecode_data;
    /* Before 11.3 `code_start` is where the instructions lie, not a pointer to them. */
    int32_t code_data, code_positions, code_start, code_size, code_flags;
    int32_t kind_mask, baseline_kind;
    int32_t deopt_literals, deopt_id, deopt_shared, deopt_inlinings; /* indices */
    int32_t fp_context, fp_function, fp_bytecode, fp_bytecode_offset;
};

/* Gives the value of an exported 32-bit constant. */
typedef bool v8_constant_finder(void *context, const char *symbol, int32_t *value);

/* Returns false for an unknown layout. */
bool v8_layout_read(struct v8_layout *layout, int version, v8_constant_finder *find, void *context);

#endif
