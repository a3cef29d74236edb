#include "splice.h"

#include <symtop/cfi.h>

#include <string.h>

/* By DWARF number. */
#ifdef __aarch64__
#define PRESERVED_REGISTERS 0x3ff80000U /* X19 to X29 */
#else
#define PRESERVED_REGISTERS 0xf048U /* RBX, RBP, and R12 to R15 */
#endif

bool splice_is_loop(const struct splice *splice, size_t index)
{
    const struct interpreter *interpreter = splice->interpreter;
    if (index >= splice->native->depth ||
        splice->native->frames[index].object != interpreter->object)
        return false;
    uint64_t address = splice->native->addresses[index];
    for (size_t i = 0; i < MAX_INTERPRETER_LOOPS; i++)
        if (address >= interpreter->loops[i].start && address < interpreter->loops[i].end)
            return true;
    return false;
}

size_t splice_next_loop(const struct splice *splice, size_t index)
{
    while (index < splice->native->depth && !splice_is_loop(splice, index))
        index++;
    return MIN(index, splice->native->depth);
}

/* Looks from the native frame `first` outwards. */
static uint32_t place_of_anchor(const struct splice *splice, size_t first, uint64_t anchor)
{
    const struct unwound_stack *native = splice->native;
    const uint64_t *pointers = native->stack_pointers;
    for (size_t i = first; i < native->depth; i++) {
        if (anchor < pointers[i])
            return PLACE_NOWHERE;
        if (anchor < pointers[i + 1])
            return splice->is_exact || splice_is_loop(splice, i) ? (uint32_t)i : PLACE_NOWHERE;
        /* The end of the last frame is unknown. */
        if (!pointers[i + 1] && splice_is_loop(splice, i))
            return (uint32_t)i;
    }
    return native->cut == STACK_WHOLE ? PLACE_NOWHERE : (uint32_t)native->depth;
}

void splice_place_runs(struct splice *splice)
{
    const struct unwound_stack *native = splice->native;
    size_t next = MAX(native->kernel_depth, splice->first_native);
    /* A call chain has no stack pointers. */
    bool has_pointers = next < native->depth && native->stack_pointers[native->kernel_depth + 1];
    for (size_t start = 0, end = 0; start < splice->count; start = end) {
        uint64_t anchor = 0;
        do
            anchor = anchor ? anchor : splice->frames[end].anchor;
        while (!(splice->frames[end++].flags & FRAME_ENDS_RUN) && end < splice->count);
        uint32_t place = anchor && has_pointers ? place_of_anchor(splice, next, anchor)
                                                : (uint32_t)splice_next_loop(splice, next);
        for (size_t i = start; i < end; i++)
            splice->places[i] = place;
        if (place != PLACE_NOWHERE)
            next = place + 1;
    }
}

/* Of the `wanted` registers, takes those that a native frame saved for its caller, and returns
 * those that it left alone. */
static uint32_t restore_registers(const struct splice *splice, size_t index, uint32_t wanted,
                                  uint64_t registers[SAVED_REGISTER_COUNT])
{
    const struct unwound_stack *native = splice->native;
    struct frame frame = native->frames[index];
    uint64_t cfa = native->stack_pointers[index + 1];
    struct cfi_row row;
    if (object_kind(frame.object) != OBJECT_ELF)
        return wanted;
    if (!cfa || !object_cfi_row(frame.object, frame.address, &row))
        return index == native->kernel_depth ? wanted : 0;
    for (unsigned number = 0; number < SAVED_REGISTER_COUNT; number++) {
        const struct cfi_location *location = &row.registers[number];
        uint64_t slot = cfa + (uint64_t)(int64_t)location->offset;
        /* An epilogue's rules still name the slots that it has popped. */
        if (!(wanted >> number & 1) || location->kind == CFI_UNCHANGED ||
            (location->kind == CFI_SAVED && slot < native->stack_pointers[index]))
            continue;
        wanted &= ~(1U << number);
        const void *value =
            location->kind == CFI_SAVED ? sample_stack_at(splice->sample, slot, 8) : NULL;
        if (value)
            memcpy(&registers[number], value, 8);
    }
    return wanted;
}

void splice_saved_registers(const struct splice *splice, size_t index,
                            uint64_t registers[SAVED_REGISTER_COUNT])
{
    memset(registers, 0, SAVED_REGISTER_COUNT * sizeof *registers);
    if (!splice->sample || index >= splice->native->depth)
        return;
    uint32_t wanted = PRESERVED_REGISTERS;
    while (wanted && index-- > splice->native->kernel_depth)
        wanted = restore_registers(splice, index, wanted, registers);
    for (unsigned number = 0; number < SAVED_REGISTER_COUNT; number++)
        if (wanted >> number & 1)
            sample_register(splice->sample, number, &registers[number]);
}

struct merging {
    const struct unwound_stack *native;
    size_t taken; /* of the native frames */
    struct frame gap, *merged;
    size_t depth;
};

static void take_native(struct merging *merging, size_t end)
{
    while (merging->taken < MIN(end, merging->native->depth))
        merging->merged[merging->depth++] = merging->native->frames[merging->taken++];
}

static void add_gap(struct merging *merging)
{
    if (!merging->depth || merging->merged[merging->depth - 1].object != merging->gap.object)
        merging->merged[merging->depth++] = merging->gap;
}

/* Frames without a place get their gap in the next loop, unless the next that has one is nearer. */
static size_t place_of_gap(const struct splice *splice, size_t index, size_t taken)
{
    size_t loop =
        splice_next_loop(splice, taken + (index > 0 && splice->places[index - 1] == taken));
    if (loop == splice->native->depth && index)
        loop = taken;
    for (; index < splice->count; index++)
        if (splice->places[index] != PLACE_NOWHERE)
            return MIN(loop, splice->places[index]);
    return loop;
}

size_t splice_merge(const struct splice *splice, const struct frame *names, struct frame gap,
                    struct frame *merged)
{
    struct merging merging = {.native = splice->native, .gap = gap, .merged = merged};
    take_native(&merging, splice->native->kernel_depth);
    bool is_in_gap = false;
    for (size_t i = 0; i < splice->count; i++) {
        if (splice->frames[i].flags & FRAME_HIDDEN)
            continue;
        bool has_place = splice->places[i] != PLACE_NOWHERE;
        if (has_place || !is_in_gap)
            take_native(&merging,
                        has_place ? splice->places[i] : place_of_gap(splice, i, merging.taken));
        is_in_gap = !has_place;
        if (has_place && names[i].object)
            merged[merging.depth++] = names[i];
        else
            add_gap(&merging);
    }
    if (splice->end != WALK_WHOLE) {
        if (!splice->count)
            take_native(&merging, splice_next_loop(splice, merging.taken));
        add_gap(&merging);
    }
    take_native(&merging, splice->native->depth);
    return merging.depth;
}
