#include "precise_ip.h"

#include <symtop/memory.h>

#include <string.h>

#define MAX_SKID_BYTES UINT64_C(256)
#define MAX_CALLS_ENTERED 2

/* Removes `removed` frames at the leaf, and puts one in their place. */
static void replace_leaves(struct unwinder *unwinder, size_t removed, struct frame frame,
                           uint64_t address)
{
    size_t kept = unwinder->depth - removed;
    uint64_t stack_pointer = removed ? unwinder->stack_pointers[removed - 1] : 0;
    memmove(unwinder->frames + 1, unwinder->frames + removed, kept * sizeof frame);
    memmove(unwinder->addresses + 1, unwinder->addresses + removed, kept * sizeof address);
    memmove(unwinder->stack_pointers + 1, unwinder->stack_pointers + removed,
            kept * sizeof stack_pointer);
    unwinder->frames[0] = frame;
    unwinder->addresses[0] = address;
    unwinder->stack_pointers[0] = stack_pointer;
    unwinder->depth = kept + 1;
}

/* How many frames began, or moved on, after the precise moment; SIZE_MAX where that is unknown. */
static size_t count_later_frames(struct unwinder *unwinder, struct frame precise)
{
    size_t first = unwinder->kernel_depth;
    uint64_t start = precise.address - MAX_SKID_BYTES, end = precise.address + MAX_SKID_BYTES;
    if (first == unwinder->depth)
        return first;
    object_function_at(precise.object, precise.address, &start, &end);
    for (size_t i = first; i < MIN(first + MAX_CALLS_ENTERED + 1, unwinder->depth); i++) {
        struct frame frame = unwinder->frames[i];
        uint64_t caller_start, caller_end;
        if (frame.object != precise.object)
            continue;
        if (frame.address - start < end - start)
            return i + 1;
        if (object_function_at(frame.object, frame.address, &caller_start, &caller_end) &&
            derived_calls(&unwinder->derived, (struct frame){frame.object, caller_start}, precise))
            return i;
    }
    return SIZE_MAX;
}

enum stack_cut use_precise_ip(struct unwinder *unwinder, struct frame leaf, uint64_t address,
                              enum stack_cut cut)
{
    if (leaf.object == unwinder->kernel) {
        replace_leaves(unwinder, 1, leaf, address);
        return cut;
    }
    size_t later = count_later_frames(unwinder, leaf);
    bool is_related = later != SIZE_MAX && (later || unwinder->depth < MAX_STACK_DEPTH);
    replace_leaves(unwinder, is_related ? later : unwinder->depth, leaf, address);
    unwinder->kernel_depth = 0;
    return is_related ? cut : CUT_SKID;
}
