#include "leaf.h"

#include <symtop/map.h>
#include <symtop/memory.h>
#include <symtop/x86.h>

#include <string.h>

#define MAX_PROLOGUE_SIZE 160
#define MAX_EPILOGUE_SIZE 32

struct v8_leaves {
    struct x86_reader *reader;
    uint32_t sources;
    struct map indices; /* in `returns` plus one, by the address and the code's identity */
    VEC(struct x86_value) returns;
};

struct v8_leaves *v8_leaves_new(void)
{
    return mem_zalloc(1, sizeof(struct v8_leaves));
}

void v8_leaves_free(struct v8_leaves *leaves)
{
    if (!leaves)
        return;
    if (leaves->reader)
        x86_reader_free(leaves->reader);
    map_free(&leaves->indices);
    vec_free(&leaves->returns);
    free(leaves);
}

size_t v8_leaves_memory(const struct v8_leaves *leaves)
{
    return leaves->indices.capacity * sizeof(struct map_slot) +
           leaves->returns.count * sizeof(struct x86_value);
}

bool v8_is_code_address(const struct owned_frame *frame, uint64_t address)
{
    return object_kind(owned_frame_code(frame, address).object) != OBJECT_UNKNOWN;
}

static size_t read_instructions(void *context, uint64_t address, void *into, size_t size)
{
    return remote_read(context, into, address, size) ? size : 0;
}

static struct x86_value find_return(struct v8_leaves *leaves, struct remote *memory, uint64_t pc)
{
    if (!leaves->reader)
        leaves->reader = x86_reader_new();
    x86_reader_select(leaves->reader,
                      &(struct x86_source){++leaves->sources, true, read_instructions, memory});
    struct x86_frame found = x86_frame_by_return(leaves->reader, pc, false);
    return found.evidence == X86_NO_EVIDENCE ? (struct x86_value){.base = X86_UNKNOWN} : found.pc;
}

/* Generated code keeps its frame from `push %rbp; mov %rsp,%rbp` until it pops it to return. */
static struct x86_value find_generated_return(struct v8_leaves *leaves, struct remote *memory,
                                              const struct v8_code *code, uint64_t pc)
{
    uint8_t bytes[MAX_PROLOGUE_SIZE];
    uint64_t offset = pc - code->start;
    if (offset < sizeof bytes && remote_read(memory, bytes, code->start, sizeof bytes)) {
        const uint8_t *push = memmem(bytes, sizeof bytes, "\x55\x48\x89\xe5", 4);
        if (push && bytes + offset <= push + 1)
            return (struct x86_value){X86_SP, 1, {bytes + offset > push ? 8 : 0}};
    }
    if (remote_read(memory, bytes, pc - MAX_EPILOGUE_SIZE, MAX_EPILOGUE_SIZE) &&
        (memmem(bytes, MAX_EPILOGUE_SIZE, "\x48\x8b\xe5\x5d", 4) ||
         memmem(bytes, MAX_EPILOGUE_SIZE, "\x48\x89\xec\x5d", 4)))
        return find_return(leaves, memory, pc);
    return (struct x86_value){X86_BP, 1, {8}};
}

enum v8_leaf_state v8_leaf_state(struct v8_leaves *leaves, struct stack_step *step,
                                 const struct v8_code *code, uint64_t *return_address)
{
    static const uint8_t dwarf_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    struct owned_frame *frame = step->frame;
    uint64_t key = frame->pc ^ (code ? hash_mix(code->id ^ code->start ^ code->size << 48) : 0);
    if (!map_get(&leaves->indices, key)) {
        vec_push(&leaves->returns,
                 code ? find_generated_return(leaves, step->memory, code, frame->pc)
                      : find_return(leaves, step->memory, frame->pc));
        map_put(&leaves->indices, key, leaves->returns.count);
    }
    struct x86_value place = leaves->returns.items[map_get(&leaves->indices, key) - 1];
    uint64_t value;
    if (place.base >= COUNT_OF(dwarf_numbers) || place.loads > 1 ||
        !owned_frame_register(frame, dwarf_numbers[place.base], &value))
        return V8_LEAF_UNKNOWN;
    value += (uint64_t)place.offsets[0];
    if (place.loads && value == frame->fp + 8)
        return V8_LEAF_FRAMED;
    if ((place.loads && (value >= frame->fp || !owned_frame_read(frame, value, &value))) ||
        !v8_is_code_address(frame, value))
        return V8_LEAF_UNKNOWN;
    *return_address = value;
    return V8_LEAF_FRAMELESS;
}
