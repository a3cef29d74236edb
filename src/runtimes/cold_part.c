#include "cold_part.h"

#include <symtop/cfi.h>

#include <string.h>

/* GCC moves a function's unlikely code away, and a stripped file has no symbol for that part. Its
 * FDE is the next after the function's, and unlike a function it begins with registers saved. */
struct code_range find_cold_part(const struct interpreter *interpreter, uint64_t function)
{
    const struct code_range none = {0};
    struct eh_frame_entry hot, cold;
    struct cfi_row row;
    uint32_t length;
    int32_t distance;
    if (!object_eh_frame_entry(interpreter->object, function, &hot) ||
        hot.offset + sizeof length > hot.section_size)
        return none;
    memcpy(&length, hot.section + hot.offset, sizeof length);
    uint64_t next = hot.offset + sizeof length + length, start_field = next + 2 * sizeof length;
    if (start_field + sizeof distance > hot.section_size)
        return none;
    memcpy(&distance, hot.section + start_field, sizeof distance);
    uint64_t start = hot.section_address + start_field + (uint64_t)(int64_t)distance;
    if (!object_eh_frame_entry(interpreter->object, start, &cold) || cold.offset != next ||
        !object_cfi_row(interpreter->object, start, &row))
        return none;
    for (size_t i = 0; i < CFI_REGISTER_COUNT; i++)
        if (i != row.return_register && row.registers[i].kind == CFI_SAVED)
            return (struct code_range){cold.start + interpreter->bias,
                                       cold.end + interpreter->bias};
    return none;
}
