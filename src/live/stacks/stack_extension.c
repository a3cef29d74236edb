#include "stack_extension.h"

#include <symtop/bpf_loader.h>
#include <symtop/memory.h>
#include <symtop/unwind.h>

#include <string.h>

/* The last page may end beyond the limit. */
#define CAPACITY (MAX_COPIED_STACK + CHUNK_PAGE)

bool stack_extension_take(struct stack_extension *extension, const struct record_layout *layout,
                          const struct perf_event_header *record)
{
    int32_t tid;
    struct cursor data;
    if (!bpf_output_decode(layout, record, CHUNK_MAGIC, &tid, &data))
        return false;
    struct chunk_header header = {0};
    const void *fields = cursor_take(&data, sizeof header);
    if (fields)
        memcpy(&header, fields, sizeof header);
    uint64_t offset = header.address - header.stack_pointer;
    if (header.is_first)
        *extension = (struct stack_extension){.bytes = extension->bytes,
                                              .stack_pointer = header.stack_pointer,
                                              .from = offset,
                                              .to = offset,
                                              .tid = tid,
                                              .is_open = true};
    extension->is_open = extension->is_open && fields && tid == extension->tid &&
                         offset == extension->to && offset <= CAPACITY &&
                         data.left <= CAPACITY - offset;
    if (!extension->is_open)
        return true;
    if (!extension->bytes)
        extension->bytes = mem_resize(NULL, CAPACITY, 1);
    memcpy(extension->bytes + offset, data.at, data.left);
    extension->to += data.left;
    extension->end = header.end;
    return true;
}

bool stack_extension_join(struct stack_extension *extension, struct record *record)
{
    struct sample_record *sample = &record->sample;
    bool was_open = extension->is_open;
    extension->is_open = false;
    if (!was_open || record->type != PERF_RECORD_SAMPLE || record->tid != extension->tid ||
        sample->stack_size < MAX(extension->from, 1) ||
        sample_stack_at(sample, extension->stack_pointer, 1) != sample->stack)
        return false;
    if (extension->to <= sample->stack_size)
        return extension->end == CHUNK_OVER_BUDGET;
    memcpy(extension->bytes, sample->stack, extension->from);
    sample->stack = extension->bytes;
    sample->stack_size = extension->to;
    /* Room that is left tells the unwinder that the copy met an absent page. */
    sample->stack_capacity = extension->end == CHUNK_AT_FAULT ? CAPACITY : extension->to;
    return true;
}

void stack_extension_free(struct stack_extension *extension)
{
    free(extension->bytes);
}
