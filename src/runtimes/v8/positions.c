#include "positions.h"

#include <symtop/memory.h>

#define MAX_TABLE_SIZE (1U << 20)

struct v8_position v8_position_unpack(uint64_t packed)
{
    bool is_in_builtin = packed & 1;
    return (struct v8_position){.character =
                                    is_in_builtin ? -1 : (int32_t)(packed >> 1 & 0x3fffffff) - 1,
                                .inlining = (int32_t)(packed >> 31 & 0xffff) - 1};
}

/* Seven bits a byte, with the sign in the lowest bit. */
static bool take_number(const uint8_t **at, const uint8_t *end, int64_t *number)
{
    uint64_t bits = 0;
    for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
        uint8_t byte = *(*at)++;
        bits |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *number = (int64_t)(bits >> 1 ^ -(bits & 1));
            return true;
        }
    }
    return false;
}

static bool decode(const uint8_t *at, const uint8_t *end, struct v8_positions *positions)
{
    uint64_t packed = 0;
    for (int64_t offset = -1, step, change; at < end;) {
        if (!take_number(&at, end, &step) || !take_number(&at, end, &change))
            return false;
        /* The sign says whether a statement starts there. */
        step = step < 0 ? ~step : step;
        if (step >= INT32_MAX - offset)
            return false;
        offset += step;
        packed += (uint64_t)change;
        struct v8_position position = v8_position_unpack(packed);
        position.offset = (int32_t)offset;
        vec_push(&positions->entries, position);
    }
    return true;
}

bool v8_positions_read(const struct v8_heap *heap, uint64_t table, struct v8_positions *positions)
{
    uint32_t size = v8_array_length(heap, table);
    if (!size || size > MAX_TABLE_SIZE)
        return false;
    uint8_t *bytes = mem_zalloc(size, 1);
    bool is_read =
        remote_read(heap->memory, bytes, table - 1 + (uint64_t)heap->layout->array_data, size) &&
        decode(bytes, bytes + size, positions);
    free(bytes);
    if (is_read)
        vec_trim(&positions->entries);
    else
        vec_free(&positions->entries);
    return is_read;
}

const struct v8_position *v8_position_at(const struct v8_positions *positions, int64_t offset)
{
    size_t low = 0, high = positions->entries.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (positions->entries.items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &positions->entries.items[low - 1] : NULL;
}
