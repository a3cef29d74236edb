#include "layout.h"

#include <symtop/memory.h>

#include <stdio.h>
#include <string.h>

/* Those of Node 18 and 24. The constants do not describe everything, so a later V8 is refused. */
#define FIRST_VERSION 1001
#define LAST_VERSION 1306

#define FIELD(name) offsetof(struct v8_layout, name)

/* A constant's name ends with the field's C++ type, so it changes between versions. */
static const struct {
    size_t field;
    const char *symbols[3]; /* less "v8dbg_" */
    struct {
        int last_version;
        int32_t value;
    } otherwise[2]; /* where none is exported */
} constants[] = {
    {.field = FIELD(map_type), {"class_Map__instance_type__uint16_t"}},
    {.field = FIELD(array_length), {"class_FixedArrayBase__length__SMI"}},
    {.field = FIELD(array_data), {"class_FixedArray__data__uintptr_t"}},
    {.field = FIELD(first_nonstring_type), {"FirstNonstringType"}},
    {.field = FIELD(shared_type), {"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"}},
    {.field = FIELD(scope_type), {"type_ScopeInfo__SCOPE_INFO_TYPE"}},
    {.field = FIELD(script_type), {"type_Script__SCRIPT_TYPE"}},
    {.field = FIELD(bytecode_type), {"type_BytecodeArray__BYTECODE_ARRAY_TYPE"}},
    {.field = FIELD(code_type), {"type_Code__CODE_TYPE"}},
    {.field = FIELD(stream_type),
     {"type_InstructionStream__INSTRUCTION_STREAM_TYPE", "type_Code__CODE_TYPE"}},
    {.field = FIELD(string_length), {"class_String__length__int32_t"}},
    {.field = FIELD(string_chars), {"class_SeqOneByteString__chars__char"}},
    {.field = FIELD(string_resource), {"class_ExternalString__resource__Object"}},
    {.field = FIELD(cons_first), {"class_ConsString__first__String"}},
    {.field = FIELD(cons_second), {"class_ConsString__second__String"}},
    {.field = FIELD(sliced_parent), {"class_SlicedString__parent__String"}},
    {.field = FIELD(sliced_offset), {"class_SlicedString__offset__SMI"}},
    {.field = FIELD(thin_actual), {"class_ThinString__actual__String"}},
    {.field = FIELD(function_shared), {"class_JSFunction__shared__SharedFunctionInfo"}},
    {.field = FIELD(shared_data),
     {"class_SharedFunctionInfo__function_data__Object"},
     {{LAST_VERSION, 8}}},
    {.field = FIELD(shared_name),
     {"class_SharedFunctionInfo__name_or_scope_info__Object",
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"}},
    {.field = FIELD(shared_script),
     {"class_SharedFunctionInfo__script_or_debug_info__HeapObject",
      "class_SharedFunctionInfo__script__Tagged_HeapObject_",
      "class_SharedFunctionInfo__script__HeapObject"}},
    {.field = FIELD(shared_flags), {"class_SharedFunctionInfo__flags__int"}},
    {.field = FIELD(scope_local_count), {"scopeinfo_idx_ncontextlocals"}},
    {.field = FIELD(scope_first_local), {"scopeinfo_idx_first_vars"}},
    {.field = FIELD(script_source), {"class_Script__source__Object"}},
    {.field = FIELD(script_name), {"class_Script__name__Object"}},
    {.field = FIELD(script_line_ends), {"class_Script__line_ends__Object"}},
    {.field = FIELD(bytecode_positions), .otherwise = {{1202, 32}, {LAST_VERSION, 24}}},
    {.field = FIELD(bytecode_data), {"class_BytecodeArray__data__uintptr_t"}},
    {.field = FIELD(code_data),
     {"class_Code__deoptimization_data__FixedArray",
      "class_Code__deoptimization_data__Tagged_FixedArray_"},
     {{1103, 16}, {LAST_VERSION, 8}}},
    {.field = FIELD(code_positions),
     {"class_Code__source_position_table__ByteArray",
      "class_Code__source_position_table__Tagged_ByteArray_"},
     {{1103, 24}, {LAST_VERSION, 16}}},
    {.field = FIELD(code_start),
     {"class_Code__instruction_start__Address", "class_Code__instruction_start__uintptr_t"},
     {{1103, 40}}},
    {.field = FIELD(code_size), {"class_Code__instruction_size__int"}, {{1103, 56}}},
    {.field = FIELD(code_flags), {"class_Code__flags__uint32_t"}, {{1103, 48}}},
    {.field = FIELD(kind_mask), {"CodeKindFieldMask"}},
    {.field = FIELD(baseline_kind), {"CodeKindBaseline"}},
    {.field = FIELD(deopt_literals), {"DeoptimizationDataLiteralArrayIndex"}, {{1103, 2}}},
    {.field = FIELD(deopt_id), {"DeoptimizationDataOptimizationIdIndex"}, {{1103, 5}}},
    {.field = FIELD(deopt_shared),
     {"DeoptimizationDataSharedFunctionInfoIndex",
      "DeoptimizationDataSharedFunctionInfoWrapperIndex",
      "DeoptimizationDataWrappedSharedFunctionInfoIndex"},
     {{1103, 6}}},
    {.field = FIELD(deopt_inlinings), {"DeoptimizationDataInliningPositionsIndex"}, {{1103, 7}}},
    {.field = FIELD(fp_context), {"off_fp_context"}},
    {.field = FIELD(fp_function), {"off_fp_function"}},
    {.field = FIELD(fp_bytecode), {"off_fp_bytecode_array"}},
    {.field = FIELD(fp_bytecode_offset), {"off_fp_bytecode_offset"}},
};

static bool find_value(size_t row, int version, v8_constant_finder *find, void *context,
                       int32_t *value)
{
    char symbol[128];
    for (size_t i = 0; i < COUNT_OF(constants->symbols) && constants[row].symbols[i]; i++) {
        snprintf(symbol, sizeof symbol, "v8dbg_%s", constants[row].symbols[i]);
        if (find(context, symbol, value))
            return true;
    }
    for (size_t i = 0; i < COUNT_OF(constants->otherwise); i++)
        if (version <= constants[row].otherwise[i].last_version) {
            *value = constants[row].otherwise[i].value;
            return true;
        }
    return false;
}

bool v8_layout_read(struct v8_layout *layout, int version, v8_constant_finder *find, void *context)
{
    int32_t value;
    /* Compressed pointers, as in Electron, take 4 bytes. */
    if (version < FIRST_VERSION || version > LAST_VERSION ||
        !find(context, "v8dbg_TaggedSize", &value) || value != 8)
        return false;
    layout->version = version;
    for (size_t row = 0; row < COUNT_OF(constants); row++) {
        if (!find_value(row, version, find, context, &value) || value < INT16_MIN ||
            value > INT16_MAX)
            return false;
        memcpy((char *)layout + constants[row].field, &value, sizeof value);
    }
    return true;
}
