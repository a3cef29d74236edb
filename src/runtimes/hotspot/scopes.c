#include "scopes.h"

#include "stream.h"

/* From version 23, what were pointers are offsets. */
static uint64_t address_in(struct remote *memory, uint64_t blob, struct vm_field field,
                           uint64_t base)
{
    return vm_read(memory, blob, field) + (field.size == sizeof(uint64_t) ? 0 : base);
}

struct compiled_method compiled_method_read(const struct hotspot_layout *layout,
                                            struct remote *memory, uint64_t blob)
{
    bool is_apart = layout->immutable_data.size;
    uint64_t data = is_apart ? vm_read(memory, blob, layout->immutable_data) : blob;
    uint64_t code = address_in(
        memory, blob, layout->code_begin.size ? layout->code_begin : layout->code_offset, blob);
    uint64_t complete = vm_read(memory, blob, layout->frame_complete);
    bool is_never_complete = complete >> (8 * layout->frame_complete.size - 1);
    struct compiled_method compiled = {
        .method = vm_read(memory, blob, layout->compiled_method),
        .code = code,
        .entry = address_in(memory, blob, layout->verified_entry, code),
        .frame_complete = is_never_complete ? 0 : code + complete,
        .deopt_handlers = {address_in(memory, blob, layout->deopt_handler, blob),
                           address_in(memory, blob, layout->deopt_mh_handler, blob)},
        .pcs = data + vm_read(memory, blob, layout->pcs_offset),
        .scopes = address_in(memory, blob, layout->scopes, data),
        .original_pc_offset = (uint32_t)vm_read(memory, blob, layout->original_pc)};
    uint64_t pcs_end =
        is_apart ? compiled.scopes : blob + vm_read(memory, blob, layout->dependencies_offset);
    compiled.pc_count = (pcs_end - MIN(pcs_end, compiled.pcs)) / (uint64_t)layout->pc_size;
    if (layout->metadata_offset.size)
        compiled.metadata = blob + vm_read(memory, blob, layout->metadata_offset) +
                            (is_apart ? vm_read(memory, blob, layout->data_offset) : 0);
    else
        compiled.metadata = vm_read(memory, blob, layout->mutable_data) +
                            vm_read(memory, blob, layout->relocation_size);
    return compiled;
}

uint32_t compiled_method_scope(const struct hotspot_layout *layout, struct remote *memory,
                               const struct compiled_method *compiled, uint64_t pc, bool *is_at_pc)
{
    int64_t wanted = (int64_t)(pc - compiled->code);
    uint64_t low = 0, high = compiled->pc_count, size = (uint64_t)layout->pc_size;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if ((int32_t)vm_read(memory, compiled->pcs + middle * size, layout->pc_offset) < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t found = compiled->pcs + low * size;
    *is_at_pc =
        low < compiled->pc_count && (int32_t)vm_read(memory, found, layout->pc_offset) == wanted;
    return low < compiled->pc_count ? (uint32_t)vm_read(memory, found, layout->pc_scope) : 0;
}

size_t compiled_method_functions(const struct hotspot_layout *layout, struct java_methods *methods,
                                 const struct stack_step *step,
                                 const struct compiled_method *compiled, uint32_t scope,
                                 struct frame functions[MAX_SCOPE_DEPTH])
{
    size_t count = 0;
    while (count < MAX_SCOPE_DEPTH) {
        uint64_t address = compiled->method;
        uint32_t bci = NO_BCI;
        if (scope) {
            struct vm_stream stream = {layout, step->memory, compiled->scopes + scope, false};
            scope = vm_stream_number(&stream);
            uint64_t index = vm_stream_number(&stream);
            address = index ? remote_word(step->memory, compiled->metadata + (index - 1) * 8) : 0;
            /* A synchronized method's entry has an index of its own, below 0. */
            int64_t signed_bci = (int64_t)vm_stream_number(&stream) + layout->entry_bci;
            bci = (uint32_t)MAX(signed_bci, 0);
        }
        const struct java_method *method = java_methods_find(methods, step, address);
        if (!method || (!scope && address != compiled->method))
            break;
        functions[count] = java_method_frame(method, bci);
        functions[count].address |= scope ? SCRIPT_INLINED : 0;
        object_use(functions[count++].object);
        if (!scope)
            return count;
    }
    while (count)
        object_unuse(functions[--count].object);
    return 0;
}
